"""Slots that the application declares: their values in a user's message."""

import re
from collections.abc import Iterator
from functools import lru_cache

from contextmode.memory.statements import has, is_stated
from contextmode.policy import Slot
from contextmode.text.normalise import lowered


def declared_values(slot: Slot, words: str) -> list[str]:
    """The distinct values that the words state. One that is denied, supposed or asked about is not."""
    low = lowered(words)
    found = [
        value
        for value, start, end in _matches(slot, words, low)
        if value and not has("denied", low[max(start - 30, 0) : start]) and is_stated(low, start, end)
    ]
    return list(dict.fromkeys(found))


def allowed(slot: Slot, words: str) -> str | None:
    """The value that a slot takes from the words "X" of "my <slot> is X"."""
    if not (slot.pattern or slot.values):
        return words
    return next((value for value, _, _ in _matches(slot, words, lowered(words))), None)


def _matches(slot: Slot, words: str, low: str) -> Iterator[tuple[str, int, int]]:
    spelled = {lowered(value): value for value in slot.values}
    if slot.pattern:
        for match in re.finditer(slot.pattern, words):
            group = 1 if match.re.groups else 0
            value = match[group] or ""
            yield spelled.get(lowered(value), "") if spelled else value, *match.span(group)
    elif spelled:
        yield from ((spelled[match[0]], *match.span()) for match in _choices(tuple(spelled)).finditer(low))


@lru_cache(maxsize=256)
def _choices(values: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(values, key=len, reverse=True)
    return re.compile(rf"(?<![a-z0-9'])(?:{'|'.join(map(re.escape, longest_first))})(?![a-z0-9])")
