"""Puts a plan's messages and blocks in an order that every provider accepts."""

from itertools import pairwise

from contextmode.compose.blocks import Line, rendered
from contextmode.compose.context_places import carrying
from contextmode.compose.lasting import lasting, with_needed
from contextmode.compose.plan import Limits, Plan
from contextmode.compose.system import System
from contextmode.compose.window import Piece, Window
from contextmode.formats.citations import renumbered
from contextmode.formats.escaping import may_imitate, without_imitations
from contextmode.formats.view import SUMMARY
from contextmode.state.fold import Fold
from contextmode.text.imitations import has_bracket
from contextmode.text.quoting import LEFT_OUT


def laid_out(plan: Plan, limits: Limits) -> list[Piece]:
    """The front block opens the first user message, and this turn's block opens the current one."""
    fold, window, opener = limits.fold, limits.window, limits.opener
    pieces = with_needed(fold, window, plan.pieces, lasting(fold, plan.compaction, limits.request.room))
    pieces = [
        carrying(_escaped(each, fold, window), plan, window) for each in _bridged(pieces, plan, fold, window)
    ]
    pieces = _without_new_runs(pieces, fold, window)
    front, turn = _front_text(plan, limits), rendered(plan.turn)
    if opener is None:
        front, turn = rendered([*plan.front, *plan.turn]), ""
    if turn:
        place = next(i for i in reversed(range(len(pieces))) if pieces[i].position == opener)
        pieces[place] = window.piece(opener, fold.format.prefixed(pieces[place].message, turn))
    pieces = _opened(pieces, front, plan, fold, window)
    if fold.citable:
        pieces = _cited(pieces, fold, window)
    return _with_system(pieces, limits.request.system, plan.compaction.start, fold)


def _front_text(plan: Plan, limits: Limits) -> str:
    """Between compactions the lines are the same, and an agent's are most of the prompt."""
    cache, lines = limits.request.cache, [*plan.front]
    known: tuple[list[Line], str] | None = cache.get("front text", limits.fold, 0)
    if not known or known[0] != lines:
        known = lines, rendered(lines)
        cache.put("front text", limits.fold, 0, known, most=1)
    return known[1]


def _escaped(piece: Piece, fold: Fold, window: Window) -> Piece:
    """After every cut, since one can bring a tag and a heading together, and before any block of ours."""
    if piece.position is None:
        return piece
    # A view leaves out a block that opens its message.
    if not (may_imitate(piece.view) or has_bracket(fold.entries[piece.position].record.content)):
        return piece
    if (message := without_imitations(fold.format, piece.message, piece.view)) is piece.message:
        return piece
    window.notes.setdefault(piece.position, "it imitates a quoted block, so the tags are escaped")
    return window.piece(piece.position, message)._replace(shortened=piece.shortened)


def _opened(pieces: list[Piece], front: str, plan: Plan, fold: Fold, window: Window) -> list[Piece]:
    """With the front block, and a user message in front of the first reply."""
    start = 0
    while start < len(pieces) and _is_preamble(pieces[start], fold):
        start += 1
    # A provider reads nothing in front of its own summary, and refuses a signed one that is not first.
    summaries = (p.position for p in pieces if p.view.lasts == SUMMARY and p.position is not None)
    summary = max((p for p in summaries if p < max(1, plan.compaction.start)), default=None)
    if summary is not None and fold.entries[summary].view.role != "user":
        stop = summary + 1 if fold.entries[summary].view.aside else fold.unit(summary).stop
        end = next((i for i, p in enumerate(pieces) if (p.position or 0) >= stop), len(pieces))
        if end > start:
            pieces = _fronted(pieces, end, front, window) if front else pieces
            front = ""
    if front:
        return _fronted(pieces, start, front, window)
    first = pieces[start] if start < len(pieces) else None
    if first is None or first.view.role == "user":
        return pieces
    if first.position == start and (plan.whole or first.view.lasts == SUMMARY):
        return pieces  # As the caller's history opens.
    return _fronted(pieces, start, LEFT_OUT, window)


def _is_preamble(piece: Piece, fold: Fold) -> bool:
    """Whether it is an item that stood in front of the first user message."""
    view = piece.view
    return bool(view.aside and view.lasts and not view.needs) and not fold.entries[piece.position or 0].turn


