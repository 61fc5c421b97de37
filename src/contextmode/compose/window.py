"""The messages that are sent as messages: repaired, masked and, where they must be, shortened."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from contextmode.formats.extras import masked_extras
from contextmode.formats.repair import is_sound, repaired, rounds
from contextmode.formats.size import message_tokens
from contextmode.formats.view import Part, View
from contextmode.records import Message
from contextmode.state.fold import Fold
from contextmode.text.shorten import shorten, shorten_arguments

BRIEF = 60
"""The least to which a long message is cut while shorter ones stay whole."""
_LEAST_TEXT = 16
"""Below this a shortened text would be nothing but its marker."""
_UNCUT = ("reasoning", "whole")


class Piece(NamedTuple):
    position: int | None
    """None for a message that a repair or the layout made."""
    message: Message
    view: View
    tokens: int
    """In a plan, this includes the system messages that follow it."""
    shortened: bool = False
    origin: int | None = None
    """For a system message, its index in the caller's list."""


def total(pieces: Iterable[Piece]) -> int:
    return sum(piece.tokens for piece in pieces)


def level(sizes: Sequence[int], room: int) -> int:
    """The highest cap at which the sizes together fit the room."""
    for done, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - done) > room:
            return room // (len(sizes) - done)
        room -= size
    return max(sizes, default=0)


