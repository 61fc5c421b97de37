"""Slots that the application declares: their values in a user's message."""

import re
from collections.abc import Iterator
from functools import lru_cache

from contextmode.memory.voice import is_asserted
from contextmode.policy import Slot
from contextmode.text import cues
from contextmode.text.normalise import lowered
from contextmode.text.sentences import PHRASE_END, bounds


def declared_values(slot: Slot, words: str) -> list[str]:
    """The distinct values that the words state. One that is denied, supposed or asked about is not."""
    low = lowered(words)
    found = [
        value
        for value, start, end in _matches(slot, words, low)
        if value
        and not cues.found("voice", "denying", low[max(start - 30, 0) : start])
        and is_asserted(low, start, end)
    ]
    return list(dict.fromkeys(found))


def _matches(slot: Slot, words: str, low: str) -> Iterator[tuple[str, int, int]]:
    spelled = {lowered(value): value for value in slot.values}
    if slot.pattern:
        for match in re.finditer(slot.pattern, words):
            group = 1 if match.re.groups else 0
            value = match[group] or ""
            yield spelled.get(lowered(value), "") if spelled else value, *match.span(group)
    elif spelled:
        yield from ((spelled[match[0]], *match.span()) for match in _choices(tuple(spelled)).finditer(low))
    else:  # "My seat is by the window."
        key, copula = re.escape(lowered(slot.name)), cues.pattern("values", "copula").pattern
        for match in re.finditer(rf"(?:\b(?:my|our) |我们?的?){key}(?:{copula})", low):
            end = bounds(low, match.end(), match.end(), PHRASE_END)[1]
            yield words[match.end() : end].strip(), match.end(), end


@lru_cache(maxsize=256)
def _choices(values: tuple[str, ...]) -> re.Pattern[str]:
    longest_first = sorted(values, key=len, reverse=True)
    return re.compile(rf"(?<![a-z0-9'])(?:{'|'.join(map(re.escape, longest_first))})(?![a-z0-9])")
