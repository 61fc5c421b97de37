"""Where logs are kept: SQLite, PostgreSQL, or Redis and Valkey, behind one protocol."""

import os
from datetime import datetime
from itertools import islice

from contextmode.errors import StoreError
from contextmode.stores.backend import Backend
from contextmode.stores.urls import POSTGRES, REDIS, scheme_of

_PRUNED_AT_ONCE = 500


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


def prune(backend: Backend, before: datetime, tenant: str | None = None) -> int:
    """Erase the sessions last written before a time (UTC if it has no zone), and count them.

    Without a tenant, every tenant's. A session that is written meanwhile stays.
    """
    old = backend.sessions(tenant, before=before)
    erased = 0
    while batch := list(islice(old, _PRUNED_AT_ONCE)):
        erased += backend.erase_unchanged(batch)
    return erased
