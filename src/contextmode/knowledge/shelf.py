"""Passages, their keys and their vectors in a database: the part that SQLite and PostgreSQL share.

A shelf only stores and looks up. Ranking is done elsewhere, so it is the same on every database.
A passage's id is never used again, so a reader that meets a writer only misses a passage.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from contextmode.knowledge.entries import entry_of, index_version, indexed_form, keys_of
from contextmode.knowledge.outline import outline
from contextmode.passages import Passage
from contextmode.search.corpus import Entry, Totals
from contextmode.stores.codec import digest, to_bytes, to_text
from contextmode.stores.database import Database

if TYPE_CHECKING:
    from contextmode.models.embedders import Vectors

Documents = Mapping[str, Sequence[Passage]]
Progress = Callable[[int, int], object]
"""Called with the passages done so far and their total."""

_PAGE = 1000
_WRITTEN_AT_ONCE = 2000
"""Passages in one transaction, about. Sessions in the same SQLite file wait while it lasts."""
_PASSAGES = """
    SELECT passages.id, name, headings, text, terms, page FROM contextmode_passages AS passages
    JOIN contextmode_sources AS sources ON sources.digest = passages.source
"""
_COUNT_KEY = """
    INSERT INTO contextmode_keys VALUES (?, ?)
    ON CONFLICT (key) DO UPDATE SET passages = contextmode_keys.passages + excluded.passages
"""
_PUT_SUMMARY = """
    INSERT INTO contextmode_summaries SELECT digest, ?, ? FROM contextmode_sources
    WHERE digest = ? AND content = ? ON CONFLICT DO NOTHING
"""
# A worker with other terms spoils the version, so that the next to open the index rebuilds it.
_COUNT_ALL = """
    UPDATE contextmode_index SET passages = passages + ?, length = length + ?, last_id = last_id + ?,
    revision = revision + 1, version = CASE WHEN version = ? THEN version ELSE '' END
