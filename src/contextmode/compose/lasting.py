"""What outlasts a cut: a provider's summary, loaded tools, settings and items that we do not know."""

from bisect import bisect_left

from contextmode.compose.compaction import Compaction
from contextmode.compose.window import Piece, Window
from contextmode.formats.view import LOADED
from contextmode.state.fold import Fold

_SPARE_TOOLS = 0.25
"""How much of the room may go to loaded tools that the window does not call."""


def lasting(fold: Fold, compaction: Compaction, room: int) -> list[int]:
    """The positions in front of the cut that stay, in order."""
    behind = fold.lasting[: bisect_left(fold.lasting, compaction.start)]
    if not behind:
        return []
    window = fold.calls[fold.calls_before(compaction.start) : fold.calls_before(compaction.at)]
    called = {call.name for position in window for call in fold.entries[position].view.calls}
    kept, spare = [], _SPARE_TOOLS * room
    for position in sorted({fold.entries[p].view.lasts: p for p in behind}.values(), reverse=True):
        entry = fold.entries[position]
        if entry.view.lasts.startswith(LOADED) and called.isdisjoint(entry.view.loads):
            spare -= entry.tokens
            if spare < 0:
                continue
        kept.append(position)
    return kept[::-1]


def with_needed(fold: Fold, window: Window, pieces: list[Piece], wanted: list[int]) -> list[Piece]:
    """The pieces, with the wanted positions and all that a provider needs beside any of them."""
    if not (wanted or fold.needs):
        return pieces
    present = {piece.position for piece in pieces if piece.position is not None}
    wanted = [
        *wanted,
        *(needed for position in present & fold.needs.keys() for needed in fold.needs[position]),
    ]
    planned = {fold.unit(position).start for position in present}
    added: dict[int, list[Piece]] = {}
    while wanted:
        position = wanted.pop()
        unit = fold.unit(position)
        if position in present or unit.start in planned:
            continue
        view = fold.entries[position].view
        alone = view.aside or view.leads
        brought = range(position, position + 1) if alone else unit
        added[brought.start] = [p for p in window.brief(unit) if not alone or p.position == position]
        for covered in brought[1:]:
            added.pop(covered, None)
        present.update(brought)
        wanted += [needed for each in brought for needed in fold.needs.get(each, ())]
        if alone and position > unit.start and fold.entries[position - 1].view.leads:
            wanted.append(position - 1)
    return _in_order(pieces, added)


def _in_order(pieces: list[Piece], added: dict[int, list[Piece]]) -> list[Piece]:
    waiting, merged = sorted(added, reverse=True), []
    for piece in pieces:
        while waiting and piece.position is not None and waiting[-1] < piece.position:
            merged += added[waiting.pop()]
        merged.append(piece)
    return merged + [piece for start in reversed(waiting) for piece in added[start]]
