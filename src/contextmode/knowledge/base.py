"""`Knowledge`: documents, kept as passages and searched for a conversation's question."""

import math
import os
import time
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from contextmode.errors import ContextModeError, StoreError
from contextmode.knowledge import files
from contextmode.knowledge.finding import BEST_MATCH, find
from contextmode.knowledge.retriever import Retriever
from contextmode.knowledge.shelf import Progress, Shelf
from contextmode.knowledge.sqlite import SQLiteShelf
from contextmode.knowledge.summaries import Summaries
from contextmode.knowledge.vectors import ShelfVectors
from contextmode.knowledge.wanted import FEW, Wanted, needs_no_passages
from contextmode.models.embedders import Embedder, Setting, embedder_for
from contextmode.passages import Passage
from contextmode.policy import Endpoint, Policy
from contextmode.search.query import Turns, read_query
from contextmode.search.topic import Closeness, Topic
from contextmode.stores.owners import SHARED, Owner
from contextmode.stores.urls import POSTGRES, scheme_of

_MAKERS = "For documents, use Knowledge.from_texts or Knowledge.from_files."
_SECTION_TOKENS, _PASSAGE_TOKENS = 4000, 1000
_FALL_OFF = 0.35
"""Without a limit, `search` keeps passages down to this share of the best score."""


class Knowledge:
    """Documents in memory, in a SQLite file or in PostgreSQL. Safe to share between threads.

    The location may be that of a `Store`. Without `create`, a place that holds no knowledge is an error.
    """

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        embedder: Setting | None = None,
        create: bool = True,
        summariser: Endpoint | Callable[..., Any] | None = None,
    ) -> None:
        if not isinstance(location, str | os.PathLike | None):
            raise ContextModeError(
                f"Knowledge takes a database's path or URL, not a {type(location).__name__}. {_MAKERS}"
            )
        self._embedder = None if embedder is None else embedder_for(embedder)
        self._policy = Policy(summariser=summariser)
        self._shelf = open_shelf(":memory:" if location is None else os.fspath(location), create=create)
        self._vectors: dict[str, ShelfVectors] = {}
        """By model: its own embedder's, or those of the policies that have searched it."""
        self._summaries = Summaries()
        if self._embedder:
            self._vectors_of(self._embedder)
        if summariser:
            self._summaries.write(self._shelf, [*self.sources()], self._policy)

    @classmethod
    def from_texts(cls, texts: Mapping[str, str], *, embedder: Setting | None = None) -> Self:
        """Texts by their source's name, in memory."""
        knowledge = cls(embedder=embedder)
        knowledge.add_texts(texts)
        return knowledge

    @classmethod
    def from_files(cls, *paths: str | os.PathLike[str], embedder: Setting | None = None) -> Self:
        """Files and folders, in memory."""
        knowledge = cls(embedder=embedder)
        knowledge.add_files(*paths)
        return knowledge

    def for_owner(
        self, *, tenant: str | None = None, user: str | None = None, session: str | None = None
    ) -> Self:
        """The same base, as a tenant, a user or a session has it.

        What is added there is theirs. A search finds it, and the wider owners' sources. What is not given
        stays as in this view, and the tenant is otherwise that of a store which names none.
        """
        given = {"tenant": tenant, "user": user, "session": session}
        names = {field: name for field, name in given.items() if name is not None}
        if not names:  # Or a user's id that is missing would make a private document shared.
            raise ContextModeError("Give for_owner a tenant, a user or a session.")
        for field, name in names.items():
            if not isinstance(name, str) or not (name.strip() or (field, name) == ("tenant", "")):
                raise ContextModeError(f"{field} must be a name in a string, not {name!r:.60}.")
        owner = self._shelf.owner
        return self._view(owner._replace(**{"tenant": owner.tenant or "", **names}))

    def add_texts(self, texts: Mapping[str, str]) -> dict[str, int]:
        """Add or replace sources. Returns the number of passages of each."""
        if not isinstance(texts, Mapping):
            raise ContextModeError('Give texts by their source, as in {"returns.md": "…"}.')
        return self._add({source: files.passages_of(source, text) for source, text in texts.items()}, None)

    def add_files(
        self,
        *paths: str | os.PathLike[str],
        progress: Progress | None = None,
        on_skip: files.OnSkip | None = None,
    ) -> dict[str, int]:
        """Add or replace files, and those under folders. If one cannot be read, nothing is added.

        `progress` is called with the passages written so far and their total. `on_skip` is called with each
        path that a folder leaves out and the reason; by default they are logged.
        """
        return self._add(files.read_all(paths, on_skip), progress)

    def remove(self, source: str) -> int:
        """Remove a source, or all under a folder if it ends in "/". Returns how many there were."""
        under = (
            [name for name in self.sources() if name.startswith(source)] if source.endswith("/") else [source]
        )
        return self._shelf.remove(under)

    def erase(self) -> int:
        """Remove all sources of this view's owner, and of its users and sessions. Returns how many."""
        if (owner := self._shelf.owner) == SHARED:
            raise ContextModeError("Say whose documents to erase, as in for_owner(user=…).erase().")
        return self._shelf.erase(self._shelf.owners_within([owner]))

    def sources(self) -> dict[str, int]:
        """Each of the owner's own sources with its number of passages, by name."""
        return self._shelf.sources()

    def search(self, question: str, limit: int | None = None) -> list[Passage]:
        """The passages that answer a question, best first. Without a limit, the few near the best.

        A section that the question names comes whole, or condensed if it is long.
        """
        if limit is not None and (type(limit) is not int or limit < 0):
            raise ContextModeError(f"limit must be a whole number of at least 0, not {limit!r}.")
        if not isinstance(question, str):
            raise ContextModeError("A question must be a string.")
        tokens = max(_SECTION_TOKENS, _PASSAGE_TOKENS * (limit or FEW))
        wanted = Wanted(self._policy.replace(passages=limit), tokens, tokens)
        if limit is not None:
            return self._search([("user", question)], wanted, self._embedder)
        found = self._search([("user", question)], wanted._replace(least=_FALL_OFF), self._embedder)
        return [passage for index, passage in enumerate(found) if index < FEW or passage.score > BEST_MATCH]

    def wait(self, timeout: float | None = None, *, progress: Progress | None = None) -> bool:
        """Wait for the vectors and the summaries. False if time ran out; a failure is raised."""
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        embedded = all(vectors.wait(deadline, progress) for vectors in list(self._vectors.values()))
        return embedded and self._summaries.wait(None if timeout is None else deadline - time.monotonic())

    def close(self) -> None:
        for vectors in list(self._vectors.values()):
            vectors.close()
        self._summaries.close()
        self._shelf.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _view(self, owner: Owner) -> Self:
        view = copy(self)
        view._shelf = self._shelf.of(owner)
        return view

    def _add(self, documents: dict[str, list[Passage]], progress: Progress | None) -> dict[str, int]:
        self._shelf.put(documents, progress)
        for vectors in list(self._vectors.values()):
            vectors.refresh()
        if self._policy.summariser:
            self._summaries.write(self._shelf, [*documents], self._policy)
        return {source: len(passages) for source, passages in documents.items()}

    def _search(self, turns: Turns, wanted: Wanted, embedder: Embedder | None) -> list[Passage]:
        if needs_no_passages(turns, wanted):
            return []
        topic = Topic.of(read_query(turns[-1][1], turns[:-1]))
        shelf = self._shelf.for_search()
        closeness = self._vectors_of(embedder).closeness(topic, shelf) if embedder else Closeness({}, {})
        found = find(shelf, topic, closeness, wanted)
        policy = self._policy if self._policy.summariser else wanted.policy
        if found.condensed and policy.summariser:
            self._summaries.write(shelf, found.condensed, policy)
        return found.passages

    def _vectors_of(self, embedder: Embedder) -> ShelfVectors:
        vectors = self._vectors.get(embedder.name)
        if vectors is None or vectors.embedder is not embedder:
            vectors = self._vectors[embedder.name] = ShelfVectors(self._shelf, embedder)
            vectors.refresh()
        return vectors


