"""What the slots hand out: one version of a value, a change of memory, and a request to forget."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from contextmode.records import Priority

SlotName = Literal["task", "facts"]
Status = Literal["active", "stale", "expired"]
Action = Literal["set", "replaced", "finished", "forgotten"]

GOAL, CONSTRAINT, CONFIRMED, PROGRESS = "goal", "constraint", "confirmed", "progress"
INSTRUCTION, NOTE = "instruction", "note"
CONTACT = ("address", "phone", "email")
"""Each is both the name of a key and a kind of value."""
EARLIER_GOAL = "earlier goal"
"""How a goal is shown once it only says what its constraints are for."""
UNKEYED = frozenset((GOAL, EARLIER_GOAL, CONSTRAINT, CONFIRMED, PROGRESS, INSTRUCTION, NOTE))
"""Keys that name a kind of item rather than an attribute. Such items stand side by side."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One version of a task's goal, constraint or progress, or of a fact."""

    slot: SlotName
    key: str
    value: str
    status: Status = "active"
    version: int = 1
    source: str
    """The id of the record that it came from."""
    position: int
    """Of the message that it came from, or else of the latest message when it was set."""
    by: str = "rules"
    """`rules`, `application` or `model`."""
    speaker: str | None = None
    priority: Priority = "normal"
    created_at: datetime | None = None
    used_at: datetime | None = None
    expires_at: datetime | None = None
    idle: bool = False
    said_on: date | None = None
    """The day that a relative date in the value counts from."""

    @property
    def line(self) -> str:
        """How a prompt shows it."""
        whose = f"{self.speaker}'s " if self.speaker else ""
        said = f" (said {self.said_on:%a %Y-%m-%d})" if self.said_on else ""
        return " ".join(f"{whose}{self.key}: {self.value}{said}".split())


@dataclass(frozen=True, slots=True, kw_only=True)
class Change:
    """What happened to one item, and when."""

    at: int
    """How many messages the conversation had once it had happened."""
    turn: int
    action: Action
    slot: SlotName
    key: str
    value: str
    version: int
    source: str
    """The id of the record that caused it."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgetting:
    """A request to forget, in the form that the user's other sessions need."""

    at: int
    time: datetime | None
    key: str
    """Empty when messages or bare values were forgotten, and `*` when everything was."""
    values: tuple[str, ...]
