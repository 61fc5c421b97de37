"""What the slots hand out: one version of a value, and a change of memory."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal

from contextmode.records import Priority

SlotName = Literal["task", "facts"]
Status = Literal["active", "stale", "expired"]
Action = Literal["set", "replaced", "finished", "forgotten", "restored"]

GOAL = "goal"


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One version of a fact, or of a part of the task."""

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
    """The id of the record that caused it. For a forgetting, it is what `restore` takes."""
