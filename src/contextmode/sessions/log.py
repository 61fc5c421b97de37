"""A worker's copy of one session's log. It is only a cache: the backend orders every write.

Hold `lock` for all that is done with a log or its folds, and never hold two logs' locks at once.
"""

import random
import threading
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple, TypeVar, cast

from contextmode.errors import StoreError
from contextmode.formats.format import Format
from contextmode.policy import Policy
from contextmode.records import ROOT, Record, record_id
from contextmode.sessions.contents import APPLIED_KINDS, PLACED, RETRY_KEY, Branch, Contents
from contextmode.sessions.saved import Folded, Saved
from contextmode.state.fold import Fold, fold_key
from contextmode.stores.backend import Backend, Cursor, Key, Tail
from contextmode.text.counting import counter_for

__all__ = ["PLACED", "RETRY_KEY", "Branch", "Log", "Write"]

T = TypeVar("T")

_MOST_FOLDS = 4
_PATIENCE = 60.0


class Write(NamedTuple):
    records: Sequence[Record]
    head: str
    updated_at: datetime | None = None
    """Given where a write should not make the session count as newer."""


class Log(Contents):
    def __init__(self, key: Key) -> None:
        self.key = key
        self.lock = threading.RLock()
        self._is_new = True
        self.clear()

    def clear(self) -> None:
        """The next `refresh` reads every record."""
        super().__init__()
        self.cursor = Cursor()
        self.user: str | None = None
        self.loaded: set[Hashable] = set()
        """Which of `vectors` an embedder has been given."""
        self.folds: dict[Hashable, Folded] = {}
        self.saved = Saved()
        self._cached: dict[Hashable, Any] = {}

    @property
    def identity(self) -> str:
        """Tells it from an erased session of the same name. Unlike the generation, it outlasts a move."""
        return record_id(self.key.session, [*map(_stamp, self.records[:1])])

    @property
    def bytes(self) -> int:
        return self.held + sum(each.fold.bytes for each in self.folds.values()) + self.saved.bytes

    def refresh(self, backend: Backend, *, is_short: bool = False) -> None:
        """`is_short` spares the look for a snapshot, which a session of few records seldom has."""
        if self._is_new and not is_short:
            self.cursor, self.user = self.saved.load(backend, self.key, self)
        self._is_new = False
        tail = backend.read(self.key, self.cursor)
        has_moved = tail.cursor != self.cursor and tail.cursor.generation == self.cursor.generation
        if has_moved and self.records and not self._is_stored(backend):
            self.clear()
            tail = backend.read(self.key, self.cursor)
        self.take(tail)

    def take(self, tail: Tail) -> None:
        self._is_new = False
        # A session's first write keeps the fold of its draft, which may have read a long history.
        if self.cursor.generation not in ("", tail.cursor.generation):
            self.clear()
        if tail.cursor != self.cursor:
            self._cached.clear()
        try:
            for record in tail.records:
                self._index(record)
            shared, rest = self.branch(tail.head)
        except KeyError:
            self.clear()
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
                self.saved.note_written(made.records, self)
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
        if key not in self.folds:
            self.saved.keep_only(self.folds.values())
        # Taken out meanwhile: after an error it may be half built.
        fold, seen, sound, stored = (
            self.folds.pop(key) if key in self.folds else self.saved.fold(Fold(format, counter, policy), self)
        )

        def message(position: int) -> Record:
            return self.chain[position] if position < shared else rest[position - shared]

        length, late = shared + len(rest), self.applied[seen:]
        limit = min(sound, length, *(self._depth_anywhere(record.parent) for record in late))
        # Two lines of stored messages that end alike are the same throughout. Others must each be compared.
        keep = min(limit, stored, shared)
        while keep and fold.entries[keep - 1].record is not message(keep - 1):
            keep -= 1
        while keep < limit and fold.entries[keep].record is message(keep):
            keep += 1
        fold.truncate(keep)
        fold.extend([record for record in late if record.parent == fold.head])
        new = map(message, range(keep, length))
        fold.extend(each for record in new for each in (record, *self._applied_at(record.id)))
        fold.extend(unstored)
        if length or not unstored:
            self.folds[key] = Folded(fold, len(self.applied), length - bool(unstored), shared)
        if len(self.folds) > _MOST_FOLDS:
            del self.folds[next(iter(self.folds))]
            self.saved.keep_only(self.folds.values())
        return fold

    def past_fold(self, format: Format, policy: Policy, head: str, unknown: Iterable[Record]) -> Fold:
        """The fold at a head without some derived records, which had not arrived at the time."""
        branch = self.branch(head)
        hidden = {record.id: record.parent for record in unknown}
        line = [ROOT, *(each.id for each in self.line(branch))] if hidden else []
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
        return [each for each in self.anchored(id) if each.kind in APPLIED_KINDS] if self.applied else []


def _stamp(record: Record) -> tuple[str, float | None]:
    """A message's id alone is the same whenever it is added."""
    return record.id, record.created_at.timestamp() if record.created_at else None
