"""The steady plan: it repeats the prompt before it and adds to the end, which is what a cache rewards.

Nothing in front of the current turn may depend on anything later than the last compaction.
"""

from typing import NamedTuple

from contextmode.compose.blocks import Block
from contextmode.compose.carried import carried, older_copies
from contextmode.compose.plan import Frame, Plan, opening, positions
from contextmode.compose.standing import Cut, Standing
from contextmode.compose.steps import Step, load
from contextmode.compose.turn import Turn
from contextmode.compose.window import Piece, total
from contextmode.state.entry import text_of

_MOST_SUMMARY = 1200
_FRAMING = 4
_CARRIED = 0.85
"""How much of the room in front of the window may go to whole tool results."""


class _Front(NamedTuple):
    block: Block
    units: list[range]
    copies: dict[tuple[int, str], int]


def steady(frame: Frame, turn: Turn, step: Step) -> Plan | None:
    """None if this turn needs room that only a displacement can give."""
    window, anchor = frame.window, frame.anchor(step)
    if frame.may_displace and turn.presses(
        step.start, frame.room - min(step.high, load(frame.fold, step, anchor))
    ):
        return None  # Known without the cost of a standing block.
    pinned = frame.pinned(step)
    whole = pinned + window.between(step.start, frame.at)
    overfull = load(frame.fold, step, frame.at) > step.high
    pieces = frame.trimmed(whole, max(step.high, frame.shares["window"]), frame.room) if overfull else whole
    front = _front(frame, step, pieces if overfull else pinned, overfull)
    old = _carried_pieces(frame, front.units, whole)

    taken = front.block.tokens + total(old) + opening(_merged(old, whole), bool(front.block.lines))
    later = frame.fold.totals[frame.at] - frame.fold.totals[anchor]
    free = frame.room - taken - (total(pieces) - later) - frame.growth(step)
    block = turn.required(step.at)
    if block.lines and block.tokens > free:
        return None
    if frame.may_displace and turn.presses(step.start, free - block.tokens):
        return None
    entries = frame.fold.entries
    quoted = {
        x.position
        for x in front.block.lines
        if x.position is not None and x.words == entries[x.position].text
    }
    turn.pack(block, free, step.start, positions(old + pinned) | quoted, frame.most_recall())
    if frame.borrows:
        pieces = window.squeezed(whole, frame.room - taken - block.tokens, frame.floor)
    pieces = [window.without_copies(piece, front.copies) for piece in pieces]
    return Plan(
        pieces=_merged(old, pieces), front=front.block.lines, turn=block.lines, step=step, anchor=anchor
    )


def _front(frame: Frame, step: Step, sure: list[Piece], overfull: bool) -> _Front:
    """What the compaction left in front of the window. It is kept until something in it changes."""
    fold, request, shares = frame.fold, frame.request, dict(frame.shares)
    uses_tools = fold.calls_before(step.start)
    pool = frame.room - (total(sure) if overfull else step.high + total(sure[1:])) - _FRAMING
    if not (uses_tools and frame.small):  # There, every token is needed for ids, and recall can displace.
        pool -= shares.get("recall", 0)

    at = max(step.at, min(frame.at, fold.slots.forgotten_at))
    readable = request.readable if request.readable is None else frozenset(request.readable)
    facts = request.memory and tuple(request.memory.facts)
    key = step, pool, tuple(shares.items()), readable, facts, frame.borrows, frame.small
    key += (
        frame.policy.idle_records,
        fold.slots.forgotten_at,
        [fold.expired(p, frame.at) for p in fold.expiring],
    )  # type: ignore[assignment]
    memo = fold.memo("front")
    if at in memo and memo[at][0] == key:
        known: _Front = memo[at][1]
        return known

    units: list[range] = []
    if uses_tools and frame.borrows and not frame.small and "tools" in shares:
        units = carried(fold, step, int(_CARRIED * pool), frame.policy.idle_records)
        units = [unit for unit in units if unit.start not in positions(sure)]
    old = _carried_pieces(frame, units, [*sure, *frame.window.between(step.start, step.start + 1)])
    pool -= total(old)
    if frame.borrows and "summary" in shares and not uses_tools:
        shares["summary"] = max(shares["summary"], pool // 3)
    shares["summary"] = min(shares.get("summary", 0), _MOST_SUMMARY if "task" in shares else pool)
    shown = [piece.view for piece in sure] + [
        e.view for e in fold.entries[step.start : step.at] if not overfull
    ]
    cut = Cut(step.start, at, positions(old + sure), " ".join(map(text_of, shown)) if frame.small else "")
    block = Standing(fold, request, cut).block(shares, pool, borrow=frame.borrows)
    front = _Front(block, units, older_copies(fold, step) if step.at else {})
    memo.clear()
    memo[at] = key, front
    return front


def _carried_pieces(frame: Frame, units: list[range], rest: list[Piece]) -> list[Piece]:
    """The units' pieces, with the reply that must stand between a tool result and a user message."""
    if not units:
        return []
    old = [piece for unit in units for piece in frame.window.between(unit.start, unit.stop)]
    first = rest[0].position
    if first and rest[0].view.role == "user" and units[0].start < first:
        between = frame.fold.unit(first - 1)
        if between not in units:
            old += frame.window.brief(between)
    return _merged([], old)


def _merged(old: list[Piece], pieces: list[Piece]) -> list[Piece]:
    """Both in the conversation's order. A piece that a repair made stays behind the one before it."""
    places, place = [], 0
    for piece in (both := old + pieces):
        places.append(place := place if piece.position is None else piece.position)
    return [piece for _, piece in sorted(zip(places, both, strict=True), key=lambda pair: pair[0])]
