"""The values that a later call may have to copy: ids, codes and dates, each with its key."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from contextmode.text import cues

_MOST_VALUES = 1000
_LONGEST = 120
_TOKEN = re.compile(r"(?<![\w@./+-])/?\w++(?:(?:[-@./+]|://|(?<=\d):(?=\d))\w++)*+", re.ASCII)
_QUANTITY = re.compile(
    r"[-+]?\d{1,4}|[-+]?\d+\.\d+(?:e[-+]?\d+)?|\d\d?:\d\d[\d:.+Z-]*|\d+(?:\.\d+)?[a-zA-Z]{1,3}"
)
_NAME_WITH_DIGIT = re.compile(r"[A-Za-z][a-z_]*\d{1,2}")
_CAPITALS = re.compile(r"[A-Z]{5,10}")
_DIGIT = re.compile(r"\d")
_LAST_WORD = re.compile(r"(?:[A-Z]?[a-z]+|[A-Z]+|[^\x00-\x7f])$")
_LABEL = re.compile(r"([A-Za-z][\w-]{0,23}?)(?: is| was)?[\"' :=#：]{1,5}$", re.ASCII)
_CHINESE_LABEL = re.compile(r"([\u4e00-\u9fff]{1,6}?)[是为]?[ :=#：]{0,3}$")


class Number(str):
    """A JSON number as it was written, since a float would change `1.10` and round a long id."""


def loaded(text: str) -> dict[str, Any] | list[Any] | None:
    """The object or array that a text is, if it is one."""
    if not text.lstrip().startswith(("{", "[")):
        return None
    try:
        value: dict[str, Any] | list[Any] = json.loads(
            text, parse_int=Number, parse_float=Number, parse_constant=str
        )
    except (ValueError, RecursionError):
        return None
    return value


def key_values(text: str) -> list[tuple[str, str]]:
    """A result's ids and dates in order, each once, with the key or the word in front of it."""
    value, seen = loaded(text), set[str]()
    pairs = _in_text("", text) if value is None else _in_json(value)
    fresh = (pair for pair in pairs if not (pair[1] in seen or seen.add(pair[1])))  # type: ignore[func-returns-value]
    return [*islice(fresh, _MOST_VALUES)]


def is_id(key: str, value: Any) -> bool:
    """Whether a JSON value names something, by its shape or by its key."""
    if not isinstance(value, str) or not 0 < len(value) <= _LONGEST:
        return False
    if _is_naming(key[-24:]):
        return value.count(" ") < 3 and "\n" not in value
    if isinstance(value, Number):
        return value.isdigit() and len(value) > 6
    return (
        " " not in value and "\n" not in value and (looks_like_id(value) or bool(_CAPITALS.fullmatch(value)))
    )


def looks_like_id(word: str) -> bool:
    """By shape alone: `A-1009`, `2024-05-20` or an address, but not `12.5`, `06:00`, `30ms` or `utf8`."""
    if not 4 <= len(word) <= _LONGEST or not word.isascii() or " " in word:
        return False
    if "@" in word or "://" in word:
        return True
    return bool(_DIGIT.search(word)) and not (_QUANTITY.fullmatch(word) or _NAME_WITH_DIGIT.fullmatch(word))


@lru_cache(maxsize=4096)
def _is_naming(key: str) -> bool:
    last = _LAST_WORD.search(key)
    return last is not None and last[0].lower() in cues.words("output", "naming")


def _in_json(root: Any) -> Iterator[tuple[str, str]]:
    stack: list[tuple[str, Any]] = [("", root)]
    while stack:
        key, value = stack.pop()
        if isinstance(value, list):
            stack += [(key, item) for item in reversed(value)]
        elif isinstance(value, dict):
            for name, item in reversed(value.items()):
                stack.append((name, item))
                if looks_like_id(name):  # A table of things, keyed by their ids.
                    stack.append((key, name))
        elif is_id(key, value):
            yield key, str(value)
        elif type(value) is str:
            yield from _in_text(key, value)


def _in_text(key: str, text: str) -> Iterator[tuple[str, str]]:
    for match in _TOKEN.finditer(text):
        if not match[0].isalpha() and looks_like_id(match[0]):
            before = text[max(0, match.start() - 32) : match.start()]
            label = _LABEL.search(before) or _CHINESE_LABEL.search(before)
            yield (label[1] if label and not looks_like_id(label[1]) else key), match[0]
