"""The attributes and subjects that a text speaks of, under names that all languages share."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from contextmode.text import cues
from contextmode.text.gates import keys_in
from contextmode.text.languages import LANGUAGES, cue_table
from contextmode.text.normalise import lowered

EVERYTHING = "*"
_WORD = re.compile(r"[a-z]+")


class Mention(NamedTuple):
    name: str
    start: int
    end: int


def attributes_in(low: str) -> list[Mention]:
    """Where attributes such as a phone or a salary are named."""
    return mentions(low, "attributes")


def subjects_in(low: str) -> set[str]:
    """Private subjects such as "health.mind", and parts of life such as "diet"."""
    return {each.name for tables in ("subjects", "habits") for each in mentions(low, tables)}


def may_mention(low: str) -> bool:
    """A quick test that most sentences fail, for attributes and subjects."""
    return not (low.isascii() and _openings().isdisjoint(_words(low)))


@cache
def _openings() -> frozenset[str]:
    return frozenset(word for table in ("attributes", "subjects", "habits") for word in _lexicon((table,))[0])


def mentions(low: str, *tables: str) -> list[Mention]:
    """The longest entries of the tables that stand in the text, in order."""
    openings, unspaced, names = _lexicon(tables)
    found: list[Mention] = []
    if words := openings.keys() & _words(low):
        entries = (entry for word in words for entry in _compiled(openings[word]).finditer(low))
        for entry in sorted(entries, key=lambda each: (each.start(), -each.end())):
            if not found or entry.start() >= found[-1].end:
                found.append(Mention(names[entry[1]], *entry.span()))
    if low.isascii():
        return found
    found += [Mention(names[entry[0]], *entry.span()) for entry in unspaced.finditer(low)]
    return sorted(found, key=lambda each: each.start)


_words = lru_cache(maxsize=1)(keys_in)  # Several tables are looked up in the same text.


@lru_cache(maxsize=4096)
def name_of(key: str) -> str:
    """One name for all ways to say a key: "my mobile number" and "电话" are both "phone"."""
    low = cues.pattern("subjects", "key_filler").sub("", lowered(key).replace("_", " "))
    low = " ".join(low.replace("'s ", " ").replace("的", "").split())
    last = attributes_in(low)[-1:]
    if last and last[0].end == len(low):
        return f"{low[: last[0].start].strip()} {last[0].name}".strip()
    return low or key


def attribute_of(name: str) -> str | None:
    """The attribute that a name ends in: a "work phone" is a phone."""
    last = attributes_in(name)[-1:]
    return last[0].name if last and last[0].end == len(name) else None


@cache
def _lexicon(tables: tuple[str, ...]) -> tuple[dict[str, str], re.Pattern[str], dict[str, str]]:
    """A pattern for each first word, one for the entries in Chinese, and each entry's name."""
    rows = (
        row
        for code in LANGUAGES
        for each in tables
        for row in cue_table(code, "subjects").get(each, {}).items()
    )
    names = {entry: name for name, entries in rows for entry in entries.split(", ")}
    by_opening: dict[str, list[str]] = {}
    for entry in sorted(names, key=len, reverse=True):
        opening = _WORD.match(entry)
        for word in (opening[0], f"{opening[0]}s") if opening else ("",):
            by_opening.setdefault(word, []).append(re.escape(entry))
    unspaced = re.compile("|".join(by_opening.pop("", ["(?!)"])))
    spaced = {word: f"(?<![a-z])({'|'.join(each)})s?(?![a-z])" for word, each in by_opening.items()}
    return spaced, unspaced, names


_compiled = cache(re.compile)
