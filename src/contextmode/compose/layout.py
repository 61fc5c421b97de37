"""Puts a plan's messages and blocks in an order that every provider accepts."""

from contextmode.compose.blocks import rendered
from contextmode.compose.plan import Plan
from contextmode.compose.window import Piece, Window
from contextmode.state.fold import Fold
from contextmode.text.quoting import LEFT_OUT


def laid_out(plan: Plan, fold: Fold, window: Window) -> list[Piece]:
    """The front block opens the first user message, and this turn's block opens the current one."""
    format, opener = fold.format, fold.opener(len(fold.entries))
    pieces = _without_new_runs(plan.pieces, fold, window)
    front, turn = rendered(plan.front), rendered(plan.turn)
    if opener is None:
        front, turn = rendered([*plan.front, *plan.turn]), ""
    if turn:
        place = next(i for i in reversed(range(len(pieces))) if pieces[i].position == opener)
        pieces[place] = window.piece(opener, format.prefixed(pieces[place].message, turn))
    if pieces and pieces[0].view.role == "user":
        if front:
            pieces[0] = window.piece(pieces[0].position, format.prefixed(pieces[0].message, front))
    elif front or (pieces and (pieces[0].position != 0 or not plan.whole)):
        pieces.insert(0, window.piece(None, format.user(front or LEFT_OUT)))
    return pieces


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