@runtime_checkable
class Searchable(Protocol):
    def passages_for(self, turns: Turns, wanted: Wanted) -> list[Passage]:
        """As `Knowledge.search`, for the last of some (role, text) messages, with the others' subject."""


@dataclass(frozen=True)
class _Documents:
    knowledge: Knowledge
    embedder: Embedder | None

    def passages_for(self, turns: Turns, wanted: Wanted) -> list[Passage]:
        return self.knowledge._search(turns, wanted, self.embedder)


def searchable(value: Any, embedder: Setting | None) -> Searchable:
    if isinstance(value, Knowledge):
        if value._embedder is None and embedder is not None:
            return _Documents(value, value._vectors_of(embedder_for(embedder)).embedder)
        return _Documents(value, value._embedder)
    if isinstance(value, Searchable):
        return value
    if callable(value):
        return Retriever(value)
    raise ContextModeError(
        f"knowledge must be a Knowledge or a function, not a {type(value).__name__}. {_MAKERS}"
    )


def open_shelf(place: str, *, create: bool) -> Shelf:
    scheme = scheme_of(place)
    if scheme is None:
        if os.path.isdir(place):
            raise StoreError(f"{place} is a folder, not a database. {_MAKERS}")
        return SQLiteShelf(place, create=create)
    if scheme in POSTGRES:
        from contextmode.knowledge.postgres import PostgresShelf

        return PostgresShelf(place.strip(), create=create)
    raise StoreError(
        f"Knowledge cannot be kept at a {scheme}:// URL. Give a SQLite file's path or a postgresql:// URL."
    )
