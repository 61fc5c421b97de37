"""One user message while it is being read, and the writes that all its statements share."""

from dataclasses import replace
from functools import cached_property

from contextmode.memory.goals import left_behind
from contextmode.memory.items import GOAL, SlotName
from contextmode.memory.ledger import Version
from contextmode.memory.matching import RECENT_TURNS
from contextmode.memory.notebook import Notebook
from contextmode.memory.statements import (
    Statement,
    Value,
    has,
    is_only,
    own_words,
    role_key,
    statements,
    values,
)
from contextmode.memory.talk import Utterance
from contextmode.text.normalise import lowered

LONGEST_PINNED = 200
SHORT = 300
"""A message of up to this many characters may be a plain answer."""


class Hearing:
    def __init__(self, notebook: Notebook, utterance: Utterance, low: str) -> None:
        self.notebook, self.utterance, self.low = notebook, utterance, low
        self.talk, self.ledger = notebook.talk, notebook.ledger
        self.moment = notebook.talk.moment(utterance.position + 1)
        self.speaker = notebook.talk.said[utterance.position].view.name
        self.taken: list[str] = []
        """The words whose values have been dealt with."""

    @property
    def gap(self) -> int:
        """The turns since one was about the task."""
        return self.moment.turn - self.utterance.engaged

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
        view = self.talk.said[self.utterance.position - 1].view
        return own_words(view.text, 2 * SHORT) if self.utterance.position and view.role == "assistant" else ""

    @cached_property
    def values(self) -> tuple[Value, ...]:
        return values(self.utterance.words)

    @cached_property
    def revises(self) -> bool:
        return has("revising", self.low)

    @cached_property
    def corrects(self) -> bool:
        if has("adding", self.low):
            return False
        # After a refusal, new values are a second try, unless they come with a request for something else.
        retries = has("refusing", lowered(self.reply[:SHORT])) and not has("opening", self.low)
        return retries or has("correcting", self.low) or has("retrying", self.low)

    @property
    def has_forgotten(self) -> bool:
        return any(each.at == self.moment.at for each in self.notebook.masks.forgettings[-1:])

    @property
    def previous(self) -> Utterance | None:
        return self.talk.utterances[-2] if len(self.talk.utterances) > 1 else None

    @property
    def goal(self) -> Version | None:
        return next((goal for goal in self.ledger.current(GOAL) if goal.task == self.talk.task), None)

    def put_to_user(self, grammar: str) -> list[Statement]:
        """The offers or the questions at the end of the assistant's reply."""
        ending = self.talk.said[self.utterance.position - 1].view.text[-SHORT:].lower()
        return statements(self.reply[-SHORT:], grammar) if has("yours", ending) else []

    def is_taken(self, value: Value) -> bool:
        return any(value.text in words for words in self.taken)

    def may_reread(self, earlier: Utterance) -> bool:
        """Whether it is the same speaker's, and neither forgotten nor of a task that has ended."""
        words, position = earlier.words, earlier.position
        own = self.talk.said[position].view.name == self.speaker
        return (
            own
            and earlier.task not in self.talk.ends
            and self.notebook.masks.masked(words, position) == words
        )

    def engage(self, pull: float) -> None:
        self.utterance.engaged = self.moment.turn
        self.utterance.pull = max(self.utterance.pull, pull)

    def begin(self, goal: str, position: int) -> None:
        """Open a task."""
        if self.goal:
            self.talk.starts.append(self.moment.at)
        self.pin("task", GOAL, goal, position)
        for version in left_behind(self.notebook):
            self.ledger.note(version, "shelved", self.moment)

    def pin(self, slot: SlotName, key: str, words: str, position: int | None = None) -> None:
        """Keep something in the words in which it was said."""
        words = words if len(words) <= LONGEST_PINNED else f"{words[:LONGEST_PINNED]}…"
        item = self.notebook.item(slot, key, words, self.utterance.position if position is None else position)
        self.notebook.put(self.notebook.version(item), self.moment)

    def put(self, version: Version, replaced: list[Version]) -> Version:
        if replaced:  # The new version takes the old one's place.
            old = replaced[-1]
            key = old.item.key if old.item.by == "application" or old.generic else version.item.key
            version.item = replace(version.item, slot=old.item.slot, key=key)
            version.task, version.name = old.task, old.name
        if version.task is not None:
            self.engage(0.8)
        return self.notebook.put(version, self.moment, replaced)

    def file(self, value: Value, utterance: Utterance) -> Version:
        """Keep a value that names no attribute under its kind and role."""
        item = self.notebook.item("task", role_key(value, utterance.words), value.text, utterance.position)
        # It says little without its goal, so it gives way first.
        return self.put(self.notebook.version(replace(item, priority="normal"), value, generic=True), [])

    def succeed(self, old: Version, words: str, typed: Value | None) -> None:
        """Put a new value in an old one's place, under the same key and in the same role."""
        value = typed.text if typed and (old.generic or is_only(typed, words)) else words
        if typed and old.typed:
            kind = old.typed.kind if typed.kind == "number" else typed.kind
            role = old.typed.role if old.typed.role in ("from", "to") else typed.role
            typed = replace(typed, kind=kind, unit=typed.unit or old.typed.unit, role=role)
            value += f" {old.typed.unit}" if value.isdigit() and old.typed.unit not in ("", "people") else ""
        item = self.notebook.item(old.item.slot, old.item.key, value, self.utterance.position)
        self.put(self.notebook.version(item, typed, generic=old.generic), [old])
