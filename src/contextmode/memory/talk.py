"""The conversation as the slots see it: who said what when, and which task each turn belongs to."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from contextmode.formats.view import View
from contextmode.memory.ledger import Moment
from contextmode.records import Record

NEVER = -1_000_000


class Said(NamedTuple):
    record: Record
    view: View
    turn: int
    """How many user messages there have been, this one included."""
    time: datetime | None
    """The latest time that any message has given."""


@dataclass(slots=True)
class Utterance:
    """The user message that opens a turn, and what was made of it."""

    position: int
    words: str
    """The user's own words."""
    task: int
    engaged: int
    """The latest turn that was about the task."""
    pull: float = 0.0
    """How surely the message asks for something or constrains it, from 0 to 1."""
    stated: bool = False
    offer: int | None = None
    """The position of the assistant's offer that it confirmed."""
    content: tuple[frozenset[str], frozenset[str]] | None = None
    """Worked out when a weight is first asked for."""


class Talk:
    def __init__(self) -> None:
        self.said: list[Said] = []
        self.utterances: list[Utterance] = []
        self.pulling: list[int] = []
        """The turns that have a pull."""
        self.starts: list[int] = []
        """The `at` at which each task after the first began."""
        self.ends: dict[int, int] = {}
        """The `at` at which each finished task ended."""
        self._first: dict[str, int] = {}

    @property
    def task(self) -> int:
        return len(self.starts)

    def add(self, record: Record, view: View) -> Said:
        turn, time = self.said[-1][2:] if self.said else (0, None)
        if record.created_at and (time is None or record.created_at > time):
            time = record.created_at
        if view.role == "user":
            turn += 1
            self._first.setdefault(view.text, len(self.said))
        self.said.append(Said(record, view, turn, time))
        return self.said[-1]

    def truncate(self, length: int) -> None:
        del self.said[length:]
        del self.utterances[self.said[-1].turn if self.said else 0 :]
        while self.pulling and self.pulling[-1] > len(self.utterances):
            self.pulling.pop()
        while self.starts and self.starts[-1] > length:
            self.starts.pop()
        while self.ends and next(reversed(self.ends.values())) > length:
            self.ends.popitem()
        while self._first and next(reversed(self._first.values())) >= length:
            self._first.popitem()

    def moment(self, at: int, source: str = "") -> Moment:
        if at <= 0 or not self.said:
            return Moment(at, 0, None, source)
        said = self.said[min(at, len(self.said)) - 1]
        return Moment(at, said.turn, said.time, source or said.record.id)

    def turn_of(self, position: int) -> int:
        return self.moment(position + 1).turn

    def utterance_at(self, position: int) -> Utterance:
        return self.utterances[self.turn_of(position) - 1]

    def has_ended(self, task: int, at: int) -> bool:
        return self.ends.get(task, at + 1) <= at

    def is_repeat(self, position: int) -> bool:
        view = self.said[position].view
        return view.role == "user" and bool(view.text) and self._first[view.text] < position
