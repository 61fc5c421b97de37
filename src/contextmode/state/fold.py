"""Everything known about one conversation, built by adding its records in order.

All parts only append and carry positions, so they answer as of any earlier length, and a fork
truncates them. Parts that a short conversation never needs catch up when first asked.
"""

import threading
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator
from itertools import groupby
from operator import attrgetter
from typing import Any

from contextmode.formats.repair import is_sound
from contextmode.formats.size import message_tokens
from contextmode.formats.view import Format, View
from contextmode.policy import Policy
from contextmode.records import ROOT, Record
from contextmode.state.calls import Exchange, exchange
from contextmode.state.entry import Entry
from contextmode.state.index import Index
from contextmode.state.mentions import Mentions
from contextmode.state.references import References
from contextmode.state.slots import Slots
from contextmode.state.summary import KeySentences, Summary
from contextmode.state.traits import Traits
from contextmode.text.counting import Counter
from contextmode.text.quoting import without_blocks

_BYTES_EMPTY, _BYTES_PER_MESSAGE, _BYTES_PER_TOKEN = 8000, 1500, 24
STRETCH = 40
_SITTING_GAP = 3600
_MOST_MEMOS = 16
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
        self.stretches: list[int] = []
        """For each message, where its stretch begins: a sitting, or a part of a long one."""
        self.slots = Slots(policy)
        self.references = References()
        self.key_sentences = KeySentences()
        self.summaries: list[Summary] = []

        # Each of these lists positions, in order.
        self.turns: list[int] = []
        self.units: list[int] = []
        self.calls: list[int] = []
        self.pinned: list[int] = []
        self.expiring: list[int] = []
        self.speakers: dict[str, int] = {}
        """Each name, with where it first spoke."""

        self._model = policy.model
        self._broken: set[int] = set()  # Where a unit began whose predecessor needs repair.
        self._positions: dict[str, int] = {}
        self._media = [0]
        self._index = Index()
        self._mentions = Mentions()
        self._exchanges: dict[int, list[Exchange]] = {}
        self._traits: dict[int, Traits] = {}
        self._memos: dict[Hashable, dict[int, Any]] = {}

    @property
    def head(self) -> str:
        return self.entries[-1].record.id if self.entries else ROOT

    @property
    def bytes(self) -> int:
        """Roughly the memory that it holds."""
        text = _BYTES_PER_MESSAGE * len(self.entries) + _BYTES_PER_TOKEN * self.totals[-1]
        return _BYTES_EMPTY + text + self._media[-1]

    @property
    def index(self) -> Index:
        self._index.extend(self.entries)
        return self._index

    @property
    def mentions(self) -> Mentions:
        self._mentions.extend(self.entries)
        return self._mentions

    def traits(self, position: int) -> Traits:
        if (traits := self._traits.get(position)) is None:
            traits = self._traits[position] = Traits(self.entries[position])
        return traits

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
        self._index.truncate(length, self.entries)
        for position in range(self.unit(max(0, length - 1)).start, len(self.entries)):
            self._exchanges.pop(position, None)
        for part in (self.slots, self.references, self.key_sentences, self._mentions):
            part.truncate(length)
        for positions in (self.turns, self.units, self.calls, self.pinned, self.expiring):
            del positions[bisect_left(positions, length) :]
        for position, entry in enumerate(self.entries[length:], length):
            del self._positions[entry.record.id]
            self._traits.pop(position, None)
            self._broken.discard(position)
        for memo in self._memos.values():
            for at in [at for at in memo if at > length]:
                del memo[at]
        self.speakers = {name: first for name, first in self.speakers.items() if first < length}
        self.summaries = [summary for summary in self.summaries if summary.at <= length]
        del self.totals[length + 1 :], self._media[length + 1 :], self.stretches[length:]
        self.entries = self.entries[:length]  # A new list: earlier prompts explain themselves from the old.

    def memo(self, key: Hashable) -> dict[int, Any]:
        """A place for results by the length that they were worked out at. A fork drops the later ones."""
        memo = self._memos[key] = self._memos.pop(key, {})
        if len(self._memos) > _MOST_MEMOS:
            del self._memos[next(iter(self._memos))]
        return memo

    def note(self, key: Hashable, at: int, result: object) -> None:
        """Put a result in a memo that needs only it and the one before."""
        memo = self.memo(key)
        for older in [*memo][:-1]:
            del memo[older]
        memo[at] = result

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
        for memo in self._memos.values():
            memo.pop(len(self.entries), None)

    def _add_messages(self, records: list[Record]) -> None:
        """One job at a time for all of them, which keeps its code and tables in the processor's cache."""
        start = len(self.entries)
        views = [self.format.view(record.message or {}) for record in records]
        sizes = [message_tokens(view, self.counter, self._model) for view in views]
        for record, view, tokens in zip(records, views, sizes, strict=True):
            self._place(record, view, tokens)
        for position, entry in enumerate(self.entries[start:], start):
            self.slots.observe(position, entry.record, entry.view)
            self.references.observe(position, entry.view)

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
        if view.name and view.role != "tool":
            self.speakers.setdefault(view.name, position)

        goes_on = position and time - before <= _SITTING_GAP and position - self.stretches[-1] < STRETCH
        self.stretches.append(self.stretches[-1] if goes_on else position)
        self.entries.append(Entry(record, record.message, view, tokens, len(self.turns), time))
        self.totals.append(self.totals[-1] + tokens)
        self._media.append(self._media[-1] + sum(map(_size, view.media)))
        self._positions[record.id] = position

    def _joins_unit(self, view: View) -> bool:
        if not self.entries:
            return False
        previous = self.entries[-1].view
        if view.role == "tool":
            return previous.role != "user"
        return view.role == previous.role == "assistant" and self.format.continues(previous, view)
