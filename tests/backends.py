"""Fixtures that run a test on every kind of store (they need those of `servers`), and records to put in."""

import pytest

from contextmode.records import Record
from contextmode.stores import open_backend
from contextmode.stores.backend import Cursor


@pytest.fixture
def sqlite_url(tmp_path):
    return str(tmp_path / "chats.db")


@pytest.fixture(params=["sqlite", "postgres", "redis", "cluster"])
def location(request):
    """An empty store that several processes can share."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture(params=["memory", "sqlite", "postgres", "redis", "cluster"])
def backend(request):
    backend = open_backend(
        None if request.param == "memory" else request.getfixturevalue(f"{request.param}_url")
    )
    yield backend
    backend.close()


def said(text, **fields):
    message = {"role": "user", "content": text}
    defaults = {"id": text[:40], "parent": "", "kind": "original", "role": "user"}
    return Record(**{**defaults, "content": text, "message": message, **fields})


def write(backend, key, *records, user=None, **options):
    """Append to a session, wherever it stands."""
    after = backend.read(key, Cursor()).cursor
    return backend.append(key, records, after=after, head=records[-1].id, user=user, **options)
