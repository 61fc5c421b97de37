"""Sections' numbers in any spelling: "7.2", "§ 7.2", "Chapter IV", "chapter four", "第五百八十四条"."""

import re
from functools import cache, lru_cache
from typing import NamedTuple

from contextmode.text import cues
from contextmode.text.normalise import narrowed
from contextmode.text.numerals import chinese_number

KINDS = ("part", "subpart", "chapter", "appendix", "section", "article")
"""From the widest to the narrowest."""

_CHINESE = "[〇零一二两三四五六七八九十百千]{1,12}"
_GAP = r"[ \t\u200e\u200f]{0,3}"  # Word puts a mark of direction in front of a cross-reference.
_DIGITS = r"\d{1,4}(?-i:[A-Z](?![A-Za-z]))?"
_DOTTED = rf"{_DIGITS}(?:\.{_DIGITS}){{0,6}}(?!\d)"
_ROMAN = {"i": 1, "v": 5, "x": 10, "l": 50}
_PRONOUN = re.compile(r"\b(?i:the|this|that|an?|one|which|any) \w+ I$")  # "the part I need"
_LONGEST_RANGE = 12


class Number(NamedTuple):
    kind: str
    """One of `KINDS`, or empty if no word goes with it."""
    parts: tuple[str, ...]

    def is_within(self, other: "Number") -> bool:
        """As 7.2 is within 7."""
        return len(self.parts) > len(other.parts) and self.parts[: len(other.parts)] == other.parts


@lru_cache(maxsize=10_000)
def opening(line: str) -> tuple[Number, int] | None:
    """The number that a line or a heading opens with, and where it ends."""
    found = _opening().match(narrowed(line))
    return (number, found.end()) if found and (number := _number(found)) else None


def cited(text: str) -> list[Number]:
    """The numbers that a text refers to, in order. One without a word for its kind must have a dot."""
    text = narrowed(text)
    numbers: list[Number] = []
    end = 0
    for found in _citation().finditer(text):
        if not (number := _number(found)) or _PRONOUN.search(text, max(0, found.start() - 8), found.end()):
            continue
        between = text[end : found.start()] if numbers else "?"
        if not number.kind and _joining().fullmatch(between):  # "Chapters 2 and 3"
            number = number._replace(kind=numbers[-1].kind)
        if number.kind or len(number.parts) > 1:
            if (joint := _joining().fullmatch(between)) and joint["range"]:
                numbers += _between(numbers[-1], number)
            numbers.append(number)
            end = found.end()
    return [*dict.fromkeys(numbers)]


def title_of(heading: str) -> str:
    """A heading without its number."""
    return heading[found[1] :] if (found := opening(heading)) else heading


def without_numbers(text: str) -> str:
    return _citation().sub(" ", narrowed(text))


def _between(first: Number, last: Number) -> list[Number]:
    (*stem, low), (*other, high) = first.parts, last.parts
    if stem != other or not (low + high).isdigit() or int(high) - int(low) > _LONGEST_RANGE:
        return []
    return [Number(last.kind, (*stem, str(n))) for n in range(int(low) + 1, int(high))]


def _number(found: re.Match[str]) -> Number | None:
    groups = [(name, text) for name, text in found.groupdict().items() if text]
    word = next((text.lower() for name, text in groups if name.startswith("word")), "")
    value = next(text.lower() for name, text in groups if name.startswith("value"))
    kind = _kinds().get(word) or _kinds().get(word.removesuffix("s"), "")
    if value[0].isdigit():
        return Number(kind, tuple(part.lstrip("0") or "0" for part in re.findall(r"\d+[a-z]?", value)))
    if not value.isascii():
        whole = chinese_number(value)
    elif (words := re.split("[- ]", value))[0] in _number_words():
        whole = sum(_number_words()[each] for each in words)
    elif _ROMAN.keys() >= set(value):
        digits = [_ROMAN[letter] for letter in value]
        whole = sum(-n if n < after else n for n, after in zip(digits, [*digits[1:], 0], strict=True))
    else:
        return Number(kind, (value,))
    return None if whole is None else Number(kind, (str(whole),))


@cache
def _kinds() -> dict[str, str]:
    return {word: kind for kind in KINDS for word in cues.words("documents", kind)}


@cache
def _number_words() -> dict[str, int]:
    rows = [*enumerate(cues.entries("documents", "units"), 1)]
    rows += [(10 * tens, row) for tens, row in enumerate(cues.entries("documents", "tens"), 2)]
    return {word: value for value, row in rows for word in row.split()}


@cache
def _pieces() -> tuple[str, str, str]:
    """Patterns for a word of a kind, a number in words, and a number with the word in front or behind."""
    word = "|".join(sorted(_kinds(), key=len, reverse=True))
    single = "|".join(sorted(_number_words(), key=len, reverse=True))
    spelt = rf"(?:{single})(?:(?<=ty)[- ](?:{single}))?\b"
    # A path such as "Part 6.Chapter 1" is one dotted number.
    dotted = rf"{_DIGITS}(?:\.(?:(?:{word}) )?{_DIGITS}){{0,6}}(?!\d)"
    letters = r"(?<=\s)(?:[ivx]{2,6}|(?-i:[IVXL]{1,7}|[A-Z]))(?![\w'])|(?<![ -~])(?-i:[A-Z])\b"
    labelled = (
        rf"第{_GAP}(?P<value1>{_CHINESE}|{_DOTTED}){_GAP}(?P<word1>{word})"
        rf"|(?<![a-z])(?P<word2>(?:{word})s?)\.?{_GAP}"
        rf"(?P<value2>{dotted}|(?<=\s){spelt}|{letters}|(?<![ -~]){_CHINESE})"
    )
    return word, spelt, labelled


@cache
def _opening() -> re.Pattern[str]:
    return re.compile(
        rf"[*_\u200e]{{0,3}}(?:{_pieces()[2]}|(?P<value3>{_DOTTED})|(?P<value4>{_CHINESE})(?=、))",
        re.IGNORECASE | re.ASCII,
    )


@cache
def _citation() -> re.Pattern[str]:
    word, spelt, labelled = _pieces()
    ordinal = rf"(?:{spelt}(?<=st|nd|rd|th)|\d{{1,3}}(?=st|nd|rd|th))"
    return re.compile(
        rf"{labelled}|\b(?P<value3>{ordinal})(?:st|nd|rd|th)? (?P<word3>{word})\b"
        rf"|(?<![\w.$€£¥])(?P<value4>{_DOTTED})(?![%a-z])(?:{_GAP}(?P<word4>[条章节]))?",
        re.IGNORECASE | re.ASCII,
    )


@cache
def _joining() -> re.Pattern[str]:
    return re.compile(
        rf"(?:\(\w+\))*{_GAP}(?:,? ?(?:and|or|&)|[,，、和及]|(?P<range>to|through|[-–至到])){_GAP}"
    )