"""


class Shelf(ABC):
    def __init__(self, database: Database) -> None:
        self._database = database
        if database.query("SELECT version FROM contextmode_index") != [(index_version(),)]:
            self._rebuild()

    def totals(self) -> Totals:
        return Totals(*self._database.query("SELECT passages, length, revision FROM contextmode_index")[0])

    def sources(self) -> dict[str, int]:
        rows = self._database.query("SELECT name, passages FROM contextmode_sources")
        return dict(sorted((to_text(name), passages) for name, passages in rows))

    def frequencies(self, keys: Sequence[str]) -> dict[str, int]:
        """How many passages have each key. Keys that none has are left out."""
        return dict(self._among("SELECT key, passages FROM contextmode_keys WHERE key IN ({})", keys))

    def entries(self, ids: Sequence[int]) -> dict[int, Entry]:
        rows = self._among(_PASSAGES + "WHERE passages.id IN ({})", ids)
        return {row[0]: entry_of(_passage(row), row[4]) for row in rows}

    def passages(self, source: str) -> list[Passage]:
        rows = self._database.query(_PASSAGES + "WHERE source = ? ORDER BY passages.id", (digest(source),))
        return list(map(_passage, rows))

    def passages_with(self, key: str, most: int, source: str | None = None) -> list[Passage]:
        """The first passages that have a key, in order. Those of one source, if it is given."""
        ids = sorted(self.holders([key])[key])
        if source and ids:
            sql = "SELECT id FROM contextmode_passages WHERE source = ?"
            ids = sorted({row[0] for row in self._database.query(sql, (digest(source),))}.intersection(ids))
        return [*map(_passage, self._among(_PASSAGES + "WHERE passages.id IN ({}) ORDER BY 1", ids[:most]))]

    def only_source(self) -> str | None:
        rows = self._database.query("SELECT name FROM contextmode_sources LIMIT 2")
        return to_text(rows[0][0]) if len(rows) == 1 else None

    def put(self, documents: Documents, progress: Progress | None = None) -> None:
        """Replace these sources, each whole or not at all. An unchanged one keeps its ids and vectors."""
        done, total = 0, sum(map(len, documents.values()))
        for batch in _batches(documents):
            self._put_batch(batch)
            done += sum(map(len, batch.values()))
            if progress:
                progress(done, total)

    def remove(self, sources: Sequence[str]) -> int:
        with self._writing() as cursor:
            self._many(
                cursor, "DELETE FROM contextmode_summaries WHERE source = ?", zip(map(digest, sources))
            )
            return sum(self._delete(cursor, sources[at : at + _PAGE]) for at in range(0, len(sources), _PAGE))

    def summaries(self, source: str) -> dict[str, str]:
        """What a model wrote of a source's sections, by `Section.digest`."""
        sql = "SELECT section, text FROM contextmode_summaries WHERE source = ?"
        return {section: to_text(text) for section, text in self._database.query(sql, (digest(source),))}

    def put_summary(self, source: str, content: str, section: str, text: str) -> None:
        """Keep it, unless the source has changed since it had this `content_digest`."""
        with self._writing() as cursor:
            self._many(cursor, _PUT_SUMMARY, [(section, to_bytes(text), digest(source), content)])

    def unembedded(self, model: str, after: int, limit: int) -> dict[int, Passage]:
        """The next passages that have no vector of a model, by id."""
        sql = f"""{_PASSAGES} WHERE passages.id > ? AND NOT EXISTS (
            SELECT 1 FROM contextmode_vectors WHERE model = ? AND passage = passages.id
        ) ORDER BY passages.id LIMIT ?"""
        return {row[0]: _passage(row) for row in self._database.query(sql, (after, model, limit))}

    def close(self) -> None:
        self._database.close()

    @abstractmethod
    def holders(self, keys: Sequence[str]) -> dict[str, list[int]]:
        """The ids of the passages that have each key."""

    @abstractmethod
    def prepare_vectors(self, model: str, size: int) -> None:
        """Make ready to keep a model's vectors."""

    @abstractmethod
    def put_vectors(self, model: str, ids: Sequence[int], vectors: "Vectors") -> None:
        """Keep the vectors of those passages that still exist."""

    @abstractmethod
    def nearest(self, model: str, vector: "Vectors", limit: int) -> dict[int, float]:
        """The passages closest to a unit vector, with their cosines."""

    @abstractmethod
    def _index(self, cursor: Any, keys: Sequence[tuple[int, list[str]]], sign: int) -> None:
        """Add passages' keys to the full-text index, or with a sign of -1 take them out."""

    @abstractmethod
    def _many(self, cursor: Any, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement whose parameters are marked with "?" for each row."""

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with self._database.transaction() as connection:
            cursor = connection.cursor()
            cursor.execute("UPDATE contextmode_index SET revision = revision")  # One writer at a time.
            yield cursor

    def _put_batch(self, documents: Documents) -> None:
        contents = {source: content_digest(passages) for source, passages in documents.items()}
        sql = "SELECT name, content FROM contextmode_sources WHERE digest IN ({})"
        stored = {to_text(name): content for name, content in self._among(sql, [*map(digest, documents)])}
        changed = [source for source in documents if stored.get(source) != contents[source]]
        if not changed:
            return
        sources = [(digest(name), to_bytes(name), contents[name], len(documents[name])) for name in changed]
        rows = [_row(passage) for source in changed for passage in documents[source]]
        with self._writing() as cursor:
            self._delete(cursor, changed)
            self._drop_summaries(cursor, {name: documents[name] for name in changed if name in stored})
            self._many(cursor, "INSERT INTO contextmode_sources VALUES (?, ?, ?, ?)", sources)
            (last,) = cursor.execute("SELECT last_id FROM contextmode_index").fetchone()
            numbered = [(number, *row) for number, row in enumerate(rows, last + 1)]
            self._many(cursor, "INSERT INTO contextmode_passages VALUES (?, ?, ?, ?, ?, ?)", numbered)
            self._count(cursor, [(row[0], row[4]) for row in numbered], 1)

    def _drop_summaries(self, cursor: Any, replaced: Documents) -> None:
        """Those of sections that have changed or gone."""
        for source, passages in replaced.items():
            sql = f"SELECT source, section FROM contextmode_summaries WHERE source = '{digest(source)}'"
            if rows := cursor.execute(sql).fetchall():
                kept = {section.digest for section in outline(passages).walk()}
                sql = "DELETE FROM contextmode_summaries WHERE source = ? AND section = ?"
                self._many(cursor, sql, [row for row in rows if row[1] not in kept])

    def _among(self, sql: str, values: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(values), _PAGE):
            page = values[start : start + _PAGE]
            yield from self._database.query(sql.format(",".join("?" * len(page))), page)

    def _delete(self, cursor: Any, sources: Sequence[str]) -> int:
        digests = ",".join(f"'{digest(source)}'" for source in sources)
        old = cursor.execute(f"SELECT id, terms FROM contextmode_passages WHERE source IN ({digests})")
        self._count(cursor, old.fetchall(), -1)
        return int(cursor.execute(f"DELETE FROM contextmode_sources WHERE digest IN ({digests})").rowcount)

    def _count(self, cursor: Any, indexed: Sequence[tuple[int, str]], sign: int) -> None:
        """Bring the full-text index and the totals into line with passages that come (1) or go (-1)."""
        counts: Counter[str] = Counter()
        length = 0
        for start in range(0, len(indexed), _PAGE):
            page = [(number, *keys_of(terms)) for number, terms in indexed[start : start + _PAGE]]
            self._index(cursor, [(number, keys) for number, keys, _ in page], sign)
            for _, keys, size in page:
                counts.update(keys)
                length += size
        self._many(cursor, _COUNT_KEY, ((key, sign * counts[key]) for key in sorted(counts)))
        if sign < 0:
            self._many(cursor, "DELETE FROM contextmode_keys WHERE key = ? AND passages = 0", zip(counts))
        ids = max(sign, 0) * len(indexed)
        self._many(cursor, _COUNT_ALL, [(sign * len(indexed), sign * length, ids, index_version())])

    def _rebuild(self) -> None:
        """Make the terms again from the stored text. Ids stay, and so do vectors."""
        with self._writing() as cursor:
            if cursor.execute("SELECT version FROM contextmode_index").fetchone()[0] == index_version():
                return  # Another worker came first.
            rows = cursor.execute(_PASSAGES + "ORDER BY passages.id").fetchall()
            self._count(cursor, [(row[0], row[4]) for row in rows], -1)
            fresh = [(row[0], indexed_form(_passage(row))) for row in rows]
            self._many(
                cursor, "UPDATE contextmode_passages SET terms = ? WHERE id = ?", (r[::-1] for r in fresh)
            )
            self._count(cursor, fresh, 1)
            self._many(cursor, "UPDATE contextmode_index SET version = ?", [(index_version(),)])


def _batches(documents: Documents) -> Iterator[Documents]:
    batch: dict[str, Sequence[Passage]] = {}
    size = 0
    for source, passages in documents.items():
        batch[source] = passages
        size += len(passages) or 1
        if size >= _WRITTEN_AT_ONCE:
            yield batch
            batch, size = {}, 0
    if batch:
        yield batch


def content_digest(passages: Sequence[Passage]) -> str:
    return digest(*(json.dumps([p.headings, p.text, *filter(None, [p.page])]) for p in passages))


def _row(passage: Passage) -> tuple[str, str, bytes, str, int | None]:
    headings, text = json.dumps(passage.headings), to_bytes(passage.text)
    return digest(passage.source), headings, text, indexed_form(passage), passage.page


def _passage(row: Sequence[Any]) -> Passage:
    number, name, headings, text, _, page = row
    return Passage(to_text(text), to_text(name), tuple(json.loads(headings)), page=page, place=number)
