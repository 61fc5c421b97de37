"""What one user message does to the slots: each act of the cue tables is a method here."""

from dataclasses import replace

from contextmode.state.slots import corrections, forgetting
from contextmode.state.slots.corrections import RECENT_TURNS
from contextmode.state.slots.items import CONFIRMED, CONSTRAINT, GOAL, INSTRUCTION, NOTE, PROGRESS, SlotName
from contextmode.state.slots.ledger import Entry
from contextmode.state.slots.memory import Memory
from contextmode.state.slots.talk import Turn
from contextmode.text.sentences import sentences
from contextmode.text.statements import (
    Statement,
    Value,
    has,
    is_all,
    lowered,
    name_of,
    own_words,
    sole_value,
    statements,
    values,
)
from contextmode.text.statements.facts import fact_of, is_only, role_key

MOST_STATEMENTS = 24
_LONGEST_PINNED = 200
_LONGEST_ANSWER = 300
_ROLE_KINDS = ("date", "time", "place", "count", "amount", "color", "size")


class Listener:
    def __init__(self, memory: Memory, turn: Turn, low: str) -> None:
        self.memory, self.turn, self.low = memory, turn, low
        self.talk, self.ledger = memory.talk, memory.ledger
        self.moment = memory.talk.moment(turn.position + 1)
        self.speaker = memory.talk.said[turn.position].view.name
        self.taken: list[str] = []
        """The words whose values have been dealt with."""

    def hear(self, found: list[Statement]) -> None:
        before = len(self.ledger.events)
        # What ends or opens a task comes first, so that the rest of the message falls into the right one.
        first = ("forget", "restart", "cancel", "finish")
        for each in sorted(
            found[:MOST_STATEMENTS], key=lambda s: (not s.act.startswith(first), s.act != "request")
        ):
            getattr(self, each.act)(each)
        self._declared()
        if (
            self._gap == 0
            or (self._gap == 1 and self._answers())
            or (self._gap <= RECENT_TURNS and self.turn.pull)
        ):
            self._roles()
        self.turn.task = self.talk.task
        self.turn.stated = len(self.ledger.events) > before

    # Tasks

    def request(self, said: Statement) -> None:
        low = lowered(said.words)
        goals = [goal for goal in self.ledger.current(GOAL) if goal.task == self.talk.task]
        goes_on = goals and self._gap <= RECENT_TURNS
        self._engage(1.0)
        if goes_on and (
            not has("opening", low) or has("amending", self.low) or self._same_thing(low, goals[-1])
        ):
            return
        if goals:
            if has("replacing", self.low) and not sole_value(said.words):
                self.memory.finish(self.talk.task, self.moment)
            else:
                self.talk.starts.append(self.moment.at)
        self._pin("task", GOAL, said.words)

    def constraint(self, said: Statement) -> None:
        if self._gap <= RECENT_TURNS or self.moment.turn == 1 or has("firm", lowered(said.words)):
            self._engage(0.8)
            if not any(said.words in words for words in self.taken):
                self._pin("task", CONSTRAINT, said.words)

    def progress(self, said: Statement) -> None:
        if self._gap <= RECENT_TURNS:
            self._engage(0.6)
            self._pin("task", PROGRESS, said.words)

    def bound(self, said: Statement) -> None:
        name = name_of(said.key)
        kinds = {"budget": ("amount",), "time": ("time", "date")}.get(name, (name,))
        last = [
            e
            for e in self.ledger.open()
            if e.typed and (e.name == name or (e.generic and e.typed.kind in kinds))
        ]
        last = [entry for entry in last if entry.task == self.talk.task] or last
        if self._gap > RECENT_TURNS and not last:
            return
        self._engage(0.8)
        offered = [each.text for each in values(self._reply()[:_LONGEST_ANSWER]) if each.kind == kinds[0]]
        limit = offered[0] if len(offered) == 1 else last[-1].item.value if last else ""
        than = f" (relative to {limit})" if limit and not sole_value(said.words) else ""
        self._pin("task", CONSTRAINT, said.words + than)

    def confirm(self, said: Statement) -> None:
        reply = self._reply()
        if not reply or self.turn.offer is not None or said.start > 12 or has("objecting", self.low):
            return
        offers = sentences(reply[-2 * _LONGEST_ANSWER :])[-3:]
        stated = statements(" ".join(offers), "offers")
        for offer in stated:
            self.fact(offer)
        picks = has("picking", self.low)
        if stated or picks or (self._gap <= 1 and has("offering", lowered(" ".join(offers)))):
            self.turn.offer = self.turn.position - 1
            if not stated:
                self._accept(offers, picks)

    def restart(self, _: Statement) -> None:
        self.memory.finish(None, self.moment)

    def finish(self, said: Statement) -> bool:
        if said.key:
            task = corrections.task_named(self.memory, said.key)
        else:
            task = self.talk.task if self._gap <= RECENT_TURNS or has("whole_task", self.low) else None
        if task is not None:
            self.memory.finish(task, self.moment)
        return task is not None

    def cancel(self, said: Statement) -> None:
        # "Cancel my order" asks for something. It does not withdraw what was asked.
        if said.key and has("many", lowered(said.key)) and has("cancelling", lowered(said.words)):
            self.request(said)
        else:
            self.finish(said)

    # Facts

    def fact(self, said: Statement, *, changes: bool = False) -> bool:
        found = fact_of(said, self.turn.words, changes=changes)
        if not found:
            return False
        key, value = found
        if key == GOAL or name_of(key) == GOAL:
            self.request(replace(said, words=value))
            return True
        slot: SlotName = "task" if is_all("task_key", lowered(key)) else "facts"
        entry = self.memory.entry(self.memory.item(slot, key, value, self.turn.position))
        lead = self.turn.words[max(said.start - 30, 0) : said.start]
        self._put(entry, corrections.by_key(self.memory, entry, lead + said.sentence, changes=changes))
        self.taken.append(said.words)
        return True

    def fact_name(self, said: Statement) -> None:
        if said.value.istitle() and not has("not_name", lowered(said.value)) and not self.speaker:
            self.fact(said)

    def note(self, said: Statement) -> None:
        self._pin("facts", NOTE, said.words)

    def standing(self, said: Statement) -> None:
        item = self.memory.item("facts", INSTRUCTION, said.sentence, self.turn.position)
        tongues = [
            each for each in values(said.sentence) if each.kind == "language" and not each.role == "denied"
        ]
        entry = self.memory.entry(replace(item, priority="high"), tongues[0] if len(tongues) == 1 else None)
        self.memory.put(entry, self.moment, [e for e in self.memory.rivals(entry) if e.typed and entry.typed])
        self.taken.append(said.sentence)

    # Corrections

    def change(self, said: Statement) -> None:
        name, typed = name_of(said.key), sole_value(said.value)
        if (
            self.ledger.current(name)
            or is_all("known_key", lowered(said.key))
            or has("mine", lowered(said.words))
        ):
            if self.fact(said, changes=True):
                return
        if old := corrections.by_value(self.memory, said.key):  # "Change Friday to Saturday".
            self._succeed(old, said.value, typed)
        else:
            self.switch(said)

    def change_name(self, said: Statement) -> None:
        if said.value[:1].isupper() and self.ledger.current(name_of(said.key)):
            self.fact(said, changes=True)

    def swap(self, said: Statement) -> None:
        typed, was = sole_value(said.value), sole_value(said.old)
        old = corrections.by_value(self.memory, said.old)
        if old is None and was and self._recall(was):
            old = corrections.by_value(self.memory, said.old)
        if old:
            self._succeed(old, said.value, typed)
            self.taken.append(said.words)
        elif said.key:
            self.change(said)
        elif self._gap <= RECENT_TURNS:
            self.constraint(said)

    def switch(self, said: Statement) -> None:
        typed = sole_value(said.value)
        if not (typed and self._correct(typed, said, explicit=True)) and self._gap <= RECENT_TURNS:
            self._engage(0.8)
            if not any(each.kind in _ROLE_KINDS for each in values(said.value)):
                self._pin("task", CONSTRAINT, said.words)

    def ellipsis(self, said: Statement) -> None:
        typed = sole_value(said.value)
        if typed and is_only(typed, said.value):
            self._correct(typed, said, explicit=False)

    # Forgetting

    def forget(self, said: Statement) -> None:
        if not forgetting.forget_named(self.memory, said.key, self.moment):
            self.finish(said)

    def forget_topic(self, said: Statement) -> None:
        forgetting.forget_topic(self.memory, said.key, self.moment)

    def forget_last(self, _: Statement) -> None:
        forgetting.forget_recent(self.memory, self.moment, several=False)

    def forget_several(self, _: Statement) -> None:
        forgetting.forget_recent(self.memory, self.moment, several=True)

    def forget_all(self, _: Statement) -> None:
        forgetting.forget_messages(self.memory, range(self.turn.position), self.moment, forgetting.EVERYTHING)

    # What the acts share

    @property
    def _gap(self) -> int:
        return self.moment.turn - self.turn.engaged

    def _engage(self, pull: float) -> None:
        self.turn.engaged = self.moment.turn
        self.turn.pull = max(self.turn.pull, pull)

    def _reply(self) -> str:
        view = self.talk.said[self.turn.position - 1].view
        return own_words(view.text) if self.turn.position and view.role == "assistant" else ""

    def _answers(self) -> bool:
        return len(self.low) <= _LONGEST_ANSWER and (
            has("correcting", self.low) or "?" in self._reply()[-80:].replace("？", "?")
        )

    def _same_thing(self, low: str, goal: Entry) -> bool:
        return False

    def _pin(self, slot: SlotName, key: str, words: str) -> None:
        item = self.memory.item(slot, key, words[:_LONGEST_PINNED], self.turn.position)
        self.memory.put(self.memory.entry(item), self.moment)

    def _put(self, entry: Entry, replaced: list[Entry]) -> None:
        if replaced:  # The new version takes the old one's place.
            old = replaced[-1]
            key = old.item.key if old.item.by == "application" or entry.generic else entry.item.key
            entry.item = replace(entry.item, slot=old.item.slot, key=key)
            entry.task, entry.name, entry.generic = old.task, old.name, old.generic
        if entry.task is not None:
            self._engage(0.8)
        self.memory.put(entry, self.moment, replaced)

    def _role(self, value: Value, position: int) -> Entry:
        text = self.talk.turns[self.talk.turn_of(position) - 1].words
        item = self.memory.item("task", role_key(value, text), value.text, position)
        return self.memory.entry(item, value, generic=True)

    def _succeed(self, old: Entry, words: str, typed: Value | None) -> None:
        value = typed.text if typed and (old.generic or is_only(typed, words)) else words
        if typed and old.typed:
            unit = typed.unit or old.typed.unit
            kind = old.typed.kind if typed.kind == "number" else typed.kind
            typed = replace(typed, kind=kind, unit=unit, role=old.typed.role)
        item = self.memory.item(old.item.slot, old.item.key, value, self.turn.position)
        self._put(self.memory.entry(item, typed, generic=old.generic), [old])

    def _correct(self, typed: Value, said: Statement, *, explicit: bool) -> bool:
        found = corrections.by_role(self.memory, typed, self.speaker, explicit=explicit)
        if not explicit and self._gap > RECENT_TURNS:
            found = []
        if not found and self._recall(typed):
            found = corrections.by_role(self.memory, typed, self.speaker, explicit=explicit)
        for old in found:
            self._succeed(old, said.value, typed)
            self.taken.append(said.words)
        return bool(found)

    def _recall(self, typed: Value) -> bool:
        """Make a task of the previous message, which a correction shows to have been a request."""
        if len(self.talk.turns) < 2 or (before := self.talk.turns[-2]).engaged == self.moment.turn - 1:
            return False
        found = values(before.words) if len(before.words) <= _LONGEST_PINNED else []
        if before.position in self.memory.masks.whole or sum(each.kind == typed.kind for each in found) != 1:
            return False
        if any(goal.task == self.talk.task for goal in self.ledger.current(GOAL)):
            self.talk.starts.append(self.moment.at)
        goal = self.memory.item("task", GOAL, before.words, before.position)
        self.memory.put(self.memory.entry(goal), self.moment)
        for each in found:
            self.memory.put(self._role(each, before.position), self.moment)
        return True

    def _accept(self, offers: list[str], picks: bool) -> None:
        from contextmode.text.statements import names

        concrete = [each for each in offers if values(each) or names(each)] or (offers if picks else [])
        if not concrete:
            return
        self._engage(0.8)
        offer = concrete[-1][:_LONGEST_PINNED]
        self._pin("task", CONFIRMED, offer)
        given = values(offer)
        for each in given:
            if (
                each.kind in ("time", "count")
                and sum((o.kind, o.unit) == (each.kind, each.unit) for o in given) == 1
            ):
                for old in corrections.by_role(self.memory, each, self.speaker, explicit=False):
                    self._succeed(old, each.text, each)

    def _roles(self) -> None:
        """File the values of a turn that belongs to a task, each under its kind and role."""
        if len(self.low) > _LONGEST_ANSWER:
            return
        found = [
            each
            for each in values(self.turn.words)
            if each.kind in _ROLE_KINDS
            and each.role != "denied"
            and not any(each.text in w for w in self.taken)
        ]
        corrects = has("correcting", self.low) and not has("adding", self.low)
        for each in found:
            alone = sum((o.kind, o.unit, o.role) == (each.kind, each.unit, each.role) for o in found) == 1
            old = (
                corrections.by_role(self.memory, each, self.speaker, explicit=False)
                if corrects and alone
                else []
            )
            if old:
                self._succeed(old[0], each.text, each)
            else:
                self._put(self._role(each, self.turn.position), [])

    def _declared(self) -> None:
        pass
