"""Whose conversation a call is about, and with which settings. It is an argument, never shared state."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from contextmode.errors import ContextModeError, StoreError
from contextmode.formats import format_named
from contextmode.formats.format import Format
from contextmode.models.runner import Workers
from contextmode.policy import Policy
from contextmode.records import Kind, Message, Record
from contextmode.sessions.log import Log, Write
from contextmode.sessions.registry import Registry
from contextmode.stores.backend import Backend, Cursor, Key


@dataclass
class Resources:
    """What all sessions of one store have in common."""

    backend: Backend
    registry: Registry
    workers: Workers
    savers: Workers = field(default_factory=lambda: Workers("snapshots", 1, awaited=True))
    closed: bool = False

    def open_backend(self) -> Backend:
        if self.closed:
            raise StoreError("The store is closed. Open a new one.")
        return self.backend


@dataclass(frozen=True, kw_only=True)
class Scope:
    resources: Resources
    key: Key
    policy: Policy
    knowledge: Any = None
    user: str | None = None
    format: str | None = None
    system: list[Message] | None = None
    """What the session was opened with. It returns if the session is erased and then used again."""
    agent: str = ""
    reads: frozenset[str] | None = None
    writes: frozenset[str] | None = None

    @contextmanager
    def opened(self, trusted: Cursor | None = None) -> Iterator[Log]:
        """The log, locked and up to date. A writer may trust a cursor: if it is old, the append says so."""
        backend = self.resources.open_backend()
        with self.resources.registry.locked(self.key) as log:
            if log.cursor != trusted:
                log.refresh(backend)
            self._check(log)
            yield log

    def write(self, log: Log, change: Callable[[], Write | None]) -> None:
        def checked() -> Write | None:
            self._check(log)
            return change()

        log.write(self.resources.open_backend(), checked, self.user)

    def shape(self, log: Log) -> Format:
        return format_named(log.format or self.format or "chat")

    def derived(self, kind: Kind, parent: str, *, id: str | None = None, **fields: Any) -> Record:
        id = id or os.urandom(16).hex()
        return Record(id=id, parent=parent, kind=kind, session=self.key.session, created_at=now(), **fields)

    def _check(self, log: Log) -> None:
        name = self.key.session
        if None not in (self.user, log.user) and self.user != log.user:
            raise ContextModeError(f"Session {name!r} belongs to another user. Give this user's a new id.")
        if None not in (self.format, log.format) and self.format != log.format:
            raise ContextModeError(
                f"Session {name!r} is in the {log.format} format, not {self.format}, and messages are "
                "never converted. Start a new session."
            )


def now() -> datetime:
    return datetime.now(UTC)
