"""A worker's copy of one session's log. It is only a cache: the backend orders every write.

Hold `lock` for all that is done with a log or its folds, and never hold two logs' locks at once.
"""

import random
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from sys import getsizeof
from typing import Any, NamedTuple, TypeVar, cast

from contextmode.errors import StoreError
from contextmode.formats.format import Format
from contextmode.policy import Policy
from contextmode.records import ROOT, Record, record_id
from contextmode.state.fold import Fold, fold_key
from contextmode.stores.backend import Backend, Cursor, Key, Tail
from contextmode.text.counting import counter_for

T = TypeVar("T")

RETRY_KEY = "idempotency_key"
"""Where in a record's metadata the key of `add` is kept."""
PLACED = "placed"
"""In the metadata of a system record whose messages stand in mid-conversation."""

_APPLIED_KINDS = ("fact", "summary")
_MOST_FOLDS = 4
_PATIENCE = 60.0
_BYTES_PER_RECORD = 900


class Branch(NamedTuple):
    """A line of messages: the log's first `shared`, then others, which need not be stored yet."""

    shared: int
    rest: Sequence[Record] = ()


class Write(NamedTuple):
    records: Sequence[Record]
    head: str
    updated_at: datetime | None = None
    """Given where a write should not make the session count as newer."""


