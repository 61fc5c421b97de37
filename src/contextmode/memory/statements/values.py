"""The values that a request is made of, each with its kind and the role that it plays there."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

from contextmode.memory.statements.grammar import cue, has, is_all, languages, without
from contextmode.memory.statements.rules import needs_met
from contextmode.text import cues
from contextmode.text.entities import undated_spans
from contextmode.text.languages import cue_table
from contextmode.text.normalise import lowered, squashed
from contextmode.text.numerals import chinese_number

EXACT_KINDS = ("address", "phone", "email", "id", "url")
"""Values of these kinds mean one thing wherever they stand."""

_PLAIN_KINDS = ("date", "time", "size", "color", "language")
_NAME = re.compile(r"[A-Z][\w'&-]*+(?: (?:of |de |& )?[A-Z][\w'&-]*+){0,5}", re.ASCII)
_CODE = re.compile(r"[A-Z]{5}|\w{1,40}(?:[./_(]\w|\(\))", re.ASCII)
_ID = re.compile(r"[A-Za-z]{1,6}-?\d{3}[\w-]{0,30}", re.ASCII)
_NUMBER = re.compile(r"\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,4})?[k千万]?|[一二两三四五六七八九十百千万]{1,12}")
_TOKEN = re.compile(r"[a-z\d]{1,40}+(?:[-._][a-z\d]{1,40}+|,\d{3}\b){0,6}[千万]?", re.ASCII)
_WORDS = re.compile(r"[a-z]+(?: [a-z]+){0,2}")
_MAY_HOLD_ENTITY = re.compile(r"[\d@元块]|://").search
_DIGIT = re.compile(r"\d").search
_SCALES = {"k": 1000, "千": 1000, "万": 10_000}
_REACH = 30

Span = tuple[int, int, str, str]


@dataclass(frozen=True, slots=True)
class Value:
    kind: str
    """An entity's kind, or date, time, place, count, size, color, language or number."""
    text: str
    start: int
    end: int
    same: str
    """Equal for two spellings of one value, such as "6 pm" and "18:00"."""
    unit: str = ""
    role: str = ""
    """If any: from, to, at, budgeted, most ("under $50"), least ("4 or more") or denied ("not Friday")."""


@lru_cache(maxsize=128)  # A correction reads the latest turns again, and so does the search for the task.
def values(text: str) -> tuple[Value, ...]:
    """The values in order. No two overlap."""
    low = lowered(text)
    spoken = languages(low)
    found: list[Value] = []
    for start, end, kind, unit in sorted(_spans(text, low), key=lambda span: (span[0], -span[1])):
        if not found or start >= found[-1].end:
            same, role = _same(kind, low[start:end]), _role(low, start, end)
            if kind in ("amount", "count", "time"):
                start, end, role = _bounded(low, start, end, spoken) or (start, end, role)
            found.append(Value(kind, text[start:end], start, end, same, unit, role))
    return tuple(found)


def numbers(text: str) -> list[Value]:
    """Bare numbers. A lone Chinese digit is too often part of a word to count."""
    return [
        Value("number", text[match.start() : match.end()], *match.span(), _number(match[0]))
        for match in _NUMBER.finditer(lowered(text))
        if len(match[0]) > 1 or match[0].isdigit()
    ]


def figures(text: str) -> list[Value]:
    """The values that are not names, and every other number or code, in order."""
    found = [each for each in values(text) if each.kind != "place" or is_locality(each.text)]
    for token in _TOKEN.finditer(lowered(text)):
        start, end = token.span()
        if _DIGIT(token[0]) and _is_apart(start, end, found):
            kind, same = (
                ("number", _number(token[0])) if _NUMBER.fullmatch(token[0]) else ("id", squashed(token[0]))
            )
            found.append(Value(kind, text[start:end], start, end, same, role=_role(token.string, start, end)))
    spelled = (each for each in numbers(text) if not _DIGIT(each.text) and each.same.isdigit())
    found += [each for each in spelled if _is_apart(each.start, each.end, found)]
    return sorted(found, key=lambda each: each.start)


def _is_apart(start: int, end: int, others: list[Value]) -> bool:
    return all(other.end <= start or end <= other.start for other in others)


def is_locality(text: str) -> bool:
    """Whether the words begin with a well-known place, or have the shape of a place's name or address."""
    low = lowered(text)
    return bool(_town_length(low.removeprefix("the "), 0)) or has("locality", low)


def sole_value(text: str) -> Value | None:
    """The one value that a short phrase gives, be it only a number."""
    found = list(values(text))
    if not found and _ID.fullmatch(text):
        return Value("id", text, 0, len(text), squashed(text))
    # The 9 of "Pixel 9" is no value by itself.
    found = found or [number for number in numbers(text) if is_only(number, text)]
    if not found and (_NAME.fullmatch(text) or text in _towns()):
        return Value("place", text, 0, len(text), squashed(text))
    return found[0] if len(found) == 1 else None


