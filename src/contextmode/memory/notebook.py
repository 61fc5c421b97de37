"""All that the slots know, and the writes that rules, the application and a model share."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo

from contextmode.memory.items import UNKEYED, Item, SlotName
from contextmode.memory.ledger import Ledger, Moment, Version
from contextmode.memory.masks import Masks
from contextmode.memory.statements import Value, name_of, sole_value, spellings, without
from contextmode.memory.talk import Talk
from contextmode.policy import Policy
from contextmode.text.normalise import lowered, squashed
from contextmode.text.terms import is_character, terms
from contextmode.text.times import has_relative_date

_LONGEST_TYPED = 120
_NEEDLES = 2


class Notebook:
    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self.ledger = Ledger()
        self.talk = Talk()
        self.masks = Masks()
        self._zone: tzinfo = UTC if policy.timezone == "UTC" else ZoneInfo(policy.timezone)

    def item(self, slot: SlotName, key: str, value: str, position: int) -> Item:
        """An item as the message at `position` gives it."""
        record, view, _, time = self.talk.said[position]
        return Item(
            slot=slot,
            key=key,
            value=value,
            source=record.id,
            position=position,
            speaker=view.name if view.role == "user" else None,
            priority=record.priority or ("high" if slot == "task" else "normal"),
            created_at=record.created_at or time,
            expires_at=record.expires_at,
        )

    def version(self, item: Item, typed: Value | None = None, *, generic: bool = False) -> Version:
        name = name_of(item.key)
        if typed is None and name not in UNKEYED and len(item.value) <= _LONGEST_TYPED:
            typed = sole_value(item.value)
        if item.created_at and has_relative_date(item.value):
            item = replace(item, said_on=item.created_at.astimezone(self._zone).date())
        whole = typed and (generic or typed.kind in ("amount", "number", "phone"))
        same = typed.same + typed.unit if typed and whole else squashed(item.value) or item.value
        task = self.talk.task if item.slot == "task" else None
        return Version(
            item,
            name,
            task,
            typed,
            same,
            generic,
            _needles(name, item.value, generic),
            item.by == "application",
        )

    def put(self, version: Version, moment: Moment, replaced: Iterable[Version] = ()) -> Version:
        """Set a value in place of others, and give its version. Repeating one only counts as a use."""
        replaced = list(replaced)
        twin = next((other for other in (*replaced, *self.rivals(version)) if _repeats(version, other)), None)
        replaced = [other for other in replaced if other is not twin]
        for other in replaced:
            self._retire(other, moment)
        if twin:
            self.ledger.note(twin, "used", moment)
            return twin
        number = max((other.item.version for other in replaced), default=0) + 1
        version.item = replace(version.item, version=number)
        self.ledger.add(version, moment)
        return version

    def rivals(self, version: Version) -> list[Version]:
        """The active values under the same name, of the same speaker."""
        speaker = version.item.speaker
        return [
            other
            for other in self.ledger.current(version.name)
            if other.item.speaker == speaker or "application" in (other.item.by, version.item.by)
        ]

    def finish(self, task: int | None, moment: Moment) -> None:
        """End one task, or with None all of them."""
        talk = self.talk
        tasks = [each for each in (range(talk.task + 1) if task is None else [task]) if each not in talk.ends]
        began = talk.starts[tasks[0] - 1] if tasks and tasks[0] else 0
        talk.ends |= dict.fromkeys(tasks, moment.at)
        first = bisect_left(self.ledger.versions, began, key=lambda version: version.events[0].at)
        for version in self.ledger.versions[first:]:
            if version.active and version.task in talk.ends:
                self.ledger.note(version, "finished", moment)
        if talk.task in talk.ends:
            talk.starts.append(moment.at)

    def _retire(self, version: Version, moment: Moment) -> None:
        # A model may have filed the same words under another key.
        copies = [
            other
            for other in self.ledger.open()
            if (other.same, other.item.position) == (version.same, version.item.position)
            and {other.item.by, version.item.by} == {"rules", "model"}
        ]
        for other in (version, *copies):
            if other.active:
                self.ledger.note(other, "replaced", moment)


def topic(text: str) -> set[str]:
    """The terms that say what a phrase is about."""
    return {term for term in terms(text) if not is_character(term)}


def _repeats(version: Version, other: Version) -> bool:
    same = version.same == other.same and version.item.said_on == other.item.said_on
    if version.item.by == "application":  # It vouches for the value, and may have a new expiry for it.
        same = version.item.value == other.item.value and other.item.by == "application"
        same = same and version.item.expires_at == other.item.expires_at
    return same and (
        version.task == other.task or (version.item.by == "model" and version.name not in UNKEYED)
    )


def _needles(name: str, value: str, generic: bool) -> tuple[str, ...]:
    if name in UNKEYED:
        # A stem that is not in the text as it stands ("batteri") would never be found by its letters.
        low = without("requesting", lowered(value[:_LONGEST_TYPED]))
        found = (term for term in topic(low) if term in low)
        return tuple(sorted(found, key=lambda term: (-len(term), term))[:_NEEDLES])
    given = (lowered(value),) if len(value) > 1 else ()
    if generic:
        return given
    words = spellings(name)
    return (*given, *(word for word in words if not any(other in word for other in words if other != word)))
