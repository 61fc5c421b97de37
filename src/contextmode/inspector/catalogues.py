"""What can be inspected: conversations from files, and a store's sessions. No conversation is changed."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import lru_cache
from itertools import filterfalse
from typing import Any, NamedTuple, Protocol
from urllib.parse import quote, unquote

from contextmode.comparison.transcripts import Player, Transcript
from contextmode.compose.prompt import Prompt
from contextmode.errors import ContextModeError
from contextmode.formats.format import Format
from contextmode.policy import Policy
from contextmode.records import Record
from contextmode.sessions import Store
from contextmode.sessions.reading import StoreReader
from contextmode.sessions.user import is_memory
from contextmode.sessions.user_memory import UserMemory
from contextmode.state.fold import Fold
from contextmode.stores.backend import Listing, Tail

_MOST_OPEN = 4
_BUDGET, _AGENTS_BUDGET = 2000, 32_000


class NoSuchSession(ContextModeError):
    def __init__(self, *, by_key: bool = False) -> None:
        super().__init__("There is no such session, or it has no messages. It may have been erased.")
        self.by_key = by_key
        """Whether another API key might see it."""


class Inspected(Protocol):
    """One conversation, from a file or a store."""

    name: str
    format: Format
    records: Sequence[Record]
    """The messages of one of its branches, without the system prompt."""

    @property
    def identity(self) -> Hashable:
        """Tells it from any other that the server has shown, such as an erased one of the same name."""

    @property
    def others(self) -> Mapping[str, str | None]:
        """The names of its user's sessions, by what a line calls each. None is the user's own memory."""

    def tail(self) -> Tail:
        """Its records, of every branch."""

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt: ...

    def fold(self, at: int) -> AbstractContextManager[Fold]:
        """What was known at a length. It is valid while the context lasts."""

    def recorded(self, at: int) -> Record | None:
        """What was noted of the prompt that was really built at a length."""

    def settings(self, at: int) -> tuple[str | None, Sequence[Any] | None]:
        """The model and the tools of the prompt at a length."""

    def forwarded(self, at: int) -> dict[str, Any] | None:
        """The request, if a proxy sent it on as it came."""

    def stamps(self) -> list[str]:
        """For each message, an id that changes if the prompt that ends on it may have."""

    def apart(self) -> "Inspected":
        """The same with a fold of its own. Two readers of one fold would keep dragging it back and forth."""


class Listed(NamedTuple):
    """A row in the page's list of sessions."""

    id: str
    name: str
    details: dict[str, Any]
    tail: Callable[[], Tail]


class Catalogue(Protocol):
    """The conversations that a viewer may see."""

    by_key: bool
    """Whether they are those of the viewer's API key."""

    def listed(self) -> Iterator[Listed]: ...

    def conversation(self, id: str, branch: str | None = None) -> Inspected:
        """`branch` is the id of the last message of an abandoned one."""


def budgeted(policy: Policy, budget: int = _BUDGET) -> Policy:
    """The page has a slider, so a missing budget is no reason to refuse."""
    sized = policy.budget or policy.history_budget or policy.model or policy.context_window
    return policy if sized or policy.allocation == "strict" else policy.replace(budget=budget)


class Files:
    by_key = False

    def __init__(self, transcripts: Sequence[Transcript], policy: Policy, knowledge: Any = None) -> None:
        self._transcripts = {each.name: each for each in transcripts if each.records}
        self._opened = lru_cache(_MOST_OPEN)(lambda each: _InspectedFile(each, policy, knowledge))

    def listed(self) -> Iterator[Listed]:
        return map(self._listed, self._transcripts.values())

    def conversation(self, id: str, branch: str | None = None) -> Inspected:
        if id not in self._transcripts:
            raise NoSuchSession
        return self._opened(self._transcripts[id])

    def _listed(self, transcript: Transcript) -> Listed:
        details = {"messages": len(transcript.records), "title": transcript.title}
        return Listed(transcript.name, transcript.name, details, lambda: _tail(transcript))


def _tail(transcript: Transcript) -> Tail:
    return Tail(transcript.records, head=transcript.records[-1].id)


class _InspectedFile:
    def __init__(self, transcript: Transcript, policy: Policy, knowledge: Any) -> None:
        self.name, self.format, self.records = transcript.name, transcript.format, transcript.records
        self.others: Mapping[str, str | None] = {}
        self.identity: Hashable = transcript
        policy = budgeted(policy, _AGENTS_BUDGET if transcript.from_agent else _BUDGET)
        self._policy = policy.replace(model=policy.model or transcript.model)
        self._knowledge = knowledge
        self._player = Player(transcript, self._policy)

    def prompt(self, at: int, budget: int | None, mode: str | None) -> Prompt:
        with self._player.fold.lock:
            self._player.seek(at)
            return self._player.prompt(self._policy.replace(budget=budget, mode=mode), self._knowledge)

    @contextmanager
    def fold(self, at: int) -> Iterator[Fold]:
        with self._player.fold.lock:
            yield self._player.seek(at)

    def recorded(self, at: int) -> None:
        return None

    def tail(self) -> Tail:
        return _tail(self._player.transcript)

    def settings(self, at: int) -> tuple[str | None, Sequence[Any] | None]:
        return self._policy.model, self._player.transcript.tools

    def forwarded(self, at: int) -> None:
        return None

    def stamps(self) -> list[str]:
        return [record.id for record in self.records]

    def apart(self) -> Inspected:
        return _InspectedFile(self._player.transcript, self._policy, self._knowledge)


class Sessions:
    """The sessions of the store's tenant. `every_tenant` is for someone who holds the database itself."""

    def __init__(self, store: Store, *, every_tenant: bool = False, by_key: bool = False) -> None:
        self._store, self._reader = store, StoreReader(store)
        self.every_tenant, self.by_key = every_tenant, by_key

    def listed(self) -> Iterator[Listed]:
        listings = self._reader.listings(every_tenant=self.every_tenant)
        return map(self._listed, filterfalse(is_memory, listings))

    def memory(self, user: str, tenant: str) -> UserMemory:
        """Only someone who sees every tenant can choose one."""
        return (self._store.for_tenant(tenant) if self.every_tenant else self._store).memory(user)

    def conversation(self, id: str, branch: str | None = None) -> Inspected:
        prefix, _, rest = id.partition("/")
        name, tenant = (rest, unquote(prefix)) if self.every_tenant else (id, None)
        session = self._reader.session(name, tenant, branch)
        if not session.records:  # It may have been rewound to its start.
            said = [record for record in session.tail().records if record.chained]
            if not said:
                raise NoSuchSession(by_key=self.by_key)
            return self._reader.session(name, tenant, said[-1].id)
        return session

    def id_of(self, name: str, tenant: str) -> str:
        return f"{quote(tenant, safe='')}/{name}" if self.every_tenant else name

    def _listed(self, listing: Listing) -> Listed:
        tenant, name = listing.key
        details = {"user": listing.user, "updated_at": listing.updated_at.isoformat()}
        if self.every_tenant:
            details["tenant"] = tenant
        return Listed(self.id_of(name, tenant), name, details, lambda: self._reader.tail(listing))
