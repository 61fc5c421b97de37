"""What can be inspected: conversations from files, and a store's sessions. Both are only ever read."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, unquote

from contextmode.comparison.talks import Player, Talk
from contextmode.compose.prompt import Prompt
from contextmode.errors import ContextModeError
from contextmode.formats.view import Format
from contextmode.policy import Policy
from contextmode.records import Record
from contextmode.sessions import Store
from contextmode.sessions.log import Log
from contextmode.sessions.prompts import Options
from contextmode.sessions.registry import Registry
from contextmode.sessions.replay import _PastTurn, replayed
from contextmode.sessions.scope import Scope
from contextmode.state.slots import Item
from contextmode.stores.backend import Cursor, Listing

_OPEN_TALKS = 4
_APART_BYTES = 128 * 2**20


class NoSuchSession(ContextModeError):
    def __init__(self) -> None:
        super().__init__("There is no such session, or it has no messages. It may have been erased.")


class Subject(Protocol):
    name: str
    format: Format
    records: Sequence[Record]
    """Its messages, without the system prompt."""

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt: ...

    def slots(self, at: int) -> list[Item]: ...

    def recorded(self, at: int) -> Record | None:
        """What was noted of the prompt that was really built at a length."""

    def apart(self) -> "Subject":
        """The same with a fold of its own. Two readers of one fold would keep dragging it back and forth."""


class Listed(NamedTuple):
    id: str
    name: str
    facts: dict[str, Any]
    records: Callable[[], Sequence[Record]]


class Library(Protocol):
    def listed(self) -> Iterator[Listed]: ...

    def subject(self, id: str) -> Subject: ...


class Files:
    def __init__(self, talks: Sequence[Talk], policy: Policy, knowledge: Any = None) -> None:
        self._talks = {talk.name: talk for talk in talks if talk.records}
        self._opened = lru_cache(_OPEN_TALKS)(lambda talk: _Filed(talk, policy, knowledge))

    def listed(self) -> Iterator[Listed]:
        return map(self._listed, self._talks.values())

    def subject(self, id: str) -> Subject:
        if id not in self._talks:
            raise NoSuchSession
        return self._opened(self._talks[id])

    def _listed(self, talk: Talk) -> Listed:
        return Listed(talk.name, talk.name, {"messages": len(talk.records)}, lambda: talk.records)


class _Filed:
    def __init__(self, talk: Talk, policy: Policy, knowledge: Any) -> None:
        self.name, self.format, self.records = talk.name, talk.format, talk.records
        self._policy = policy.replace(model=policy.model or talk.model)
        self._knowledge = knowledge
        self._player = Player(talk, self._policy)

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt:
        with self._player.fold.lock:
            self._player.seek(at)
            return self._player.prompt(self._policy.replace(budget=budget, mode=mode), self._knowledge)

    def slots(self, at: int) -> list[Item]:
        with self._player.fold.lock:
            return self._player.seek(at).slots.versions(at)

    def recorded(self, at: int) -> None:
        return None

    def apart(self) -> Subject:
        return _Filed(self._player.talk, self._policy, self._knowledge)


class Sessions:
    """The sessions of the store's tenant. `every_tenant` is for someone who holds the database itself."""

    def __init__(self, store: Store, *, every_tenant: bool = False) -> None:
        self._store = store
        self._every_tenant = every_tenant

    def listed(self) -> Iterator[Listed]:
        tenant = None if self._every_tenant else self._store._tenant
        return map(self._listed, self._store._resources.open_backend().sessions(tenant))

    def subject(self, id: str) -> Subject:
        if not self._every_tenant:
            return _Stored(self._store._scope(id))
        tenant, _, id = id.partition("/")
        return _Stored(self._store.for_tenant(unquote(tenant))._scope(id))

    def _listed(self, listing: Listing) -> Listed:
        (tenant, name), backend = listing.key, self._store._resources.open_backend()
        facts = {"user": listing.user, "updated_at": listing.updated_at.isoformat()}
        if self._every_tenant:
            facts["tenant"] = tenant
        id = f"{quote(tenant, safe='')}/{name}" if self._every_tenant else name
        return Listed(id, name, facts, lambda: backend.read(listing.key, Cursor()).records)


class _Stored:
    """It goes round `Session`, some of whose reading methods pass forgettings on to other sessions."""

    def __init__(self, scope: Scope) -> None:
        self.name = scope.key.session
        self._scope = scope
        with scope.opened() as log:
            self.format = scope.shape(log)
            self.records: Sequence[Record] = list(log.chain)
        if not self.records:
            raise NoSuchSession

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt:
        return replayed(self._scope_at(at), at, Options(budget=budget, mode=mode))

    def slots(self, at: int) -> list[Item]:
        scope = self._scope_at(at)
        with self._opened(at) as log:
            return _PastTurn(scope, log, at, Options()).fold(log).slots.versions(at)

    def recorded(self, at: int) -> Record | None:
        with self._opened(at) as log:
            return next(
                (r for r in reversed(log.anchored(self.records[at - 1].id)) if r.role == "prompt"), None
            )

    def apart(self) -> Subject:
        resources = replace(self._scope.resources, registry=Registry(_APART_BYTES))
        return _Stored(replace(self._scope, resources=resources))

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
