"""Taking whole sessions out of one store and putting them into another."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import filterfalse
from typing import NamedTuple

from contextmode.errors import StoreError
from contextmode.records import ROOT, Record
from contextmode.stores.backend import Backend, Cursor, Key, Tail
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
        _lacking(backend, session)
    written = unchanged = 0
    for session in sessions():
        lacking = _lacking(backend, session)
        if lacking is None:
            unchanged += 1
            continue
        key, user, _, updated_at, _ = session
        after, records, head = lacking
        if not backend.append(key, records, after=after, head=head, user=user, updated_at=updated_at):
            raise StoreError(f"Session {key.session!r} was written during the import. Run the import again.")
        written += 1
    return Imported(written, unchanged)


def _lacking(backend: Backend, session: ExportedSession) -> tuple[Cursor, Sequence[Record], str] | None:
    """Where the stored log ends, the records to add and the head. None if it holds the whole session."""
    stored = backend.read(session.key, Cursor())
    if not stored.cursor.generation:
        return stored.cursor, session.records, session.head
    ours, theirs = ([*filterfalse(_is_by_product, log.records)] for log in (stored, session))
    if not all(map(_same, ours, theirs)) or len({stored.user, session.user} - {None}) > 1:
        raise StoreError(
            f"The store has a different session named {session.key.session!r}. "
            "Erase that one first, or import into another store."
        )
    if len(ours) > len(theirs):
        return None
    known = {record.id for record in (*stored.records, *theirs[: len(ours)])}
    records = [record for record in session.records if record.id not in known]
    if len(ours) < len(theirs) or (stored.head != session.head and _is_later(backend, session, stored)):
        return stored.cursor, records, session.head
    return (stored.cursor, records, stored.head) if records else None


def _is_later(backend: Backend, session: ExportedSession, stored: Tail) -> bool:
    """Whether the export's head holds, where both have the same messages and one was rewound."""
    exported = {record.id for record in session.records}
    if any(_is_by_product(record) and record.id not in exported for record in stored.records):
        # A prompt has renewed the stored session's age, so that says nothing.
        last = next((record.id for record in reversed(stored.records) if record.chained), ROOT)
        if stored.head == last:
            return True
    elif len(session.records) > len(stored.records):
        return True
    older = backend.sessions(session.key.tenant, stored.user, before=session.updated_at)
    return any(listing.key == session.key for listing in older)


def _is_by_product(record: Record) -> bool:
    """Whether building a prompt can leave it. A trial of the new store does not make a session differ."""
    return record.kind in ("retrieval", "usage", "summary") or (
        record.kind == "fact" and record.metadata.get("by") == "model"
    )


def _same(one: Record, other: Record) -> bool:
    """A plain conversation gets new times, and new ids for derived records, each time that it is read."""
    if one.chained:
        return one.id == other.id
    return (one.kind, one.parent, one.content) == (other.kind, other.parent, other.content)