class Window:
    """Makes pieces of one conversation's messages, and notes what it had to do to them."""

    def __init__(self, fold: Fold, at: int, model: str | None, abridged: Mapping[str, str]) -> None:
        self.format = fold.format
        self._fold = fold
        self._model = model
        self._at = at
        self._abridged = abridged
        self._opener = fold.opener(self._at)
        self.notes: dict[int, str] = {}

    def piece(self, position: int | None, message: Message) -> Piece:
        view = self.format.view(message)
        tokens = message_tokens(view, self._fold.counter, self._model)
        if position is not None:
            tokens += self._fold.system_tokens.get(position, 0)
        return Piece(position, message, view, tokens)

    def between(self, start: int, stop: int) -> list[Piece]:
        """The pieces of the units from one position to another."""
        pieces: list[Piece] = []
        for unit in self._fold.units_between(start, stop):
            pieces += self._unit(unit)
        if self._abridged:
            pieces = [self._ends(piece) if piece.position == self._opener else piece for piece in pieces]
        if self._fold.memory.forgotten_at or self._fold.expiring:
            return [self._masked(piece) for piece in pieces]
        return pieces

    def brief(self, unit: range) -> list[Piece]:
        """A unit that is there only because a provider needs it."""
        return [self._shortened(piece, BRIEF) for piece in self.between(unit.start, unit.stop)]

    def without_copies(self, piece: Piece, copies: Mapping[tuple[int, str], int]) -> Piece:
        """The piece with a pointer in place of each result of which there is a later copy."""
        if piece.position is None or not copies or piece.shortened or self._is_whole(piece):
            return piece
        results = piece.view.results
        ids = Counter(result.call_id for result in results)  # A shared id does not say which has the copy.
        keys = (((piece.position, r.call_id), r.text) for r in results if ids[r.call_id] == 1)
        pointers = {text: _older_copy(self._fold.handle(copies[key])) for key, text in keys if key in copies}
        return self.with_pointers(piece, pointers, "a later result has the newer copy")

    def with_pointers(self, piece: Piece, pointers: Mapping[str, str], note: str) -> Piece:
        """The piece with other texts in place of some of its own, if that makes it shorter."""
        if piece.position is None or not pointers or self._is_whole(piece):
            return piece
        others = any(result.text not in pointers for result in piece.view.results)
        message = self.format.edited(piece.message, lambda _, text: pointers.get(text, text), media=others)
        lighter = self.piece(piece.position, message)
        if lighter.tokens >= piece.tokens:
            return piece
        self.notes[piece.position] = note
        return lighter._replace(shortened=True)

    def squeezed(self, pieces: list[Piece], room: int, floor: int) -> list[Piece]:
        """The pieces, shortened to fit if they can be. The current user message stays whole.

        One of at most `floor` tokens is cut last. Room beyond a floor for each goes to the newest first.
        """
        if total(pieces) <= room:
            return pieces
        room -= total(piece for piece in pieces if self._is_whole(piece))
        sizes = [0 if self._is_whole(piece) else piece.tokens for piece in pieces]
        long = [size for size in sizes if size > floor]
        cap = min(floor, level(long, room - sum(sizes) + sum(long)))
        spared = floor
        if cap < min(floor, BRIEF) or not long:
            cap = spared = max(0, min(floor, level(sizes, room)))
        given = pieces
        pieces = [
            p if size <= spared else self._shortened(p, cap) for p, size in zip(given, sizes, strict=True)
        ]
        spare = room - total(piece for piece in pieces if not self._is_whole(piece))
        newest = self._fold.unit(self._at - 1).start
        for is_newest in (True, False):
            group = [
                i for i, p in enumerate(pieces) if p.shortened and ((p.position or 0) >= newest) == is_newest
            ]
            if spare < _LEAST_TEXT or not group:
                continue
            held = sum(pieces[i].tokens for i in group)
            cap = level([sizes[i] for i in group], held + spare)
            for i in group:
                pieces[i] = self._shortened(given[i], cap)
            spare -= sum(pieces[i].tokens for i in group) - held
        return pieces

    def _ends(self, piece: Piece) -> Piece:
        message = self.format.edited(piece.message, lambda _, text: self._abridged.get(text, text))
        self.notes[piece.position or 0] = "it is over the budget, so only its ends and excerpts are sent"
        return self.piece(piece.position, message)._replace(shortened=True)

    def _is_whole(self, piece: Piece) -> bool:
        position = piece.position
        return position is not None and (position == self._opener or self._fold.entries[position].view.whole)

    def _unit(self, unit: range) -> list[Piece]:
        entries, totals = self._fold.entries, self._fold.totals
        pieces = [Piece(p, entries[p].message, entries[p].sent_view, totals[p + 1] - totals[p]) for p in unit]
        if not self._fold.needs_repair(unit):
            return pieces
        parts = rounds([piece.view for piece in pieces])
        return [piece for part in parts for piece in self._repaired(unit[part], pieces[part])]

    def _repaired(self, span: range, pieces: list[Piece]) -> list[Piece]:
        entries = self._fold.entries
        if is_sound([piece.view for piece in pieces]):
            return pieces
        repair = repaired(
            self.format,
            [piece.message for piece in pieces],
            before_user=span.stop < len(entries) and entries[span.stop].view.role == "user",
            after_result=span.start > 0 and entries[span.start - 1].view.role == "tool",
            unpaired=any(piece.view.unpaired for piece in pieces),
        )
        self.notes |= {span[index]: f"repaired: {note}" for index, note in repair.notes.items()}
        return [self.piece(None if index is None else span[index], made) for index, made in repair.messages]

    def _masked(self, piece: Piece) -> Piece:
        position = piece.position
        if position is None or position == self._opener:
            return piece
        expired = self._fold.expired(position, self._at)

        def mask(part: Part, text: str) -> str:
            if expired:
                return "{}" if part == "arguments" else "[expired]"
            return self._fold.memory.masked(text, position)

        message = self.format.edited(piece.message, mask, media=not expired)
        message = masked_extras(
            message, lambda text: self._fold.memory.masked(text, position), reworded=message != piece.message
        )
        if message == piece.message:
            return piece
        self.notes[position] = "its content has expired" if expired else "a forgotten value is masked"
        return self.piece(position, message)

    def _shortened(self, piece: Piece, tokens: int) -> Piece:
        if piece.tokens <= tokens or piece.position is None or self._fold.entries[piece.position].view.whole:
            return piece
        counter, name = self._fold.counter, self._fold.handle(piece.position)
        # Words that arrive with the newest results are the user's, and stay whole.
        keeps_text = piece.view.role == "tool" and piece.position == self._at - 1
        sizes: dict[str, int] = {}
        parts: list[int] = []

        def measure(part: Part, text: str) -> str:
            if part not in _UNCUT and not (keeps_text and part == "text"):
                parts.append(sizes.setdefault(text, counter.count(text)))
            return text

        def cut(part: Part, text: str) -> str:
            if part in _UNCUT or sizes.get(text, 0) <= cap:
                return text
            return (shorten_arguments if part == "arguments" else shorten)(text, cap, counter, name)

        self.format.edited(piece.message, measure)
        bare = piece.tokens - sum(parts)
        if piece.view.media and bare + min(sum(parts), tokens // 2) > tokens:
            without = self.format.edited(piece.message, lambda _, text: text, media=False)
            if (lighter := self.piece(piece.position, without)).tokens < piece.tokens:
                return self._shortened(lighter, tokens)._replace(shortened=True)
        cap = max(_LEAST_TEXT, level(parts, tokens - bare))
        shorter = self.piece(piece.position, self.format.edited(piece.message, cut))
        return shorter._replace(shortened=True) if shorter.tokens < piece.tokens else piece


def _older_copy(newer: str) -> str:
    return f"[An older copy: see {newer or 'the later result'}.]"
