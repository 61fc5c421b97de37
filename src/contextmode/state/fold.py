"""Everything known about one conversation, built by adding its records in order.

All parts only append and carry positions, so they answer as of any earlier length, and a fork
truncates them. Parts that a short conversation never needs catch up when first asked.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator
from itertools import count, groupby
from operator import attrgetter

from contextmode.entries import Entry
from contextmode.formats.format import Format
from contextmode.formats.repair import is_sound
from contextmode.formats.size import message_tokens
from contextmode.formats.view import View
from contextmode.memory import Slots
from contextmode.policy import Policy
from contextmode.records import ROOT, Record
from contextmode.search.history import History
from contextmode.state.mentions import Mentions
from contextmode.state.summary import KeySentences, Summary
from contextmode.text.counting import Counter
from contextmode.text.quoting import without_blocks
from contextmode.workspace.calls import Exchange, exchange

_BYTES_EMPTY, _BYTES_PER_MESSAGE, _BYTES_PER_TOKEN = 8000, 1500, 24
_revisions = count()
_size, _chained = attrgetter("size"), attrgetter("chained")


def fold_key(format: Format, counter: Counter, policy: Policy) -> Hashable:
    """The settings that a fold depends on. Budget and mode are not among them."""
    idle = policy.idle_turns, policy.idle_minutes
    return format.name, counter, policy.model, policy.slots, policy.timezone, idle


class Fold:
    def __init__(self, format: Format, counter: Counter, policy: Policy) -> None:
        self.format = format
        self.counter = counter
        self.lock = threading.RLock()
        self.entries: list[Entry] = []
        self.totals = [0]
        """Tokens in the messages before each position."""
        self.revisions = [next(_revisions)]
        """For each length, a number that is new whenever what was known at that length changes."""
        self.slots = Slots(policy)
        self.history = History()
        self.key_sentences = KeySentences()
        self.summaries: list[Summary] = []

        # Each of these lists positions, in order.
        self.turns: list[int] = []
        self.units: list[int] = []
        self.calls: list[int] = []
        self.pinned: list[int] = []
        self.expiring: list[int] = []
        self._model = policy.model
        self._broken: set[int] = set()  # Where a unit began whose predecessor needs repair.
        self._positions: dict[str, int] = {}
        self._media = [0]
        self._mentions = Mentions()
        self._exchanges: dict[int, list[Exchange]] = {}

    @property
    def head(self) -> str:
        return self.entries[-1].record.id if self.entries else ROOT

    @property
    def bytes(self) -> int:
        """Roughly the memory that it holds."""
        text = _BYTES_PER_MESSAGE * len(self.entries) + _BYTES_PER_TOKEN * self.totals[-1]
        return _BYTES_EMPTY + text + self._media[-1]

    @property
    def mentions(self) -> Mentions:
        self._mentions.extend(self.entries)
        return self._mentions

    def exchanges(self, position: int) -> list[Exchange]:
        """The calls of the message at a position, with their results."""
        if position in self._exchanges:
            return self._exchanges[position]
        unit = self.unit(position)
        results = {r.call_id: (p, r.text) for p in reversed(unit) for r in self.entries[p].view.results}
        found = [exchange(c, *results.get(c.id, (position, ""))) for c in self.entries[position].view.calls]
        if unit.stop < len(self.entries):  # Until then more results may come.
            self._exchanges[position] = found
        return found

    def position(self, record_id: str) -> int | None:
        return self._positions.get(record_id)

    def add(self, record: Record) -> None:
        self.extend([record])

    def extend(self, records: Iterable[Record]) -> None:
        """Add the next messages, and derived records that are each anchored to the message before them."""
        for chained, run in groupby(records, _chained):
            if chained:
                self._add_messages([*run])
            else:
                for record in run:
                    self._apply(record)

    def truncate(self, length: int) -> None:
        """Go back to the first `length` messages and the records anchored to them."""
        if length >= len(self.entries):
            return
        for position in range(self.unit(max(0, length - 1)).start, len(self.entries)):
            self._exchanges.pop(position, None)
        for part in (self.slots, self.history, self.key_sentences, self._mentions):
            part.truncate(length)
        for positions in (self.turns, self.units, self.calls, self.pinned, self.expiring):
            del positions[bisect_left(positions, length) :]
        for position, entry in enumerate(self.entries[length:], length):
            del self._positions[entry.record.id]
            self._broken.discard(position)
        self.summaries = [summary for summary in self.summaries if summary.at <= length]
        del self.totals[length + 1 :], self._media[length + 1 :], self.revisions[length + 1 :]
        self.entries = self.entries[:length]  # A new list: earlier prompts explain themselves from the old.

    def unit(self, position: int) -> range:
        """The positions of the unit that holds a position."""
        after = bisect_right(self.units, position)
        return range(
            self.units[after - 1], self.units[after] if after < len(self.units) else len(self.entries)
        )

    def units_between(self, start: int, stop: int) -> Iterator[range]:
        """The units that hold the positions from one up to another."""
        if start >= stop:
            return iter(())
        starts = self.units[bisect_right(self.units, start) - 1 : bisect_left(self.units, stop)]
        return map(range, starts, [*starts[1:], self.unit(stop - 1).stop])

    def opener(self, at: int) -> int | None:
        """Where the turn began that was current at a length."""
        turn = self.entries[at - 1].turn if at else 0
        return self.turns[turn - 1] if turn else None

    def calls_before(self, at: int) -> int:
        """How many of the first `at` messages call tools."""
        return bisect_left(self.calls, at)

    def needs_repair(self, unit: range) -> bool:
        if unit.stop == len(self.entries):
            return not is_sound([self.entries[position].view for position in unit])
        return unit.stop in self._broken

    def expired(self, position: int, at: int) -> bool:
        expiry = self.entries[position].record.expires_at
        return expiry is not None and expiry.timestamp() <= self.entries[at - 1].time

    def _apply(self, record: Record) -> None:
        source = self.position(record.refs[0]) if record.refs else None
        if record.kind == "fact":
            self.slots.apply(record, len(self.entries), source)
            if record.metadata.get("op") == "forget":
                self.summaries = [summary for summary in self.summaries if summary.at < len(self.entries)]
        elif record.kind == "summary" and source is not None:
            self.summaries.append(Summary(record.content, source + 1, len(self.entries)))
        self.revisions[-1] = next(_revisions)

    def _add_messages(self, records: list[Record]) -> None:
        """One job at a time for all of them, which keeps its code and tables in the processor's cache."""
        start = len(self.entries)
        views = [self.format.view(record.message or {}) for record in records]
        sizes = [message_tokens(view, self.counter, self._model) for view in views]
        for record, view, tokens in zip(records, views, sizes, strict=True):
            self._place(record, view, tokens)
        for position, entry in enumerate(self.entries[start:], start):
            self.slots.observe(position, entry.record, entry.view)
            self.history.append(entry)

    def _place(self, record: Record, view: View, tokens: int) -> None:
        assert record.message is not None
        if view.role == "user" and (words := without_blocks(view.text)) not in ("", view.text):
            view = view._replace(text=words)
        position = len(self.entries)
        before = self.entries[-1].time if self.entries else 0.0
        time = max(before, record.created_at.timestamp()) if record.created_at else before

        if not self._joins_unit(view):
            if self.units and self.needs_repair(range(self.units[-1], position)):
                self._broken.add(position)
            self.units.append(position)
        if view.role == "user" and not (view.flawed and self.format.mended(record.message) is None):
            self.turns.append(position)
        if view.calls:
            self.calls.append(position)
        if record.priority == "high":
            self.pinned.append(position)
        if record.expires_at:
            self.expiring.append(position)
        self.entries.append(Entry(record, record.message, view, tokens, len(self.turns), time))
        self.totals.append(self.totals[-1] + tokens)
        self.revisions.append(next(_revisions))
        self._media.append(self._media[-1] + sum(map(_size, view.media)))
        self._positions[record.id] = position

    def _joins_unit(self, view: View) -> bool:
        if not self.entries:
            return False
        previous = self.entries[-1].view
        if view.role == "tool":
            return previous.role != "user"
        return view.role == previous.role == "assistant" and self.format.continues(previous, view)
