"""Everything known about one conversation, built by adding its records in order.

All parts only append and carry positions, so they answer as of any earlier length, and a fork
truncates them. Parts that a short conversation never needs catch up when first asked.
"""

import re
import threading
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Iterator, Mapping
from itertools import compress, groupby
from operator import attrgetter, sub

from contextmode.entries import Entry, handle
from contextmode.formats.escaping import may_imitate, without_imitations
from contextmode.formats.format import Format
from contextmode.formats.repair import is_sound
from contextmode.formats.size import message_tokens
from contextmode.formats.view import Result, View
from contextmode.memory import ConversationMemory
from contextmode.policy import Policy, rule_for
from contextmode.records import ROOT, Record
from contextmode.search.history import History
from contextmode.state.mentions import Mentions
from contextmode.state.sizes import fold_bytes, said_tokens
from contextmode.state.summary import KeySentences, Summary
from contextmode.text.counting import Counter
from contextmode.text.quoting import without_blocks
from contextmode.workspace.calls import Exchange, exchange
from contextmode.workspace.fold import Workspace
from contextmode.workspace.text_calls import Run, after_reply, call_and_output

_AT_A_TIME = 48
_TURNS_A_CALL, _MOST_WORKSPACES = 3, 4
_chained = attrgetter("chained")


def fold_key(format: Format, counter: Counter, policy: Policy) -> tuple[Hashable, ...]:
    """The settings that a fold depends on. Budget and mode are not among them."""
    idle = policy.idle_turns, policy.idle_minutes
    agents = policy.output_as_user, policy.keep_first, tuple(policy.keep_results.items())
    return (
        format.name,
        counter,
        policy.model,
        policy.slots,
        policy.timezone,
        idle,
        policy.forget_by_chat,
        agents,
        policy.handles is not False,
    )


