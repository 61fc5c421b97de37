"""Logs in tables, and the statements that SQLite and PostgreSQL have in common.

A session's row holds its cursor. An append changes that row only where the cursor is still the
writer's, which orders writers without any lock held between calls.
"""

import time
from collections.abc import Iterator
from datetime import datetime
from functools import cached_property
from typing import Any

from contextmode.errors import StoreError
from contextmode.stores.backend import ERASURE_SECONDS, Cursor, Key, Listing, Tail
from contextmode.stores.codec import decode, digest, microseconds, moment_at, to_bytes, to_text
from contextmode.stores.database import Database

_PAGE = 500

# One statement, so the records and the cursor are of one moment. The upper bound keeps PostgreSQL
# on the index when one long session fills most of the table.
_READ = """
    SELECT generation, length, writes, head, user_name, {body}
    FROM contextmode_sessions AS sessions LEFT JOIN contextmode_records AS records
    ON records.session = sessions.id
    AND records.number >= CASE WHEN generation = ? THEN ? ELSE 0 END AND records.number < length
    WHERE digest = ? ORDER BY records.number {limit}
"""
_CREATE = """
    INSERT INTO contextmode_sessions (length, writes, head, user_name, user_digest, updated_at,
        digest, generation, tenant, tenant_digest, name)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (digest) DO NOTHING RETURNING id
"""
_ADVANCE = """
    UPDATE contextmode_sessions
    SET length = ?, writes = ?, head = ?, user_name = ?, user_digest = ?, updated_at = ?
    WHERE digest = ? AND generation = ? AND length = ? AND writes = ? RETURNING id
"""
_LIST = """
    SELECT updated_at, id, tenant, name, user_name, generation, length, writes FROM contextmode_sessions
    WHERE (updated_at, id) < (?, ?) {filters} ORDER BY updated_at DESC, id DESC LIMIT {page}
"""
_LEASE = """
    INSERT INTO contextmode_leases VALUES (?, ?, {now} + ?) ON CONFLICT (session, job)
    DO UPDATE SET until = excluded.until WHERE contextmode_leases.until <= {now} RETURNING 1
"""
# An erasure is kept as a lease that nobody gives back. No digest of a job is this word.
_NOTE_ERASURE = """
    INSERT INTO contextmode_leases VALUES (?, 'erased', ?) ON CONFLICT (session, job)
    DO UPDATE SET until = excluded.until
"""
_ERASURE = "SELECT until FROM contextmode_leases WHERE session = ? AND job = 'erased'"


class SQLBackend:
    """Reading, listing and leases. Each database adds its own `append` and erasure."""

    _database: Database
    _now: str
    """The database's clock, in seconds, as SQL: workers' own clocks may disagree."""
    _body: str
    """A record's bytes, as SQL."""
    _limit = ""
    """Set by a backend that reads the rest of a long log in its own way."""
    _snapshots_exist: str
    """A query that has a row if the table of snapshots can be read. The first snapshot creates that table."""
    _snapshot: str
    """A query for the pieces of a session's snapshot, in order."""
    _has_snapshots = False

    @cached_property
    def _reading(self) -> str:
        return _READ.format(body=self._body, limit=self._limit)

    def read(self, key: Key, after: Cursor) -> Tail:
        rows = self._database.query(self._reading, (after.generation, after.length, digest(*key)))
        if not rows:
            return Tail()
        generation, length, writes, head, user, _ = rows[0]
        records = [decode(row[-1], key) for row in rows if row[-1] is not None]
        return Tail(records, Cursor(generation, length, writes), to_text(head), _user(user))

    def sessions(
        self, tenant: str | None = None, user: str | None = None, *, before: datetime | None = None
    ) -> Iterator[Listing]:
        names = {"tenant_digest": tenant, "user_digest": user}
        filters = {column: digest(name) for column, name in names.items() if name is not None}
        sql = _LIST.format(filters=" ".join(f"AND {column} = ?" for column in filters), page=_PAGE)
        place = (microseconds(before or datetime.max), 0)
        while True:  # Page by page, so that no lock or snapshot is held while the caller works.
            rows = self._database.query(sql, (*place, *filters.values()))
            for updated_at, _, tenant_name, name, user_name, *cursor in rows:
                key = Key(to_text(tenant_name), to_text(name))
                yield Listing(key, _user(user_name), Cursor(*cursor), moment_at(updated_at))
            if len(rows) < _PAGE:
                return
            place = rows[-1][:2]

    def note_erasure(self, key: Key) -> None:
        self._database.query(_NOTE_ERASURE, (digest(*key), time.time() + ERASURE_SECONDS))

    def erased_at(self, key: Key) -> float:
        rows = self._database.query(_ERASURE, (digest(*key),))
        return float(rows[0][0]) - ERASURE_SECONDS if rows else 0

    def lease(self, key: Key, job: str, seconds: float) -> bool:
        names = (digest(*key), digest(job))
        if seconds <= 0:
            self._database.query("DELETE FROM contextmode_leases WHERE session = ? AND job = ?", names)
            return True
        return bool(self._database.query(_LEASE.format(now=self._now), (*names, seconds)))

    def snapshot(self, key: Key) -> bytearray | None:
        self._has_snapshots = self._has_snapshots or bool(self._database.query(self._snapshots_exist))
        try:
            pieces = self._database.query(self._snapshot, (digest(*key),)) if self._has_snapshots else []
        except StoreError:
            self._has_snapshots = False  # The table may have been dropped, which does no harm.
            raise
        data = bytearray()
        while pieces:  # Each is let go of at once, or memory would hold it all twice.
            data += pieces.pop(0)[0]
        return data or None

    def close(self) -> None:
        self._database.close()

    def _drop_expired_leases(self) -> None:
        """Those of workers that died, which nobody gives back."""
        self._database.query(f"DELETE FROM contextmode_leases WHERE until <= {self._now}")


def advance(
    key: Key, after: Cursor, cursor: Cursor, head: str, user: str | None, updated_at: datetime | None
) -> tuple[str, tuple[Any, ...]]:
    """The statement that moves a session's row on. It returns the row's id, unless it came too late."""
    owner = (None, None) if user is None else (to_bytes(user), digest(user))
    values = (cursor.length, cursor.writes, to_bytes(head), *owner, microseconds(updated_at))
    values_and_key = (*values, digest(*key), cursor.generation)
    if after.generation:
        return _ADVANCE, (*values_and_key, after.length, after.writes)
    return _CREATE, (*values_and_key, to_bytes(key.tenant), digest(key.tenant), to_bytes(key.session))


def _user(name: bytes | None) -> str | None:
    return None if name is None else to_text(name)
