"""The plan that repeats the prompt before it and adds to the end, which is what a cache rewards.

Nothing in front of the current turn may depend on anything later than the last compaction.
"""

from typing import NamedTuple

from contextmode.compose.blocks import Block
from contextmode.compose.compaction import Compaction, load
from contextmode.compose.front_block import Cut, FrontBlock
from contextmode.compose.not_recalled import not_recalled
from contextmode.compose.older_copies import older_copies
from contextmode.compose.plan import EMPTY_MESSAGE, Limits, Plan, opening, positions
from contextmode.compose.replaced_code import bring_up_to_date
from contextmode.compose.turn_block import TurnBlock
from contextmode.compose.window import Piece, total
from contextmode.entries import text_of

_MOST_SUMMARY, _MOST_SPARED = 1200, 2000


class _Front(NamedTuple):
    block: Block
    copies: dict[tuple[int, str], int]


def append_plan(limits: Limits, turn: TurnBlock, compaction: Compaction) -> Plan | None:
    """None if this turn needs room that only a displacement can give."""
    window, anchor = limits.window, limits.anchor(compaction)
    most_free = limits.room - min(compaction.high, load(limits.fold, compaction, anchor))
    if limits.may_displace and turn.presses(compaction.start, most_free):
        return None  # Known without the cost of a front block.
    pinned = limits.pinned(compaction)
    whole = pinned + window.between(compaction.start, limits.at)
    overfull = load(limits.fold, compaction, limits.at) > compaction.high
    pieces = (
        limits.trimmed(whole, max(compaction.high, limits.shares["window"]), limits.room)
        if overfull
        else whole
    )
    front = _front(limits, compaction, pieces if overfull else pinned, overfull)

    taken = front.block.tokens + opening(whole, bool(front.block.lines))
    later = limits.fold.totals[limits.at] - limits.fold.totals[anchor]
    free = limits.room - taken - (total(pieces) - later) - limits.growth(compaction)
    block = turn.required(compaction.at)
    if block.tokens > max(0, free):
        return None
    if limits.may_displace and turn.presses(compaction.start, free - block.tokens):
        return None
    kept = positions(pinned) | not_recalled(limits, front.block, anchor)
    turn.pack(block, free, compaction.start, kept, limits.most_recall(), shown=front.block)
    bring_up_to_date(block, limits.fold, anchor, free)
    if limits.borrows:
        pieces = window.squeezed(whole, limits.room - taken - block.tokens, limits.floor)
    pieces = [window.without_copies(piece, front.copies) for piece in pieces]
    return Plan(
        pieces=pieces,
        front=front.block.lines,
        turn=block.lines,
        compaction=compaction,
        anchor=anchor,
    )


def _front(limits: Limits, compaction: Compaction, sure: list[Piece], overfull: bool) -> _Front:
    """What the compaction left in front of the window. It is kept until something in it changes.

    `sure` are the pieces known to stay: the pinned ones, or all that are left of an `overfull` window.
    """
    fold, request = limits.fold, limits.request
    pool = limits.room - (total(sure) if overfull else compaction.high + total(sure[1:])) - EMPTY_MESSAGE
    if not (fold.calls_before(compaction.start) and limits.small):  # There, every token is needed for ids.
        pool -= limits.shares.get("recall", 0)
    views = [piece.view for piece in sure]
    if limits.small and not overfull:
        views += [entry.view for entry in fold.entries[compaction.start : compaction.at]]
    at = max(compaction.at, min(limits.at, fold.memory.forgotten_at))
    cut = Cut(compaction.start, at, positions(sure), " ".join(map(text_of, views)) if limits.small else "")

    sizes = (
        pool,
        limits.shares,
        limits.policy.shares,
        limits.borrows,
        limits.small,
        limits.policy.idle_records,
    )
    hidden = fold.memory.forgotten_at, [fold.expired(position, limits.at) for position in fold.expiring]
    given = (
        request.readable and [*request.readable],
        request.memory and [*request.memory.facts, *request.memory.words, *request.memory.changes.items()],
    )
    key, known = (compaction, cut, sizes, hidden, given), request.cache.get("front", fold, at)
    front: _Front = known[1] if known and known[0] == key else _compacted(limits, compaction, cut, pool)
    request.cache.put("front", fold, at, (key, front), most=1)
    return front


def _compacted(limits: Limits, compaction: Compaction, cut: Cut, pool: int) -> _Front:
    fold, shares = limits.fold, dict(limits.shares)
    uses_tools = fold.calls_before(compaction.start)
    if limits.borrows and "summary" in shares and not uses_tools and "summary" not in limits.policy.shares:
        unused = pool if "recall" not in shares else min(_MOST_SUMMARY, pool // 3)
        shares["summary"] = max(shares["summary"], unused)
    # Where recall cannot displace the window, it has only what this block leaves.
    spared = 0 if limits.small or uses_tools or "recall" not in shares else min(_MOST_SPARED, pool // 2)
    block = FrontBlock(fold, limits.request, cut, shares, borrows=limits.borrows).filled(pool, spared)
    return _Front(block, older_copies(fold, compaction) if compaction.at else {})
