"""A user's sessions, and how what is forgotten in one comes to be forgotten in all.

A forgetting is copied into each log that it touches, so that it outlives the session where it was
asked for. A copy names only values that its own log holds: erasing the origin leaves nothing of it behind.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice

from contextmode.errors import ContextModeError
from contextmode.formats import format_named
from contextmode.memory.statements import has, name_of, needs_met, own_words, sole_value
from contextmode.memory.value_variants import echoes
from contextmode.records import ROOT, Record, record_id
from contextmode.sessions.log import Log, Write
from contextmode.sessions.scope import Scope
from contextmode.state.fold import Fold
from contextmode.stores.backend import Listing
from contextmode.text.normalise import lowered, squashed

MOST_SESSIONS, MOST_RECORDS = 200, 30_000
"""How far back a user's memory reaches."""

_Wishes = dict[tuple[datetime, str], frozenset[str]]
"""The values to forget, by the time and the key of each request."""


def sessions_of(scope: Scope, user: str) -> list[Listing]:
    """The user's other sessions, the latest first."""
    listings, records = [], 0
    for listing in islice(scope.resources.open_backend().sessions(scope.key.tenant, user), MOST_SESSIONS):
        if listing.key != scope.key and records < MOST_RECORDS:
            listings.append(listing)
            records += listing.cursor.length
    return listings


@contextmanager
def visited(scope: Scope, listing: Listing) -> Iterator[Log | None]:
    """Another session's log, or None if its id has since gone to a new session."""
    with scope.resources.registry.locked(listing.key) as log:
        if log.cursor != listing.cursor:
            log.refresh(scope.resources.open_backend())
        yield log if log.cursor.generation == listing.cursor.generation else None


def fold_of(scope: Scope, log: Log) -> Fold:
    return log.fold(format_named(log.format or "chat"), scope.policy)


def share_forgetting(scope: Scope) -> list[Listing]:
    """Bring this session and the user's others in line with each other, and return the others."""
    with scope.opened() as log:
        user = log.user or scope.user
        if user is None:
            return []
        own, agreed = _wishes(scope, log), log.agreed
    others = sessions_of(scope, user)
    state = own, [listing.cursor for listing in others]
    if others and state != agreed:
        shared: _Wishes = {}
        # A session may know a value for a forgotten key that a third only repeats, hence another round.
        while (wishes := _gathered(scope, others)) != shared:
            shared = wishes
            for listing in others:
                with visited(scope, listing) as other:
                    if other:
                        _tell(scope, other, wishes, listing.updated_at)
            with scope.opened() as log:
                _tell(scope, log, wishes, None)
        if log.cursor.generation:
            log.agreed = state
    return others


def share_if_asked(scope: Scope, stored: Sequence[Record]) -> None:
    """Pass a request to forget on as soon as it is stored: its session may be pruned before any prompt."""
    said = (lowered(own_words(record.content)) for record in stored if record.role == "user")
    if any(needs_met("erasing", low) and has("erasing", low) for low in said):
        with suppress(ContextModeError):  # The message is stored, and the next prompt tries again.
            share_forgetting(scope)


def _gathered(scope: Scope, others: Sequence[Listing]) -> _Wishes:
    with scope.opened() as log:
        found = list(_wishes(scope, log).items())
    for listing in others:
        with visited(scope, listing) as other:
            found += _wishes(scope, other).items() if other else ()
    return _united(found)


def _wishes(scope: Scope, log: Log) -> _Wishes:
    def read() -> _Wishes:
        asked = fold_of(scope, log).slots.forgettings()
        return _united([((each.time, each.key), frozenset(each.values)) for each in asked if each.time])

    return log.cached("wishes", read)


def _united(found: Sequence[tuple[tuple[datetime, str], frozenset[str]]]) -> _Wishes:
    wishes: _Wishes = {}
    for request, values in found:
        wishes[request] = values | wishes.get(request, values)
    return wishes


def _tell(scope: Scope, log: Log, wishes: _Wishes, updated_at: datetime | None) -> None:
    generation = log.cursor.generation
    news = {request: values for request, values in wishes.items() if (request, values) not in log.told}

    def change() -> Write | None:
        if log.cursor.generation != generation:
            return None
        own, fold = _wishes(scope, log), fold_of(scope, log)
        copies = (_copy(scope, log, fold, request, values, own) for request, values in sorted(news.items()))
        return Write([copy for copy in copies if copy and copy.id not in log.by_id], log.head, updated_at)

    if news and generation:
        log.write(scope.resources.open_backend(), change)
        log.told.update(news.items())


def _copy(
    scope: Scope, log: Log, fold: Fold, request: tuple[datetime, str], values: frozenset[str], own: _Wishes
) -> Record | None:
    """The record that forgets the same in another log, anchored where that log stood at the time."""
    time, key = request
    length = bisect_right(fold.entries, time.timestamp(), key=lambda entry: entry.time)
    items = [
        item.value for item in fold.slots.versions(length) if item.created_at and item.created_at <= time
    ]
    if not (length or items):
        return None
    said = "\n".join([*items, *(entry.text for entry in fold.entries[:length])])
    text = squashed(said)
    held = [
        value
        for value in sorted(values - own.get(request, frozenset()))
        if any(
            echo.letters in text and echo.spans(said)
            for echo in echoes(value, name_of(key), sole_value(value))
        )
    ]
    if not held and (not key or request in own):
        return None
    parent = fold.entries[length - 1].record.id if length else ROOT
    noted = {"op": "forget", "by": "application", "key": key, "values": held}
    record = scope.derived("fact", parent, id=record_id(parent, [noted, time.isoformat()]), metadata=noted)
    return replace(record, session=log.key.session, created_at=time)
