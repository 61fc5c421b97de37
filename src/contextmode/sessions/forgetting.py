"""Recording each forgetting, passing it on to the user's other sessions, and undoing it.

A forgetting is copied into each log that it touches, so that it outlives the session where it was asked
for. A copy holds only what its own log does: erasing the origin leaves nothing of it behind. It reaches what
had arrived when it did, whatever times the messages carry.
"""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from contextmode.errors import ContextModeError
from contextmode.memory.forget_requests import Target
from contextmode.memory.forgetting import fields_of
from contextmode.memory.masks import Forgetting
from contextmode.memory.reach import Reach
from contextmode.memory.value_variants import variants
from contextmode.memory.voice import own_words
from contextmode.records import ROOT, Record, record_id
from contextmode.sessions.contents import SHARED
from contextmode.sessions.log import Log, Write
from contextmode.sessions.scope import Scope, now
from contextmode.sessions.user import fold_of, sessions_of, visited
from contextmode.state.fold import Fold
from contextmode.stores.backend import Key, Listing
from contextmode.text.normalise import squashed
from contextmode.text.requests import asks_to_erase
from contextmode.text.subjects import attribute_of


class _Request(NamedTuple):
    source: str
    by: str
    key: str
    target: Target
    values: tuple[tuple[str, str], ...]
    """What it reached where it was asked for, each with its key's name."""
    arrived: datetime
    is_found: bool
    """Whether it found what it names where it was asked for."""
    guesses: bool = False


def share_forgetting(scope: Scope, fresh: Sequence[Record] = ()) -> list[Listing]:
    """Finish whatever any of the user's sessions has been asked to forget, and return the other sessions.

    `fresh` are messages that have only just been stored.
    """
    with scope.opened() as log:
        user = log.user or scope.user
        _record(scope, log, None, {record.id for record in fresh})
        is_pending = bool(user and _pending(scope, log))
    if user is None:
        return []
    if is_pending:
        _share(scope, user, scope.key)
    others = sessions_of(scope, user)
    for listing in others:  # Another worker may have stopped half way, or an earlier release stored it.
        with visited(scope, listing) as other:
            if other:
                _record(scope, other, listing.updated_at, set())
            is_pending = bool(other and _pending(scope, other))
        if is_pending:
            _share(scope, user, listing.key)
    return others


def share_if_asked(scope: Scope, stored: Sequence[Record]) -> None:
    """Act on a request to forget as soon as it is stored: its session may be pruned before any prompt."""
    said = (record.content for record in stored if record.role == "user")
    if scope.policy.forget_by_chat and any(asks_to_erase(own_words(text)) for text in said):
        with suppress(ContextModeError):  # The message is stored, and the next prompt tries again.
            share_forgetting(scope, stored)


def forgetting_record(scope: Scope, log: Log, key: str, target: Target, reach: Reach) -> Record:
    """The application's request, at the head."""
    record = scope.derived("fact", log.head)
    fields = fields_of(record.id, "application", key, target, reach, log.head)
    return replace(record, metadata=fields | {"agent": scope.agent})


def restore(scope: Scope, source: str) -> None:
    """Undo a forgetting in every session that it has reached."""
    share_forgetting(scope)
    with scope.opened() as log:
        user = log.user or scope.user
        found = _restore(scope, log, source, None)
    for listing in sessions_of(scope, user) if user else ():
        with visited(scope, listing) as other:
            found |= other is not None and _restore(scope, other, source, listing.updated_at)
    if not found:
        raise ContextModeError(
            'No forgetting has this source. Give that of a "forgotten" change in changes().'
        )


def _restore(scope: Scope, log: Log, source: str, updated_at: datetime | None) -> bool:
    def asked() -> list[Forgetting]:
        found = fold_of(scope, log).memory.forgettings()
        return [each for each in found if each.moment.source == source and each.by != "expiry"]

    def change() -> Write | None:
        noted = {"op": "restore", "by": "application", "request": source}
        record = replace(scope.derived("fact", log.head, metadata=noted), session=log.key.session)
        return Write([record], log.head, updated_at) if any(not each.restored for each in asked()) else None

    log.write(scope.resources.open_backend(), change)
    return bool(asked())


def _unrecorded(scope: Scope, log: Log) -> list[Forgetting]:
    def read() -> list[Forgetting]:
        found = fold_of(scope, log).memory.forgettings()
        recorded = {each.moment.source for each in found if each.recorded}
        return [each for each in found if each.moment.source not in recorded]

    return log.cached(("unrecorded", scope.policy.forget_by_chat), read)


def _record(scope: Scope, log: Log, updated_at: datetime | None, fresh: set[str]) -> None:
    """Keep what was read in the messages, so that no later change of rules can bring the text back."""

    def records() -> Iterator[Record]:
        for each in _unrecorded(scope, log):
            source = each.moment.source
            noted = fields_of(source, each.by, each.key, each.target, each.reach, source)
            record = scope.derived("fact", source, id=record_id(source, "forget"), metadata=noted)
            # Of a message that was stored earlier, only its own time is known.
            arrived = now() if source in fresh else each.moment.time
            yield replace(record, session=log.key.session, created_at=arrived)

    if _unrecorded(scope, log):
        log.write(scope.resources.open_backend(), lambda: Write([*records()], log.head, updated_at))


