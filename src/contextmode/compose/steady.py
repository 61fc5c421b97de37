"""The steady plan: it repeats the prompt before it and adds to the end, which is what a cache rewards.

Nothing in front of the current turn may depend on anything later than the last compaction.
"""

from typing import NamedTuple

from contextmode.compose.blocks import Block
from contextmode.compose.carried import carried, older_copies
from contextmode.compose.plan import EMPTY_MESSAGE, Frame, Plan, opening, positions
from contextmode.compose.standing import Cut, Standing
from contextmode.compose.steps import Step, load
from contextmode.compose.turn import Turn
from contextmode.compose.window import Piece, total
from contextmode.state.entry import text_of

_MOST_SUMMARY = 1200
_CARRIED = 0.85
"""How much of the room in front of the window may go to whole tool results."""


class _Front(NamedTuple):
    block: Block
    units: list[range]
    copies: dict[tuple[int, str], int]


def steady(frame: Frame, turn: Turn, step: Step) -> Plan | None:
    """None if this turn needs room that only a displacement can give."""
    window, anchor = frame.window, frame.anchor(step)
    most_free = frame.room - min(step.high, load(frame.fold, step, anchor))
    if frame.may_displace and turn.presses(step.start, most_free):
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
    said = ((line.position, line.words) for line in front.block.lines if line.position is not None)
    quoted = {position for position, words in said if words == frame.fold.entries[position].text}
    turn.pack(block, free, step.start, positions(old + pinned) | quoted, frame.most_recall())
    if frame.borrows:
        pieces = window.squeezed(whole, frame.room - taken - block.tokens, frame.floor)
    pieces = [window.without_copies(piece, front.copies) for piece in pieces]
    return Plan(
        pieces=_merged(old, pieces), front=front.block.lines, turn=block.lines, step=step, anchor=anchor
    )


def _front(frame: Frame, step: Step, sure: list[Piece], overfull: bool) -> _Front:
    """What the compaction left in front of the window. It is kept until something in it changes.

    `sure` are the pieces known to stay: the pinned ones, or all that are left of an `overfull` window.
    """
    fold, request = frame.fold, frame.request
    pool = frame.room - (total(sure) if overfull else step.high + total(sure[1:])) - EMPTY_MESSAGE
    if not (fold.calls_before(step.start) and frame.small):  # There, every token is needed for ids.
        pool -= frame.shares.get("recall", 0)
    views = [piece.view for piece in sure]
    if frame.small and not overfull:
        views += [entry.view for entry in fold.entries[step.start : step.at]]
    at = max(step.at, min(frame.at, fold.slots.forgotten_at))
    cut = Cut(step.start, at, positions(sure), " ".join(map(text_of, views)) if frame.small else "")

    limits = pool, frame.shares, frame.policy.shares, frame.borrows, frame.small, frame.policy.idle_records
    hidden = fold.slots.forgotten_at, [fold.expired(position, frame.at) for position in fold.expiring]
    given = request.readable and [*request.readable], request.memory and [*request.memory.facts]
    key, memo = (step, cut, limits, hidden, given), fold.memo("front")
    if at not in memo or memo[at][0] != key:
        memo.clear()
        memo[at] = key, _compacted(frame, step, cut, sure, pool)
    known: _Front = memo[at][1]
    return known


def _compacted(frame: Frame, step: Step, cut: Cut, sure: list[Piece], pool: int) -> _Front:
    fold, shares = frame.fold, dict(frame.shares)
    uses_tools = fold.calls_before(step.start)
    units: list[range] = []
    if uses_tools and frame.borrows and not frame.small and "calls" in shares:
        units = carried(fold, step, int(_CARRIED * pool), frame.policy.idle_records)
        units = [unit for unit in units if unit.start not in cut.kept]
    old = _carried_pieces(frame, units, [*sure, *frame.window.between(step.start, step.start + 1)])
    pool -= total(old)
    if frame.borrows and "summary" in shares and not uses_tools and "summary" not in frame.policy.shares:
        unused = pool if "recall" not in shares else min(_MOST_SUMMARY, pool // 3)
        shares["summary"] = max(shares["summary"], unused)
    standing = Standing(fold, frame.request, cut._replace(kept=cut.kept | positions(old)))
    block = standing.block(shares, pool, borrow=frame.borrows)
    return _Front(block, units, older_copies(fold, step) if step.at else {})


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
