"""Logs in a SQLite file, or in memory.

Erased text must leave the file. `secure_delete` is not enough: a deletion moves neighbouring rows
to other pages and leaves copies of them behind. So a record's body lies in a cell, a row that is
never deleted or resized and so never moves. Erasing zeroes it in place, and a later record reuses it.
"""

import sqlite3
from collections.abc import Sequence
from datetime import datetime

from contextmode.records import Record
from contextmode.stores.backend import Cursor, Key, Listing
from contextmode.stores.codec import digest, encode
from contextmode.stores.database import Schema
from contextmode.stores.sql import SQLBackend, advance
from contextmode.stores.sqlite_database import SQLiteDatabase

_VERSION_1 = (
    """CREATE TABLE contextmode_sessions (
        id INTEGER PRIMARY KEY, digest TEXT NOT NULL UNIQUE,
        tenant BLOB NOT NULL, tenant_digest TEXT NOT NULL, name BLOB NOT NULL,
        user_name BLOB, user_digest TEXT,
        generation TEXT NOT NULL, length INTEGER NOT NULL, writes INTEGER NOT NULL,
        head BLOB NOT NULL, updated_at INTEGER NOT NULL
    )""",
    "CREATE INDEX contextmode_by_age ON contextmode_sessions (updated_at)",
    "CREATE INDEX contextmode_by_tenant ON contextmode_sessions (tenant_digest, updated_at)",
    """CREATE INDEX contextmode_by_user ON contextmode_sessions (user_digest, tenant_digest, updated_at)
        WHERE user_digest IS NOT NULL""",
    """CREATE TABLE contextmode_records (
        session INTEGER NOT NULL REFERENCES contextmode_sessions ON DELETE CASCADE,
        number INTEGER NOT NULL, cell INTEGER NOT NULL, PRIMARY KEY (session, number)
    ) WITHOUT ROWID""",
    "CREATE TABLE contextmode_cells (id INTEGER PRIMARY KEY, body BLOB NOT NULL)",
    "CREATE TABLE contextmode_free_cells (size INTEGER, cell INTEGER, PRIMARY KEY (size, cell))"
    " WITHOUT ROWID",
    """CREATE TRIGGER contextmode_wipe AFTER DELETE ON contextmode_records BEGIN
        UPDATE contextmode_cells SET body = zeroblob(length(body)) WHERE id = old.cell;
        INSERT INTO contextmode_free_cells SELECT length(body), id FROM contextmode_cells WHERE id = old.cell;
    END""",
    """CREATE TABLE contextmode_leases (
        session TEXT, job TEXT, until REAL NOT NULL, PRIMARY KEY (session, job)
    ) WITHOUT ROWID""",
)
SESSIONS = Schema("sessions", [_VERSION_1])
# No version of the format: a release that knows nothing of snapshots erases them too, by the cascade.
_SNAPSHOTS = (
    """CREATE TABLE IF NOT EXISTS contextmode_snapshots (
        session INTEGER NOT NULL REFERENCES contextmode_sessions ON DELETE CASCADE,
        number INTEGER NOT NULL, cell INTEGER NOT NULL, size INTEGER NOT NULL, PRIMARY KEY (session, number)
    ) WITHOUT ROWID""",
    """CREATE TRIGGER IF NOT EXISTS contextmode_wipe_snapshot AFTER DELETE ON contextmode_snapshots BEGIN
        UPDATE contextmode_cells SET body = zeroblob(length(body)) WHERE id = old.cell;
        INSERT INTO contextmode_free_cells SELECT length(body), id FROM contextmode_cells WHERE id = old.cell;
    END""",
)
_PIECE = 2**15
"""A snapshot lies in cells of this one size, which the next one overwrites."""