def is_only(value: Value, words: str) -> bool:
    """Whether the words hold nothing of substance beside the value."""
    rest = lowered(words[: value.start] + " " + words[value.end :])
    return not squashed(without("filler", rest))


def names(text: str) -> list[str]:
    """Capitalised words that do not open a sentence."""
    return [
        name[0]
        for name in _NAME.finditer(text)
        if text[max(name.start() - 2, 0) : name.start()].strip(" .!?\n") and not _is_common(name[0])
    ]


def _spans(text: str, low: str) -> Iterator[Span]:
    if _MAY_HOLD_ENTITY(low):
        yield from ((*span, "") for span in undated_spans(text))
    kinds = [kind for kind in _PLAIN_KINDS if needs_met(kind, low)]
    for language in languages(low):
        for kind in kinds:
            yield from ((*match.span(), kind, "") for match in cue(language, kind).finditer(low))
        for match in cue(language, "count").finditer(low):
            unit = match["unit"] or "people"
            yield *match.span(), "count", "people" if is_all("heads", unit) else unit.removeprefix("个")
        for match in cue(language, "place").finditer(low):
            if language == "zh":
                yield *match.span(), "place", ""
            elif (name := _NAME.match(text, match.end())) and _may_be_place(name):
                yield *name.span(), "place", ""
            elif length := _town_length(low, match.end()):
                yield match.end(), match.end() + length, "place", ""


def _town_length(low: str, start: int) -> int:
    """The length of the well-known place that is named at an index, or 0."""
    found = _WORDS.match(low, start)
    words = found[0].split() if found else []
    names = (" ".join(words[:count]) for count in range(len(words), 0, -1))
    return next((len(name) for name in names if name in _towns()), 0)


@cache
def _towns() -> frozenset[str]:
    return frozenset(town for row in cue_table("en", "slots")["towns"] for town in row.split(", "))


def _may_be_place(name: re.Match[str]) -> bool:
    acronym = name[0].isupper() and not is_locality(name[0])
    return not acronym and not _is_common(name[0]) and not _CODE.match(name.string, name.start())


def _is_common(name: str) -> bool:
    low = name.lower()
    return low.partition("'")[0] in cues.words("terms", "stop") or bool(cue("en", "calendar").match(low))


def _role(low: str, start: int, end: int) -> str:
    before = low[max(start - _REACH, 0) : start]
    if has("altered", before):  # In "change it to Friday", "to" marks no destination.
        return ""
    if has("denied_after", low[end : end + _REACH]):
        return "denied"
    return next((role for role in ("denied", "budgeted", "from", "to", "at") if has(role, before)), "")


def _bounded(low: str, start: int, end: int, spoken: tuple[str, ...]) -> tuple[int, int, str] | None:
    """The span with the words that make it a limit, which are part of the value."""
    for language in spoken:
        for role in ("most", "least"):
            if before := cue(language, f"{role}_before").search(low, max(start - _REACH, 0), start):
                return before.start(), end, role
            after = cue(language, f"{role}_after").search(low, end - 2, end + 10)
            if after and after.start() <= end:
                return start, max(end, after.end()), role
    return None


def _same(kind: str, low: str) -> str:
    if kind == "time":
        return _minutes(low)
    if kind in ("amount", "count"):
        return "-".join(map(_number, _NUMBER.findall(_in_digits(low)))) or squashed(low)
    return squashed(low.removeprefix("the "))


def _in_digits(low: str) -> str:
    numerals = cue_table("en", "slots")["parts"]["numeral"].split("|")
    return re.sub(
        r"[a-z]+", lambda word: str(numerals.index(word[0]) + 1) if word[0] in numerals else word[0], low
    )


def _number(words: str) -> str:
    if words[0].isdigit():
        number = float(words.rstrip("k千万").replace(",", "")) * _SCALES.get(words[-1], 1)
    elif (whole := chinese_number(words)) is not None:
        number = whole
    else:
        return words
    return f"{number:.4f}".rstrip("0").rstrip(".")


def _minutes(low: str) -> str:
    """Minutes on a 12-hour dial, since "at 6" seldom says which half of the day it means."""
    found = [number for number in map(_number, _NUMBER.findall(_in_digits(low))) if number.isdigit()]
    hour, minute = map(int, [*found, "0", "0"][:2])
    if "half" in low or "半" in low:
        minute = 30
    elif "quarter" in low or "刻" in low:
        minute = -15 if " to " in low else 15
    return str((hour * 60 + minute) % 720)


def satisfies(offer: Value, wish: Value) -> bool:
    """Whether a number is the one wished for, or within its range or limit."""
    try:
        number, ends = float(offer.same), [float(end) for end in wish.same.split("-")]
    except ValueError:
        return True  # Not comparable, so no ground for replacing the wish.
    return (wish.role == "most" or number >= min(ends)) and (wish.role == "least" or number <= max(ends))
