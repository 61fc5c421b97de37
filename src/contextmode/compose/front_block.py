"""The block that opens a prompt: what stands from the messages that have left the window."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib import import_module
from itertools import islice
from typing import NamedTuple

from contextmode.compose.blocks import Block, Line
from contextmode.compose.quoter import Quoter
from contextmode.compose.request import Request
from contextmode.compose.sections import SECTIONS
from contextmode.memory import Item
from contextmode.memory.lasting import Scores
from contextmode.records import Priority
from contextmode.state.fold import Fold
from contextmode.text.normalise import folded

FRAME_TOKENS = 12
"""About what a block's tags and one heading take."""
_ROOMY = 1000
_PRIORITIES = {"high": 0, "normal": 1, "low": 2}
_BY_RANK = sorted(
    (name for name in SECTIONS if SECTIONS[name].producer), key=lambda name: SECTIONS[name].rank
)


class Cut(NamedTuple):
    """What the block stands for: the messages before `start` but those `kept`, as of length `at`."""

    start: int
    at: int
    kept: frozenset[int] = frozenset()
    shown: str = ""
    """Text that the window shows, whose values need no repeating."""
    all_slots: bool = False
    """Whether to list even the items that are plain to see in the window."""
    pressed: bool = False
    """Whether recall needs the room, so that only what surely lasts has a share."""
    recaps: bool = False
    """Whether the summary is to cover the whole conversation evenly."""


def keeping_order(idle: bool, priority: Priority, last_use: int) -> tuple[bool, int, int]:
    """Sorts last what gives way first: the idle, then low priority, then the least recently referenced."""
    return idle, _PRIORITIES[priority], -last_use


def holds(text: str, value: str) -> bool:
    """Whether the value stands in the text on its own: "A-10" is not in "A-1009"."""
    start = text.find(value)
    while start >= 0:
        around = text[start - 1 : start] + text[start + len(value) : start + len(value) + 1]
        if not any(char.isascii() and char.isalnum() for char in around):
            return True
        start = text.find(value, start + 1)
    return False


class FrontBlock:
    """The block while it is being filled, with what the sections' producers need."""

    def __init__(
        self, fold: Fold, request: Request, cut: Cut, shares: Mapping[str, int], *, borrows: bool
    ) -> None:
        self.fold, self.request, self.cut = fold, request, cut
        self.shares, self.borrows = shares, borrows
        self.quoter = Quoter(fold, cut.at, request.policy.timezone, request.memory, cut.start)
        self.block = Block(fold.counter)
        self.overflowing = False
        """Whether every section has had its share, and what is left is being handed out."""
        self._text, self._lines_read = folded(cut.shown), 0

    def filled(self, room: int) -> Block:
        block = self.block
        names = [name for name in _BY_RANK if self.shares.get(name)]
        for name in names:
            share = self.shares[name]
            if (
                self.borrows and name == "calls"
            ):  # An id that is missing stops an agent; the summary can wait.
                share = max(share, room - block.tokens - self.shares.get("summary", 0) * (room > _ROOMY))
            limit = block.tokens + share + (0 if block.lines else FRAME_TOKENS)
            block.fill(self._lines(name, share), min(room, limit))
        self.overflowing = True
        for name in names if self.borrows else ():
            if SECTIONS[name].overflows:
                block.fill(self._lines(name, room - block.tokens), room)
        return block

    @cached_property
    def items(self) -> list[Item]:
        return self.fold.memory.items(self.cut.at)

    @cached_property
    def lasting(self) -> Scores:
        return self.fold.memory.lasting(self.cut.start, self.cut.at, self.request.room)

    def gone(self, position: int) -> bool:
        """Whether a message has left the window, and may be quoted."""
        return position < self.cut.start and position not in self.cut.kept and self.quoter.shows(position)

    def shown(self, value: str) -> bool:
        """Whether the window or the block has the value already."""
        for line in islice(self.block.lines, self._lines_read, None):
            self._text += f"\n{folded(line.words)}"
        self._lines_read = len(self.block.lines)
        return holds(self._text, folded(value))

    def _lines(self, name: str, tokens: int) -> Iterable[Line]:
        producer = import_module(f"contextmode.compose.sections.{SECTIONS[name].producer}")
        lines: Iterable[Line] = producer.lines(self, tokens)
        return lines
