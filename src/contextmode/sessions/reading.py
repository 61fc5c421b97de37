"""Looking at stored sessions without writing to them.

It goes round `Session`, some of whose reading methods pass forgettings on to other sessions.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from contextmode.compose.prompt import Prompt
from contextmode.errors import ContextModeError
from contextmode.memory import Item
from contextmode.records import Record
from contextmode.sessions.log import Log
from contextmode.sessions.prompts import Options
from contextmode.sessions.registry import Registry
from contextmode.sessions.replay import past_slots, replayed
from contextmode.sessions.scope import Scope
from contextmode.sessions.store import Store
from contextmode.stores.backend import Cursor, Listing

_APART_BYTES = 128 * 2**20


class StoreReader:
    def __init__(self, store: Store) -> None:
        self._store = store

    def listings(self, *, every_tenant: bool) -> Iterator[Listing]:
        store = self._store
        return store._resources.open_backend().sessions(None if every_tenant else store._tenant)

    def records(self, listing: Listing) -> Sequence[Record]:
        """The whole log, read past the cache."""
        return self._store._resources.open_backend().read(listing.key, Cursor()).records

    def session(self, id: str, tenant: str | None = None) -> "SessionReader":
        store = self._store if tenant is None else self._store.for_tenant(tenant)
        return SessionReader(store._scope(id))


class SessionReader:
    """A session's messages as they stood when it was opened, and the prompt at each of them."""

    def __init__(self, scope: Scope) -> None:
        self.name = scope.key.session
        self._scope = scope
        with scope.opened() as log:
            self.format = scope.shape(log)
            self.records: Sequence[Record] = list(log.chain)

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt:
        return replayed(self._scope_at(at), at, Options(budget=budget, mode=mode))

    def slots(self, at: int) -> list[Item]:
        scope = self._scope_at(at)
        with self._opened(at) as log:
            return past_slots(scope, log, at)

    def recorded(self, at: int) -> Record | None:
        with self._opened(at) as log:
            return next(
                (r for r in reversed(log.anchored(self.records[at - 1].id)) if r.role == "prompt"), None
            )

    def apart(self) -> "SessionReader":
        resources = replace(self._scope.resources, registry=Registry(_APART_BYTES))
        return SessionReader(replace(self._scope, resources=resources))

    def _scope_at(self, at: int) -> Scope:
        """That of the agent which last asked for a prompt there."""
        record = self.recorded(at)
        return replace(self._scope, agent=record.metadata["agent"]) if record else self._scope

    @contextmanager
    def _opened(self, at: int) -> Iterator[Log]:
        with self._scope.opened() as log:
            if log.depth(self.records[at - 1].id) != at:
                raise ContextModeError("The session has been rewound or erased meanwhile. Reload the page.")
            yield log
