"""A user's sessions, and reading one of them from another."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice

from contextmode.formats import format_named
from contextmode.records import record_id
from contextmode.sessions.log import Log
from contextmode.sessions.saved import SHORTEST
from contextmode.sessions.scope import Scope
from contextmode.state.fold import Fold
from contextmode.stores.backend import Key, Listing

MOST_SESSIONS, MOST_RECORDS = 200, 30_000
"""How far back a user's memory reaches."""


def sessions_of(scope: Scope, user: str) -> list[Listing]:
    """The user's other sessions, the latest first."""
    listings, records = [], 0
    backend, own = scope.resources.open_backend(), memory_key(scope.key.tenant, user)
    found = [*islice(backend.sessions(scope.key.tenant, user), MOST_SESSIONS + 1)]
    for listing in found[:MOST_SESSIONS]:
        if listing.key != scope.key and (records < MOST_RECORDS or listing.key == own):
            listings.append(listing)
            records += listing.cursor.length
    if found[MOST_SESSIONS:] and own not in (scope.key, *(each.key for each in listings)):
        with scope.resources.registry.locked(own) as log:  # It is never too old to count.
            log.refresh(backend)
            if log.user == user and (written := log.records[-1].created_at):
                listings.append(Listing(own, user, log.cursor, written))
    return listings


def memory_key(tenant: str, user: str) -> Key:
    """Of the session that holds what was remembered or forgotten outside any conversation.

    A hash fits any user's id, and is no name that an application has given to a conversation.
    """
    return Key(tenant, f"memory:{record_id('memory', user)}")


def is_memory(listing: Listing) -> bool:
    tenant, id = listing.key
    return id.startswith("memory:") and listing.key == memory_key(tenant, listing.user or "")


def logs_of(scope: Scope) -> Iterator[tuple[Listing, Log]]:
    """All the sessions that the memory of the scope's user reaches, each locked in its turn."""
    for listing in sessions_of(replace(scope, key=scope.key._replace(session="")), scope.user or ""):
        with visited(scope, listing) as log:
            if log:
                yield listing, log


@contextmanager
def visited(scope: Scope, listing: Listing) -> Iterator[Log | None]:
    """Another session's log, or None if its id has since gone to a new session."""
    with scope.resources.registry.locked(listing.key) as log:
        if log.cursor != listing.cursor:
            log.refresh(scope.resources.open_backend(), is_short=listing.cursor.length < SHORTEST // 10)
        yield log if log.cursor.generation == listing.cursor.generation else None


def fold_of(scope: Scope, log: Log) -> Fold:
    return log.fold(format_named(log.format or "chat"), scope.policy)
