"""Taking whole sessions out of one store and putting them into another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from contextmode.errors import StoreError
from contextmode.records import Record
from contextmode.stores.backend import Backend, Cursor, Key
from contextmode.stores.export import ExportedSession


class Imported(NamedTuple):
    written: int
    unchanged: int


def export_sessions(
    backend: Backend, tenant: str | None = None, user: str | None = None, names: Sequence[str] = ()
) -> Iterator[ExportedSession]:
    """Sessions with their whole logs: all that match, or only the named ones."""
    seen: set[Key] = set()
    wanted = set(names)
    for _ in range(2):  # A session written meanwhile moves to the front of the list, behind our back.
        for listing in backend.sessions(tenant, user):
            if listing.key not in seen and (not wanted or listing.key.session in wanted):
                seen.add(listing.key)
                tail = backend.read(listing.key, Cursor())
                if tail.cursor.generation:
                    yield ExportedSession(listing.key, tail.user, tail.head, listing.updated_at, tail.records)
    if missing := sorted(wanted - {key.session for key in seen}):
        raise StoreError(f"There is no session {missing[0]!r}. `contextmode sessions list` shows them.")


def import_sessions(backend: Backend, sessions: Callable[[], Iterable[ExportedSession]]) -> Imported:
    """Add what the store lacks. The sessions are gone through twice: nothing is written if one is refused."""
    for session in sessions():
        _resume_at(backend, session)
    written = unchanged = 0
    for session in sessions():
        after = _resume_at(backend, session)
        if after is None:
            unchanged += 1
            continue
        key, user, head, updated_at, records = session
        rest = records[after.length :]
        if not backend.append(key, rest, after=after, head=head, user=user, updated_at=updated_at):
            raise StoreError(f"Session {key.session!r} was written during the import. Run the import again.")
        written += 1
    return Imported(written, unchanged)


def _resume_at(backend: Backend, session: ExportedSession) -> Cursor | None:
    """Where the stored log ends, or None if it already holds the whole session."""
    stored = backend.read(session.key, Cursor())
    if not stored.cursor.generation:
        return stored.cursor
    ahead = len(stored.records) - len(session.records)
    owners = {stored.user, session.user} - {None}
    same_start = all(map(_same, stored.records, session.records))
    if not same_start or len(owners) > 1:
        raise StoreError(
            f"The store has a different session named {session.key.session!r}. "
            "Erase that one first, or import into another store."
        )
    if not ahead and stored.head != session.head:  # One of the two was rewound: the later holds.
        older = backend.sessions(session.key.tenant, stored.user, before=session.updated_at)
        return stored.cursor if any(listing.key == session.key for listing in older) else None
    return stored.cursor if ahead < 0 else None


def _same(one: Record, other: Record) -> bool:
    """A plain conversation gets new times, and new ids for derived records, each time that it is read."""
    if one.chained:
        return one.id == other.id
    return (one.kind, one.parent, one.content) == (other.kind, other.parent, other.content)
