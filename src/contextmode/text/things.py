"""What one message says about things: which it points back at, and which it brings up.

There are no lists of topics. A name is what is left between the language's function words.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from contextmode.text import cues
from contextmode.text.entities import entities
from contextmode.text.intents import looks_back
from contextmode.text.normalise import folded, narrowed
from contextmode.text.scanning import Scanned, longest, scanner
from contextmode.text.sentences import sentences
from contextmode.text.terms import HAN, is_han, terms

LONGEST_NAME = 60
_READ = 400
_SHORT = 60
"""The bytes of a message that is no more than a choice, such as "I'll take the second"."""
_TOKEN = re.compile(rf"[{HAN}]|[^\W{HAN}]+(?:[-'.+&][^\W{HAN}]+)*")


class Pointer(NamedTuple):
    """Words such as "the second hotel"."""

    kind: str
    """place, pair (the former, the latter), previous, latest or earlier."""
    place: int
    """From 1, or from -1 at the end."""
    noun: str
    """The kind of thing, unless the word fits any thing."""
    rest: str
    """The rest of the message."""


class Name(NamedTuple):
    words: str
    clear: bool = True
    """Whether the wording brings it up as a thing, and does not merely use the word."""
    frame: str = ""
    """The wording around it. Things of a kind tend to be asked about in the same words."""

    @property
    def head(self) -> str:
        """The word that says what kind of thing it is: the last, but for a letter or number."""
        words = _TOKEN.findall(folded(self.words))
        return next((word for word in reversed(words) if is_han(word) or word[1:].isalpha()), self.words)


def pointers(text: str) -> list[Pointer]:
    """The words that point back, in the sentences that ask or choose."""
    text = text[-_READ:]  # A question comes after whatever is pasted.
    scanned = Scanned(text)
    spans = [(*match.span(), (rule, match)) for rule, match in scanner("references").matches(scanned)]
    found = []
    for start, end, (rule, match) in longest(spans):
        sentence = next((part for part in sentences(scanned.cased) if match[0] in part.lower()), text)
        if _size(sentence) > _SHORT and not looks_back(sentence):
            continue
        groups = {name: words for name, words in match.groupdict().items() if words}
        noun = groups.pop("noun", "")
        place = next((rule.words[name][words] for name, words in groups.items()), 1)
        generic = not cues.words("references", "generic").isdisjoint((*noun.split(), noun[:2]))
        found.append(
            Pointer(rule.kind, place, "" if generic else noun, f"{text[:start]} {noun} {text[end:]}")
        )
    return found


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


def content_terms(text: str) -> frozenset[str]:
    """The terms that may tell one thing from another."""
    return frozenset(terms(text, characters=False)) - _plain_terms()


@cache
def _plain_terms() -> frozenset[str]:
    return frozenset(terms(" ".join(cues.words("references", "plain"))))


def brought_up(text: str, reply: str) -> Name | None:
    """The thing that a user's message asks about. A reply that repeats a name confirms it."""
    if not (looks_back(text) or cues.found("references", "presents", text)) or pointers(text):
        return None
    plain, echo = _without_values(text), folded(reply)
    best, name = 1.5, None
    for start, end in runs(plain):
        framed = bool(
            cues.pattern("references", "leads").search(plain, max(0, start - 40), start)
            or cues.pattern("references", "trails").match(plain, end)
        )
        if cues.pattern("references", "attribute").match(plain, end):
            continue
        echoed = _echoed(plain, start, end, echo)
        if not framed:
            if not echoed or cues.pattern("references", "setting").search(plain, max(0, start - 12), start):
                continue
            end = echoed
        words = plain[start:end]
        proper = _is_proper(plain, start, end)
        score = 2 * framed + 1.5 * proper + 1.5 * bool(echoed) + min(_size(words), 20) / 40
        if score > best and 1 < len(words) <= LONGEST_NAME and not words.isdigit():
            frame = f"{plain[:start]}…{plain[end:]}".lower()
            # In a long message a word is easily framed by chance, so it takes a second sign.
            clear = framed + proper + bool(echoed) >= (1 if framed and len(frame) < _SHORT else 2)
            best, name = score, Name(text[start:end], clear, frame)
    return name


def recommended(reply: str) -> Name | None:
    """The one thing that a reply puts forward by name."""
    if cue := cues.pattern("references", "recommends").search(narrowed(reply[:_READ])):
        plain = _without_values(reply[:_READ])
        start, end = next(((start, end) for start, end in runs(plain) if start == cue.end()), (0, 0))
        if 1 < end - start <= LONGEST_NAME and (_is_proper(plain, start, end) or is_han(plain[start])):
            return Name(reply[start:end], True, "recommended")
    return None


def _without_values(text: str) -> str:
    """The narrowed text with dates, amounts and the like blanked out, since they name no thing."""
    plain = narrowed(text)
    for entity in entities(text):
        if entity.kind != "id":
            plain = plain[: entity.start] + "|" * len(entity.value) + plain[entity.end :]
    return plain


def _is_proper(text: str, start: int, end: int) -> bool:
    opens = text[start:end].isascii() and text[:start].rstrip()[-1:] in ("", ".", "!", "?")
    return any(map(str.isupper, text[start + opens : end]))


def runs(text: str) -> Iterator[tuple[int, int]]:
    """The stretches of words between function words and punctuation."""
    text = cues.pattern("references", "breaks").sub(lambda found: "|" * len(found[0]), text)
    stop, plain = cues.words("terms", "stop"), cues.words("references", "plain")
    start = end = 0
    for token in _TOKEN.finditer(text):
        word = token[0]
        joins = end > start and text[end : token.start()] in ("", " ")
        # A capital keeps a function word in a name, as in "Product A" or "A产品".
        attached = joins or is_han(text, token.end())
        kept = is_han(word) or (attached and word[0].isupper() and word.split("'")[0] != "I")
        if not kept and (word.lower() in stop or word.lower() in plain):
            continue
        if not joins:
            if end > start:
                yield start, end
            start = token.start()
        end = token.end() - 2 * word.endswith("'s")
    if end > start:
        yield start, end


def _echoed(text: str, start: int, end: int, reply: str) -> int | None:
    """Where the longest opening of a run ends that the reply repeats."""
    ends = [token.end() for token in _TOKEN.finditer(text, start, min(end, start + LONGEST_NAME))]
    for stop in reversed(ends):
        if stop - start > 1 and text[start:stop].casefold() in reply:
            return stop
    return None