class Fold:
    def __init__(self, format: Format, counter: Counter, policy: Policy) -> None:
        self.format = format
        self.counter = counter
        self.policy = policy
        """Only what `fold_key` takes from it is the fold's own."""
        self.lock = threading.RLock()
        self.entries: list[Entry] = []
        self.totals = array("q", [0])
        """Tokens in the messages before each position."""
        self._revision = 0
        self.revisions = array("q", [0])
        """For each length, a number that is new whenever what was known at that length changes."""
        self.memory = ConversationMemory(policy)
        self.history = History()
        self.key_sentences = KeySentences()
        self.summaries: list[Summary] = []

        # Each of these lists positions, in order.
        self.turns: list[int] = []
        self.units: list[int] = []
        self.calls: list[int] = []
        self.pinned: list[int] = []
        self.expiring: list[int] = []
        self.lasting: list[int] = []
        self.citable: list[int] = []

        self.system_tokens: dict[int, int] = {}
        """What the system messages take that directly follow a position. `totals` includes it."""
        self.needs: dict[int, list[int]] = {}
        """The earlier positions without which a message is refused."""
        self.said_tokens = 0
        self.attached = 0
        """The bytes that others keep for as long as it lives."""
        self._givers: dict[str, list[int]] = {}
        self._unanswered = [0]  # At each length, how many calls of the last unit have no result.
        self._model = policy.model
        self._handles = policy.handles is not False
        self._broken: set[int] = set()  # Where a unit began whose predecessor needs repair.
        self._positions: dict[str, int] = {}  # By id, for a range that grows as far as anything is sought.
        self._sought = range(0)
        self._mentions = Mentions()
        self._exchanges: dict[int, list[Exchange]] = {}
        self._runs = [Run()]  # At each length.
        self._workspaces = {0: Workspace()}  # The empty one, and those last asked for, by length.

    @property
    def head(self) -> str:
        return self.entries[-1].record.id if self.entries else ROOT

    @property
    def bytes(self) -> int:
        """Roughly the memory that it holds, without its records."""
        return fold_bytes(self)

    @property
    def latest_workspace(self) -> Workspace:
        """Of those that have been asked for."""
        return self._workspaces[max(self._workspaces)]

    @property
    def borrowed(self) -> tuple[object, ...]:
        """What it refers to that is not derived from the messages, and so is not in a snapshot."""
        return self.format, self.counter, self.policy, self.lock

    @property
    def unread(self) -> int:
        """How many messages the index has still to read."""
        return self.history.unread

    def read_ahead(self) -> bool:
        """Do a little of what a first prompt with entities or a summary would do. False once it is done."""
        self._mentions.extend(self.entries, _AT_A_TIME)
        return self.key_sentences.read_on(self.entries) or len(self._mentions) < len(self.entries)

    @property
    def mentions(self) -> Mentions:
        self._mentions.extend(self.entries)
        return self._mentions

    @property
    def first_kept(self) -> int:
        """How many leading messages the policy keeps through every cut, with the results of their calls."""
        kept = min(self.policy.keep_first, len(self.entries))
        return self.unit(kept - 1).stop if kept else 0

    def is_tool_run(self, at: int) -> bool:
        """Whether the first `at` messages are an agent's work, and not a chat with a rare call."""
        return _TURNS_A_CALL * self.calls_before(at) > bisect_left(self.turns, at)

    def workspace(self, at: int) -> Workspace:
        """As of a length, but for the newest unit, which may still be waiting for results."""
        length = self.unit(at - 1).start if self.calls_before(at) else 0
        if length not in self._workspaces:
            known = max(each for each in self._workspaces if each < length)
            workspace = self._workspaces[known].copy()
            for position in range(known, length):
                entry = self.entries[position]
                if entry.view.role == "assistant":
                    workspace.hear(position, entry.view.text)
                for each in self.exchanges(position) if entry.view.calls or entry.is_output else ():
                    workspace.add(each, keeps_result=rule_for(self.policy, each.call.name) != "never")
            self._workspaces[length] = workspace
            if len(self._workspaces) > _MOST_WORKSPACES:
                del self._workspaces[next(each for each in self._workspaces if each)]
        return self._workspaces[length]

    def exchanges(self, position: int) -> list[Exchange]:
        """The calls of the message at a position, with their results."""
        if position in self._exchanges:
            return self._exchanges[position]
        if self.entries[position].is_output:
            call, output = call_and_output(*(e.view.text for e in self.entries[position - 1 : position + 1]))
            return [exchange(call, position, Result("", output))]
        unit = self.unit(position)
        results: dict[str, list[tuple[int, Result]]] = {}
        for p in reversed(unit):
            for result in reversed(self.entries[p].view.results):
                results.setdefault(result.call_id, []).append((p, result))
        found = []
        for p in range(unit.start, position + 1):  # Calls that share an id take its results in order.
            for call in self.entries[p].view.calls:
                answer = results[call.id].pop() if results.get(call.id) else (position, None)
                if p == position:
                    found.append(exchange(call, *answer))
        if unit.stop < len(self.entries):  # Until then more results may come.
            self._exchanges[position] = found
        return found

    def handle(self, position: int) -> str:
        """What the marker of a cut says, so that the model can recall the rest. Nothing if it cannot."""
        return handle(position) if self._handles else ""

    def label(self, position: int) -> str:
        """How a block names a message, which at the least tells the order of events."""
        return self.handle(position) or f"step {position + 1}"

    def position(self, record_id: str) -> int | None:
        """Nearly always a late message is meant, so the search is from the end, and made only once."""
        start, stop = self._sought.start, self._sought.stop
        if not self._positions:
            start = stop = len(self.entries)
        self._positions.update((self.entries[p].record.id, p) for p in range(stop, len(self.entries)))
        while start and record_id not in self._positions:
            start -= 1
            self._positions[self.entries[start].record.id] = start
        self._sought = range(start, len(self.entries))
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

    def weigh_system(self, tokens: Mapping[int, int]) -> None:
        """Say what the system messages after each position take, so that they age with the window.

        They have no positions of their own: handles and stored chains leave them out.
        """
        changed = [position for position, _ in tokens.items() ^ self.system_tokens.items()]
        extra = 0
        for position in range(min(changed, default=len(self.entries)), len(self.entries)):
            extra += tokens.get(position, 0) - self.system_tokens.get(position, 0)
            self.totals[position + 1] += extra
            self.revisions[position + 1] = self._revised()
        self.system_tokens = dict(tokens)

    def truncate(self, length: int) -> None:
        """Go back to the first `length` messages and the records anchored to them."""
        if length >= len(self.entries):
            return
        for position in range(self.unit(max(0, length - 1)).start, len(self.entries)):
            self._exchanges.pop(position, None)
        for part in (self.memory, self.history, self.key_sentences, self._mentions):
            part.truncate(length)
        lists = self.turns, self.units, self.calls, self.pinned, self.expiring, self.lasting, self.citable
        for positions in lists:
            del positions[bisect_left(positions, length) :]
        for position, entry in enumerate(self.entries[length:], length):
            self._positions.pop(entry.record.id, None)
            self.said_tokens -= said_tokens(entry)
            self._broken.discard(position)
            self.system_tokens.pop(position, None)
            self.needs.pop(position, None)
            for id in entry.view.gives:
                self._givers[id].pop()
                if not self._givers[id]:
                    del self._givers[id]
        self._sought = range(self._sought.start, min(length, self._sought.stop))
        self.summaries = [summary for summary in self.summaries if summary.at <= length]
        del self.totals[length + 1 :], self.revisions[length + 1 :]
        del self._unanswered[length + 1 :], self._runs[length + 1 :]
        self._workspaces = {at: each for at, each in self._workspaces.items() if at < length or not at}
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
        turn = bisect_left(self.turns, at)
        return self.turns[turn - 1] if turn else None

    def tokens(self, position: int) -> int:
        """A message's own, without reading its entry, which a snapshot may not have decoded yet."""
        return self.totals[position + 1] - self.totals[position] - self.system_tokens.get(position, 0)

    def at_least(self, tokens: int, start: int, stop: int) -> list[int]:
        """The positions in a range whose messages have so many tokens."""
        sizes = map(sub, self.totals[start + 1 : stop + 1], self.totals[start:stop])
        found = compress(range(start, stop), map(tokens.__le__, sizes))
        return [position for position in found if self.tokens(position) >= tokens]

    def calls_before(self, at: int) -> int:
        """How many of the first `at` messages call tools."""
        return bisect_left(self.calls, at)

    def needs_repair(self, unit: range) -> bool:
        if unit.stop == len(self.entries):
            views = [self.entries[position].sent_view for position in unit]
            # A history of nothing but results goes on from calls that the provider holds.
            return not is_sound(views) and not (unit.start == 0 and all(view.results for view in views))
        return unit.stop in self._broken

    def expired(self, position: int, at: int) -> bool:
        expiry = self.entries[position].record.expires_at
        return expiry is not None and expiry.timestamp() <= self.entries[at - 1].time

    def _revised(self) -> int:
        self._revision += 1
        return self._revision

    def _apply(self, record: Record) -> None:
        source = self.position(record.refs[0]) if record.refs else None
        if record.kind == "fact":
            self.memory.apply(record, len(self.entries), source)
            if record.metadata.get("op") == "forget":
                self.summaries = [summary for summary in self.summaries if summary.at < len(self.entries)]
        elif record.kind == "summary" and source is not None:
            self.summaries.append(Summary(record.content, source + 1, len(self.entries)))
        self.revisions[-1] = self._revised()

    def _add_messages(self, records: list[Record]) -> None:
        """One job at a time for all of them, which keeps its code and tables in the processor's cache."""
        start = len(self.entries)
        views = [self.format.view(record.message or {}) for record in records]
        sizes = [message_tokens(view, self.counter, self._model) for view in views]
        for record, view, tokens in zip(records, views, sizes, strict=True):
            if may_imitate(view):  # It is counted as it will be sent.
                sent = without_imitations(self.format, record.message or {}, view)
                if sent is not record.message:
                    tokens = message_tokens(self.format.view(sent), self.counter, self._model)
            self._place(record, view, tokens)
        for position, entry in enumerate(self.entries[start:], start):
            self.memory.observe(position, entry.record, entry.view)
            self.history.append(entry)

    def _place(self, record: Record, view: View, tokens: int) -> None:
        assert record.message is not None
        if view.role == "user" and (words := without_blocks(view.text)) not in ("", view.text):
            view = view._replace(text=words)
        position = len(self.entries)
        before = self.entries[-1].time if self.entries else 0.0
        time = max(before, record.created_at.timestamp()) if record.created_at else before

        is_output = self._is_output(view)
        if is_output:
            view = view._replace(role="tool")
        if view.needs or (view.results and self._givers):
            view, tokens = self._tied(position, view, tokens)
        joins = self._joins_unit(position, view)
        waiting = self._unanswered[-1] if joins else 0
        self._unanswered.append(max(0, waiting + len(view.calls) - len(view.results)))
        if not joins:
            if self.units and not is_sound([entry.sent_view for entry in self.entries[self.units[-1] :]]):
                self._broken.add(position)
            self.units.append(position)
        if self.units[-1] < self.policy.keep_first:
            view = view._replace(lasts=view.lasts or f"message {position}", whole=True)
        if view.role == "user" and not (view.flawed and self.format.mended(record.message) is None):
            self.turns.append(position)
        self._append(Entry(record, record.message, view, tokens, len(self.turns), time, is_output))

    def _append(self, entry: Entry) -> None:
        position, record, view = len(self.entries), entry.record, entry.view
        if view.calls or entry.is_output:
            self.calls.append(position)
        if record.priority == "high":
            self.pinned.append(position)
        if record.expires_at:
            self.expiring.append(position)
        if view.lasts:
            self.lasting.append(position)
        if view.citable:
            self.citable.append(position)
        for id in view.gives:
            self._givers.setdefault(id, []).append(position)
        self.entries.append(entry)
        self.totals.append(self.totals[-1] + entry.tokens)
        self.revisions.append(self._revised())
        self.said_tokens += said_tokens(entry)

    def _is_output(self, view: View) -> bool:
        """Whether the next message is a tool's output in the user's role."""
        run, declared, found = self._runs[-1], self.policy.output_as_user, False
        before = self.entries[-1].view if self.entries else View("user")
        if view.role == "user" and not view.flawed and before.role == "assistant" and not before.calls:
            if declared is None:
                run, found = after_reply(run, before.text, view.text)
            else:
                found = bool(re.match(declared, view.text)) if isinstance(declared, str) else declared
        self._runs.append(self._runs[-1] if run == self._runs[-1] else run)
        return found and bool(self.turns)

    def _tied(self, position: int, view: View, tokens: int) -> tuple[View, int]:
        """Note what a message needs. Return its view and size, given the calls that its results answer."""
        answered = {result.call_id for result in view.results}
        before = self.entries[-1].view if self.entries else View("user")
        late = {id for id in answered if self._givers.get(id)} - {call.id for call in before.calls}
        needed = {givers[-1] for id in (*view.needs, *late) if (givers := self._givers.get(id))}
        if needed:
            self.needs[position] = sorted(needed)
        if not answered.isdisjoint(before.from_code):
            seen = tuple(result for result in view.results if result.call_id not in before.from_code)
            tokens = message_tokens(view._replace(results=seen), self.counter, self._model)
            view = view._replace(whole=True)
        return view._replace(unpaired=view.unpaired or bool(late)), tokens

    def _joins_unit(self, position: int, view: View) -> bool:
        if not self.entries:
            return False
        previous = self.entries[-1].view
        if view.role == "tool":
            return previous.role != "user"
        if view.role != "assistant" or previous.role == "user":
            return False
        if position in self.needs and self.needs[position][-1] >= self.units[-1]:
            return True
        if previous.role == "tool":
            return view.aside and self._unanswered[-1] > 0
        return self.format.continues(previous, view)
