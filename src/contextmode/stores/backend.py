"""What a database must do to keep logs. Everything else about a session is derived from its log."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, Protocol, TypeGuard, runtime_checkable

from contextmode.records import ROOT, Record

ERASURE_SECONDS = 86_400
"""How long the time of an erasure is kept: longer than any reply takes."""


class Key(NamedTuple):
    tenant: str
    session: str


@dataclass(frozen=True, slots=True)
class Cursor:
    """How far a reader has come. The default stands before a session that does not exist yet."""

    generation: str = ""
    """Made at a session's first write, and never used again once the session is erased."""
    length: int = 0
    writes: int = 0
    """Grows with each append, so that one which only moves the head also makes other writers look again."""

    def advanced(self, records: int) -> "Cursor":
        """Where a session stands after one more append."""
        # A random step, so that a store that has lost writes does not come to the same cursor by others.
        writes = self.writes + 1 + (int.from_bytes(os.urandom(3)) >> 4)
        return Cursor(self.generation or os.urandom(16).hex(), self.length + records, writes)


@dataclass(frozen=True, slots=True)
class Tail:
    """The records after a cursor, in order of arrival, and the session as it now stands."""

    records: Sequence[Record] = ()
    cursor: Cursor = Cursor()
    head: str = ROOT
    user: str | None = None


@dataclass(frozen=True, slots=True)
class Listing:
    key: Key
    user: str | None
    cursor: Cursor
    updated_at: datetime


@runtime_checkable
class NotesErasures(Protocol):
    """A backend without this cannot keep a first request that is under way from outliving an erasure."""

    def note_erasure(self, key: Key) -> None:
        """Keep the time under a hash of the key, whether or not there is such a session."""

    def erased_at(self, key: Key) -> float:
        """The Unix time of the latest `note_erasure`, or 0. It may be 0 again after `ERASURE_SECONDS`."""


class Backend(Protocol):
    """Safe to share between threads. Every failure is a `StoreError`, and the next call tries afresh."""

    def read(self, key: Key, after: Cursor) -> Tail:
        """What came after a cursor: the whole log if the cursor is of another generation."""

    def append(
        self,
        key: Key,
        records: Sequence[Record],
        *,
        after: Cursor,
        head: str,
        user: str | None,
        updated_at: datetime | None = None,
    ) -> Cursor | None:
        """Add records (perhaps none) and set the head and user, all or nothing.

        Returns None, with nothing written, unless the session still stands at `after`.
        `updated_at` is now, unless an import brings the session's age with it.
        """

    def sessions(
        self, tenant: str | None = None, user: str | None = None, *, before: datetime | None = None
    ) -> Iterator[Listing]:
        """Sessions, most recently written first: all of them, a tenant's, or those of one of its users.

        With `before` (UTC if it has no zone), only those last written before that time.
        """

    def erase(self, key: Key) -> bool:
        """Delete a session for good. Returns whether there was one."""

    def erase_unchanged(self, listings: Sequence[Listing]) -> int:
        """Delete those of the sessions that nobody has written since they were listed. Returns how many."""

    def lease(self, key: Key, job: str, seconds: float) -> bool:
        """Claim a job on a session for a while, unless a worker holds it. Zero seconds gives it back."""

    def close(self) -> None: ...


class KeepsSnapshots(Protocol):
    """What a backend may do besides. Without it, a new worker reads each session from its first record."""

    def snapshot(self, key: Key) -> bytes | bytearray | None:
        """The bytes last kept for a session."""

    def keep_snapshot(self, key: Key, generation: str, parts: Sequence[bytes | memoryview]) -> None:
        """Replace them with the parts joined, all or nothing, if the session is still of that generation.

        This is no write to the session: its cursor and age stay. Erasing the session erases them.
        """


def keeps_snapshots(backend: object) -> TypeGuard[KeepsSnapshots]:
    return hasattr(backend, "snapshot") and hasattr(backend, "keep_snapshot")
