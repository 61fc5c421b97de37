"""A pool of PostgreSQL connections, migrated when it is opened and opened again after it breaks."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from contextmode.errors import StoreError
from contextmode.stores.database import Database, Row, Schema, is_outdated, migrate
from contextmode.stores.failures import driver_failure, missing_extra, shown

try:
    import psycopg
    from psycopg.conninfo import conninfo_to_dict
    from psycopg_pool import ConnectionPool

    from contextmode.stores.postgres_connection import Connection, Silent, without_timeout
except ImportError as error:
    raise missing_extra("postgres") from error

_POOL_SIZE = 8
_WAIT_SECONDS = 10
_PATIENCE = 60
"""How many times longer a transaction may be silent: it can wait for another's import, or build an index."""
_ENCODING = "Its encoding cannot hold this text. Use a database that was created with ENCODING 'UTF8'."
_MIGRATION_LOCK = 0x636F6E74657874  # Any number will do, as long as every worker takes the same.
# So that a server which vanishes is noticed in seconds. The URL's own settings win.
_DEFAULTS = {
    "application_name": "contextmode",
    "connect_timeout": _WAIT_SECONDS,
    "keepalives_idle": _WAIT_SECONDS,
    "keepalives_interval": 5,
    "tcp_user_timeout": 30_000,
}


class Disconnected(StoreError):
    """A pooled connection was dead, as all of them are after a restart of the server."""


class _ProcessState:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.pool: ConnectionPool[Connection] | None = None


class PostgresDatabase(Database):
    """A component's tables in the first schema of the connection's search path."""

    def __init__(self, url: str, schema: Schema, *, create: bool = True) -> None:
        self.name = shown(url)
        self._url, self._timeout = without_timeout(url, _WAIT_SECONDS)
        self._schema = schema
        self._create = create
        # By process id: a forked child must neither use nor close its parent's connections.
        self._states: dict[int, _ProcessState] = {}
        self.query("SELECT 1")

    @contextmanager
    def connection(self, patience: int = 1) -> Iterator[Connection]:
        """A connection, to this thread alone. Each statement commits by itself. Its placeholder is "%s"."""
        pool = connection = None
        try:
            pool = self._pool()
            connection = pool.getconn()
            connection.timeout = patience * self._timeout
            try:
                yield connection
            finally:
                if connection.broken:
                    self._discard(pool)
                pool.putconn(connection)
        except (psycopg.Error, UnicodeError) as error:
            if pool and connection is None:
                self._discard(pool)
            dead = connection is not None and connection.broken and not isinstance(error, Silent)
            # Not chained: the driver's own text may quote the password.
            raise (Disconnected if dead else StoreError)(
                driver_failure(self._url, error, _remedy(error))
            ) from None

    @contextmanager
    def transaction(self) -> Iterator[Connection]:
        self.query("SELECT 1")  # Finds dead connections while it is still safe to try again.
        with self.connection(_PATIENCE) as connection, connection.transaction():
            yield connection

    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        try:
            return self.query_once(sql, parameters)
        except Disconnected:
            return self.query_once(sql, parameters)

    def query_once(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Run a statement that must not be repeated, since a lost answer may hide that it was committed."""
        with self.connection() as connection:
            cursor = connection.execute(sql.replace("%", "%%").replace("?", "%s"), parameters, binary=True)
            return cursor.fetchall() if cursor.rownumber is not None else []

    def close(self) -> None:
        if pool := self._state().pool:
            self._discard(pool)

    def _state(self) -> _ProcessState:
        process = os.getpid()
        return self._states.get(process) or self._states.setdefault(process, _ProcessState())

    def _discard(self, pool: ConnectionPool[Connection]) -> None:
        """A pool would retry at ever longer intervals. A new one is as quick as the server."""
        state = self._state()
        with state.lock:
            if state.pool is pool:
                state.pool = None
        pool.close()

    def _pool(self) -> ConnectionPool[Connection]:
        state = self._state()
        if pool := state.pool:
            return pool
        settings: dict[str, Any] = {**_DEFAULTS, **conninfo_to_dict(self._url), "autocommit": True}
        settings["client_encoding"] = "UTF8"  # Or a database in SQL_ASCII would give bytes for text.
        settings["prepare_threshold"] = None  # Behind PgBouncer, each statement may reach another process.
        # Outside the pool, which would hide the cause of a failure behind a timeout.
        with Connection.connect(**settings) as connection:
            connection.timeout = self._timeout
            self._prepare(connection)
        with state.lock:
            if state.pool is None:
                pool = ConnectionPool(
                    connection_class=Connection,
                    kwargs=settings,
                    min_size=1,
                    max_size=_POOL_SIZE,
                    timeout=_WAIT_SECONDS,
                    open=True,
                )
                pool.wait(_WAIT_SECONDS)  # Asked before its first connection is made, it would make a second.
                state.pool = pool
            return state.pool

    def _prepare(self, connection: Connection) -> None:
        [(versioned,)] = connection.execute("SELECT to_regclass('contextmode_versions')").fetchall()
        if is_outdated(connection, self._schema, self.name, versioned=bool(versioned), create=self._create):
            connection.timeout *= _PATIENCE
            with connection.transaction():
                connection.execute(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})")
                migrate(connection, self._schema, self.name)


def _remedy(error: Exception) -> str | None:
    if isinstance(error, psycopg.errors.UntranslatableCharacter):
        return _ENCODING
    if isinstance(error, Silent):
        return "Check the server, or allow more seconds with ?socket_timeout= in the URL."
    return error.diag.message_hint if isinstance(error, psycopg.Error) else None
