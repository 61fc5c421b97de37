"""System messages: the system prompt, which is first and whole, and those in mid-conversation."""

from bisect import bisect_right
from collections.abc import Sequence
from typing import Any, NamedTuple

from contextmode.compose.window import Piece, total
from contextmode.formats.content import identity, is_plain
from contextmode.formats.size import message_tokens
from contextmode.records import Message
from contextmode.state.fold import Fold


class Placed(NamedTuple):
    """A system message in mid-conversation."""

    after: int
    """The position that it follows, or -1."""
    piece: Piece


class System:
    def __init__(
        self, fold: Fold, model: str | None, apart: Sequence[Message], inline: Sequence[tuple[int, Message]]
    ) -> None:
        """`apart` was given beside the messages. Each of `inline` stood among them, at its index."""
        format = fold.format

        def piece(message: Message, index: int | None = None) -> Piece:
            view = format.view(message)
            return Piece(None, message, view, message_tokens(view, fold.counter, model), origin=index)

        def said(pieces: list[Piece]) -> list[Piece]:
            """Those that say something, and say it first."""
            kept = [p for p in pieces if p.view.text or not is_plain(p.message)]
            return [p for i, p in enumerate(kept) if all(p.message != q.message for q in kept[:i])]

        def merged(pieces: list[Piece]) -> list[Piece]:
            if len(pieces) < 2:
                return pieces
            origin = next((p.origin for p in pieces if p.origin is not None), None)
            return [piece(format.joined([p.message for p in pieces]), origin)]

        given = [piece(message, index) for index, message in inline]
        self._before = [index - number for number, (index, _) in enumerate(inline)]
        self.placed: list[Placed] = []
        listed = []
        for before, each in zip(self._before, given, strict=True):
            stays = before or not (format.system_inline or is_plain(each.message))
            if not (stays and format.takes_system(each.message, model)):
                listed.append(each)
            elif (mended := format.mended(each.message) if each.view.flawed else each.message) is not None:
                self.placed.append(
                    Placed(before - 1, each if mended is each.message else piece(mended, each.origin))
                )

        field = [piece(message) for message in apart]
        self.in_place = all(said([each]) for each in listed) and (
            not field if not format.system_apart else format.system_inline or not listed
        )
        """Whether the messages that make up the system prompt could all stay where they stood."""
        self.as_given = listed
        if not format.system_apart:
            field, listed = [], [*field, *listed]
        elif not format.system_inline:
            field, listed = [*field, *listed], []
        field, listed = merged(said(field)), said(listed)

        self.sizes = {index: each.tokens for (index, _), each in zip(inline, given, strict=True)}
        self.field: Any = field[0].message["content"] if field else None
        """What goes into the request's own field for it."""
        joins = not format.system_apart and all(is_plain(each.message) for each in listed)
        self.opening = merged(listed) if joins else listed
        """The messages that open the prompt. Some chat templates take only one."""
        self.field_tokens = total(field)
        self.leading_tokens = total(each.piece for each in self.placed if each.after < 0)
        self.tokens = self.field_tokens + total(self.opening) + self.leading_tokens
        """What stands in front of the conversation."""

    def weights(self) -> dict[int, int]:
        """The tokens of the system messages that follow each position."""
        tokens: dict[int, int] = {}
        for after, piece in self.placed:
            if after >= 0:
                tokens[after] = tokens.get(after, 0) + piece.tokens
        return tokens

    def outlasting(self, start: int) -> list[Placed]:
        """Those in front of a cut that still hold: the last of each, unless it was for its turn only."""
        behind = (each for each in self.placed if 0 <= each.after < start and not each.piece.view.passing)
        return sorted({identity(each.piece.message): each for each in behind}.values(), key=_order)

    def index(self, position: int) -> int:
        """Where the message at a position stood in the caller's list."""
        return position + bisect_right(self._before, position)


def _order(placed: Placed) -> int:
    return placed.piece.origin or 0
