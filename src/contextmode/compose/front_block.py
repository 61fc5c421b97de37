"""The block that opens a prompt: what stands from the messages that have left the window."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from importlib import import_module
from itertools import islice
from typing import NamedTuple

from contextmode.compose.blocks import Block, Line
from contextmode.compose.quoter import Quoter
from contextmode.compose.replaced_code import bring_up_to_date
from contextmode.compose.request import Request
from contextmode.compose.sections import SECTIONS
from contextmode.memory import Item
from contextmode.memory.lasting import Scores
from contextmode.records import Priority
from contextmode.state.fold import Fold
from contextmode.text.normalise import folded
from contextmode.text.shorten import shorten
from contextmode.workspace.files import Row
from contextmode.workspace.fold import Workspace
from contextmode.workspace.steps import Step, kept_steps

FRAME_TOKENS = 12
"""About what a block's tags and one heading take."""
_ROOMY = 1000
_WITHOUT_FILES = 1.7
"""How much more the words that stand may take where no file needs the room."""
_STUBS, _FEW_STUBS = 0.06, 400
"""What stubs get beside files: a part of the room, and at least so many tokens."""
_ROW_TOKENS = 10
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
        self.covered: set[int] = set()
        """The messages that a section has dealt with, so that later ones leave them alone."""
        self.is_small = request.budget < request.policy.displace_below
        self.is_work = bool(shares.get("calls")) and (fold.is_tool_run(cut.at) or self._is_set_up)
        """Whether the block is an account of an agent's work."""
        self._text, self._lines_read = folded(cut.shown), 0

    def filled(self, room: int, spared: int = 0) -> Block:
        """`spared` is the part of the room that the turns of a task do not overflow into."""
        block = self.block
        names = [name for name in _BY_RANK if self._is_used(name)]
        for name in names:
            share = self._share(name, room)
            limit = block.tokens + share + (0 if block.lines else FRAME_TOKENS)
            block.fill(self._lines(name, share), min(room, limit))
        self.overflowing = True
        for name in names if self.borrows else ():
            if SECTIONS[name].overflows:
                limit = room - spared * (name == "task")
                block.fill(self._lines(name, max(0, limit - block.tokens)), limit)
        bring_up_to_date(block, self.fold, self.cut.at, room)
        return block

    @property
    def _is_set_up(self) -> bool:
        """An agent has tools, and sends its rules as a user message of their own, in front of the task."""
        turns = [turn for turn in self.fold.turns[:2] if turn < self.cut.at]
        return bool(self.request.tools) and len(turns) == 2 and turns[1] == turns[0] + 1

    def _is_used(self, name: str) -> bool:
        if not SECTIONS[name].most:
            return bool(self.shares.get(name))
        if name == "brief":  # An account of work has all of the user's words.
            return bool(self.shares.get("task")) and not self.is_work
        uses_tools = self.shares.get("calls") and self.fold.calls_before(self.cut.start)
        return self.is_work if name == "dialogue" else bool(uses_tools)

    def _share(self, name: str, room: int) -> int:
        left, section = room - self.block.tokens, SECTIONS[name]
        if name != "calls" and not section.most:
            return self.shares[name]
        if name == "brief":
            is_flexible = self.request.policy.allocation == "flexible"
            spent = sum(tokens for line, tokens in self.block.lines.items() if line.part == "task")
            return int(section.most * left) if is_flexible else self.shares["task"] - spent
        if section.most and section.most < 1 and self.request.policy.allocation == "flexible":
            most = section.most * (1 if self._files_need > left // 4 or self.is_small else _WITHOUT_FILES)
            return min(left - FRAME_TOKENS, int(most * room))
        if not self.borrows:
            spent = sum(tokens for line, tokens in self.block.lines.items() if line.part in self._sharing)
            left = min(left, self.shares["calls"] - spent)
        if section.most:
            return int(section.most * left) - FRAME_TOKENS
        # An id that is missing stops an agent; the summary can wait.
        left -= self.shares.get("summary", 0) * (self.borrows and room > _ROOMY)
        least = min(left // 3, max(_FEW_STUBS, int(room * _STUBS)))
        return max(
            self.shares[name] if "calls" in self.request.policy.shares else least, left - self._files_need
        )

    @property
    def _sharing(self) -> list[str]:
        """The sections that divide the share of calls, where nothing borrows."""
        flexible = self.request.policy.allocation == "flexible"
        return [
            "calls",
            *(name for name, each in SECTIONS.items() if each.most >= 1 or (each.most and not flexible)),
        ]

    @cached_property
    def _files_need(self) -> int:
        """Roughly the tokens of all that is known of files."""
        files = self.workspace.files.values()
        return _ROW_TOKENS * sum(len(excerpt.rows) for file in files for excerpt in file.excerpts)

    @cached_property
    def workspace(self) -> Workspace:
        return self.fold.workspace(self.cut.at)

    @cached_property
    def steps(self) -> list[Step]:
        """Without those that the policy does not keep."""
        return kept_steps(self.workspace.steps, self.request.policy)

    def in_window(self, row: Row) -> bool:
        """Whether a file's line stands in a read or a write that is sent."""
        return row.seen >= self.cut.start and row.edited != row.seen

    def masked(self, text: str, position: int) -> str:
        """Without what is forgotten, and otherwise word for word."""
        return self.fold.memory.masked(text, position)

    def shortened(self, text: str, position: int, tokens: int) -> str:
        return shorten(self.masked(text, position), tokens, self.fold.counter, self.fold.handle(position))

    @cached_property
    def items(self) -> list[Item]:
        return self.fold.memory.items(self.cut.at)

    @cached_property
    def lasting(self) -> Scores:
        return self.fold.memory.lasting(self.cut.start, self.cut.at, self.request.room)

    def gone(self, position: int) -> bool:
        """Whether a message has left the window, and may be quoted."""
        left = self.fold.first_kept <= position < self.cut.start and position not in self.cut.kept
        return left and position not in self.covered and self.quoter.shows(position)

    def shown(self, value: str) -> bool:
        """Whether the window or the block has the value already."""
        for line in islice(self.block.lines, self._lines_read, None):
            self._text += f"\n{folded(line.all_words)}"
        self._lines_read = len(self.block.lines)
        return holds(self._text, folded(value))

    def _lines(self, name: str, tokens: int) -> Iterable[Line]:
        producer = import_module(f"contextmode.compose.sections.{SECTIONS[name].producer}")
        lines: Iterable[Line] = producer.lines(self, tokens)
        return lines
