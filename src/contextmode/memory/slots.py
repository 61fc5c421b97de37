"""The task and the facts: what sets, replaces and finishes an item, and how items are listed."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, timedelta, tzinfo
from zoneinfo import ZoneInfo

from contextmode.memory.declared import declared_values
from contextmode.memory.items import GOAL, Item, SlotName, Status
from contextmode.memory.ledger import Event, Ledger, Version
from contextmode.memory.masks import Masks
from contextmode.memory.statements import Statement, statements
from contextmode.memory.talk import Moment, Said, Talk
from contextmode.memory.values import Value, fits
from contextmode.policy import Policy
from contextmode.records import Record
from contextmode.text import cues
from contextmode.text.normalise import lowered, squashed
from contextmode.text.subjects import attributes_in, name_of
from contextmode.text.times import has_relative_date

SINGLE = ("name", "address", "phone", "email", "employer", "birthday", "salary")
"""A person has one of each, so a new statement replaces the old. Two orders or budgets stand side by side."""
_STATUS: dict[str, Status] = {"replaced": "stale", "finished": "expired", "forgotten": "expired"}
_SCRIPTED = 0.5


class Slots:
    def __init__(self, policy: Policy, talk: Talk, masks: Masks) -> None:
        self.ledger = Ledger()
        self._policy, self._talk, self._masks = policy, talk, masks
        self._zone: tzinfo = UTC if policy.timezone == "UTC" else ZoneInfo(policy.timezone)

    def read(self, said: Said) -> None:
        """Take in a user's message."""
        moment = self._talk.moment(said.position + 1)
        self._note_uses(said, moment)
        declared = {name_of(slot.name) for slot in self._policy.slots}
        found = [each for each in statements(said.own) if name_of(each.key) not in declared]
        if (found or declared) and self._talk.fiction(said.position):
            return
        for statement in found if found and said.kinds.scripted < _SCRIPTED else ():
            self._state(statement, said, moment)
        for slot in self._policy.slots:
            held = self.ledger.current(name_of(slot.name))
            values = declared_values(slot, said.own)
            if len(values) > 1:  # "From Basic to Pro" names the old value too.
                values = [value for value in values if all(value != each.item.value for each in held)]
            if len(values) == 1:
                item = self._item("task" if slot.task else "facts", slot.name, values[0], said.position)
                self._put(replace(item, priority="high"), moment, self._rivals(item), declared=True)

    def set(self, record: Record, moment: Moment, source: int | None) -> None:
        """Carry out a record of the application or a model. `source` is the message that it rests on."""
        fields = record.metadata
        slot: SlotName = "task" if fields.get("slot") == "task" else "facts"
        key, value, by = str(fields["key"]), str(fields["value"]), fields.get("by", "application")
        if source is None:
            item = Item(slot=slot, key=key, value=value, source=record.id, position=max(moment.at - 1, 0))
            item = replace(item, priority="high" if slot == "task" else "normal", created_at=moment.time)
        else:
            item = self._item(slot, key, value, source)
        expiry = record.expires_at or item.expires_at
        item = replace(item, by=by, priority=record.priority or item.priority, expires_at=expiry)
        rivals = self._rivals(item)
        if by == "application":  # Its own keys are taken as spelled.
            rivals = [each for each in rivals if each.item.by != by or each.item.key == key]
            self._put(item, moment, [each for each in rivals if each.item.slot == slot], declared=True)
        # A model answers late: by then the value may have been corrected or forgotten.
        elif all(each.item.position <= item.position for each in rivals) and self._is_clear(item):
            adds = fields.get("replaces") is False or ("replaces" not in fields and name_of(key) == "order")
            self._put(item, moment, [] if adds else rivals)

    def retract(self, key: str, moment: Moment, source: int) -> None:
        """A model found that a message takes back what was said before it."""
        for version in self.ledger.current(name_of(key)):
            if version.item.position < source and version.item.by != "application":
                self.ledger.note(version, moment, "replaced", "replaced")

    def finish(self, key: str, moment: Moment, *, declared: bool = True) -> None:
        """End one item of the task, or without a key all of them."""
        for version in self.ledger.current(name_of(key)) if key else self.ledger.versions:
            if version.active and version.item.slot == "task" and (declared or not version.declared):
                self.ledger.note(version, moment, "finished", "finished")

    def items(self, at: int) -> list[Item]:
        """The active items, in time order. Nothing that has been forgotten since is among them."""
        events = [each for each in self.ledger.open_at(at) if each.version.state != "forgotten"]
        tasks = {each.version.name for each in events if each.version.item.slot == "task"}
        now = self._talk.moment(at)
        shown = (e for e in events if e.version.item.slot == "task" or e.version.name not in tasks)
        return sorted((self._shown(event, now) for event in shown), key=lambda item: item.position)

    def versions(self, at: int) -> list[Item]:
        """Every version that there had been, with its status then."""
        now = self._talk.moment(at)
        return [self._shown(event, now) for each in self.ledger.versions if (event := each.event_at(at))]

    def _state(self, statement: Statement, said: Said, moment: Moment) -> None:
        kind, key, value, _ = statement
        if value is None:
            self.finish("", moment, declared=False)
            return
        key = GOAL if kind == "goal" else key
        name = name_of(key)
        item = self._item("task" if name in (GOAL, "budget") else "facts", key, value.text, said.position)
        if kind in ("fact", "goal"):
            rivals = [each for each in self._rivals(item) if not are_distinct(key, each.item.key)]
            single = name in SINGLE or (len(rivals) == 1 and cues.found("voice", "updating", said.own))
            self._put(item, moment, rivals if single and not cues.found("voice", "adding", said.own) else [])
        elif len(meant := self._corrected(statement, item, value)) == 1:
            self._put(replace(item, slot=meant[0].item.slot, key=meant[0].item.key), moment, meant)

    def _corrected(self, statement: Statement, item: Item, value: Value) -> list[Version]:
        """The items that a correction may mean. It is carried out only if there is just one."""
        if statement.kind == "change":
            return self._rivals(item)
        held = [each for each in self.ledger.open() if each.item.speaker in (item.speaker, None)]
        held = [each for each in held if each.name != GOAL and fits(value, each.name)]
        if statement.kind == "swap":
            return [each for each in held if squashed(each.item.value) == squashed(statement.old)]
        # "Make it 8000" is sure only right after a message that gave one such value and no other.
        previous = self._talk.previous(self._talk.said[-1])
        if not previous or sum(each.kind == value.kind for each in previous.values) != 1:
            return []
        alike = (each for each in held if 0.3 < len(each.item.value) / len(value.text) < 2)
        return [each for each in alike if each.item.position == previous.position and each.item.by == "rules"]

    def _item(self, slot: SlotName, key: str, value: str, position: int) -> Item:
        record, view, _, time = self._talk.messages[position]
        return Item(
            slot=slot,
            key=key,
            value=value,
            source=record.id,
            position=position,
            speaker=view.name if view.role == "user" else None,
            priority=record.priority or ("high" if slot == "task" or name_of(key) == "name" else "normal"),
            created_at=record.created_at or time,
            expires_at=record.expires_at,
        )

    def _rivals(self, item: Item) -> list[Version]:
        """The active values under the same name, of the same speaker."""
        found = self.ledger.current(name_of(item.key))
        return [v for v in found if v.item.speaker == item.speaker or "application" in (v.item.by, item.by)]

    def _put(
        self, item: Item, moment: Moment, replaced: Iterable[Version], *, declared: bool = False
    ) -> None:
        """Set a value in place of others. Repeating one only counts as a use."""
        twin = next((other for other in self._rivals(item) if _repeats(item, other.item)), None)
        replaced = [other for other in replaced if other is not twin]
        for other in replaced:
            self.ledger.note(other, moment, "replaced", "replaced")
        if twin:
            self.ledger.note(twin, moment, "open")
            return
        if item.created_at and has_relative_date(item.value):
            item = replace(item, said_on=item.created_at.astimezone(self._zone).date())
        item = replace(item, version=max((other.item.version for other in replaced), default=0) + 1)
        self.ledger.add(Version(item, name_of(item.key), declared), moment)

    def _note_uses(self, said: Said, moment: Moment) -> None:
        if held := self.ledger.open():
            low = lowered(said.own)
            named = {each.name for each in attributes_in(low)}
            for each in held:
                if each.name in named or each.name in low or lowered(each.item.value) in low:
                    self.ledger.note(each, moment, "open")

    def _is_clear(self, item: Item) -> bool:
        return self._masks.masked(item.value, item.position) == item.value

    def _shown(self, event: Event, now: Moment) -> Item:
        item, used, policy = event.version.item, event.moment, self._policy
        waited = now.time - used.time if now.time and used.time else timedelta()
        unused = now.turn - used.turn >= policy.idle_turns or waited >= timedelta(minutes=policy.idle_minutes)
        can_idle = item.slot == "facts" and event.version.name != "name" and event.state not in _STATUS
        value, status = self._masks.value_of(event.version), _STATUS.get(event.state, "active")
        return replace(item, value=value, status=status, used_at=used.time, idle=can_idle and unused)


def are_distinct(key: str, other: str) -> bool:
    """Whether two keys of one name are of two things, as "home address" and "shipping address" are."""
    one, two = (cues.pattern("voice", "new").sub("", each) for each in (key, other))
    return one[-2:] == two[-2:] and not (one.endswith(two) or two.endswith(one))


def _repeats(new: Item, old: Item) -> bool:
    if new.by == "application":  # It vouches for the value, and may have a new expiry for it.
        return (old.by, old.slot, old.value, old.expires_at) == (new.by, new.slot, new.value, new.expires_at)
    return (squashed(new.value) or new.value) == (squashed(old.value) or old.value)
