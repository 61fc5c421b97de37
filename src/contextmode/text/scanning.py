"""Runs a cue table's rules over a text, skipping each rule whose key words the text lacks.

A table has `parts` (pieces of pattern), `words` (alternatives, separated by `|`, each with a value) and
`rules`. In a pattern, `{name}` stands for a part or a list of words, and `{=name}` also captures it.
A rule's `needs` are lists of words or characters, and the text must hold one of each: put the rarest first.
Where those are common, a `shape` is a small pattern that is part of every match. It sees each digit as 0, so
that it can start with plain characters, which makes it many times faster to look for than the rule.
In a long text a rule is tried only near its shape, or else near the words of its first need.
Patterns see the text in lower case, unless the rule is `cased`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, TypeVar

from contextmode.text.gates import Gate, keys_in
from contextmode.text.languages import LANGUAGES, cue_table
from contextmode.text.normalise import narrowed

Found = TypeVar("Found")

_MACRO = re.compile(r"\{(=?)([a-z_]+)\}")
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class Scanned:
    """A text made ready for scanners. An index into either form holds in the original."""

    __slots__ = ("cased", "keys", "lower")

    def __init__(self, text: str) -> None:
        self.cased = narrowed(text)
        self.lower = self.cased.lower()
        self.keys = keys_in(self.lower)


def longest(spans: Iterable[tuple[int, int, Found]]) -> list[tuple[int, int, Found]]:
    """The spans in text order, without overlaps: the longer wins, and then the one given first."""
    kept = []
    taken: set[int] = set()
    for span in sorted(spans, key=lambda span: span[0] - span[1]):
        if taken.isdisjoint(range(span[0], span[1])):
            taken.update(range(span[0], span[1]))
            kept.append(span)
    return sorted(kept, key=lambda span: span[0])


class Rule:
    def __init__(self, row: Mapping[str, Any], table: Mapping[str, Any], reach: int) -> None:
        self.kind: str = row.get("kind", "")
        self.cased: bool = row.get("cased", False)
        self.words: dict[str, dict[str, Any]] = table["words"]
        self._reach = reach
        self._source: str = row["pattern"]
        self._shape = re.compile(row["shape"], re.ASCII) if "shape" in row else None
        self._parts: Mapping[str, str] = table.get("parts", {})
        self.needs = [frozenset(self._keys(need)) for need in row["needs"]]

    def matches(self, text: Scanned) -> Iterable[re.Match[str]]:
        subject = text.cased if self.cased else text.lower
        if self._shape and not self._shape.search(_with_zeros(subject)):
            return ()
        if len(subject) <= 4 * self._reach:
            return self.pattern.finditer(subject)
        if self._shape:
            return self._near(subject, [*map(re.Match.start, self._shape.finditer(_with_zeros(subject)))])
        return self._near(subject, sorted(_places(text.lower, self.needs[0] & text.keys)))

    def _near(self, subject: str, places: list[int]) -> Iterator[re.Match[str]]:
        stretches: list[list[int]] = []
        for place in places:
            if stretches and place - self._reach <= stretches[-1][1]:
                stretches[-1][1] = place + self._reach
            else:
                stretches.append([place - self._reach, place + self._reach])
        done = 0
        for start, end in stretches:
            for found in self.pattern.finditer(subject, max(start, done), end):
                # The stretch's end may have cut it short, or made it look whole.
                if found.start() >= done and (match := self.pattern.match(subject, found.start())):
                    done = match.end()
                    yield match

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        # ASCII-only, so that `\b` also falls between a Latin word and a Chinese character.
        return re.compile(self._expanded(self._source), re.ASCII)

    def _expanded(self, source: str) -> str:
        return _MACRO.sub(self._group, re.sub(r"\n *", "", source))

    def _group(self, macro: re.Match[str]) -> str:
        captured, name = macro.groups()
        if name in self._parts:
            body = self._expanded(self._parts[name])
        else:
            body = "|".join(map(re.escape, sorted(self.words[name], key=len, reverse=True)))
        return f"(?P<{name}>{body})" if captured else f"(?:{body})"

    def _keys(self, need: str) -> Iterator[str]:
        for key in need.split():
            if key == "0-9":
                yield from "0123456789"
            elif macro := _MACRO.fullmatch(key):
                # The last word or character of an entry is the one that says most.
                yield from (re.findall("[a-z]+|[^ .]", entry)[-1] for entry in self.words[macro[2]])
            else:
                yield key


class Scanner:
    def __init__(self, job: str, reach: int) -> None:
        rules: list[Rule] = []
        for language in LANGUAGES:
            table = cue_table(language, job)
            words = {name: _by_word(lists) for name, lists in table.get("words", {}).items()}
            rules += [Rule(row, table | {"words": words}, reach) for row in table.get("rules", [])]
        self._gate = Gate({rule: rule.needs for rule in rules})

    def matches(self, text: Scanned) -> Iterator[tuple[Rule, re.Match[str]]]:
        """Every match of every rule, in the table's order."""
        return ((rule, match) for rule in self._gate.rules_for(text.keys) for match in rule.matches(text))


@cache
def scanner(job: str, reach: int = 100) -> Scanner:
    """`reach` is how far from a shape or a needed word a match may begin."""
    return Scanner(job, reach)


@lru_cache(maxsize=2)  # Many rules ask of the same text.
def _with_zeros(text: str) -> str:
    return text.encode(errors="replace").translate(_ZEROS).decode()


def _places(low: str, keys: Iterable[str]) -> Iterator[int]:
    for key in keys:
        place = low.find(key)
        while place >= 0:
            yield place
            place = low.find(key, place + 1)


def _by_word(lists: Mapping[str, Any] | str) -> dict[str, Any]:
    """Words with their values. A plain string is a list of words that have none."""
    rows = {lists: None} if isinstance(lists, str) else lists
    return {word.strip(): value for row, value in rows.items() for word in row.split("|")}
