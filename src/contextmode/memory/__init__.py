"""The task and the facts of a conversation, as part of the fold.

A message is read once, when it is added. Everything is kept in order of arrival, so any past state can
be asked for and `truncate` undoes exactly. Time comes from the records alone.
"""

from dataclasses import replace
from datetime import timedelta

from contextmode.formats.view import View
from contextmode.memory import episodes, forgetting, marks, records
from contextmode.memory.goals import LATEST_GOALS
from contextmode.memory.items import (
    EARLIER_GOAL,
    GOAL,
    INSTRUCTION,
    UNKEYED,
    Change,
    Forgetting,
    Item,
    Status,
)
from contextmode.memory.ledger import Event, Moment, Version
from contextmode.memory.listener import hear
from contextmode.memory.notebook import Notebook
from contextmode.policy import Policy
from contextmode.records import Priority, Record
from contextmode.text.intents import is_pleasantry

__all__ = ["Change", "Forgetting", "Item", "Slots"]

_NEVER_IDLE = (INSTRUCTION, "name")
"""Every answer may need them, though no message mentions them."""
_STATUS: dict[str, Status] = {"replaced": "stale", "finished": "expired", "forgotten": "expired"}


class Slots:
    def __init__(self, policy: Policy) -> None:
        self._policy = policy
        self._notebook = Notebook(policy)
        self._ledger, self._talk, self._masks = (
            self._notebook.ledger,
            self._notebook.talk,
            self._notebook.masks,
        )

    def observe(self, position: int, record: Record, view: View) -> None:
        """Read the conversation's next message."""
        self._talk.add(record, view)
        if view.role == "user":
            hear(self._notebook, position, view.text)
        if self._ledger.next_expiry:
            forgetting.expire(self._notebook, self._talk.moment(position + 1))

    def apply(self, record: Record, at: int, source: int | None) -> None:
        """Carry out a fact record. `source` is the position of the message that it was taken from."""
        records.apply(self._notebook, record, at, source)
        forgetting.expire(self._notebook, self._talk.moment(at))

    def truncate(self, length: int) -> None:
        """Undo all that happened after the conversation had `length` messages."""
        for part in (self._ledger, self._talk, self._masks):
            part.truncate(length)

    def items(self, at: int) -> list[Item]:
        """The active items, in time order. Nothing that has been forgotten since is among them."""
        events = [
            each for each in self._ledger.open_at(at) if each.version.events[-1].happening != "forgotten"
        ]
        versions = [event.version for event in events]
        overruled = {
            (each.name, each.item.speaker) for each in versions if each.task is not None and not each.generic
        }
        constrained = {version.task for version in versions if version.name != GOAL}
        quoted = [version.item for version in versions if version.name in UNKEYED]
        earlier = [each for each in versions if each.name == GOAL and each.item.by == "rules"][:-LATEST_GOALS]
        now = self._talk.moment(at)
        found = []
        for event in events:
            version, item = event.version, event.version.item
            if version.task is None and (version.name, item.speaker) in overruled:
                continue
            if version.generic and item.version == 1 and any(_quotes(words, item) for words in quoted):
                continue
            shown = self._shown(event, now, can_idle=version.task is None or version.task not in constrained)
            found.append(replace(shown, key=EARLIER_GOAL) if version in earlier else shown)
        return sorted(found, key=lambda item: item.position)

    def versions(self, at: int) -> list[Item]:
        """Every version that there had been, with its status then."""
        now = self._talk.moment(at)
        events = [event for version in self._ledger.versions if (event := version.event_at(at))]
        return [
            self._shown(each, now, can_idle=each.version.task is None and each.happening not in _STATUS)
            for each in events
        ]

    def changes(self) -> list[Change]:
        return [
            Change(
                at=at,
                turn=moment.turn,
                action=happening,
                slot=version.item.slot,
                key=version.item.key,
                value=self._value(version),
                version=version.item.version,
                source=moment.source,
            )
            for at, happening, version, moment in self._ledger.events
            if happening != "used" and happening != "shelved"
        ]

    def forgettings(self) -> list[Forgetting]:
        return list(self._masks.forgettings)

    @property
    def has_written(self) -> bool:
        """Whether the application has set any of the items that are shown now."""
        return any(version.item.by == "application" for version in self._ledger.open())

    @property
    def forgotten_at(self) -> int:
        """The `at` of the latest forgetting, or 0."""
        return self._masks.forgettings[-1].at if self._masks.forgettings else 0

    def marked(self, text: str, position: int, at: int) -> str:
        """A message's text, with a mark after each value that was known by `at` to be replaced."""
        return (
            marks.marked(text, position, at, self._ledger, self._talk) if self._ledger.replacements else text
        )

    def masked(self, text: str, position: int) -> str:
        """Any text of a message, without what has been forgotten. JSON stays valid."""
        return self._masks.masked(text, position) if self._masks.forgettings else text

    def priority(self, position: int) -> Priority:
        """The caller's choice; else high for constraints and confirmations, low for greetings and repeats."""
        record, view, number, _ = self._talk.said[position]
        if record.priority:
            return record.priority
        if self._talk.is_repeat(position) and self._talk.utterances[number - 1].offer is None:
            return "low"
        utterance = self._talk.utterances[number - 1] if view.role == "user" else None
        if utterance and (utterance.stated or utterance.offer is not None):
            return "high"
        return "low" if view.text and not view.calls and is_pleasantry(view.text) else "normal"

    def task_messages(self, at: int, least: float = 0) -> dict[int, float]:
        """The positions of the messages that make up live tasks, each with a weight from 0 to 1.

        An episode in which no message can weigh `least` is not read.
        """
        return episodes.task_messages(self._notebook, at, least)

    def _value(self, version: Version) -> str:
        return self.masked(version.item.value, version.item.position)

    def _shown(self, event: Event, now: Moment, *, can_idle: bool) -> Item:
        version, status = event.version, _STATUS.get(event.happening, "active")
        value = self._value(version)
        if version.name in UNKEYED and status == "active":
            value = self.marked(value, version.item.position, now.at)
        idle = can_idle and version.name not in _NEVER_IDLE and self._is_idle(event.moment, now)
        return replace(version.item, value=value, status=status, used_at=event.moment.time, idle=idle)

    def _is_idle(self, used: Moment, now: Moment) -> bool:
        waited = now.time - used.time if now.time and used.time else timedelta()
        return now.turn - used.turn >= self._policy.idle_turns or waited >= timedelta(
            minutes=self._policy.idle_minutes
        )


def _quotes(words: Item, value: Item) -> bool:
    """Whether a goal or a constraint already shows a value, in the sentence that gave it."""
    return words.position == value.position and value.value in words.value
