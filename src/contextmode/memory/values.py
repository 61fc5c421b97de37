"""The values in a text, and whether one has the shape that its key calls for."""

import re
from typing import NamedTuple

from contextmode.text.entities import entities
from contextmode.text.normalise import lowered, squashed
from contextmode.text.numerals import chinese_number
from contextmode.text.subjects import attribute_of

CONTACT = ("address", "phone", "email")
"""Each is both an attribute and a kind of value."""
SECRETS = ("password", "pin", "api key")
WORDED = ("name", "employer", "job", "address")
"""Attributes whose value may be plain words."""

_FIGURE = re.compile(
    r"\d{3,6}(?:[ -]\d{2,6}){2,5}(?![a-z\d])"
    r"|(?<![a-z\d])(?=[a-z_.-]{0,40}\d)[a-z\d]{1,200}+(?:[-._/][a-z\d]{1,200}+|,\d{3}(?!\d)){0,8}[千万]?"
    r"|[一二两三四五六七八九十][一二两三四五六七八九十百千万零]{1,10}"
)
_NUMBER = re.compile(
    r"(\d{1,12}(?:,\d{3}){0,4}(?:\.\d{1,4})?) ?([kw千万]?)|[一二两三四五六七八九十百千万零]{1,12}"
)
_SCALES = {"": 1, "k": 1000, "千": 1000, "w": 10_000, "万": 10_000}
_KINDS = {"budget": "number", "salary": "number", "age": "number", "birthday": "date"}
_SHORTEST_PHONE, _SHORTEST_ID = 7, 4


class Value(NamedTuple):
    kind: str
    """An entity's kind, but "number" for an amount too."""
    text: str
    start: int
    end: int


def values_in(text: str) -> list[Value]:
    """Entities, and every other number or code, in order. No two overlap."""
    found = [Value(e.kind.replace("amount", "number"), e.value, e.start, e.end) for e in entities(text)]
    taken = {index for each in found for index in range(each.start, each.end)}
    for figure in _FIGURE.finditer(lowered(text)):
        start, end = figure.span()
        if taken.isdisjoint(range(start, end)):
            found.append(
                Value("number" if _NUMBER.fullmatch(figure[0]) else "id", text[start:end], start, end)
            )
    return sorted(found, key=lambda each: each.start)


def fits(value: Value, name: str) -> bool:
    """Whether a value may be that of a key. A key that we do not know takes a code or a long number."""
    attribute, letters = attribute_of(name), squashed(value.text)
    if attribute == "phone":
        return value.kind != "date" and letters.isdigit() and len(letters) >= _SHORTEST_PHONE
    if attribute in CONTACT or attribute in WORDED:
        return value.kind == attribute
    if attribute in _KINDS:
        return value.kind == _KINDS[attribute] or (attribute == "birthday" and value.kind == "id")
    return value.kind in ("id", "number", "phone") and len(letters) >= _SHORTEST_ID


def number_of(text: str) -> int | None:
    """The whole number that "$85,000", "85k" or "两万五" stands for."""
    found = [*_NUMBER.finditer(lowered(text))]
    if len(found) != 1:
        return None
    digits, scale = found[0].groups()
    return round(float(digits.replace(",", "")) * _SCALES[scale]) if digits else chinese_number(found[0][0])
