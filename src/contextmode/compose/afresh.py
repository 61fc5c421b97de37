"""Plans built anew around the latest messages: for a mode that slides, a displacement or a tiny budget."""

from collections.abc import Iterator
from dataclasses import replace

from contextmode.compose.blocks import Block
from contextmode.compose.plan import OPENING, Frame, Plan, opening, positions
from contextmode.compose.standing import Cut, Standing
from contextmode.compose.steps import Step, latest_start, load, sliding_step, within_turns
from contextmode.compose.turn import Turn
from contextmode.compose.window import total
from contextmode.state.entry import text_of

_YIELD = 0.7
"""How much of its floor a long reply gives up to a question that has a sure match."""
_SURE = 0.6


def sliding(frame: Frame, turn: Turn) -> Plan:
    ceiling = within_turns(frame.fold, Step(), frame.turns, frame.at).start
    share = min(frame.shares["window"], frame.room - turn.required(frame.at).tokens)
    start = max(ceiling, sliding_step(frame.fold, share, frame.at).start)
    return _around(frame, turn, Step(start, frame.at), ceiling if frame.borrows else start, frame.shares, 0)


def displaced(frame: Frame, turn: Turn, step: Step) -> Plan:
    anchor, shares = frame.anchor(step), dict(frame.shares)
    if frame.may_displace:
        shares["summary"] = frame.room // 2 if turn.recaps else 0
        shares["pinned"] = max(shares["pinned"], frame.room // 4)  # The caller's own choice outranks ours.
    if frame.fold.calls_before(anchor):
        shares["calls"] = max(shares.get("calls", 0), 2 * frame.room // 5)
    else:
        shares["window"] = 0
    start = max(step.start, latest_start(frame.fold, anchor))
    plan = _around(frame, turn, Step(start, anchor), step.start, shares, frame.growth(step))
    return replace(plan, step=Step(plan.step.start, step.at), displaced=True)


def bare(frame: Frame, turn: Turn) -> Iterator[Plan]:
    """Ever smaller plans, for a budget that has no room for more than the latest messages."""
    block = turn.context()
    start = latest_start(frame.fold, frame.at)
    while start < frame.at:
        step = Step(start, frame.at)
        pieces = frame.pinned(step) + frame.window.between(start, frame.at)
        for room in (frame.room - block.tokens - OPENING, 0):
            squeezed = frame.window.squeezed(pieces, room, frame.floor)
            yield Plan(pieces=squeezed, turn=block.lines, step=step, anchor=frame.at, displaced=True)
        start = frame.fold.unit(start).stop


def _around(frame: Frame, turn: Turn, step: Step, earliest: int, shares: dict[str, int], growth: int) -> Plan:
    """Blocks first, beside the messages from the step on. The window then grows back into what is left."""
    window, room = frame.window, frame.room - growth
    pinned = frame.pinned(step)
    whole = pinned + window.between(step.start, step.at)
    block = turn.required(step.at)
    spare = opening(whole, has_front=False)
    pieces = frame.trimmed(whole, shares["window"], room - block.tokens - spare, _YIELD * turn.sureness)
    left, kept = room - total(pieces) - spare, positions(pinned)

    shown = " ".join(text_of(piece.view) for piece in pieces) if frame.small else ""
    cut = Cut(
        step.start,
        step.at,
        kept,
        shown,
        frame.mode.in_front,
        turn.sureness > _SURE and not frame.mode.in_front,
    )
    front = Standing(frame.fold, frame.request, cut).block(shares, left - block.tokens, borrow=False)
    if "recall" in shares:
        turn.pack(block, left - front.tokens, step.start, kept, frame.most_recall())
        if not frame.mode.in_front and _drop_repeats(front, block) and frame.borrows and frame.small:
            turn.pack(block, left - front.tokens, step.start, kept)
    if frame.borrows:
        pieces = window.squeezed(whole, room - spare - front.tokens - block.tokens, frame.floor)
    if pieces is whole:
        step = _regrown(frame, step, earliest, room - total(pieces), (front, block))
        pieces = frame.pinned(step) + window.between(step.start, step.at)
    pieces += window.between(step.at, frame.at)
    if frame.mode.in_front:
        return Plan(pieces=pieces, front=front.lines | block.lines, step=step, anchor=step.at)
    return Plan(pieces=pieces, front=front.lines, turn=block.lines, step=step, anchor=step.at)


def _drop_repeats(front: Block, block: Block) -> bool:
    """Drop the standing lines whose words are recalled anyway."""
    recalled = {line.position: line.words for line in block.lines if line.part == "recall"}
    repeats = [x for x in front.lines if (x.source_words or x.words) in recalled.get(x.position, "")]
    for line in repeats:
        front.remove(line)
    return bool(repeats)


def _regrown(frame: Frame, step: Step, earliest: int, room: int, blocks: tuple[Block, Block]) -> Step:
    """Take back earlier turns, or a tool run's units, while they fit. Lines that quoted them go."""
    fold = frame.fold
    quoted = [
        (b, x) for b in blocks for x in b.lines if x.position is not None and x.part not in ("task", "facts")
    ]
    quoted.sort(key=lambda pair: pair[1].position or 0)
    while step.start > earliest:
        begins = fold.unit(step.start - 1).start if fold.calls_before(step.at) else fold.opener(step.start)
        wider = Step(max(earliest, begins or 0), step.at)
        going = [(block, line) for block, line in quoted if (line.position or 0) >= wider.start]
        cost = load(frame.fold, wider, step.at) - load(frame.fold, step, step.at)
        left = sum(block.tokens for block in blocks) - sum(block.lines[line] for block, line in going)
        if cost + left + OPENING * (fold.entries[wider.start].view.role != "user") > room:
            break
        for block, line in going:
            block.remove(line)
        del quoted[len(quoted) - len(going) :]
        room, step = room - cost, wider
    return step
