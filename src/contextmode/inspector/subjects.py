"""What can be inspected: conversations from files, and a store's sessions. Both are only ever read."""

from collections.abc import Callable, Iterator, Sequence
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
from contextmode.sessions.reading import StoreReader
from contextmode.state.slots import Item
from contextmode.stores.backend import Listing

_OPEN_TALKS = 4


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
        self._reader = StoreReader(store)
        self._every_tenant = every_tenant

    def listed(self) -> Iterator[Listed]:
        return map(self._listed, self._reader.listings(every_tenant=self._every_tenant))

    def subject(self, id: str) -> Subject:
        if self._every_tenant:
            tenant, _, name = id.partition("/")
            session = self._reader.session(name, unquote(tenant))
        else:
            session = self._reader.session(id)
        if not session.records:
            raise NoSuchSession
        return session

    def _listed(self, listing: Listing) -> Listed:
        tenant, name = listing.key
        facts = {"user": listing.user, "updated_at": listing.updated_at.isoformat()}
        if self._every_tenant:
            facts["tenant"] = tenant
        id = f"{quote(tenant, safe='')}/{name}" if self._every_tenant else name
        return Listed(id, name, facts, lambda: self._reader.records(listing))
