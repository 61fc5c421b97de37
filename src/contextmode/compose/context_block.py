"""What is shown of the application's items, and the room that it takes. Plans leave the room, and no more."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from contextmode.compose.blocks import Line, rendered
from contextmode.compose.cache import BuildCache
from contextmode.compose.context_cuts import fitted_items, left_out, line_of
from contextmode.compose.context_items import FRONT, ContextItem
from contextmode.compose.context_updates import UPDATED, Shown, with_updates, without_oldest
from contextmode.state.fold import Fold
from contextmode.text.counting import Counter

_STEPS = 8
"""Room is set aside in eighths, so that a small change of size moves no compaction."""
_MOST_NAMES = 80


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


class Sizes(NamedTuple):
    """What the items compete with."""

    room: int
    message: int
    """The current one, as it is sent."""
    documents: int
    loops: bool
    """Whether tool calls may lengthen the turn."""
    whole: bool
    """Whether the history may not be cut."""


def shown_context(fold: Fold, cache: BuildCache, items: Sequence[ContextItem], sizes: Sizes) -> ShownContext:
    room, loops = sizes.room, sizes.loops
    free, half = room - fold.totals[-1], max(0, room - sizes.message) // 2
    half = max(0, min(half, free)) if sizes.whole else half
    current = [item for item in items if item.until is None]
    named, shown = any(item.name for item in current), _whole(current)
    tokens = _tokens(fold, shown)
    if named and tokens > max(half, free):
        shown = _cut(fold, cache, items, half if loops else max(half, free - sizes.documents), loops=loops)
        tokens = _tokens(fold, shown)
        return ShownContext(shown, tokens, half, max(0, tokens - half))
    if len(current) < len(items):
        # Replaced items stay while they cost no room that the conversation would have had.
        every = _whole(without_oldest(items, room // 4, fold.counter))
        if (more := _tokens(fold, every)) <= max(_rounded(tokens, room), free):
            shown, tokens = every, more
    if tokens <= free or not (loops or named) or all(item.since == FRONT for item in current):
        return ShownContext(shown, tokens, 0, tokens)
    rounded = _rounded(tokens, room)
    if rounded < room // _STEPS:
        return ShownContext(shown, tokens, 0, rounded if loops else tokens)
    reserved = min(rounded, half)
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
        Shown(item, [line_of(item, order[item.name], UPDATED * ((item.name, item.since) in replacing))])
        for item in items
    ]


def _cut(
    fold: Fold, cache: BuildCache, items: Sequence[ContextItem], room: int, *, loops: bool
) -> list[Shown]:
    """In a loop, changes have a room of their own, so that they move no cut."""
    counter, opener = fold.counter, fold.opener(len(fold.entries))
    first = min(item.since or 0 for item in items)
    frame = counter.count(rendered([Line("context", "-", "", 0)])) + 2  # A later item has its own block.
    own = room // _STEPS if loops else 0
    rest, updates = with_updates(items, own, frame, counter)
    ends = {item.name: item.until for item in rest}
    rest, room = [item._replace(until=None) for item in rest], room - own
    at = len(fold.entries) if opener is None else opener + 1
    known = cache.get("context", fold, at)
    if not known or known[0] != (rest, room):
        # Rounded up, a large item that changes again seldom moves the others' cuts.
        sizes = [counter.count(line_of(item, 0).text) for item in rest]
        sizes = [
            size if item.since == first else 1 << (size + frame).bit_length()
            for item, size in zip(rest, sizes, strict=True)
        ]
        question = "" if opener is None else fold.entries[opener].view.text
        names = min(_MOST_NAMES, room // _STEPS)
        lines = fitted_items(rest, sizes, question, room - names - 2 * frame, counter)
        missing = [item.name for item, some in zip(rest, lines, strict=True) if not some]
        note = Shown(ContextItem("", "", since=first), left_out(missing, len(rest), names, counter))
        known = (rest, room), [*map(Shown, rest, lines), note]
        cache.put("context", fold, at, known, most=1)
    cuts = (Shown(item._replace(until=ends.get(item.name)), lines) for item, lines in known[1][:-1])
    return [*cuts, known[1][-1], *updates]


def _tokens(fold: Fold, shown: Sequence[Shown]) -> int:
    opener = fold.opener(len(fold.entries)) or 0
    blocks: dict[int, list[Line]] = {}
    for item, lines in shown:
        place = FRONT if item.since == FRONT else max(item.since or 0, opener + 1)
        blocks.setdefault(place, []).extend(lines)
    return sum(fold.counter.count(f"{rendered(lines)}\n\n") for lines in blocks.values() if lines)
