"""The stateful front door: it keeps the history."""

import os
import time
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Self, overload

from contextmode import stores
from contextmode.errors import ContextModeError
from contextmode.formats.fields import described
from contextmode.knowledge import as_knowledge
from contextmode.knowledge.ownership import erase_documents
from contextmode.models.runner import Workers
from contextmode.policy import Policy
from contextmode.sessions import arguments, vectors, writing
from contextmode.sessions.forgetting import share_forgetting
from contextmode.sessions.prompts import Options
from contextmode.sessions.pruning import prune
from contextmode.sessions.registry import Registry
from contextmode.sessions.scope import Resources, Scope, now
from contextmode.sessions.session import Session
from contextmode.sessions.underway import note_erasure
from contextmode.sessions.user import is_memory, memory_key
from contextmode.sessions.user_memory import UserMemory
from contextmode.stores.backend import Key
from contextmode.stores.owners import Owner
from contextmode.usage import By, Usage, stored_calls, total, totals

_LAST_SNAPSHOT_SECONDS = 20


@dataclass(frozen=True, slots=True)
class SessionInfo:
    id: str
    user: str | None
    updated_at: datetime


class Store:
    """Conversations in a SQLite file, at a postgresql:// or redis:// URL, or by default in memory.

    One store serves any number of users, threads and tasks. It sees only its own `tenant`'s sessions.
    `cache_bytes` bounds the memory that open sessions take.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        budget: int | None = None,
        model: str | None = None,
        mode: str | None = None,
        policy: Policy | None = None,
        knowledge: Any = None,
        tenant: str = "",
        cache_bytes: int = 256 * 2**20,
    ) -> None:
        if not isinstance(location, str | os.PathLike | None):
            raise ContextModeError(f"A store's location is a path or a URL, not {described(location)}.")
        if type(cache_bytes) is not int or cache_bytes < 0:
            raise ContextModeError(
                f"cache_bytes must be a whole number from 0, not {described(cache_bytes)}."
            )
        self._policy = Options(budget=budget, model=model, mode=mode, policy=policy).applied(Policy())
        self._knowledge = knowledge
        # Refuses a wrong value now, and starts on its vectors.
        as_knowledge(knowledge, self._policy.embedder)
        self._tenant = _tenant(tenant)
        self._location = stores.absolute(location)
        self._resources = Resources(stores.open_backend(location), Registry(cache_bytes), Workers())

    def session(
        self, id: str, *, user: str | None = None, system: Any = None, format: str | None = None
    ) -> Session:
        """The conversation of that id, new or not. What is not given stays as it was stored.

        `user` brings long-term memory, and can be set only once. A new `system` replaces the old.
        """
        format = None if format is None else arguments.format(format)
        return Session(writing.begun(self._scope(id, user=_user(user), format=format), system))

    def memory(self, user: str) -> UserMemory:
        """What is remembered of a user, to list, add to and forget from without a session."""
        key = memory_key(self._tenant, arguments.name("user", user))
        return UserMemory(self._scope(key.session, user=user))

    def for_tenant(self, tenant: str) -> Self:
        """The same store, connections and caches, as another tenant sees it."""
        view = copy(self)
        view._tenant = _tenant(tenant)
        return view

    def sessions(self, user: str | None = None) -> list[SessionInfo]:
        """All conversations or one user's, the most recently written first."""
        listings = self._resources.open_backend().sessions(self._tenant, _user(user))
        return [
            SessionInfo(each.key.session, each.user, each.updated_at)
            for each in listings
            if not is_memory(each)
        ]

    def erase(self, id: str | None = None, *, user: str | None = None) -> int:
        """Delete a session, or all of a user's, for good and with all that was derived. Returns how many.

        What `memory(user)` has stored goes with the user, and counts as one. Their documents go too.
        """
        if (id is None) == (user is None):
            raise ContextModeError("Give erase either a session's id or user=.")
        backend = self._resources.open_backend()
        if user is not None:  # Before the listing, so that a session is either in it or learns of this.
            note_erasure(backend, memory_key(self._tenant, arguments.name("user", user)))
        ids = (
            [id]
            if id is not None
            else [each.key.session for each in backend.sessions(self._tenant, _user(user))]
        )
        scopes = [*map(self._scope, ids)]
        # First, since a repeated call would no longer know the user's sessions.
        owners = [Owner(self._tenant, session=scope.key.session) for scope in scopes]
        self._erase_documents(owners if user is None else [*owners, Owner(self._tenant, user)])
        erased = 0
        for scope in scopes:
            with suppress(ContextModeError):  # A damaged session must still be erasable.
                vectors.forget(scope)
                if user is None:  # What was forgotten here stays forgotten in the user's other sessions.
                    share_forgetting(scope)
            note_erasure(backend, scope.key)
            erased += backend.erase(scope.key)
            self._resources.registry.discard(scope.key)
        return erased

    def prune(self, older_than: timedelta) -> int:
        """Erase the sessions that have not been written for so long. Returns how many.

        What `memory(user)` has stored stays for as long as any of that user's sessions does.
        """
        if not isinstance(older_than, timedelta) or not timedelta() <= older_than < timedelta(days=500_000):
            raise ContextModeError(
                f"older_than must be an age such as timedelta(days=30), not {older_than!r:.60}."
            )
        erased = prune(
            self._resources.open_backend(), now() - older_than, self._tenant, after=self._erase_documents
        )
        if erased:
            self._resources.registry.clear()
        return erased

    @overload
    def usage(self) -> Usage: ...
    @overload
    def usage(self, by: By) -> dict[Any, Usage]: ...
    def usage(self, by: By | None = None) -> Usage | dict[Any, Usage]:
        """Tokens and cost beside the whole history's: in total, or by "session" or "model"."""
        backend = self._resources.open_backend()
        made = stored_calls(backend, backend.sessions(self._tenant), self._policy)
        return total(made) if by is None else totals(made, by)

    def wait(self, timeout: float | None = None) -> bool:
        """Wait for helpers' summaries and facts, and for snapshots. Returns whether they ended in time."""
        began = time.monotonic()
        if not self._resources.workers.wait(timeout):
            return False
        return self._resources.savers.wait(None if timeout is None else began + timeout - time.monotonic())

    def close(self) -> None:
        """Helpers' unfinished work is dropped, and done when a later turn asks for it again."""
        resources = self._resources
        if not resources.closed:
            # Or a worker that lives for one turn would write none.
            resources.savers.wait(_LAST_SNAPSHOT_SECONDS)
            resources.savers.drop_waiting()
            resources.closed = True
            resources.workers.drop_waiting()
            resources.registry.clear()
            resources.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _erase_documents(self, owners: list[Owner]) -> None:
        erase_documents(owners, self._location, self._knowledge)

    def _scope(self, id: str, **fields: Any) -> Scope:
        key = Key(self._tenant, arguments.name("A session's id", id))
        return Scope(
            resources=self._resources, key=key, policy=self._policy, knowledge=self._knowledge, **fields
        )


def _tenant(tenant: Any) -> str:
    return "" if tenant == "" else arguments.name("tenant", tenant)


def _user(user: Any) -> str | None:
    return None if user is None else arguments.name("user", user)
