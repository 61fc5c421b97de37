"""Puts the application's items into a request, and into its finished plan where each was first given."""

from collections.abc import Sequence
from dataclasses import replace

from contextmode.compose.blocks import Line, rendered
from contextmode.compose.context_block import Sizes, shown_context
from contextmode.compose.context_items import FRONT, ContextItem
from contextmode.compose.plan import Limits, Plan
from contextmode.compose.request import Request
from contextmode.compose.window import Piece, Window
from contextmode.formats.view import Part
from contextmode.state.fold import Fold


def with_items(fold: Fold, request: Request, items: Sequence[ContextItem]) -> Request:
    """The request with what is shown of the items, and so with less room."""
    if not items:
        return request
    documents = sum(fold.counter.count(passage.text) for passage in request.passages)
    loops = bool(request.tools or fold.calls)
    opener = fold.opener(len(fold.entries))
    message = 0 if opener is None else fold.entries[opener].tokens
    if request.abridged:
        message = sum(map(fold.counter.count, request.abridged.values()))
    sizes = Sizes(request.room, message, documents, loops, whole=request.policy.mode == "full")
    return replace(request, context=shown_context(fold, request.cache, items, sizes))


def with_context(plan: Plan, limits: Limits) -> Plan:
    """An item whose message has left the window joins the turn's block, and what it replaced goes."""
    if not limits.request.context.items:
        return plan
    counter, opener = limits.fold.counter, limits.opener or 0
    hosts = [p.position for p in plan.pieces if p.position and p.position > opener and _can_carry(p)]

    def host(since: int | None) -> int | None:
        return max((position for position in hosts if position < (since or 0)), default=None)

    front, turn = dict(plan.front), dict(plan.turn)
    later: dict[int, dict[Line, int]] = {}
    for item, lines in limits.request.context.items:
        position = host(item.since)
        if lines and (item.until is None or host(item.until) != position):
            block = front if item.since == FRONT else later.setdefault(position, {}) if position else turn
            block |= {line: counter.count(line.text) for line in lines}
    return replace(plan, front=front, turn=turn, later=later)


def carrying(piece: Piece, plan: Plan, window: Window) -> Piece:
    """The block ends the last result: strict templates refuse a user message after a tool's."""
    if piece.position is None or piece.position not in plan.later:
        return piece
    block = rendered(plan.later[piece.position])
    if not piece.view.results:
        return window.piece(piece.position, window.format.prefixed(piece.message, block))
    last = piece.view.results[-1].text
    left = sum(result.text == last for result in piece.view.results)

    def edit(part: Part, text: str) -> str:
        nonlocal left
        if part != "result" or text != last:
            return text
        left -= 1
        return text if left else f"{text}\n\n{block}"

    return window.piece(piece.position, window.format.edited(piece.message, edit))


def _can_carry(piece: Piece) -> bool:
    view = piece.view
    if not view.results:  # Output that an agent sends as a user's message.
        return piece.message.get("role") == "user"
    return bool(view.results[-1].text) and not view.whole
