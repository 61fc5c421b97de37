"""Finding a value again in other texts, however it is spaced, cased or shortened."""

import re
from dataclasses import dataclass
from functools import lru_cache

from contextmode.memory import respellings
from contextmode.memory.values import CONTACT, number_of, values_in
from contextmode.text import cues
from contextmode.text.normalise import lowered, squashed
from contextmode.text.subjects import attribute_of, mentions

_LONGEST = 200
_GAP = r"(?:[^\w\"\n]|_|\\[nt]|%[24][\da-f]){0,3}?"
_CAPITALISED = re.compile(r"(?!The\b)[A-Z][\w&-]+(?: [A-Z][\w&-]+)*")
_GROUPED = re.compile(r"\d+(?:[-/ ]\d+)+")
_DIALLING_CODE = r"(?:\+\d{1,3}[ -]?|\d{1,4}?)?(?:\((?=\d{2,4}\)))?"


@dataclass(frozen=True, slots=True)
class Variant:
    """One way in which a value may come back."""

    letters: str
    """Its letters and digits, folded. A text without them in a row cannot hold it."""
    unique: bool
    """Whether it means this value wherever it stands, as an id does and "Friday" does not."""
    shape: str = ""
    """Its pattern, if it is more than those letters. A group in it is the part that is the value."""
    proper: bool = False
    """Whether it is a name of one word, which in lower case may be a common noun: "an apple"."""
    attribute: str | None = None
    """What it is the value of. Its unit may say so: "34 years old"."""

    def spans(self, text: str) -> list[tuple[int, int]]:
        low = lowered(text)
        found = (
            match.span(match.lastindex or 0) for match in _pattern(self.letters, self.shape).finditer(low)
        )
        if self.proper:
            return [(start, end) for start, end in found if not _is_common_noun(text, low, start)]
        if self.unique or not self.letters.isdigit():
            return list(found)
        return [(start, end) for start, end in found if not _counts_something_else(low, end, self.attribute)]


def variants(value: str, name: str = "") -> list[Variant]:
    """The value, and those parts of it that give it away. Longest first."""
    value, attribute = value[:_LONGEST], attribute_of(name)
    parts = values_in(value)
    kinds, letters = {attribute, *(each.kind for each in parts)}, squashed(value)
    exact = [squashed(each.text) for each in parts if each.kind in (*CONTACT, "id", "url")]
    found = {letters: _is_unique(value) or (bool(exact) and len(letters) > 4)}
    found |= {each: len(each) > 4 for each in exact}
    digits = re.sub(r"\D", "", lowered(value))
    if "phone" in kinds:
        found |= {digits[-length:]: True for length in (11, 10, 8, 7) if len(digits) > length}
    if "address" in kinds:
        found = (
            dict.fromkeys(map(squashed, _doors(value)), False) | found | dict.fromkeys(_streets(value), True)
        )
    number = number_of(value) if [each.kind for each in parts] == ["number"] else None
    if number is not None:
        found = {str(number): False} | found
    if attribute == "name":
        found |= {squashed(word): False for word in value.split() if len(word) > 2 and word != value}
        if len(value) == 3 and not value.isascii():  # A Chinese given name follows the surname.
            found[value[1:]] = False
    if attribute == "employer" and (opening := _CAPITALISED.match(value)):  # "Globex these days"
        found.setdefault(squashed(opening[0]), False)
    proper = {squashed(word) for word in value.split() if word.istitle() and word.isalpha()}
    ordered = sorted(filter(None, found), key=len, reverse=True)
    spelled = [Variant(each, found[each], proper=each in proper, attribute=attribute) for each in ordered]
    return [*spelled, *_respelled(value, digits, number)]


def rewritten(text: str, edits: list[tuple[int, int, str]]) -> str:
    """The text with each span replaced. Of spans that overlap, the first and longest counts."""
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= done:
            pieces += [text[done:start], new]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _respelled(value: str, digits: str, number: int | None) -> list[Variant]:
    if number is not None and number < 10**8:
        return [Variant(letters, False, shape=shape) for letters, shape in respellings.of_amount(number)]
    if digits and (day := respellings.of_day(lowered(value))) and len(squashed(value)) < 20:
        (letters, shape), dated = day
        return [Variant(letters, dated, shape=shape)]
    if _GROUPED.fullmatch(value) and len(digits) < 7:  # A short number is not looked for across gaps.
        return [Variant(digits, len(digits) > 4, shape=rf"(?<!\d){re.escape(value)}(?!\d)")]
    if len(digits) >= 9 and len(squashed(value)) - len(digits) <= 1:
        letters, shape = respellings.of_ending(digits)
        return [Variant(letters, True, shape=shape)]
    return []


def _counts_something_else(low: str, end: int, attribute: str | None) -> bool:
    if any(each.name == attribute and each.start < 2 for each in mentions(low[end : end + 20], "phrases")):
        return False
    unit, currency = cues.pattern("values", "unit"), cues.pattern("values", "currency")
    return bool(unit.match(low, end)) and not currency.match(low, end)


def _is_common_noun(text: str, low: str, start: int) -> bool:
    return text[start].islower() and cues.found("values", "determiner", low[max(start - 20, 0) : start])


def _doors(address: str) -> list[str]:
    """The flat and the postcode."""
    return [match[0] for match in cues.pattern("values", "door").finditer(lowered(address))]


def _is_unique(value: str) -> bool:
    letters = squashed(value)
    return len(letters) >= 7 if letters.isdigit() else len(letters) >= (20 if letters.isascii() else 8)


def _streets(address: str) -> list[str]:
    low = lowered(address)
    found = []
    for match in (match for each in cues.patterns("values", "street", low) for match in each.finditer(low)):
        found += [match[0], low[match.start("name") : match.end()]]
        # "12 Oak" also finds "12 Oak St", but "Oak" alone is a tree.
        if not match[0][0].isascii() or match[0][0].isdigit():
            found.append(low[match.start() : match.end("name")])
    return [squashed(part) for part in found]


@lru_cache(maxsize=1024)
def _pattern(letters: str, shape: str) -> re.Pattern[str]:
    return re.compile(shape or _shape(letters))


def _shape(letters: str) -> str:
    def spelled(char: str) -> str:
        return char if char.isascii() else rf"(?:{char}|\\u{ord(char):04x})"

    def edge(char: str) -> str:
        return r"\d" if char.isdigit() else "a-z" if char.isascii() else ""

    small_number = letters.isdigit() and len(letters) < 7
    body = ("[,.]?" if len(letters) > 3 else "" if len(letters) < 2 else r"\.?") if small_number else _GAP
    first, last = edge(letters[0]), edge(letters[-1])
    before = r"(?<![\da-z])(?<!\d[.,:-])" if small_number else rf"(?<![{first}])" if first else ""
    after = r"(?:\.00?)?(?!\d|[.,:]\d)" if small_number else rf"(?![{last}])" if last else ""
    before += _DIALLING_CODE * (letters.isdigit() and len(letters) in (10, 11))
    return before + body.join(map(spelled, letters)) + after
