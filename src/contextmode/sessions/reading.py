"""Looking at stored sessions without writing to them.

It goes round `Session`, some of whose reading methods pass forgettings on to other sessions.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.errors import ContextModeError
from contextmode.records import Record
from contextmode.sessions.log import Log
from contextmode.sessions.prompts import Options
from contextmode.sessions.registry import Registry
from contextmode.sessions.replay import PastTurn, replayed
from contextmode.sessions.scope import Scope
from contextmode.sessions.store import Store
from contextmode.sessions.user import is_memory, logs_of
from contextmode.state.fold import Fold
from contextmode.stores.backend import Cursor, Listing, Tail

_APART_BYTES = 128 * 2**20


class StoreReader:
    def __init__(self, store: Store) -> None:
        self._store = store

    def listings(self, *, every_tenant: bool) -> Iterator[Listing]:
        store = self._store
        return store._resources.open_backend().sessions(None if every_tenant else store._tenant)

    def tail(self, listing: Listing) -> Tail:
        """The whole log, read past the cache."""
        return self._store._resources.open_backend().read(listing.key, Cursor())

    def session(self, id: str, tenant: str | None = None, branch: str | None = None) -> "SessionReader":
        store = self._store if tenant is None else self._store.for_tenant(tenant)
        return SessionReader(store._scope(id), branch)


class SessionReader:
    """A branch of a session as it stood when it was opened, and the prompt at each of its messages."""

    def __init__(self, scope: Scope, branch: str | None = None) -> None:
        """`branch` is the id of the last message. Without one, or if it is unknown, that is the head."""
        self.name = scope.key.session
        self._scope = scope
        with scope.opened() as log:
            self.format, self.user, self.identity = scope.shape(log), log.user, (scope.key, log.identity)
            known = branch and branch in log.by_id and log.by_id[branch].chained
            self.records: Sequence[Record] = log.line(log.branch(branch if branch and known else log.head))

    def tail(self) -> Tail:
        """The whole log, with every branch."""
        with self._scope.opened() as log:
            return Tail(list(log.records), log.cursor, log.head, log.user)

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt:
        return replayed(self._scope_at(at), at, Options(budget=budget, mode=mode), self.records[at - 1].id)

    @contextmanager
    def fold(self, at: int) -> Iterator[Fold]:
        with self._turn(at) as (log, turn):
            yield turn.fold(log)

    def settings(self, at: int) -> tuple[str | None, Sequence[Any] | None]:
        """The model and the tools of the prompt at a length."""
        with self._turn(at) as (_, turn):
            return turn.scope.policy.model, turn.arguments["tools"]

    def forwarded(self, at: int) -> dict[str, Any] | None:
        with self._turn(at) as (log, turn):
            return turn.forwarded(log)

    def recorded(self, at: int) -> Record | None:
        with self._opened(at) as log:
            return next(
                (r for r in reversed(log.anchored(self.records[at - 1].id)) if r.role == "prompt"), None
            )

    def stamps(self) -> list[str]:
        """For each message, an id that changes if the prompt that ends on it may have."""
        with self._scope.opened() as log:
            return [(log.anchored(record.id) or [record])[-1].id for record in self.records]

    @cached_property
    def others(self) -> Mapping[str, str | None]:
        """The names of the user's sessions, by their identity. None is the user's own memory."""
        logs = logs_of(replace(self._scope, user=self.user)) if self.user else ()
        return {log.identity: None if is_memory(listing) else listing.key.session for listing, log in logs}

    def apart(self) -> "SessionReader":
        resources = replace(self._scope.resources, registry=Registry(_APART_BYTES))
        return SessionReader(replace(self._scope, resources=resources), self.records[-1].id)

    def _scope_at(self, at: int) -> Scope:
        """That of the agent which last asked for a prompt there."""
        record = self.recorded(at)
        return replace(self._scope, agent=record.metadata["agent"]) if record else self._scope

    @contextmanager
    def _turn(self, at: int) -> Iterator[tuple[Log, PastTurn]]:
        scope = self._scope_at(at)
        with self._opened(at) as log:
            yield log, PastTurn(scope, log, self.records[at - 1].id, Options())

    @contextmanager
    def _opened(self, at: int) -> Iterator[Log]:
        with self._scope.opened() as log:
            if at > len(self.records) or self.records[at - 1].id not in log.by_id:
                raise ContextModeError("The session has been erased meanwhile. Reload the page.")
            yield log
