"""Items that change within a turn: which texts stay as they were shown, and which follow as updates."""

from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from contextmode.compose.blocks import Line
from contextmode.compose.context_cuts import line_of
from contextmode.compose.context_items import ContextItem
from contextmode.text.counting import Counter

UPDATED, _IN_PART = "updated", "now read"
_AROUND = 2
"""The unchanged lines on each side of a change, which show where it is."""


class Shown(NamedTuple):
    item: ContextItem
    lines: Sequence[Line]


def without_oldest(items: Sequence[ContextItem], room: int, counter: Counter) -> list[ContextItem]:
    """Replaced texts go together whenever they outgrow a room, so that most changes only append."""
    taken = dropped = 0
    for until, item in sorted((item.until, item) for item in items if item.until):
        taken += counter.count(item.text) * (until > dropped)
        if taken > room:
            taken, dropped = 0, until
    return [item for item in items if item.until is None or item.until > dropped]


def with_updates(
    items: Sequence[ContextItem], room: int, frame: int, counter: Counter
) -> tuple[list[ContextItem], list[Shown]]:
    """The items to cut, and the updates, which share `room`. Once that is full, replaced texts go.

    The turn's changes are replayed in order, so each step finds what the one before it found, and adds to it.
    """
    first, *later = sorted({item.since or 0 for item in items})
    replaced = {(item.name, item.until): item for item in items if item.until}
    places = {item: place for place, item in enumerate(sorted(items, key=lambda item: item.since or 0))}

    def shown(item: ContextItem, old: ContextItem | None = None) -> Shown:
        return Shown(item, [_update(item, old, len(items) + 1 + places[item])])

    def cost(each: Shown) -> int:
        return counter.count(each.lines[0].text) + frame

    cut, spare = [item for item in items if item.since == first], room
    updates: list[Shown] = []
    for at in later:
        new = [shown(item, replaced.get((item.name, at))) for item in items if item.since == at]
        updates, spare = updates + new, spare - sum(map(cost, new))
        if spare < 0:
            current = [item for item in items if (item.since or 0) <= at < (item.until or at + 1)]
            updates, spare = [], room
            for each in sorted((shown(item) for item in current if item.since != first), key=cost):
                if cost(each) <= spare - room // 2:
                    updates, spare = [*updates, each], spare - cost(each)
            cut = [item for item in current if item not in {each.item for each in updates}]
    # A text that is updated only in part is never out of use.
    amended = {(item.name, item.since) for item, lines in updates if lines[0].words.endswith(f"{_IN_PART}):")}

    def lasting(item: ContextItem) -> ContextItem:
        return item._replace(until=None) if (item.name, item.until) in amended else item

    names = {name: place for place, name in enumerate(dict.fromkeys(item.name for item in items))}
    cut.sort(key=lambda item: names[item.name])
    return [*map(lasting, cut)], [Shown(lasting(item), lines) for item, lines in updates]


def _update(item: ContextItem, old: ContextItem | None, order: int) -> Line:
    """Of a long text that changed in one place, only that place."""
    if old is None:
        return line_of(item, order)
    before, after = (each.text.removesuffix("\n").split("\n") for each in (old, item))
    head = _alike(before, after)
    tail = _alike(before[head:][::-1], after[head:][::-1])
    head, tail = max(0, head - _AROUND), max(0, tail - _AROUND)
    text = "".join(f"{line}\n" for line in after[head : len(after) - tail])
    if 2 * len(text) > len(item.text):
        return line_of(item, order, UPDATED)
    return line_of(item, order, f"{UPDATED}: its lines {head + 1}-{len(before) - tail} {_IN_PART}", text)


def _alike(ours: list[str], theirs: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(ours, theirs, strict=False)))
