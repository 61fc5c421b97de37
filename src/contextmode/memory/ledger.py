"""Every version of every item, and what happened to each.

The ledger only grows, by events in order of `at`. So any past state can be read, and a fork is undone
by popping. Reading costs the versions that are open now plus the events since the `at` asked for.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import Literal, NamedTuple

from contextmode.memory.items import Action, Item
from contextmode.memory.talk import Moment
from contextmode.memory.value_variants import Variant, variants

MOST_OPEN = 40
"""When rules and models have put more than this in a slot, the least recently used is no longer listed."""

State = Literal["open", "shelved", "replaced", "finished", "forgotten"]
by_at = attrgetter("moment.at")


class Event(NamedTuple):
    moment: Moment
    version: "Version"
    state: State
    action: Action | None
    """What `changes()` calls it. A mere use or shelving has no name there."""


@dataclass(eq=False)
class Version:
    item: Item
    name: str
    """The key without differences of spelling."""
    declared: bool = False
    """Whether the application set it or declared its slot."""
    serial: int = 0
    events_before: int = 0
    """How many events the ledger had when it was added."""
    events: list[Event] = field(default_factory=list)

    @property
    def state(self) -> State:
        return self.events[-1].state

    @property
    def active(self) -> bool:
        return self.state in ("open", "shelved")

    @cached_property
    def variants(self) -> list[Variant]:
        return variants(self.item.value, self.name)

    def event_at(self, at: int) -> Event | None:
        index = bisect_right(self.events, at, key=by_at)
        return self.events[index - 1] if index else None


class Ledger:
    def __init__(self) -> None:
        self.versions: list[Version] = []
        self.events: list[Event] = []
        self.replacements: list[Event] = []
        self.expiring: list[Version] = []
        self._open: dict[Version, None] = {}
        self._unforgotten: dict[Version, None] = {}
        self._named: dict[str, list[Version]] = {}

    def add(self, version: Version, moment: Moment) -> None:
        version.serial, version.events_before = len(self.versions), len(self.events)
        self.versions.append(version)
        self._named.setdefault(version.name, []).append(version)
        self.note(version, moment, "open", "set")
        if version.item.expires_at:
            self.expiring.append(version)
        if len(self._open) > MOST_OPEN:
            found = [each for each in self._open if not each.declared and each.item.slot == version.item.slot]
            if len(found) > MOST_OPEN:
                self.note(
                    min(found, key=lambda each: (by_at(each.events[-1]), each.serial)), moment, "shelved"
                )

    def note(self, version: Version, moment: Moment, state: State, action: Action | None = None) -> None:
        event = Event(moment, version, state, action)
        self.events.append(event)
        version.events.append(event)
        if action == "replaced":
            self.replacements.append(event)
        self._file(version)

    def truncate(self, length: int) -> None:
        while self.events and by_at(self.events[-1]) > length:
            _, version, _, action = self.events.pop()
            if action == "replaced":
                self.replacements.pop()
            elif action == "set":
                self.versions.pop()
                self._named[version.name].pop()
                if not self._named[version.name]:
                    del self._named[version.name]
            version.events.pop()
            self._file(version)
        self.expiring = [version for version in self.expiring if version.events]

    def open(self) -> list[Version]:
        """The versions listed now, oldest first."""
        return sorted(self._open, key=attrgetter("serial"))

    def open_at(self, at: int) -> list[Event]:
        """The latest event of each version that was listed at `at`, oldest version first."""
        since = self.events[bisect_right(self.events, at, key=by_at) :]
        versions = sorted({*self._open, *(event.version for event in since)}, key=attrgetter("serial"))
        return [event for version in versions if (event := version.event_at(at)) and event.state == "open"]

    def unforgotten(self) -> list[Version]:
        """Oldest first."""
        return sorted(self._unforgotten, key=attrgetter("serial"))

    def named(self, name: str, since: int = 0) -> list[Version]:
        """The versions under a name that were set from a length on, oldest first."""
        found = self._named.get(name, [])
        return found[bisect_left(found, since, key=lambda each: by_at(each.events[0])) :] if since else found

    def current(self, name: str) -> list[Version]:
        """The active ones among the latest versions under a name, shelved or not."""
        return [version for version in self.named(name)[-MOST_OPEN:] if version.active]

    def _file(self, version: Version) -> None:
        state = version.state if version.events else "forgotten"
        for versions, belongs in ((self._open, state == "open"), (self._unforgotten, state != "forgotten")):
            if belongs:
                versions[version] = None
            else:
                versions.pop(version, None)
