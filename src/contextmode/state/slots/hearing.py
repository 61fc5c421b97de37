"""One user message while it is being read, and the writes that all its statements share."""

from dataclasses import replace
from functools import cached_property

from contextmode.state.slots.goals import left_behind
from contextmode.state.slots.items import GOAL, SlotName
from contextmode.state.slots.ledger import Entry
from contextmode.state.slots.matching import RECENT_TURNS
from contextmode.state.slots.memory import Memory
from contextmode.state.slots.talk import Turn
from contextmode.text.statements import Value, has, is_only, own_words, role_key, values

LONGEST_PINNED = 200
SHORT = 300
"""A message of up to this many characters may be a plain answer."""


class Hearing:
    def __init__(self, memory: Memory, turn: Turn, low: str) -> None:
        self.memory, self.turn, self.low = memory, turn, low
        self.talk, self.ledger = memory.talk, memory.ledger
        self.moment = memory.talk.moment(turn.position + 1)
        self.speaker = memory.talk.said[turn.position].view.name
        self.taken: list[str] = []
        """The words whose values have been dealt with."""

    @property
    def gap(self) -> int:
        """The turns since one was about the task."""
        return self.moment.turn - self.turn.engaged

    @property
    def in_task(self) -> bool:
        return self.gap == 0 or (self.gap <= RECENT_TURNS and not self.chats)

    @cached_property
    def chats(self) -> bool:
        """Whether this is small talk, where "I want to…" and "it must…" ask for nothing."""
        return has("chatting", self.low) and not has("direct", self.low)

    @cached_property
    def reply(self) -> str:
        """What the assistant has just said. An essay refuses at its start, and asks at its end."""
        view = self.talk.said[self.turn.position - 1].view
        return own_words(view.text, 2 * SHORT) if self.turn.position and view.role == "assistant" else ""

    @cached_property
    def values(self) -> list[Value]:
        return values(self.turn.words)

    @property
    def goal(self) -> Entry | None:
        return next((goal for goal in self.ledger.current(GOAL) if goal.task == self.talk.task), None)

    def engage(self, pull: float) -> None:
        self.turn.engaged = self.moment.turn
        self.turn.pull = max(self.turn.pull, pull)

    def begin(self, goal: str, position: int) -> None:
        """Open a task."""
        if self.goal:
            self.talk.starts.append(self.moment.at)
        self.pin("task", GOAL, goal, position)
        for entry in left_behind(self.memory):
            self.ledger.note(entry, "shelved", self.moment)

    def pin(self, slot: SlotName, key: str, words: str, position: int | None = None) -> None:
        """Keep something in the words in which it was said."""
        words = words if len(words) <= LONGEST_PINNED else f"{words[:LONGEST_PINNED]}…"
        item = self.memory.item(slot, key, words, self.turn.position if position is None else position)
        self.memory.put(self.memory.entry(item), self.moment)

    def put(self, entry: Entry, replaced: list[Entry]) -> None:
        if replaced:  # The new version takes the old one's place.
            old = replaced[-1]
            key = old.item.key if old.item.by == "application" or old.generic else entry.item.key
            entry.item = replace(entry.item, slot=old.item.slot, key=key)
            entry.task, entry.name = old.task, old.name
        if entry.task is not None:
            self.engage(0.8)
        self.memory.put(entry, self.moment, replaced)

    def file(self, value: Value, turn: Turn) -> None:
        """Keep a value that names no attribute under its kind and role."""
        item = self.memory.item("task", role_key(value, turn.words), value.text, turn.position)
        # It says little without its goal, so it gives way first.
        self.put(self.memory.entry(replace(item, priority="normal"), value, generic=True), [])

    def succeed(self, old: Entry, words: str, typed: Value | None) -> None:
        """Put a new value in an old one's place, under the same key and in the same role."""
        value = typed.text if typed and (old.generic or is_only(typed, words)) else words
        if typed and old.typed:
            kind = old.typed.kind if typed.kind == "number" else typed.kind
            role = old.typed.role if old.typed.role in ("from", "to") else typed.role
            typed = replace(typed, kind=kind, unit=typed.unit or old.typed.unit, role=role)
            value += f" {old.typed.unit}" if value.isdigit() and old.typed.unit not in ("", "people") else ""
        item = self.memory.item(old.item.slot, old.item.key, value, self.turn.position)
        self.put(self.memory.entry(item, typed, generic=old.generic), [old])
