"""What the SQL databases share: their interface, and numbered migrations.

Each component (the sessions, a knowledge base) has its own tables and its own version, so several
can live in one database.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

from contextmode.errors import StoreError

Row = tuple[Any, ...]


class Schema(NamedTuple):
    component: str
    migrations: Sequence[Sequence[str]]
    """The statements of version 1, of version 2, and so on. A released one is never edited."""


def newer_version(place: str, found: int, known: int) -> StoreError:
    return StoreError(
        f"{place} was written by a newer contextmode (format {found}; this one reads up to {known}). "
        "Nothing was changed. Upgrade contextmode to open it."
    )


def no_store(place: str, component: str = "sessions") -> StoreError:
    if component == "knowledge":
        return StoreError(f"There is no knowledge at {place}. Check the path or URL, or add documents first.")
    return StoreError(f"There is no store at {place}. Check the path or URL.")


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


def stored_version(connection: Any, schema: Schema, place: str) -> int:
    """A component's version in a database that has the table of versions. A newer one is refused."""
    versions = dict(connection.execute("SELECT component, version FROM contextmode_versions").fetchall())
    version: int = versions.get(schema.component, 0)
    if version > len(schema.migrations):
        raise newer_version(place, version, len(schema.migrations))
    return version


def migrate(connection: Any, schema: Schema, place: str) -> None:
    """Bring a component up to date, inside a transaction that shuts out other migrations."""
    connection.execute(
        "CREATE TABLE IF NOT EXISTS contextmode_versions"
        " (component TEXT PRIMARY KEY, version INTEGER NOT NULL)"
    )
    for migration in schema.migrations[stored_version(connection, schema, place) :]:
        for statement in migration:
            connection.execute(statement)
    connection.execute(
        f"INSERT INTO contextmode_versions VALUES ('{schema.component}', {len(schema.migrations)})"
        " ON CONFLICT (component) DO UPDATE SET version = excluded.version"
    )
