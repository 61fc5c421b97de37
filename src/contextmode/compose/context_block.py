"""What is shown of the application's items, and the room that it takes. Plans leave the room, and no more."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from contextmode.compose.blocks import Line, rendered
from contextmode.compose.cache import BuildCache
from contextmode.compose.context_cuts import fitted_items, left_out, line_of
from contextmode.compose.context_items import FRONT, ContextItem
from contextmode.state.fold import Fold
from contextmode.text.counting import Counter

_STEPS = 8
"""Room is set aside in eighths, so that a small change of size moves no compaction."""
_UPDATED = "updated"
_MOST_NAMES = 80


class Shown(NamedTuple):
    item: ContextItem
    lines: Sequence[Line]


class ShownContext(NamedTuple):
    items: Sequence[Shown] = ()
    tokens: int = 0
    reserved: int = 0
    """What is taken off the room before anything is planned, as the system prompt is."""
    in_turn: int = 0
    """What the turn's block has to leave beside that."""


def room_beside(items: Sequence[ContextItem], room: int, counter: Counter) -> int:
    """What the items are sure to leave, before it is known what is shown of them."""
    current = [item for item in items if item.until is None]
    named = sum(counter.count(item.text[: 8 * room]) for item in current if item.name)
    return room - sum(counter.count(item.text) for item in current if not item.name) - min(named, room // 2)


def shown_context(
    fold: Fold,
    cache: BuildCache,
    items: Sequence[ContextItem],
    room: int,
    *,
    message: int,
    documents: int,
    loops: bool,
) -> ShownContext:
    """The current `message` and the `documents` take so many tokens. Tool `loops` may lengthen the turn."""
    at = len(fold.entries)
    free, half = room - fold.totals[at], (room - message) // 2
    current = [item for item in items if item.until is None]
    shown = _whole(current)
    tokens = _tokens(fold, shown)
    if tokens > max(half, free) and any(item.name for item in current):
        most = half if loops else max(half, free - documents)
        key, known = (current, most), cache.get("context", fold, at)
        shown = known[1] if known and known[0] == key else _cut(fold, current, most)
        cache.put("context", fold, at, (key, shown), most=1)
        tokens = _tokens(fold, shown)
    elif len(current) < len(items):
        # Replaced items stay while they cost no room that the conversation would have had.
        every = _whole(items)
        if (more := _tokens(fold, every)) <= max(_rounded(tokens, room), min(free, tokens + room // _STEPS)):
            shown, tokens = every, more
    is_plain = not loops and not any(item.name for item in current)
    if tokens <= free or is_plain or all(item.since == FRONT for item in current):
        return ShownContext(shown, tokens, 0, tokens)
    rounded = _rounded(tokens, room)
    if rounded < room // _STEPS:
        return ShownContext(shown, tokens, 0, rounded if loops else tokens)
    reserved = max(0, min(rounded, half))
    return ShownContext(shown, tokens, reserved, max(0, tokens - reserved))


def _rounded(tokens: int, room: int) -> int:
    """A little fits into the turn's block."""
    step = max(2, room // _STEPS)
    return step // 2 if tokens <= step // 2 else step * ceil(tokens / step)


def _whole(items: Sequence[ContextItem]) -> list[Shown]:
    """A replaced item keeps its place among the others."""
    order = {name: i for i, name in enumerate(dict.fromkeys(item.name for item in items))}
    replacing = {(item.name, item.until) for item in items}
    return [
        Shown(item, [line_of(item, order[item.name], _UPDATED * ((item.name, item.since) in replacing))])
        for item in items
    ]


def _cut(fold: Fold, items: list[ContextItem], room: int) -> list[Shown]:
    counter, opener = fold.counter, fold.opener(len(fold.entries))
    first = min(item.since or 0 for item in items)
    sizes = [counter.count(line_of(item, 0).text) for item in items]
    # Each later item has a block of its own. It is rounded up, so that its next change moves no other's cut.
    frame = counter.count(rendered([Line("context", "-", "", 0)])) + 2
    sizes = [
        size if item.since == first else 1 << (size + frame).bit_length()
        for item, size in zip(items, sizes, strict=True)
    ]
    question = "" if opener is None else fold.entries[opener].view.text
    names = min(_MOST_NAMES, room // _STEPS)
    lines = fitted_items(items, sizes, question, room - names - 2 * frame, counter)
    missing = [item.name for item, some in zip(items, lines, strict=True) if not some]
    note = Shown(ContextItem("", "", since=first), left_out(missing, len(items), names, counter))
    return [*map(Shown, items, lines), note]


def _tokens(fold: Fold, shown: Sequence[Shown]) -> int:
    opener = fold.opener(len(fold.entries)) or 0
    blocks: dict[int, list[Line]] = {}
    for item, lines in shown:
        place = FRONT if item.since == FRONT else max(item.since or 0, opener + 1)
        blocks.setdefault(place, []).extend(lines)
    return sum(fold.counter.count(f"{rendered(lines)}\n\n") for lines in blocks.values() if lines)
