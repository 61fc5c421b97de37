"""Every version of every item, and what happened to each.

The ledger only grows, by events in order of `at`. So any past state can be read, and a fork is undone
by popping. Reading costs the versions that are open now plus the events since the `at` asked for.
"""

from bisect import bisect_right
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from contextmode.memory.items import UNKEYED, Action, Item
from contextmode.memory.statements import Value
from contextmode.memory.value_variants import Echo, echoes

MOST_OPEN = 40
"""When rules and models have put more than this in a slot, one is shelved: no longer shown."""

Happening = Action | Literal["used", "shelved"]
_OPEN = ("set", "used")
by_at = attrgetter("at")


class Moment(NamedTuple):
    at: int
    turn: int
    time: datetime | None
    source: str


class Event(NamedTuple):
    at: int
    happening: Happening
    version: "Version"
    moment: Moment


@dataclass(eq=False)
class Version:
    """An item as it was set, with what is needed to match later statements to it."""

    item: Item
    name: str
    """The key without differences of spelling."""
    task: int | None
    """The position at which its task began. A fact has none."""
    typed: Value | None
    same: str
    """The value without differences of spelling."""
    generic: bool
    """Whether its key is only the kind of its value, as with a date or a place in a request."""
    needles: tuple[str, ...]
    """Folded words whose mention counts as a use. Of a pinned sentence, it takes all of them."""
    lasting: bool = False
    """Whether the application set or declared it. Such a version is never shelved."""
    serial: int = 0
    events: list[Event] = field(default_factory=list)

    @property
    def active(self) -> bool:
        return self.events[-1].happening in (*_OPEN, "shelved")

    @cached_property
    def echoes(self) -> list[Echo]:
        return echoes(self.item.value, self.name, self.typed)

    def event_at(self, at: int) -> Event | None:
        index = bisect_right(self.events, at, key=by_at)
        return self.events[index - 1] if index else None


class Ledger:
    def __init__(self) -> None:
        self.versions: list[Version] = []
        self.events: list[Event] = []
        self.replacements: list[Event] = []
        self.next_expiry: datetime | None = None
        """Nothing expires before this."""
        self._expiring: list[Version] = []
        self._open: dict[Version, None] = {}
        self._named: dict[str, list[Version]] = {}
        self._replaced_in: dict[int, list[Event]] = {}

    def add(self, version: Version, moment: Moment) -> None:
        version.serial = len(self.versions)
        self.versions.append(version)
        self._named.setdefault(version.name, []).append(version)
        self.note(version, "set", moment)
        if expiry := version.item.expires_at:
            self._expiring.append(version)
            self.next_expiry = min(expiry, self.next_expiry or expiry)
        if len(self._open) > MOST_OPEN:
            found = [
                other for other in self._open if not other.lasting and other.item.slot == version.item.slot
            ]
            if len(found) > MOST_OPEN:
                self.note(min(found, key=_worth), "shelved", moment)

    def note(self, version: Version, happening: Happening, moment: Moment) -> None:
        event = Event(moment.at, happening, version, moment)
        self.events.append(event)
        version.events.append(event)
        if happening == "replaced":
            self.replacements.append(event)
            for turn in _turns(event):
                self._replaced_in.setdefault(turn, []).append(event)
        self._file(version)

    def truncate(self, length: int) -> None:
        while self.events and self.events[-1].at > length:
            _, happening, version, _ = self.events.pop()
            if happening == "replaced":
                for turn in _turns(self.replacements.pop()):
                    self._replaced_in[turn].pop()
            elif happening == "set":
                self.versions.pop()
                self._named[version.name].pop()
            version.events.pop()
            self._file(version)
        self._expiring = [version for version in self._expiring if version.events]
        self.next_expiry = min(
            (version.item.expires_at for version in self._expiring if version.item.expires_at), default=None
        )

    def due(self, time: datetime) -> list[Version]:
        """The versions whose expiry has passed and that are not forgotten yet."""
        if self.next_expiry is None or time < self.next_expiry:
            return []
        waiting = [
            (each.item.expires_at or time, each)
            for each in self._expiring
            if each.events[-1].happening != "forgotten"
        ]
        self.next_expiry = min((expiry for expiry, _ in waiting if expiry > time), default=None)
        return [version for expiry, version in waiting if expiry <= time]

    def open(self) -> list[Version]:
        """The versions shown now, oldest first."""
        return sorted(self._open, key=attrgetter("serial"))

    def open_at(self, at: int) -> list[Event]:
        """The latest event of each version that was shown at `at`, oldest version first."""
        since = self.events[bisect_right(self.events, at, key=by_at) :]
        versions = sorted({*self._open, *(event.version for event in since)}, key=attrgetter("serial"))
        return [event for version in versions if (event := version.event_at(at)) and event.happening in _OPEN]

    def named(self, name: str) -> list[Version]:
        """Every version under a name, oldest first."""
        return self._named.get(name, [])

    def current(self, name: str) -> list[Version]:
        """The active ones among the latest versions under a name, shelved or not."""
        return [version for version in self.named(name)[-MOST_OPEN:] if version.active]

    def given_in(self, position: int) -> list[Version]:
        """The versions that a recent message gave."""
        first = bisect_right(self.versions, position, key=lambda version: version.events[0].at)
        return [version for version in self.versions[first:] if version.item.position == position]

    def replaced_in(self, turn: int) -> list[Event]:
        """The replacements of values that were set, or replaced, in a turn."""
        return self._replaced_in.get(turn, [])

    def mentioned(self, low: str) -> list[Version]:
        found = {version for version in self._open for needle in version.needles if needle in low}
        if not found:
            return []
        used = (
            each
            for each in found
            if each.name not in UNKEYED or all(needle in low for needle in each.needles)
        )
        return sorted(used, key=attrgetter("serial"))

    def _file(self, version: Version) -> None:
        if version.events and version.events[-1].happening in _OPEN:
            self._open[version] = None
        else:
            self._open.pop(version, None)


def _turns(replacement: Event) -> set[int]:
    return {replacement.version.events[0].moment.turn, replacement.moment.turn}


def _worth(version: Version) -> tuple[bool, int, int]:
    """A named constraint or a standing instruction outlasts the rest. Then the latest used does."""
    named = not version.generic and (version.task is None or version.name not in UNKEYED)
    return named and version.item.priority == "high", version.events[-1].at, version.serial
