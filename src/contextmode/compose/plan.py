"""A plan says what goes into a prompt. `Limits` holds the sizes within which plans are made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from contextmode.compose.blocks import Line
from contextmode.compose.compaction import Compaction, last_compaction, load, opener_before, within_turns
from contextmode.compose.modes import MODES
from contextmode.compose.request import Request
from contextmode.compose.shares import allotted
from contextmode.compose.window import BRIEF, Piece, Window
from contextmode.state.fold import Fold
from contextmode.text.model_names import binds_thinking

OPENING, EMPTY_MESSAGE = 12, 4
_LEAST_QUOTED = 700
_MOST_RECALL = 4000
"""At a large budget, where each turn's block is paid for in full and the window is not."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    pieces: list[Piece]
    front: Mapping[Line, int] = field(default_factory=dict)
    turn: Mapping[Line, int] = field(default_factory=dict)
    """The two blocks' lines, with their tokens."""
    later: Mapping[int, Mapping[Line, int]] = field(default_factory=dict)
    """The application's items that came in mid-turn, by the position of the message that carries them."""
    compaction: Compaction
    anchor: int
    """The model wrote the messages from here on after seeing what is now in front of them."""
    whole: bool = False
    displaced: bool = False


class Limits:
    def __init__(self, fold: Fold, request: Request, at: int, slack: int = 0) -> None:
        """For the first `at` messages, leaving `slack` tokens unused."""
        self.fold, self.request, self.at = fold, request, at
        self.policy = policy = request.policy
        self.name = policy.mode
        if policy.mode in ("auto", "full"):
            self.name = "layered" if request.memory else "hybrid"
        self.mode = MODES[self.name]
        self.shares = allotted(self.mode, policy, request.budget, request.room)
        self.room = request.room - slack
        self.floor = request.budget // 10
        """Up to this size, one of the latest messages stays whole."""
        self.turns = policy.turns or self.mode.turns
        self.borrows = policy.allocation == "flexible"
        self.small = request.budget < policy.displace_below
        self.may_displace = self.small and self.borrows and "recall" in self.shares and not self.mode.slides
        self.opener = fold.opener(at)
        self.window = Window(fold, at, policy.model, request.abridged)

    def compaction(self) -> Compaction:
        high = int(self.policy.high_mark * self.shares["window"])
        room = self.request.room
        stretches = self.borrows and "window" not in self.policy.shares
        compaction = last_compaction(
            self.fold,
            self.request.cache,
            high,
            min(room - _LEAST_QUOTED, 4 * room // 5) if stretches else high,
            self.at,
            yields=stretches and not self.small and bool(self.shares.get("calls")),
        )
        return within_turns(self.fold, compaction, self.turns, self.at)

    def anchor(self, compaction: Compaction) -> int:
        """The length as of which this turn's block is built, so that it stays the same in a tool loop."""
        anchor = max(compaction.at, 1 if self.opener is None else self.opener + 1)
        return min(self.at, self.fold.unit(anchor - 1).stop) if self.at else 0

    def growth(self, compaction: Compaction) -> int:
        """What a tool loop may add between the anchor and the next compaction."""
        anchor = self.anchor(compaction)
        expected = self.request.tools or self.fold.calls_before(anchor)
        limit = max(compaction.high if expected else 0, load(self.fold, compaction, self.at))
        return limit - load(self.fold, compaction, anchor)

    def most_recall(self) -> int | None:
        if not self.borrows:
            return self.shares.get("recall", 0)
        if self.small:
            return None
        return min(_MOST_RECALL, self.room // (16 if self.fold.calls_before(self.opener or 0) else 3))

    def pinned(self, compaction: Compaction) -> list[Piece]:
        """What stays of a turn that the cut has entered: its user message, and thinking that must open it."""
        opener = opener_before(self.fold, compaction)
        if opener is None:
            return []
        pieces, reply = self.window.between(opener, opener + 1), self.fold.unit(opener + 1)
        view = self.fold.entries[reply.start].view
        if (
            view.opens
            and view.calls
            and reply.stop <= compaction.start
            and not binds_thinking(self.policy.model)
        ):
            pieces += self.window.brief(reply)
        return pieces

    def trimmed(self, pieces: list[Piece], share: int, room: int, yields: float = 0) -> list[Piece]:
        """The pieces within a share, or as near to it as the latest messages' floors allow.

        A message too long to stay whole `yields` that part of its floor too.
        """
        cut = max(min(self.floor, BRIEF), int(self.floor * (1 - yields)))
        floors = sum(p.tokens if p.position == self.opener or p.tokens <= self.floor else cut for p in pieces)
        return self.window.squeezed(pieces, min(room, max(share, floors)), self.floor)


def opening(pieces: list[Piece], has_front: bool) -> int:
    """What it takes to open on a user message, where the pieces do not."""
    return 0 if pieces and pieces[0].view.role == "user" else EMPTY_MESSAGE if has_front else OPENING


def positions(pieces: list[Piece]) -> frozenset[int]:
    return frozenset(piece.position for piece in pieces if piece.position is not None)
