"""Logs in a SQLite file, or in memory.

Erased text must leave the file. `secure_delete` is not enough: a deletion moves neighbouring rows
to other pages and leaves copies of them behind. So a record's body lies in a cell, a row that is
never deleted or resized and so never moves. Erasing zeroes it in place, and a later record reuses it.
"""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from contextmode.records import Record
from contextmode.stores.backend import Cursor, Key, Listing, Tail
from contextmode.stores.codec import decode, digest, encode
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
_SMALLEST_PIECE, _LARGEST_PIECE = 2**15, 2**20

# Python gives up its interpreter lock at each row, and beside a busy thread takes 5 ms to get it back. So a
# long log is read many records to a row, and other threads get the connection in between.
_FIRST_ROWS, _JOINED = 20, 1000
_READ_JOINED = """
    SELECT CAST(group_concat(number || ' ' || body, char(10)) AS BLOB)
    FROM contextmode_sessions AS sessions JOIN contextmode_records ON session = sessions.id
    JOIN contextmode_cells AS cells ON cells.id = cell
    WHERE digest = ? AND generation = ? AND number >= ? AND number < ?
"""


class SQLiteBackend(SQLBackend):
    _database: SQLiteDatabase
    _now = "(julianday('now') - 2440587.5) * 86400"
    _body = "(SELECT body FROM contextmode_cells WHERE id = cell)"
    _limit = f"LIMIT {_FIRST_ROWS}"
    _snapshots_exist = "SELECT 1 FROM sqlite_master WHERE name = 'contextmode_snapshots'"
    _snapshot = """
        SELECT (SELECT substr(body, 1, size) FROM contextmode_cells WHERE id = cell)
        FROM contextmode_snapshots WHERE session = (SELECT id FROM contextmode_sessions WHERE digest = ?)
        ORDER BY number
    """

    def __init__(self, path: str, *, create: bool = True) -> None:
        self._database = SQLiteDatabase(path, SESSIONS, create=create)

    def read(self, key: Key, after: Cursor) -> Tail:
        """Within a generation records never change, so the several statements need not be of one moment."""
        tail = super().read(key, after)
        if len(tail.records) < _FIRST_ROWS:
            return tail
        cursor, records = tail.cursor, [*tail.records]
        first = after.length if after.generation == cursor.generation else 0
        for start in range(first + _FIRST_ROWS, cursor.length, _JOINED):
            span = start, min(start + _JOINED, cursor.length)
            [(joined,)] = self._database.query(_READ_JOINED, (digest(*key), cursor.generation, *span))
            if joined is None and super().read(key, cursor).cursor.generation != cursor.generation:
                return self.read(key, after)  # It was erased meanwhile.
            bodies = dict(line.partition(b" ")[::2] for line in (joined or b"").split(b"\n"))
            records += [decode(bodies.get(b"%d" % number, b""), key) for number in range(*span)]
        return replace(tail, records=records)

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

    def keep_snapshot(self, key: Key, generation: str, parts: Sequence[bytes | memoryview]) -> None:
        with self._database.transaction() as connection:
            sql = "SELECT id FROM contextmode_sessions WHERE digest = ? AND generation = ?"
            for (session,) in connection.execute(sql, (digest(*key), generation)).fetchall():
                _keep_snapshot(connection, session, parts)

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


def _keep_snapshot(connection: sqlite3.Connection, session: int, parts: Sequence[bytes | memoryview]) -> None:
    for statement in _SNAPSHOTS:
        connection.execute(statement)
    cells = dict(
        connection.execute("SELECT number, cell FROM contextmode_snapshots WHERE session = ?", (session,))
    )
    for number, (piece, size) in enumerate(_pieces(parts)):
        if cell := cells.pop(number, None):
            connection.execute(
                "UPDATE contextmode_cells SET body = ? WHERE id = ?", (piece.ljust(size), cell)
            )
        connection.execute(
            "INSERT INTO contextmode_snapshots VALUES (?, ?, ?, ?)"
            " ON CONFLICT (session, number) DO UPDATE SET size = excluded.size",
            (session, number, cell or _fill_cell(connection, piece.ljust(size)), len(piece)),
        )
    unused = [(session, number) for number in cells]
    connection.executemany("DELETE FROM contextmode_snapshots WHERE session = ? AND number = ?", unused)


def _pieces(parts: Iterable[bytes | memoryview]) -> Iterator[tuple[bytes, int]]:
    """Each with its cell's size. That goes by its number, so the next snapshot overwrites it in place."""
    waiting, done, size = bytearray(), 0, _SMALLEST_PIECE
    for part in parts:
        waiting += part
        while len(waiting) >= size:
            yield bytes(waiting[:size]), size
            del waiting[:size]
            done += size
            size = min(2 * size, _LARGEST_PIECE) if done >= 4 * size else size
    if waiting:
        yield bytes(waiting), size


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
