"""`Knowledge`: documents, kept as passages and searched for a conversation's question."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

from contextmode.errors import ContextModeError, StoreError
from contextmode.knowledge import files
from contextmode.knowledge.embedders import Setting, embedder_for
from contextmode.knowledge.query import Closeness, Query
from contextmode.knowledge.ranking import ranked
from contextmode.knowledge.retriever import Retriever
from contextmode.knowledge.shelf import Shelf
from contextmode.knowledge.sqlite import SQLiteShelf
from contextmode.knowledge.vectors import ShelfVectors
from contextmode.passages import Passage
from contextmode.stores.urls import POSTGRES, scheme_of
from contextmode.text.intents import is_pleasantry

Turns = Sequence[tuple[str, str]]
Progress = Callable[[int, int], object]

_MAKERS = "For documents, use Knowledge.from_texts or Knowledge.from_files."
_WRITTEN_AT_ONCE = 2000
"""Passages in one transaction, about. Sessions in the same SQLite file wait while it lasts."""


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
    ) -> None:
        if not isinstance(location, str | os.PathLike | None):
            raise ContextModeError(
                f"Knowledge takes a database's path or URL, not a {type(location).__name__}. {_MAKERS}"
            )
        model = None if embedder is None else embedder_for(embedder)
        self._shelf = _open(":memory:" if location is None else os.fspath(location), create)
        self._vectors = ShelfVectors(self._shelf, model) if model else None
        self._policy_vectors: ShelfVectors | None = None
        self._refresh()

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

    def add_texts(self, texts: Mapping[str, str]) -> dict[str, int]:
        """Add or replace sources. Returns the number of passages of each."""
        if not isinstance(texts, Mapping):
            raise ContextModeError('Give texts by their source, as in {"returns.md": "…"}.')
        return self._add({source: files.passages_of(source, text) for source, text in texts.items()}, None)

    def add_files(self, *paths: str | os.PathLike[str], progress: Progress | None = None) -> dict[str, int]:
        """Add or replace files, and those under folders. If one cannot be read, nothing is added.

        `progress` is called with the passages written so far and their total.
        """
        found = files.found(paths)
        return self._add({name: files.passages_of(name, files.read(found[name])) for name in found}, progress)

    def remove(self, source: str) -> int:
        """Remove a source, or all under a folder if it ends in "/". Returns how many there were."""
        under = (
            [name for name in self.sources() if name.startswith(source)] if source.endswith("/") else [source]
        )
        return self._shelf.remove(under)

    def sources(self) -> dict[str, int]:
        """Each source with its number of passages, by name."""
        return self._shelf.sources()

    def search(self, question: str, limit: int | None = None) -> list[Passage]:
        """The passages that answer a question, best first. Without a limit, the few near the best."""
        return self.passages_for([("user", question)], limit)

    def passages_for(self, turns: Turns, limit: int | None = None) -> list[Passage]:
        """As `search`, for the last of some (role, text) messages, with the subject of the others."""
        return self._search(turns, limit, self._vectors)

    def wait(self, timeout: float | None = None, *, progress: Progress | None = None) -> bool:
        """Wait until every passage has its vector. False if time ran out; a failure is raised."""
        vectors = self._vectors or self._policy_vectors
        return vectors is None or vectors.wait(timeout, progress)

    def close(self) -> None:
        for vectors in filter(None, (self._vectors, self._policy_vectors)):
            vectors.close()
        self._shelf.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _add(self, documents: dict[str, list[Passage]], progress: Progress | None) -> dict[str, int]:
        counts = {source: len(passages) for source, passages in documents.items()}
        done, total = 0, sum(counts.values())
        for batch in _batches(documents):
            self._shelf.put(batch)
            done += sum(map(len, batch.values()))
            if progress:
                progress(done, total)
        self._refresh()
        return counts

    def _refresh(self) -> None:
        if vectors := self._vectors or self._policy_vectors:
            vectors.refresh()

    def _search(self, turns: Turns, limit: int | None, vectors: ShelfVectors | None) -> list[Passage]:
        if limit is not None and (type(limit) is not int or limit < 0):
            raise ContextModeError(f"limit must be a whole number of at least 0, not {limit!r}.")
        if not all(isinstance(text, str) for _, text in turns):
            raise ContextModeError("A question, and each message before it, must be a string.")
        if limit == 0 or not turns or not turns[-1][1].strip() or is_pleasantry(turns[-1][1]):
            return []
        query = Query.of(turns)
        return ranked(self._shelf, query, vectors.closeness(query) if vectors else Closeness({}, {}), limit)

    def _with(self, setting: Setting) -> "Source":
        """This knowledge with a policy's embedder, unless it has its own."""
        if self._vectors:
            return self
        model = embedder_for(setting)
        vectors = self._policy_vectors
        if vectors is None or vectors.embedder is not model:
            vectors = self._policy_vectors = ShelfVectors(self._shelf, model)
            vectors.refresh()
        return _Embedded(self, vectors)


@runtime_checkable
class Source(Protocol):
    def passages_for(self, turns: Turns, limit: int | None) -> list[Passage]: ...


@dataclass(frozen=True)
class _Embedded:
    knowledge: Knowledge
    vectors: ShelfVectors

    def passages_for(self, turns: Turns, limit: int | None) -> list[Passage]:
        return self.knowledge._search(turns, limit, self.vectors)


def as_knowledge(value: Any, embedder: Setting | None = None) -> Source | None:
    """What a caller passed as `knowledge=`, ready to be searched with the policy's embedder."""
    if isinstance(value, Knowledge) and embedder is not None:
        return value._with(embedder)
    if value is None or isinstance(value, Source):
        return value
    if callable(value):
        return Retriever(value)
    raise ContextModeError(
        f"knowledge must be a Knowledge or a function, not a {type(value).__name__}. {_MAKERS}"
    )


def _open(place: str, create: bool) -> Shelf:
    scheme = scheme_of(place)
    if scheme is None:
        if os.path.isdir(place):
            raise StoreError(f"{place} is a folder, not a database. {_MAKERS}")
        return SQLiteShelf(place, create=create)
    if scheme in POSTGRES:
        from contextmode.knowledge.postgres import PostgresShelf

        return PostgresShelf(place, create=create)
    raise StoreError(
        f"Knowledge cannot be kept at a {scheme}:// URL. Give a SQLite file's path or a postgresql:// URL."
    )


def _batches(documents: dict[str, list[Passage]]) -> Iterator[dict[str, list[Passage]]]:
    batch: dict[str, list[Passage]] = {}
    size = 0
    for source, passages in documents.items():
        batch[source] = passages
        size += len(passages) or 1
        if size >= _WRITTEN_AT_ONCE:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch
