"""Where logs are kept: SQLite, PostgreSQL, or Redis and Valkey, behind one protocol."""

import os

from contextmode.errors import StoreError
from contextmode.stores.backend import Backend
from contextmode.stores.urls import POSTGRES, REDIS, scheme_of


def open_backend(location: str | os.PathLike[str] | None = None, *, create: bool = True) -> Backend:
    """Open a SQLite file, a server's URL, or memory (None or ":memory:").

    Without `create`, a place that holds no store yet is an error and is left as it is.
    """
    place = ":memory:" if location is None else os.fspath(location)
    scheme = scheme_of(place)
    if scheme is None:
        from contextmode.stores.sqlite import SQLiteBackend

        return SQLiteBackend(place, create=create)
    if scheme in POSTGRES:
        from contextmode.stores.postgres import PostgresBackend

        return PostgresBackend(place.strip(), create=create)
    if scheme in REDIS:
        from contextmode.stores.redis import RedisBackend

        return RedisBackend(place.strip(), create=create)
    raise StoreError(
        f"There is no store for {scheme}:// URLs. Give a SQLite file's path, "
        "or a URL that starts with postgresql://, redis:// or rediss://."
    )


def absolute(location: str | os.PathLike[str] | None) -> str | None:
    """A location that names the same place after a change of directory. None for memory."""
    place = ":memory:" if location is None else os.fspath(location)
    if place == ":memory:":
        return None
    return place if scheme_of(place) else os.path.abspath(os.path.expanduser(place))
