"""Logs in PostgreSQL."""

from collections.abc import Sequence
from datetime import datetime

from contextmode.records import Record
from contextmode.stores.backend import Cursor, Key, Listing
from contextmode.stores.codec import digest, encode
from contextmode.stores.database import Schema
from contextmode.stores.postgres_database import PostgresDatabase
from contextmode.stores.sql import SQLBackend, advance

_VERSION_1 = (
    """CREATE TABLE contextmode_sessions (
        id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, digest text COLLATE "C" NOT NULL UNIQUE,
        tenant bytea NOT NULL, tenant_digest text COLLATE "C" NOT NULL, name bytea NOT NULL,
        user_name bytea, user_digest text COLLATE "C",
        generation text NOT NULL, length integer NOT NULL, writes bigint NOT NULL,
        head bytea NOT NULL, updated_at bigint NOT NULL
    )""",
    "CREATE INDEX contextmode_by_age ON contextmode_sessions (updated_at, id)",
    "CREATE INDEX contextmode_by_tenant ON contextmode_sessions (tenant_digest, updated_at, id)",
    """CREATE INDEX contextmode_by_user ON contextmode_sessions (user_digest, tenant_digest, updated_at, id)
        WHERE user_digest IS NOT NULL""",
    """CREATE TABLE contextmode_records (
        session bigint NOT NULL REFERENCES contextmode_sessions ON DELETE CASCADE,
        number integer NOT NULL, body bytea NOT NULL, PRIMARY KEY (session, number)
    )""",
    """CREATE TABLE contextmode_leases (
        session text COLLATE "C", job text COLLATE "C", until double precision NOT NULL,
        PRIMARY KEY (session, job)
    )""",
)
SESSIONS = Schema("sessions", [_VERSION_1])
# One statement is one round trip, and a writer that dies in it leaves no lock behind.
_APPEND = """
    WITH advanced AS ({advance}), added AS (
        INSERT INTO contextmode_records SELECT id, ? + place - 1, body
        FROM advanced, unnest(?::bytea[]) WITH ORDINALITY AS bodies (body, place)
    )
    SELECT id FROM advanced
"""
_ERASE_UNCHANGED = """
    DELETE FROM contextmode_sessions
    WHERE (digest, generation, writes) IN (SELECT * FROM unnest(?::text[], ?::text[], ?::bigint[]))
    RETURNING 1
"""
# No version of the format: a release that knows nothing of snapshots erases them too, by the cascade.
_SNAPSHOTS = (
    "SELECT pg_advisory_xact_lock(hashtext('contextmode_snapshots'))",
    """CREATE TABLE IF NOT EXISTS contextmode_snapshots (
        session bigint PRIMARY KEY REFERENCES contextmode_sessions ON DELETE CASCADE, body bytea NOT NULL
    )""",
    "ALTER TABLE contextmode_snapshots ALTER body SET STORAGE EXTERNAL",  # It is compressed already.
)
_KEEP_SNAPSHOT = """
    INSERT INTO contextmode_snapshots
    SELECT id, ? FROM contextmode_sessions WHERE digest = ? AND generation = ? FOR KEY SHARE
    ON CONFLICT (session) DO UPDATE SET body = excluded.body
"""


class PostgresBackend(SQLBackend):
    _database: PostgresDatabase
    _now = "date_part('epoch', now())"
    _body = "body"
    _snapshots_exist = "SELECT 1 WHERE has_table_privilege(to_regclass('contextmode_snapshots'), 'SELECT')"
    _snapshot = """
        SELECT body FROM contextmode_snapshots
        WHERE session = (SELECT id FROM contextmode_sessions WHERE digest = ?)
    """

    def __init__(self, url: str, *, create: bool = True) -> None:
        self._database = PostgresDatabase(url, SESSIONS, create=create)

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
        sql, values = advance(key, after, cursor, head, user, updated_at)
        advanced = self._database.query_once(_APPEND.format(advance=sql), (*values, after.length, bodies))
        return cursor if advanced else None

    def keep_snapshot(self, key: Key, generation: str, parts: Sequence[bytes | memoryview]) -> None:
        if not self._database.query(self._snapshots_exist):
            with self._database.transaction() as connection:
                for statement in _SNAPSHOTS:
                    connection.execute(statement)
        self._database.query(_KEEP_SNAPSHOT, (b"".join(parts), digest(*key), generation))

    def erase(self, key: Key) -> bool:
        sql = "DELETE FROM contextmode_sessions WHERE digest = ? RETURNING 1"
        return self._erase(sql, (digest(*key),)) > 0

    def erase_unchanged(self, listings: Sequence[Listing]) -> int:
        self._drop_expired_leases()
        columns = (
            [digest(*listing.key) for listing in listings],
            [listing.cursor.generation for listing in listings],
            [listing.cursor.writes for listing in listings],
        )
        return self._erase(_ERASE_UNCHANGED, columns)

    def _erase(self, sql: str, parameters: Sequence[object]) -> int:
        """In a transaction, which is given the time that long sessions need."""
        with self._database.transaction() as connection:
            return len(connection.execute(sql.replace("?", "%s"), parameters).fetchall())