class Log:
    def __init__(self, key: Key) -> None:
        self.key = key
        self.lock = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        self.cursor = Cursor()
        self.user: str | None = None
        self.format: str | None = None
        """That of its first message."""
        self.records: list[Record] = []
        self.chain: list[Record] = []
        """The messages from the first to the head."""
        self.by_id: dict[str, Record] = {}
        self.keyed: dict[str, Record] = {}
        self.applied: list[Record] = []
        """The derived records that change a fold, in order of arrival."""
        self.steps: dict[str, int] = {}
        """For each model, by how many steps its reported usage has lowered the budget."""
        self.extracted: list[str] = []
        """The messages up to which an extractor has read."""
        self.prompts: dict[str, Record] = {}
        """The record of each agent's latest prompt."""
        self.systems: dict[str, Record] = {}
        """Each agent's latest system prompt. It is the application's, so a fork does not take it back."""
        self.placed: dict[tuple[str, str], Record] = {}
        """The latest record of system messages in mid-conversation, by agent and the message before."""
        self.told: set[Hashable] = set()
        """The forgettings of the user's other sessions that it is known to be in line with."""
        self.agreed: Any = None
        """How the user's sessions stood when their forgettings were last found to agree."""
        self.vectors: list[Record] = []
        self.loaded: set[Hashable] = set()
        """Which of `vectors` an embedder has been given."""
        self._cached: dict[Hashable, Any] = {}
        self._depths = {ROOT: 0}
        self._anchored: dict[str, list[Record]] = {}
        self._folds: dict[Hashable, tuple[Fold, int, int]] = {}
        """Each with how many of `applied` it has seen, and how many of its messages can be built on."""
        self._bytes = 0

    @property
    def head(self) -> str:
        return self.chain[-1].id if self.chain else ROOT

    @property
    def identity(self) -> str:
        """Tells it from an erased session of the same name. Unlike the generation, it outlasts a move."""
        return record_id(self.key.session, [*map(_stamp, self.records[:1])])

    @property
    def bytes(self) -> int:
        return self._bytes + sum(fold.bytes for fold, _, _ in self._folds.values())

    def refresh(self, backend: Backend) -> None:
        tail = backend.read(self.key, self.cursor)
        has_moved = tail.cursor != self.cursor and tail.cursor.generation == self.cursor.generation
        if has_moved and self.records and not self._is_stored(backend):
            self._clear()
            tail = backend.read(self.key, self.cursor)
        self.take(tail)

    def take(self, tail: Tail) -> None:
        if tail.cursor.generation != self.cursor.generation:
            self._clear()
        if tail.cursor != self.cursor:
            self._cached.clear()
        try:
            for record in tail.records:
                self._index(record)
            shared, rest = self.branch(tail.head)
        except KeyError:
            self._clear()
            raise StoreError(
                f"The log of session {self.key.session!r} lacks a record that another refers to. "
                "Restore the store from a backup, or erase the session."
            ) from None
        self.chain[shared:] = rest
        self.cursor, self.user = tail.cursor, tail.user

    def write(self, backend: Backend, change: Callable[[], Write | None], user: str | None = None) -> None:
        """Append what `change` makes of the log. If another writer came first, catch up and ask again."""
        deadline, pause = time.monotonic() + _PATIENCE, 0.0005
        while made := change():
            owner = self.user or user
            if not made.records and made.head == self.head and owner == self.user:
                return
            cursor = backend.append(
                self.key,
                made.records,
                after=self.cursor,
                head=made.head,
                user=owner,
                updated_at=made.updated_at,
            )
            if cursor:
                self.take(Tail(made.records, cursor, made.head, owner))
                return
            if time.monotonic() > deadline:
                raise StoreError(f"Other writers keep session {self.key.session!r} busy. Try again.")
            time.sleep(random.uniform(0, pause))
            pause = min(2 * pause, 0.02)
            self.refresh(backend)

    def cached(self, name: Hashable, work: Callable[[], T]) -> T:
        """A result that holds until the log changes."""
        if name not in self._cached:
            self._cached[name] = work()
        return cast(T, self._cached[name])

    def depth(self, id: str) -> int | None:
        """How many messages lead up to and include one, if it is on the way to the head."""
        depth = self._depths.get(id)
        return (
            depth
            if depth == 0 or (depth and depth <= len(self.chain) and self.chain[depth - 1].id == id)
            else None
        )

    def branch(self, head: str) -> Branch:
        rest = []
        while (shared := self.depth(head)) is None:
            rest.append(self.by_id[head])
            head = rest[-1].parent
        return Branch(shared, rest[::-1])

    def head_of(self, branch: Branch) -> str:
        if branch.rest:
            return branch.rest[-1].id
        return self.chain[branch.shared - 1].id if branch.shared else ROOT

    def anchored(self, id: str) -> Sequence[Record]:
        return self._anchored.get(id, ())

    def fold(
        self, format: Format, policy: Policy, branch: Branch | None = None, unstored: Sequence[Record] = ()
    ) -> Fold:
        """The fold of a branch (by default the head's), with `unstored` derived records at its end.

        It is cut back to what it shares with the branch and extended from there, so the work is that of
        what changed. It is valid until the next call.
        """
        shared, rest = branch or Branch(len(self.chain))
        counter = counter_for(policy)
        key = fold_key(format, counter, policy)
        # Taken out meanwhile: after an error it may be half built.
        fold, seen, sound = (
            self._folds.pop(key) if key in self._folds else (Fold(format, counter, policy), 0, 0)
        )

        def message(position: int) -> Record:
            return self.chain[position] if position < shared else rest[position - shared]

        length, late = shared + len(rest), self.applied[seen:]
        keep = min(sound, length, *(self._depths[record.parent] for record in late))
        while keep and fold.entries[keep - 1].record is not message(keep - 1):
            keep -= 1
        fold.truncate(keep)
        fold.extend([record for record in late if record.parent == fold.head])
        new = map(message, range(keep, length))
        fold.extend(each for record in new for each in (record, *self._applied_at(record.id)))
        fold.extend(unstored)
        if length or not unstored:
            self._folds[key] = fold, len(self.applied), length - bool(unstored)
        if len(self._folds) > _MOST_FOLDS:
            del self._folds[next(iter(self._folds))]
        return fold

    def past_fold(self, format: Format, policy: Policy, head: str, unknown: Iterable[Record]) -> Fold:
        """The fold at a head without some derived records, which had not arrived at the time."""
        branch = self.branch(head)
        hidden = {record.id: record.parent for record in unknown}
        line = [ROOT, *(each.id for each in (*self.chain[: branch.shared], *branch.rest))] if hidden else []
        if set(hidden.values()).isdisjoint(line):
            return self.fold(format, policy, branch)
        fold = Fold(format, counter_for(policy), policy)
        for id in line:
            fold.extend([] if id == ROOT else [self.by_id[id]])
            fold.extend(record for record in self._applied_at(id) if record.id not in hidden)
        return fold

    def _is_stored(self, backend: Backend) -> bool:
        """Whether the store still has the last record: a failover or a restore may have taken it back."""
        stored = backend.read(self.key, replace(self.cursor, length=self.cursor.length - 1)).records
        return bool(stored) and _stamp(stored[0]) == _stamp(self.records[-1])

    def _applied_at(self, id: str) -> list[Record]:
        return [record for record in self.anchored(id) if record.kind in _APPLIED_KINDS]

    def _index(self, record: Record) -> None:
        self.records.append(record)
        self.by_id[record.id] = record
        self._bytes += _BYTES_PER_RECORD + getsizeof(str((record.content, record.message, record.metadata)))
        depth, noted = self._depths[record.parent], record.metadata
        if RETRY_KEY in noted:
            self.keyed[noted[RETRY_KEY]] = record
        if record.chained:
            self._depths[record.id] = depth + 1
            self.format = self.format or record.format
            return
        self._anchored.setdefault(record.parent, []).append(record)
        if record.kind in _APPLIED_KINDS:
            self.applied.append(record)
        elif record.kind == "system" and PLACED in noted:
            self.placed[noted["agent"], record.parent] = record
        elif record.kind == "system":
            self.systems[noted.get("agent", "")] = record
        elif record.role == "prompt":
            self.prompts[noted.get("agent", "")] = record
        elif record.role == "vectors":
            self.vectors.append(record)
        elif record.role == "extractor":
            self.extracted.append(record.refs[0])
        elif record.kind == "usage" and "steps" in noted:
            model = noted["calibrates"]
            self.steps[model] = max(self.steps.get(model, 0), noted["steps"])


def _stamp(record: Record) -> tuple[str, float | None]:
    """A message's id alone is the same whenever it is added."""
    return record.id, record.created_at.timestamp() if record.created_at else None
