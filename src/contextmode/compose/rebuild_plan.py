"""Plans built anew around the latest messages: for a mode that slides, a displacement or a tiny budget."""

from collections.abc import Iterator
from dataclasses import replace

from contextmode.compose.blocks import Block
from contextmode.compose.compaction import Compaction, latest_start, load, sliding_compaction, within_turns
from contextmode.compose.front_block import Cut, FrontBlock
from contextmode.compose.modes import MODES, STANDING
from contextmode.compose.not_recalled import not_recalled
from contextmode.compose.plan import OPENING, Limits, Plan, opening, positions
from contextmode.compose.replaced_code import bring_up_to_date
from contextmode.compose.router import Route
from contextmode.compose.shares import allotted
from contextmode.compose.turn_block import TurnBlock
from contextmode.compose.window import total
from contextmode.entries import text_of

_YIELD = 0.7
"""How much of its floor a long reply gives up to a question that has a sure match."""
_SURE = 0.6
_SMALL_TALK_TURNS = 1


def sliding(limits: Limits, turn: TurnBlock) -> Plan:
    ceiling = within_turns(limits.fold, Compaction(), limits.turns, limits.at).start
    share = min(limits.shares["window"], limits.room - turn.required(limits.at).tokens)
    start = max(ceiling, sliding_compaction(limits.fold, share, limits.at).start)
    return _around(
        limits, turn, Compaction(start, limits.at), ceiling if limits.borrows else start, limits.shares, 0
    )


def displaced(limits: Limits, turn: TurnBlock, route: Route) -> Plan:
    """With the sections and shares of the route's mode, beside those that always ride along."""
    fold, compaction = limits.fold, limits.compaction()
    anchor, shares, earliest = limits.anchor(compaction), dict(limits.shares), compaction.start
    if limits.may_displace:
        shares = _routed_shares(limits, turn, route)
        if route.mode not in ("hybrid", "layered"):
            mode_turns = (
                _SMALL_TALK_TURNS if route.intent == "chat" else MODES.get(route.mode, limits.mode).turns
            )
            earliest = within_turns(fold, Compaction(), limits.turns or mode_turns, anchor).start
    if fold.calls_before(anchor):
        shares["calls"] = max(shares.get("calls", 0), 2 * limits.room // 5)
    else:
        shares["window"] = 0
    start = max(compaction.start, latest_start(fold, anchor))
    plan = _around(limits, turn, Compaction(start, anchor), earliest, shares, limits.growth(compaction))
    return replace(plan, compaction=Compaction(plan.compaction.start, compaction.at), displaced=True)


def _routed_shares(limits: Limits, turn: TurnBlock, route: Route) -> dict[str, int]:
    request = limits.request
    mode = MODES["window" if route.mode == "full" else route.mode]  # As much of the whole history as fits.
    shares = allotted(mode, limits.policy, request.budget, request.room)
    shares |= {name: limits.shares[name] for name in STANDING if name in limits.shares}
    shares["summary"] = limits.room // 2 if turn.recaps else 0
    shares["pinned"] = max(shares["pinned"], limits.room // 4)  # The caller's own choice outranks ours.
    if turn.sureness > _SURE and not limits.fold.calls_before(limits.at):
        shares["entities"] = 0  # Search finds those that are asked for.
    if turn.has_candidates:
        shares.setdefault("recall", 0)
    return shares


def bare(limits: Limits, turn: TurnBlock) -> Iterator[Plan]:
    """Ever smaller plans, for a budget that has no room for more than the latest messages."""
    block = turn.context()
    start = latest_start(limits.fold, limits.at)
    while start < limits.at:
        compaction = Compaction(start, limits.at)
        pieces = limits.pinned(compaction) + limits.window.between(start, limits.at)
        for room in (limits.room - block.tokens - OPENING, 0):
            squeezed = limits.window.squeezed(pieces, room, limits.floor)
            yield Plan(
                pieces=squeezed, turn=block.lines, compaction=compaction, anchor=limits.at, displaced=True
            )
        start = limits.fold.unit(start).stop


def _around(
    limits: Limits,
    turn: TurnBlock,
    compaction: Compaction,
    earliest: int,
    shares: dict[str, int],
    growth: int,
) -> Plan:
    """Blocks first, beside the messages from the cut on. The window then grows back into what is left."""
    window, room = limits.window, limits.room - growth
    pinned = limits.pinned(compaction)
    whole = pinned + window.between(compaction.start, compaction.at)
    block = turn.required(compaction.at)
    spare = opening(whole, has_front=False)
    pieces = limits.trimmed(whole, shares["window"], room - block.tokens - spare, _YIELD * turn.sureness)
    left, kept = room - total(pieces) - spare, positions(pinned)

    shown = " ".join(text_of(piece.view) for piece in pieces) if limits.small else ""
    in_front, pressed = limits.mode.in_front, turn.sureness > _SURE and not limits.mode.in_front
    cut = Cut(compaction.start, compaction.at, kept, shown, in_front, pressed, turn.recaps)
    front = FrontBlock(limits.fold, limits.request, cut, shares, borrows=False).filled(left - block.tokens)
    if "recall" in shares:
        # All quotations stand in one block, so that they read in time order.
        for line in [line for line in front.lines if line.source]:
            front.remove(line)
            block.add(line, left - front.tokens)
        kept |= not_recalled(limits, front, compaction.at)
        fills = limits.borrows and "facts" in shares
        turn.pack(block, left - front.tokens, compaction.start, kept, limits.most_recall(), lasting=fills)
        bring_up_to_date(block, limits.fold, compaction.at, left - front.tokens)
    if limits.borrows:
        grown = window.squeezed(whole, room - spare - front.tokens - block.tokens, limits.floor)
        pieces = min(grown, pieces, key=lambda some: sum(piece.shortened for piece in some))
    if pieces is whole:
        compaction = _regrown(limits, compaction, earliest, room - total(pieces), (front, block))
        pieces = limits.pinned(compaction) + window.between(compaction.start, compaction.at)
    pieces += window.between(compaction.at, limits.at)
    if limits.mode.in_front:
        return Plan(
            pieces=pieces, front=front.lines | block.lines, compaction=compaction, anchor=compaction.at
        )
    return Plan(
        pieces=pieces, front=front.lines, turn=block.lines, compaction=compaction, anchor=compaction.at
    )


def _regrown(
    limits: Limits, compaction: Compaction, earliest: int, room: int, blocks: tuple[Block, Block]
) -> Compaction:
    """Take back earlier turns, or a tool run's units, while they fit. Lines that quoted them go."""
    fold = limits.fold
    quoted = [
        (b, x) for b in blocks for x in b.lines if x.position is not None and (x.source or x.part == "calls")
    ]
    quoted.sort(key=lambda pair: pair[1].position or 0)
    while compaction.start > earliest:
        begins = (
            fold.unit(compaction.start - 1).start
            if fold.calls_before(compaction.at)
            else fold.opener(compaction.start)
        )
        wider = Compaction(max(earliest, begins or 0), compaction.at)
        going = [(block, line) for block, line in quoted if (line.position or 0) >= wider.start]
        cost = load(limits.fold, wider, compaction.at) - load(limits.fold, compaction, compaction.at)
        left = sum(block.tokens for block in blocks) - sum(block.lines[line] for block, line in going)
        if cost + left + OPENING * (fold.entries[wider.start].view.role != "user") > room:
            break
        for block, line in going:
            block.remove(line)
        del quoted[len(quoted) - len(going) :]
        room, compaction = room - cost, wider
    return compaction
