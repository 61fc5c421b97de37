"""A conversation's messages as search sees them. It answers as of any earlier length."""

from contextmode.entries import Entry
from contextmode.search.index import Index
from contextmode.search.references import References
from contextmode.search.traits import Traits

STRETCH = 40
"""The most messages in a stretch: a sitting, or a part of a long one."""
_SITTING_GAP = 3600


class History:
    """Change it with `append` and `truncate`, and search it with `ranking.rank`."""

    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.stretches: list[int] = []
        """For each message, where its stretch begins."""
        self.speakers: dict[str, int] = {}
        """Each name, with where it first spoke."""
        self.references = References(self.entries)
        self._index = Index()
        self._traits: dict[int, Traits] = {}

    @property
    def index(self) -> Index:
        """It catches up when first asked, so a history that fits its budget is never indexed."""
        self._index.extend(self.entries)
        return self._index

    @property
    def unread(self) -> int:
        return len(self.entries) - len(self._index)

    @property
    def counts(self) -> tuple[int, int, int, int]:
        """What its size goes by: the index's terms, stems and uses, and the messages with traits."""
        return *self._index.counts, len(self._traits)

    def append(self, entry: Entry) -> None:
        position, view = len(self.entries), entry.view
        if view.name and view.role != "tool":
            self.speakers.setdefault(view.name, position)
        same_sitting = position and entry.time - self.entries[-1].time <= _SITTING_GAP
        goes_on = same_sitting and position - self.stretches[-1] < STRETCH
        self.stretches.append(self.stretches[-1] if goes_on else position)
        self.entries.append(entry)

    def truncate(self, length: int) -> None:
        self._index.truncate(length, self.entries)
        self.references.truncate(length)
        for position in range(length, len(self.entries)):
            self._traits.pop(position, None)
        self.speakers = {name: first for name, first in self.speakers.items() if first < length}
        del self.entries[length:], self.stretches[length:]

    def traits(self, position: int) -> Traits:
        if (traits := self._traits.get(position)) is None:
            traits = self._traits[position] = Traits(self.entries[position])
        return traits
