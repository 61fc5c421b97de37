"""What one message says about things: which it points back at, which it brings up, and which it lists.

There are no lists of topics. A name is what is left between the language's function words.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from contextmode.text import cues
from contextmode.text.scanning import narrowed, scanner
from contextmode.text.sentences import sentences
from contextmode.text.terms import HAN, folded

_READ = 400
_LONGEST_NAME = 60
_LONGEST_ITEM = 40
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:[-'.+&][^\W{HAN}]+)*")
_IS_HAN = re.compile(f"[{HAN}]").match
_LINE_ITEM = re.compile(
    r"^(?P<indent>[ \t]{0,8})(?:#{1,4} )?(?:\*\*)?"
    r"(?:(?P<bullet>[-*•·] )|\(?(?:\d\d?|[A-Ea-e]|[一二三四五六七八九十])(?:\.(?!\d)|[)）、．])|[①-⑩])(?P<item>.+)",
    re.MULTILINE,
)
_BOLD = re.compile(r"\*\*([^*]{1,60})\*\*|(《[^》]{1,40}》)")
_ASIDE = re.compile(r" ?[(（][^()（）]{0,60}[)）]")


class Pointer(NamedTuple):
    """Words such as "the second hotel"."""

    kind: str
    """place, pair (the former, the latter), previous or latest."""
    place: int
    """From 1, or from -1 at the end."""
    noun: str
    """The kind of thing, unless the word fits any thing."""
    rest: str
    """The rest of the message."""


class Name(NamedTuple):
    words: str
    clear: bool
    """Whether the wording brings it up as a thing, and does not merely use the word."""


def pointer(text: str) -> Pointer | None:
    text = text[-_READ:]  # A question comes after whatever is pasted.
    found = min(scanner("references").matches(text), key=lambda pair: pair[1].start(), default=None)
    if found is None:
        return None
    rule, match = found
    groups = {name: words for name, words in match.groupdict().items() if words}
    noun = groups.pop("noun", "")
    place = next((rule.words[name][words] for name, words in groups.items()), 1)
    generic = cues.words("references", "generic")
    specific = "" if noun.startswith(tuple(generic)) and _is_generic(noun, generic) else noun
    return Pointer(rule.kind, place, specific, f"{text[: match.start()]} {noun} {text[match.end() :]}")


def _is_generic(noun: str, generic: frozenset[str]) -> bool:
    return not noun.isascii() or noun.split()[0] in generic


def brought_up(text: str, reply: str) -> Name | None:
    """The thing that a user's message is about. A reply that repeats a name confirms it."""
    plain, echo = narrowed(text), folded(reply)
    best, name = 0.0, None
    for start, end in _runs(plain):
        framed = bool(
            cues.pattern("references", "leads").search(plain, max(0, start - 40), start)
            or cues.pattern("references", "trails").match(plain, end)
        )
        echoed = _echoed(plain, start, end, echo)
        if echoed and not framed:
            start, end = echoed
        words = plain[start:end]
        opens = not plain[:start].strip() or plain[:start].rstrip()[-1] in ".!?"
        proper = any(map(str.isupper, words[1:] if opens and words.isascii() else words))
        score = 2 * framed + 1.5 * proper + 1.5 * bool(echoed) + min(len(words.encode()), 20) / 40
        if score > max(best, 1.5) and 1 < len(words) <= _LONGEST_NAME and not words.isdigit():
            best, name = score, Name(text[start:end], framed or (proper and bool(echoed)))
    return name


def _runs(text: str) -> Iterator[tuple[int, int]]:
    """The stretches of words between function words and punctuation."""
    text = cues.pattern("references", "breaks").sub(lambda found: "|" * len(found[0]), text)
    stop, plain = cues.words("terms", "stop"), cues.words("references", "plain")
    start = end = 0
    for token in _TOKEN.finditer(text):
        word = token[0]
        joins = end > start and text[end : token.start()] in ("", " ")
        # A capital keeps a function word in a name, as in "Product A".
        kept = _IS_HAN(word) or (joins and word[0].isupper() and word.split("'")[0] != "I")
        if not kept and (word.lower() in stop or word.lower() in plain):
            continue
        if not joins:
            if end > start:
                yield start, end
            start = token.start()
        end = token.end() - 2 * word.endswith("'s")
    if end > start:
        yield start, end


def _echoed(text: str, start: int, end: int, reply: str) -> tuple[int, int] | None:
    """The longest opening of a run that the reply repeats."""
    ends = [token.end() for token in _TOKEN.finditer(text, start, min(end, start + _LONGEST_NAME))]
    for stop in reversed(ends):
        if stop - start > 1 and text[start:stop].casefold() in reply:
            return start, stop
    return None


def listed(text: str) -> list[str]:
    """The names of the items in a message's list: numbered, bulleted or within a sentence."""
    items = _line_items(text) or _marked_items(text)
    for sentence in sentences(text) if not items else ():
        if items := _inline_items(sentence):
            break
    return [_name(item) for item in items]


def _line_items(text: str) -> list[str]:
    rows = list(_LINE_ITEM.finditer(text))
    # Bullets under numbered items, and anything indented further, are details.
    rows = [row for row in rows if not row["bullet"]] or rows
    items = [row[0] if "**" in row[0] else row["item"] for row in rows if row["indent"] == rows[0]["indent"]]
    return [_LINE_ITEM.sub(r"\g<item>", item) for item in items] if len(items) > 1 else []


def _marked_items(text: str) -> list[str]:
    items = cues.pattern("references", "markers").split(text)[1:]
    return items if len(items) > 1 else []


def _inline_items(sentence: str) -> list[str]:
    """The items of "we have A, B and C": short phrases after a word that offers them."""
    sentence = _ASIDE.sub("", sentence)
    last = cues.pattern("references", "last_separator").search(sentence)
    offers = list(cues.pattern("references", "offers").finditer(sentence, 0, last.start())) if last else []
    colons = [offer for offer in offers if offer[0].strip() in ":："]
    for offer in colons or reversed(offers):
        items = cues.pattern("references", "separator").split(sentence[offer.end() :])
        names = [_name(item) for item in items]
        if len(items) > 1 and all(map(_is_name, names)):
            return items
    return []


def _is_name(words: str) -> bool:
    first = next(_runs(words), None)
    return first is not None and first[0] == 0 and len(words.encode()) <= _LONGEST_ITEM


def _name(item: str) -> str:
    item = item.strip()
    if bold := _BOLD.match(item):
        return (bold[1] or bold[2]).strip(" :：")
    item = item.lstrip("*")
    if article := cues.pattern("references", "article").match(item):
        item = item[article.end() :]
    end = cues.pattern("references", "name_end").search(item, 1)
    return item[: end.start() if end else None].partition("**")[0][:_LONGEST_NAME].strip(' *"“”')
