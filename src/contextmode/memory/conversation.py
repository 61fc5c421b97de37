"""One conversation's memory, as part of the fold.

Everything is kept in order of arrival, so any past state can be asked for and `truncate` undoes exactly.
Time comes from the records alone.
"""

from contextmode.formats.view import View
from contextmode.memory import marks
from contextmode.memory.forget_requests import requested
from contextmode.memory.forgetting import Forgetter
from contextmode.memory.items import Action, Change, Item, SlotName
from contextmode.memory.lasting import Lasting, Scores
from contextmode.memory.links import Links
from contextmode.memory.masks import MASK, Forgetting, Masks
from contextmode.memory.slots import Slots
from contextmode.memory.talk import Moment, Talk
from contextmode.policy import Policy
from contextmode.records import Priority, Record
from contextmode.text.intents import is_pleasantry

_STATED = 0.9


class ConversationMemory:
    def __init__(self, policy: Policy) -> None:
        self.talk = Talk()
        self.links = Links(self.talk)
        self._lasting = Lasting(self.talk)
        self._masks = Masks(self.talk)
        self._slots = Slots(policy, self.talk, self._masks)
        self._ledger = self._slots.ledger
        self.forgetter = Forgetter(self.talk, self._ledger, self._masks)
        self._forgets_by_chat = policy.forget_by_chat
        self._finished: list[int] = []
        """The lengths at which the application ended the task."""
        self.retractions: list[tuple[int, str, int]] = []
        """A model's: the length then, the key, and the position of the message that takes it back."""

    def observe(self, position: int, record: Record, view: View) -> None:
        """Read the conversation's next message."""
        self.talk.append(record, view)
        if said := self.talk.said_at(position):
            target = requested(said, self.talk) if self._forgets_by_chat else None
            if self._masks.forgettings:
                self._masks.lift(said, states=target is None)
            replacements = len(self._ledger.replacements)
            self._slots.read(said)
            self._link(replacements, position)
            if target:
                self.forgetter.asked(target, said)
        if self._ledger.expiring:
            self.forgetter.expire(self.talk.moment(position + 1))

    def apply(self, record: Record, at: int, source: int | None) -> None:
        """Carry out a fact record. `source` is the position of the message that it was taken from."""
        fields, moment = record.metadata, self.talk.moment(at, record.id)
        moment = moment._replace(time=record.created_at or moment.time)
        replacements = len(self._ledger.replacements)
        operation, key = fields.get("op", "set"), str(fields.get("key") or "")
        if operation == "forget":
            self.forgetter.apply(fields, moment)
        elif operation == "restore":
            self.forgetter.restore(fields["request"], moment)
        elif operation == "finish":
            self._slots.finish(key, moment)
            self._finished += [] if key else [at]
        elif operation == "retract" and source is not None:
            self._slots.retract(key, moment, source)
            self.retractions.append((at, key, source))
        elif operation == "set":
            self._slots.set(record, moment, source)
        if source is not None:
            self._link(replacements, source)
        self.forgetter.expire(self.talk.moment(at))

    def truncate(self, length: int) -> None:
        """Undo all that happened after the conversation had `length` messages."""
        for part in (self.talk, self._ledger, self._masks, self.links):
            part.truncate(length)
        self._lasting.truncate(len(self.talk.said))
        self._finished = [at for at in self._finished if at <= length]
        self.retractions = [each for each in self.retractions if each[0] <= length]

    def lasting(self, before: int, at: int, room: int) -> Scores:
        """How well each of the user's messages before a position deserves a place in so much room."""
        finished = max((each for each in self._finished if each <= at), default=0)
        scores = self._lasting.scores(before, at, room, finished=finished)
        # A plain statement of a name or an order number lasts, however much else the user tells.
        for item in (event.version.item for event in self._ledger.open_at(at)):
            if item.by == "rules" and item.slot == "facts" and item.position < before:
                part = scores["task"] if item.position in scores["task"] else scores["facts"]
                part[item.position] = max(part.get(item.position, 0), _STATED)
        return scores

    def items(self, at: int) -> list[Item]:
        return self._slots.items(at)

    def versions(self, at: int) -> list[Item]:
        return self._slots.versions(at)

    def changes(self) -> list[Change]:
        """In order. A forgetting that reached no item is listed too."""
        found: list[tuple[float, Change]] = []
        listed = set()
        for number, (moment, version, _, action) in enumerate(self._ledger.events):
            if action:
                item = version.item
                value = self._masks.value_of(version)
                found.append((number, _change(moment, action, item.slot, item.key, value, item.version)))
                listed.add((action, moment.source))
        for each in (each for each in self._masks.forgettings if each.by != "expiry"):
            undone = each.restored and each.restored._replace(source=each.moment.source)
            steps: list[tuple[Action, Moment | None, int]] = [
                ("forgotten", each.moment, each.events),
                ("restored", undone, each.events_when_restored),
            ]
            for step, when, number in steps:
                if when and (step, when.source) not in listed:
                    found.append((number - 0.5, _change(when, step, "facts", each.key, MASK, 0)))
                    listed.add((step, when.source))
        return [change for _, change in sorted(found, key=lambda pair: (pair[0], pair[1].at))]

    def forgettings(self) -> list[Forgetting]:
        return list(self._masks.forgettings)

    @property
    def has_written(self) -> bool:
        """Whether the application has set any of the items that are shown now."""
        return any(version.item.by == "application" for version in self._ledger.open())

    @property
    def forgotten_at(self) -> int:
        """The length at which something was last forgotten or restored, or 0."""
        return self._masks.changed_at

    def marked(self, text: str, position: int, at: int) -> str:
        """A message's text, with a mark after each value that was known by `at` to be replaced."""
        return (
            marks.marked(text, position, at, self._ledger, self.talk) if self._ledger.replacements else text
        )

    def masked(self, text: str, position: int) -> str:
        """Any text of a message, without what has been forgotten. JSON stays valid."""
        return self._masks.masked(text, position) if self._masks.forgettings else text

    def priority(self, position: int) -> Priority:
        """The caller's choice, or else low for a greeting."""
        record, view, _, _ = self.talk.messages[position]
        return record.priority or (
            "low" if view.text and not view.calls and is_pleasantry(view.text) else "normal"
        )

    def _link(self, replacements: int, position: int) -> None:
        for event in self._ledger.replacements[replacements:]:
            if event.version.item.position < position:
                self.links.add(event.version.item.position, position)


def _change(moment: Moment, action: Action, slot: SlotName, key: str, value: str, version: int) -> Change:
    at, turn, _, source = moment
    return Change(
        at=at, turn=turn, action=action, slot=slot, key=key, value=value, version=version, source=source
    )
