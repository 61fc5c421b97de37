"""Finding a value again in other texts, however it is spaced, cased or shortened."""

import re
from dataclasses import dataclass
from functools import lru_cache

from contextmode.memory import respellings
from contextmode.memory.statements import EXACT_KINDS, Value, cue, has, spellings, values
from contextmode.text.languages import languages
from contextmode.text.normalise import lowered, squashed
from contextmode.text.sentences import bounds

_LONGEST = 200
_GAP = r"(?:[^\w\"\n]|_|\\[nt]|%[24][\da-f]){0,3}?"
_GROUPED = re.compile(r"\d+(?:[-/ ]\d+)+")
_DIALLING_CODE = r"(?:\+\d{1,3}[ -]?|\d{1,4}?)?(?:\((?=\d{2,4}\)))?"


@dataclass(frozen=True, slots=True)
class Echo:
    """One way in which a value may come back."""

    letters: str
    """Its letters and digits, folded. A text without them in a row cannot hold it."""
    unique: bool
    """Whether it means this value wherever it stands, as an id does and "Friday" does not."""
    unit: str = ""
    shape: str = ""
    """Its pattern, if it is more than those letters. A group in it is the part that is the value."""
    proper: bool = False
    """Whether it is a name of one word, which in lower case may be a common noun: "an apple"."""

    def spans(self, text: str) -> list[tuple[int, int]]:
        low = lowered(text)
        found = (
            match.span(match.lastindex or 0) for match in _pattern(self.letters, self.shape).finditer(low)
        )
        if self.proper:
            return [(start, end) for start, end in found if not _is_common_noun(text, low, start)]
        if self.unique or not self.letters.isdigit():
            return list(found)
        return [(start, end) for start, end in found if not self._counts_something_else(low, end)]

    def _counts_something_else(self, low: str, end: int) -> bool:
        after = low[end : end + 20]
        return any(
            cue(language, "unit").match(after)
            and not cue(language, "currency").match(after)
            and not (self.unit and after.lstrip(" -").startswith(self.unit))
            for language in ("en", "zh")
        )


def echoes(value: str, name: str = "", typed: Value | None = None) -> list[Echo]:
    """The value, and those parts of it that give it away. Longest first."""
    value = value[:_LONGEST]
    strong = [each for each in values(value) if each.kind in EXACT_KINDS]
    found = {squashed(value): _is_unique(value) or (bool(strong) and len(squashed(value)) > 4)}
    for each in strong:
        found[squashed(each.text)] = len(squashed(each.text)) > 4
    digits = re.sub(r"\D", "", lowered(value))
    if name.endswith("phone") or any(each.kind == "phone" for each in strong):
        found |= {digits[-length:]: True for length in (11, 10, 8, 7) if len(digits) > length}
    if name.endswith("address") or any(each.kind == "address" for each in strong):
        found |= dict.fromkeys(_streets(value), True)
        found |= {squashed(part): False for part in _doors(value) if squashed(part) not in found}
    elif setting := re.match(r"\d{3,}(?= [a-z]+ )", value):  # "8080 for the dev server".
        found.setdefault(setting[0], False)
    if typed and typed.kind in ("amount", "number", "count"):
        found |= {part: False for part in (squashed(typed.text), typed.same) if part.isalnum()}
    elif typed and typed.kind != "language":
        found.setdefault(squashed(typed.text), False)
    if name.endswith("name"):
        found |= {squashed(word): False for word in value.split() if len(word) > 2 and word != value}
        if len(value) == 3 and not value.isascii():  # A Chinese given name follows the surname.
            found[value[1:]] = False
    unit = typed.unit if typed else ""
    ordered = sorted(found, key=len, reverse=True)
    proper = {squashed(word) for word in value.split() if word.istitle() and word.isalpha()}
    spelled = [Echo(each, found[each], unit, proper=each in proper) for each in ordered if each]
    return [*spelled, *_respelled(value, digits, typed)]


def sentence_around(text: str, start: int, end: int) -> str:
    first, last = bounds(text, start, end)
    return lowered(f"{text[first:start]} {text[end:last]}")


def mentions(low: str, name: str) -> bool:
    """Whether the words are about an attribute."""
    return bool(name) and any(
        re.search(rf"(?<![a-z]){re.escape(word)}", low) for word in spellings(name, related=True)
    )


def rewritten(text: str, edits: list[tuple[int, int, str]]) -> str:
    """The text with each span replaced. Of spans that overlap, the first and longest counts."""
    pieces, done = [], 0
    for start, end, new in sorted(edits, key=lambda edit: (edit[0], -edit[1])):
        if start >= done:
            pieces += [text[done:start], new]
        done = max(done, end)
    return "".join(pieces) + text[done:]


def _respelled(value: str, digits: str, typed: Value | None) -> list[Echo]:
    kind = typed.kind if typed else ""
    if typed and kind in ("amount", "number") and typed.same.isdigit() and len(typed.same) < 9:
        return [
            Echo(letters, False, shape=shape) for letters, shape in respellings.of_amount(int(typed.same))
        ]
    if digits and (day := respellings.of_day(lowered(value))) and len(squashed(value)) < 20:
        (letters, shape), dated = day
        return [Echo(letters, dated, shape=shape)]
    if _GROUPED.fullmatch(value) and len(digits) < 7:  # A short number is not looked for across gaps.
        return [Echo(digits, len(digits) > 4, shape=rf"(?<!\d){re.escape(value)}(?!\d)")]
    if len(digits) >= 9 and len(squashed(value)) - len(digits) <= 1:
        letters, shape = respellings.of_ending(digits)
        return [Echo(letters, True, shape=shape)]
    return []


def _is_common_noun(text: str, low: str, start: int) -> bool:
    return text[start].islower() and has("determiner", low[max(start - 20, 0) : start])


def _doors(address: str) -> list[str]:
    """The flat and the postcode."""
    low = lowered(address)
    return [match[0] for language in languages(low) for match in cue(language, "door").finditer(low)]


def _is_unique(value: str) -> bool:
    letters = squashed(value)
    return len(letters) >= 7 if letters.isdigit() else len(letters) >= (20 if letters.isascii() else 8)


def _streets(address: str) -> list[str]:
    low = lowered(address)
    found = []
    for language in languages(low):
        for match in cue(language, "street").finditer(low):
            found += [match[0], low[match.start("street") : match.end()]]
            # "12 Oak" also finds "12 Oak St", but "Oak" alone is a tree.
            found += [low[match.start() : match.end("street")]] * (language == "zh" or match[0][0].isdigit())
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
