"""One SQLite connection, in WAL mode, migrated when it is opened and opened again after a failure."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contextmode.errors import StoreError
from contextmode.stores.database import Database, Row, Schema, is_outdated, migrate
from contextmode.stores.failures import not_created

MEMORY = ":memory:"
_WAIT_SECONDS = 30
_REMEDIES = {
    sqlite3.SQLITE_BUSY: "Another program holds its lock; try again when that has finished.",
    sqlite3.SQLITE_CANTOPEN: "Check that its folder exists, and that both can be written.",
    sqlite3.SQLITE_CORRUPT: "Restore it from a backup.",
    sqlite3.SQLITE_FULL: "Free some space and try again.",
    sqlite3.SQLITE_IOERR: "Check that the disk works and is not full, then try again.",
    sqlite3.SQLITE_NOTADB: "Give the path of a store, or of a file that does not exist yet.",
    sqlite3.SQLITE_READONLY: "Make the file, its -wal and -shm files and its folder writable.",
}


class SQLiteDatabase(Database):
    """A component's tables in a file, or in memory if the path is ":memory:"."""

    def __init__(self, path: str | os.PathLike[str], schema: Schema, *, create: bool = True) -> None:
        self.name = os.fspath(path)
        if not self.name or "\0" in self.name:
            raise StoreError(f'{self.name!r} is not a path. Give a file\'s path, or "{MEMORY}".')
        # Absolute, because the working directory may have changed by the time it is opened again.
        self._file = None if self.name == MEMORY else os.path.abspath(os.path.expanduser(self.name))
        self._schema = schema
        self._create = create
        self._lock = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        with _fork_lock:
            _databases.add(self)
        self.query("SELECT 1")

    @contextmanager
    def connection(self) -> Iterator[sqlite3.Connection]:
        """The connection, to this thread alone. Each statement commits by itself."""
        with self._lock:
            try:
                if self._connection is None:
                    self._connection = self._connect()
                yield self._connection
            except sqlite3.Error as error:
                self._release_file()
                remedy = _REMEDIES.get(_code(error), "Check the file, then try again.")
                raise StoreError(f"The store {self.name} failed: {error}. {remedy}") from error

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        with self.connection() as connection, connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        with self.connection() as connection:
            return connection.execute(sql, parameters).fetchall()

    def empty_wal(self) -> None:
        """Drop the old copies of pages that the write-ahead log holds, after a deletion."""
        deadline = time.monotonic() + _WAIT_SECONDS
        # SQLite waits for readers and writers by itself, but not for another checkpoint.
        while self.query("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]:
            if time.monotonic() > deadline:
                raise StoreError(
                    f"The data is deleted, but a copy stays in {self.name}-wal while another program "
                    "is reading the store. Repeat the call when that has finished."
                )
            time.sleep(0.01)

    def close(self) -> None:
        with self._lock:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    def _release_file(self) -> None:
        """Close the connection, unless that would lose a database in memory."""
        if self._file:
            self.close()

    def _connect(self) -> sqlite3.Connection:
        if not self._create and not (self._file and os.path.exists(self._file)):
            raise not_created(self.name, self._schema.component)
        connection = sqlite3.connect(
            self._file or MEMORY, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            self._prepare(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _prepare(self, connection: sqlite3.Connection) -> None:
        versioned = bool(connection.execute("PRAGMA table_info(contextmode_versions)").fetchall())
        outdated = is_outdated(connection, self._schema, self.name, versioned=versioned, create=self._create)
        connection.execute("PRAGMA synchronous = NORMAL")  # A commit outlives the process without an fsync.
        connection.execute("PRAGMA secure_delete = ON")
        connection.execute("PRAGMA foreign_keys = ON")
        if outdated:
            _switch_to_wal(connection)
            with connection:
                connection.execute("BEGIN IMMEDIATE")
                migrate(connection, self._schema, self.name)


def _code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _switch_to_wal(connection: sqlite3.Connection) -> None:
    """Workers that create a file together get "locked" here at once, without SQLite's usual wait."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


# A child inherits SQLite's belief that it holds a file's locks, but not the locks, and that spoils
# even the connections it opens itself. So files are closed before a fork, and reopened on next use.
_databases: weakref.WeakSet[SQLiteDatabase] = weakref.WeakSet()
_paused: list[SQLiteDatabase] = []
_fork_lock = threading.Lock()


def _before_fork() -> None:
    _fork_lock.acquire()
    for database in _databases:
        database._lock.acquire()
        _paused.append(database)
        database._release_file()


def _after_fork() -> None:
    while _paused:
        _paused.pop()._lock.release()
    _fork_lock.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_after_fork)