def _pending(scope: Scope, log: Log) -> list[_Request]:
    def read() -> list[_Request]:
        asked = (
            each for each in fold_of(scope, log).memory.forgettings() if each.recorded and not each.restored
        )
        found = [
            _Request(
                source,
                each.by,
                each.key,
                each.target,
                tuple((value, name) for value, name, _ in each.reach.values),
                time,
                each.reach.is_found(each.moment.at - 1),
            )
            for each in asked
            if (source := each.moment.source) not in log.shared and (time := each.moment.time)
        ]
        return [*{each.source: each for each in reversed(found)}.values()][::-1]

    return log.cached("pending", read) if log.applied else []


def _mark_shared(scope: Scope, log: Log, requests: list[_Request], updated_at: datetime | None) -> None:
    def change() -> Write | None:
        waiting = {each.source for each in _pending(scope, log)}
        refs = tuple(each.source for each in requests if each.source in waiting)
        record = replace(scope.derived("usage", log.head, role=SHARED, refs=refs), session=log.key.session)
        return Write([record], log.head, updated_at) if refs else None

    log.write(scope.resources.open_backend(), change)


def _share(scope: Scope, user: str, origin: Key) -> None:
    """Pass on what one session has been asked, and then note there that it is done."""
    listings = sessions_of(replace(scope, key=origin._replace(session="")), user)
    if not (own := next((each for each in listings if each.key == origin), None)):
        return
    with visited(scope, own) as log:
        requests = _pending(scope, log) if log else []
    for request in requests:
        # One session may know the value of a forgotten key, and another only repeat it.
        values, is_found = dict.fromkeys(request.values), request.is_found
        for listing in listings:
            with visited(scope, listing) as log:
                reach = _reach(fold_of(scope, log), listing, request)[1] if log else Reach()
                values |= dict.fromkeys((value, name) for value, name, _ in reach.values)
                is_found |= bool(reach) or (listing != own and _knows(scope, log, request))
        for listing in listings:  # A guess is made in one session only: the latest where it finds anything.
            with visited(scope, listing) as log:
                if log:
                    _tell(
                        scope,
                        log,
                        listing,
                        request._replace(values=tuple(values), guesses=not is_found),
                        origin,
                    )
                is_found |= listing != own and _knows(scope, log, request)
    with visited(scope, own) as log:
        if log:
            _mark_shared(scope, log, requests, own.updated_at)


def _knows(scope: Scope, log: Log | None, request: _Request) -> bool:
    told = fold_of(scope, log).memory.forgettings() if log else ()
    return any(each.moment.source == request.source for each in told)


def _reach(fold: Fold, listing: Listing, request: _Request) -> tuple[int, Reach]:
    """How many of a session's messages came before the request, and what it reaches in them."""
    length = len(fold.entries)
    told = [each for each in fold.memory.forgettings() if each.moment.source == request.source]
    if told:
        length = told[0].moment.at
    elif listing.updated_at > request.arrived:  # It was passed on late, so the messages' times must tell.
        length = bisect_right(fold.entries, request.arrived.timestamp(), key=lambda entry: entry.time)
    items = [item for item in fold.memory.versions(length) if item.by == "application"]
    if not length and not any(item.created_at and item.created_at <= request.arrived for item in items):
        return 0, Reach()
    reach = Reach() if told else fold.memory.forgetter.reach(replace(request.target, values=()), length)
    if request.guesses and not told:
        reach = fold.memory.forgetter.guess(request.target, length)
    said = "\n".join([*(item.value for item in items), *(entry.text for entry in fold.entries[:length])])
    letters = squashed(said)
    known = {value for each in (reach, *(each.reach for each in told)) for value, _, _ in each.values}
    for value, name in (each for each in request.values if each[0] not in known):
        # Only as this log spells it, which may be a part.
        found = (
            said[slice(*span)]
            for each in variants(value, name)
            if each.letters in letters
            for span in each.spans(said)[:1]
        )
        reach.values += [
            (each, attribute_of(name) or "", -1) for each in dict.fromkeys(found) if each not in known
        ]
    return length, reach


def _tell(scope: Scope, log: Log, listing: Listing, request: _Request, origin: Key) -> None:
    def change() -> Write | None:
        if log.cursor.generation != listing.cursor.generation:
            return None
        fold = fold_of(scope, log)
        length, reach = _reach(fold, listing, request)
        if not reach:
            return None
        parent = fold.entries[length - 1].record.id if length else ROOT
        # A topic is in the words of the origin, and so stays there.
        target = replace(request.target, topics=(), values=(), words="")
        noted = fields_of(request.source, "application", request.key, target, reach, parent) | {
            "copy": log.key != origin
        }
        record = scope.derived("fact", parent, metadata=noted)
        copy = replace(record, session=log.key.session, created_at=request.arrived)
        return Write([copy], log.head, listing.updated_at)

    log.write(scope.resources.open_backend(), change)
