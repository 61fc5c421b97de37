"""What the SQL databases share: their interface, and numbered migrations.

Each component (the sessions, a knowledge base) has its own tables and its own version, so several
can live in one database.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from contextmode.stores.failures import newer_version, not_created

Row = tuple[Any, ...]


class Schema(NamedTuple):
    component: str
    migrations: Sequence[Sequence[str]]
    """The statements of version 1, of version 2, and so on. A released one is never edited."""
    beside: Sequence["Schema"] = ()
    """Other components that must not be newer than we know, since their owners may use this one's tables."""


class Database(ABC):
    """Safe between threads and across a fork. Every failure is a `StoreError`; the next call starts afresh.

    Statements mark their parameters with "?".
    """

    name: str
    """For messages: it holds no password."""

    @abstractmethod
    def query(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        """Run one statement that is safe to repeat, and return its rows."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[Any]:
        """The driver's connection, in a transaction that is committed unless the block raises."""

    @abstractmethod
    def close(self) -> None:
        """Let go of the connections. A later call opens new ones."""


def is_outdated(connection: Any, schema: Schema, place: str, *, versioned: bool, create: bool) -> bool:
    """Whether a component needs `migrate`. This only reads, so a refused database is left untouched.

    `versioned` says whether the table of versions exists.
    """
    version = _stored_version(connection, schema, place) if versioned else 0
    if not (version or create):
        raise not_created(place, schema.component)
    return version < len(schema.migrations)


def migrate(connection: Any, schema: Schema, place: str) -> None:
    """Bring a component up to date, inside a transaction that shuts out other migrations."""
    connection.execute(
        "CREATE TABLE IF NOT EXISTS contextmode_versions"
        " (component TEXT PRIMARY KEY, version INTEGER NOT NULL)"
    )
    for migration in schema.migrations[_stored_version(connection, schema, place) :]:
        for statement in migration:
            connection.execute(statement)
    connection.execute(
        f"INSERT INTO contextmode_versions VALUES ('{schema.component}', {len(schema.migrations)})"
        " ON CONFLICT (component) DO UPDATE SET version = excluded.version"
    )


def _stored_version(connection: Any, schema: Schema, place: str) -> int:
    versions = dict(connection.execute("SELECT component, version FROM contextmode_versions").fetchall())
    for each in (schema, *schema.beside):
        if versions.get(each.component, 0) > len(each.migrations):
            raise newer_version(place, versions[each.component], len(each.migrations))
    version: int = versions.get(schema.component, 0)
    return version
