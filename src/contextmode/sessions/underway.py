"""What can happen to a session between a question and its reply: others write to it, or it is erased.

An erased session has lost its generation, which tells a writer. A session that did not exist yet had none to
lose, so an erasure also leaves its time in the store. The eraser notes that first and then looks for
sessions; the writer looks for the note again after writing. Whichever is first, one of them sees the other.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

from contextmode.errors import StoreError
from contextmode.records import ROOT, Record
from contextmode.sessions.log import Log, Write
from contextmode.sessions.scope import Scope, now
from contextmode.sessions.user import memory_key
from contextmode.stores.backend import Backend, Key, Listing, NotesErasures


def note_erasure(backend: Backend, key: Key) -> None:
    """Of a session, or under `memory_key` of a user."""
    with suppress(StoreError):  # A full store takes no note, and erasing is how it gets room.
        if isinstance(backend, NotesErasures):
            backend.note_erasure(key)


class Underway:
    """How a session stood when a reply was asked for."""

    def __init__(self, scope: Scope, log: Log, arrived: datetime) -> None:
        self._scope = scope
        self._cursor = log.cursor
        self.head = log.head
        self.arrived = arrived
        keys = [] if log.cursor.generation else [scope.key]
        keys += [memory_key(scope.key.tenant, scope.user)] if scope.user and not log.user else []
        self._noted = {key: self._erased_at(key) for key in keys}
        # It may have waited for its turn. Only this comparison depends on the workers' clocks.
        self._missed = any(arrived.timestamp() < at <= time.time() for at in self._noted.values())

    def stored_since(self, log: Log) -> list[Record]:
        """The messages that others have added meanwhile, and that lead to the head."""
        return [each for each in log.records[self._cursor.length :] if each.chained and log.depth(each.id)]

    def has_moved(self, log: Log) -> bool:
        """A head that a failover has taken back did not move on."""
        return log.head != self.head and (self.head == ROOT or self.head in log.by_id)

    def write(self, log: Log, change: Callable[[], Write]) -> bool:
        """False, and nothing stays, if there was an erasure: the reply may repeat what was erased."""
        erased = False

        def checked() -> Write | None:
            nonlocal erased
            erased = self._cursor.generation not in ("", log.cursor.generation) or self._is_noted()
            return None if erased else change()

        self._scope.write(log, checked)
        if not erased and self._is_noted():
            resources = self._scope.resources
            resources.open_backend().erase_unchanged([Listing(log.key, log.user, log.cursor, now())])
            resources.registry.discard(log.key)
            return False
        return not erased

    def _is_noted(self) -> bool:
        return self._missed or any(self._erased_at(key) not in (0, at) for key, at in self._noted.items())

    def _erased_at(self, key: Key) -> float:
        backend = self._scope.resources.open_backend()
        return backend.erased_at(key) if isinstance(backend, NotesErasures) else 0