def _fronted(pieces: list[Piece], place: int, text: str, window: Window) -> list[Piece]:
    """With the text in the user message at a place, in the one that ends there, or else in a new one."""
    for index in (place, place - 1):
        piece = pieces[index] if 0 <= index < len(pieces) else None
        if piece and (piece.view.role == "user" or (index < place and piece.view.role == "tool")):
            opened = window.piece(piece.position, window.format.prefixed(piece.message, text))
            return [*pieces[:index], opened, *pieces[index + 1 :]]
    return [*pieces[:place], window.piece(None, window.format.user(text)), *pieces[place:]]


def _bridged(pieces: list[Piece], plan: Plan, fold: Fold, window: Window) -> list[Piece]:
    """With what must stand between a message that outlasted the cut and its new neighbour."""
    if len(pieces) == len(plan.pieces):
        return pieces
    planned = {piece.position for piece in plan.pieces}
    bridged = pieces[:1]
    for left, right in pairwise(pieces):
        added = not planned.issuperset((left.position, right.position))
        if added and right.position and left.position != right.position - 1:
            asks = left.view.role != "assistant" or (left.view.aside and left.view.needs)
            if asks and right.view.role == "user":
                reply = window.brief(fold.unit(right.position - 1))
                bridged += [p for p in reply if p.position is None or p.position > (left.position or 0)]
            elif left.view.role == right.view.role == "assistant" and _are_messages(left, right):
                bridged.append(window.piece(None, fold.format.user(LEFT_OUT)))
        bridged.append(right)
    return bridged


def _are_messages(*pieces: Piece) -> bool:
    """Unlike the items of a reply, two messages from the assistant may not be neighbours."""
    return all("role" in piece.message for piece in pieces)


def _cited(pieces: list[Piece], fold: Fold, window: Window) -> list[Piece]:
    places = [i for i, piece in enumerate(pieces) if piece.view.citable]
    history = [(position, fold.entries[position].message) for position in fold.citable]
    messages = renumbered(history, [(pieces[i].position or 0, pieces[i].message) for i in places])
    cited = [*pieces]
    for i, message in zip(places, messages, strict=True):
        if message is not pieces[i].message:
            cited[i] = window.piece(pieces[i].position, message)
    return cited


def _with_system(pieces: list[Piece], system: System, start: int, fold: Fold) -> list[Piece]:
    """Each system message at its place, or at the next one where the provider takes it."""
    if not system.placed:
        return pieces
    shown = {piece.position for piece in pieces}
    outlasting = {each.piece.origin for each in system.outlasting(start)}
    waiting = [
        each
        for each in reversed(system.placed)
        if not 0 <= each.after < start or each.after in shown or each.piece.origin in outlasting
    ]
    placed: list[Piece] = []
    before, passed = None, -1
    for piece in pieces:
        # A message that we made stands for what was left out, up to the next of the caller's.
        passed = passed if piece.position is None else piece.position - 1
        while waiting and waiting[-1].after <= passed:
            if not fold.format.takes_system_between(waiting[-1].piece.message, before, piece.view):
                break
            placed.append(waiting.pop().piece)
        weight = 0 if piece.position is None else fold.system_tokens.get(piece.position, 0)
        placed.append(piece._replace(tokens=piece.tokens - weight) if weight else piece)
        before, passed = piece.view, passed if piece.position is None else piece.position
    return placed + [each.piece for each in reversed(waiting)]


def _without_new_runs(pieces: list[Piece], fold: Fold, window: Window) -> list[Piece]:
    """Join two messages of one role that only a repair has made neighbours."""
    joined: list[Piece] = []
    for piece in pieces:
        last = joined[-1] if joined else piece
        parted = last.position is not None and piece.position not in (None, last.position, last.position + 1)
        alike = last.view.role == piece.view.role != "tool" and not last.view.calls
        if parted and alike and not fold.format.continues(last.view, piece.view):
            window.notes[last.position or 0] = "repaired: it is joined to the next message of its role"
            joined[-1] = window.piece(piece.position, fold.format.joined([last.message, piece.message]))
        else:
            joined.append(piece)
    return joined