class SQLiteBackend(SQLBackend):
    _database: SQLiteDatabase
    _now = "(julianday('now') - 2440587.5) * 86400"
    _body = "(SELECT body FROM contextmode_cells WHERE id = cell)"
    _snapshots_exist = "SELECT 1 FROM sqlite_master WHERE name = 'contextmode_snapshots'"
    _snapshot = """
        SELECT (SELECT substr(body, 1, size) FROM contextmode_cells WHERE id = cell)
        FROM contextmode_snapshots WHERE session = (SELECT id FROM contextmode_sessions WHERE digest = ?)
        ORDER BY number
    """

    def __init__(self, path: str, *, create: bool = True) -> None:
        self._database = SQLiteDatabase(path, SESSIONS, create=create)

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
        bodies = [encode(record, key) for record in records]
        cursor = after.advanced(len(bodies))
        with self._database.transaction() as connection:
            ids = connection.execute(*advance(key, after, cursor, head, user, updated_at)).fetchall()
            if not ids:
                return None
            cells = [_fill_cell(connection, body) for body in bodies]
            rows = [(ids[0][0], number, cell) for number, cell in enumerate(cells, after.length)]
            connection.executemany("INSERT INTO contextmode_records VALUES (?, ?, ?)", rows)
        return cursor

    def keep_snapshot(self, key: Key, generation: str, data: bytes) -> None:
        with self._database.transaction() as connection:
            sql = "SELECT id FROM contextmode_sessions WHERE digest = ? AND generation = ?"
            for (session,) in connection.execute(sql, (digest(*key), generation)).fetchall():
                _keep_snapshot(connection, session, data)

    def erase(self, key: Key) -> bool:
        return bool(self._erase("digest = ?", [(digest(*key),)]))

    def erase_unchanged(self, listings: Sequence[Listing]) -> int:
        self._drop_expired_leases()
        rows = [(digest(*one.key), one.cursor.generation, one.cursor.writes) for one in listings]
        return self._erase("digest = ? AND generation = ? AND writes = ?", rows)

    def _erase(self, condition: str, rows: Sequence[Sequence[object]]) -> int:
        with self._database.transaction() as connection:
            erased = connection.executemany(
                f"DELETE FROM contextmode_sessions WHERE {condition}", rows
            ).rowcount
        self._database.empty_wal()
        return erased


def _keep_snapshot(connection: sqlite3.Connection, session: int, data: bytes) -> None:
    for statement in _SNAPSHOTS:
        connection.execute(statement)
    cells = dict(
        connection.execute("SELECT number, cell FROM contextmode_snapshots WHERE session = ?", (session,))
    )
    starts = range(0, len(data), _PIECE)
    for number, start in enumerate(starts):
        piece = data[start : start + _PIECE]
        if cell := cells.get(number):
            connection.execute(
                "UPDATE contextmode_cells SET body = ? WHERE id = ?", (piece.ljust(_PIECE), cell)
            )
        connection.execute(
            "INSERT INTO contextmode_snapshots VALUES (?, ?, ?, ?)"
            " ON CONFLICT (session, number) DO UPDATE SET size = excluded.size",
            (session, number, cell or _fill_cell(connection, piece.ljust(_PIECE)), len(piece)),
        )
    connection.execute(
        "DELETE FROM contextmode_snapshots WHERE session = ? AND number >= ?", (session, len(starts))
    )


def _fill_cell(connection: sqlite3.Connection, body: bytes) -> int | None:
    """Sizes are rounded up, by a sixteenth at most, so that a freed cell soon finds a record that fits."""
    step = 1 << max(len(body).bit_length() - 5, 0)
    body += b" " * (-len(body) % step)
    sql = "SELECT size, cell FROM contextmode_free_cells WHERE size = ? LIMIT 1"
    if free := connection.execute(sql, (len(body),)).fetchone():
        connection.execute("DELETE FROM contextmode_free_cells WHERE size = ? AND cell = ?", free)
        connection.execute("UPDATE contextmode_cells SET body = ? WHERE id = ?", (body, free[1]))
        return int(free[1])
    return connection.execute("INSERT INTO contextmode_cells (body) VALUES (?)", (body,)).lastrowid
