"""Passages, their keys and their vectors in a database: the part that SQLite and PostgreSQL share.

A shelf only stores and looks up. Ranking is done elsewhere, so it is the same on every database.
A passage's id is never used again, so a reader that meets a writer only misses a passage.
"""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from contextmode.knowledge.entries import index_version, indexed_form, keys_of
from contextmode.knowledge.outline import outline
from contextmode.knowledge.shelf_reader import (
    AT_ONCE,
    PASSAGES,
    ShelfReader,
    owner_row,
    passage_in,
    source_id,
    stored_key,
)
from contextmode.passages import Passage
from contextmode.stores.codec import digest, to_bytes, to_text
from contextmode.stores.database import Database
from contextmode.stores.owners import Owner

if TYPE_CHECKING:
    from contextmode.models.embedders import Vectors

Documents = Mapping[str, Sequence[Passage]]
Progress = Callable[[int, int], object]
"""Called with the passages done so far and their total."""

ADD_OWNERS = (
    "ALTER TABLE contextmode_sources ADD COLUMN owner TEXT NOT NULL DEFAULT ''",
    "CREATE INDEX contextmode_by_owner ON contextmode_sources (owner)",
    """CREATE TABLE contextmode_owners (
        tag TEXT PRIMARY KEY, names TEXT NOT NULL,
        tenant TEXT NOT NULL, user_id TEXT NOT NULL, session TEXT NOT NULL,
        passages BIGINT NOT NULL, length BIGINT NOT NULL, revision BIGINT NOT NULL
    )""",
    """INSERT INTO contextmode_owners
        SELECT '', '[null, null, null]', '', '', '', passages, length, revision FROM contextmode_index""",
    "CREATE INDEX contextmode_owners_by_user ON contextmode_owners (user_id)",
    "CREATE INDEX contextmode_owners_by_session ON contextmode_owners (session)",
)
"""Part of the second format, in either database. What was stored before is shared."""

_WRITTEN_AT_ONCE = 2000
"""Passages in one transaction, about. Sessions in the same SQLite file wait while it lasts."""
_COUNT_KEY = """
    INSERT INTO contextmode_keys VALUES (?, ?)
    ON CONFLICT (key) DO UPDATE SET passages = contextmode_keys.passages + excluded.passages
"""
_PUT_SUMMARY = """
    INSERT INTO contextmode_summaries SELECT digest, ?, ? FROM contextmode_sources
    WHERE digest = ? AND content = ? ON CONFLICT DO NOTHING
"""
_PUT_OWNER = "INSERT INTO contextmode_owners VALUES (?, ?, ?, ?, ?, 0, 0, 0) ON CONFLICT DO NOTHING"
_COUNT_OWNED = """
    UPDATE contextmode_owners SET passages = passages + ?, length = length + ?,
    revision = (SELECT revision FROM contextmode_index) WHERE tag = ?
"""
_DROP_OWNER = """
    DELETE FROM contextmode_owners WHERE tag = ? AND tag != ''
    AND NOT EXISTS (SELECT 1 FROM contextmode_sources WHERE owner = tag)
"""
# A worker with other terms spoils the version, so that the next to open the index rebuilds it.
_COUNT_ALL = """
    UPDATE contextmode_index SET passages = passages + ?, length = length + ?, last_id = last_id + ?,
    revision = revision + 1, version = CASE WHEN version = ? THEN version ELSE '' END
"""


class Shelf(ShelfReader):
    """It writes one owner's sources."""

    def __init__(self, database: Database) -> None:
        super().__init__(database)
        if database.query("SELECT version FROM contextmode_index") != [(index_version(),)]:
            self._rebuild()

    def put(self, documents: Documents, progress: Progress | None = None) -> None:
        """Replace these sources, each whole or not at all. An unchanged one keeps its ids and vectors."""
        done, total = 0, sum(map(len, documents.values()))
        for batch in _batches(documents):
            self._put_batch(batch)
            done += sum(map(len, batch.values()))
            if progress:
                progress(done, total)

    def remove(self, sources: Sequence[str]) -> int:
        """Remove some of the owner's sources, so that no word of them stays. Returns how many there were."""
        return self._remove({self.owner: sources})

    def erase(self, owners: Sequence[Owner]) -> int:
        """The same, for all sources of these owners."""
        return self._remove({owner: [*self.of(owner).sources()] for owner in owners})

    def put_summary(self, source: str, content: str, section: str, text: str) -> None:
        """Keep it, unless the source has changed since it had this `content_digest`."""
        row = section, to_bytes(text), self._visible_id(source), content
        with self._writing() as cursor:
            self._many(cursor, _PUT_SUMMARY, [row])

    def close(self) -> None:
        self._database.close()

    @abstractmethod
    def prepare_vectors(self, model: str, size: int) -> None:
        """Make ready to keep a model's vectors."""

    @abstractmethod
    def put_vectors(self, model: str, ids: Sequence[int], vectors: "Vectors") -> None:
        """Keep the vectors of those passages that still exist."""

    @abstractmethod
    def _scrub(self, tags: Sequence[str]) -> None:
        """Drop the copies that are left of what was deleted for these owners."""

    @abstractmethod
    def _index(self, cursor: Any, keys: Sequence[tuple[int, list[str]]], sign: int) -> None:
        """Add passages' keys to the full-text index, or with a sign of -1 take them out."""

    @abstractmethod
    def _clear_index(self, cursor: Any) -> None:
        """Take all keys out of the full-text index."""

    @abstractmethod
    def _many(self, cursor: Any, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        """Run a statement whose parameters are marked with "?" for each row."""

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with self._database.transaction() as connection:
            cursor = connection.cursor()
            cursor.execute("UPDATE contextmode_index SET revision = revision")  # One writer at a time.
            yield cursor

    def _remove(self, sources: Mapping[Owner, Sequence[str]]) -> int:
        removed = 0
        with self._writing() as cursor:
            for owner, names in sources.items():
                ids = [source_id(owner.tag, name) for name in names]
                self._many(cursor, "DELETE FROM contextmode_summaries WHERE source = ?", zip(ids))
                for at in range(0, len(ids), AT_ONCE):
                    removed += self._delete(cursor, owner.tag, ids[at : at + AT_ONCE])
                self._many(cursor, _DROP_OWNER, [(owner.tag,)])
        self._scrub([owner.tag for owner in sources])
        return removed

    def _put_batch(self, documents: Documents) -> None:
        tag = self.owner.tag
        ids = {source: source_id(tag, source) for source in documents}
        contents = {source: content_digest(passages) for source, passages in documents.items()}
        sql = "SELECT name, content FROM contextmode_sources WHERE digest IN ({})"
        stored = {to_text(name): content for name, content in self._among(sql, [*ids.values()])}
        changed = [source for source in documents if stored.get(source) != contents[source]]
        if not changed:
            return
        sources = [(ids[name], to_bytes(name), contents[name], len(documents[name]), tag) for name in changed]
        rows = [(ids[source], *_row(passage)) for source in changed for passage in documents[source]]
        with self._writing() as cursor:
            self._many(cursor, _PUT_OWNER, [[*owner_row(self.owner).values()]])
            self._delete(cursor, tag, [ids[source] for source in changed])
            self._drop_summaries(cursor, {ids[name]: documents[name] for name in changed if name in stored})
            self._many(cursor, "INSERT INTO contextmode_sources VALUES (?, ?, ?, ?, ?)", sources)
            (last,) = cursor.execute("SELECT last_id FROM contextmode_index").fetchone()
            numbered = [(number, *row) for number, row in enumerate(rows, last + 1)]
            self._many(cursor, "INSERT INTO contextmode_passages VALUES (?, ?, ?, ?, ?, ?)", numbered)
            self._count(cursor, tag, [(row[0], row[4]) for row in numbered], 1)

    def _drop_summaries(self, cursor: Any, replaced: Documents) -> None:
        """Those of sections that have changed or gone. The sources are given by id."""
        for source, passages in replaced.items():
            sql = f"SELECT source, section FROM contextmode_summaries WHERE source = '{source}'"
            if rows := cursor.execute(sql).fetchall():
                kept = {section.digest for section in outline(passages).walk()}
                sql = "DELETE FROM contextmode_summaries WHERE source = ? AND section = ?"
                self._many(cursor, sql, [row for row in rows if row[1] not in kept])

    def _delete(self, cursor: Any, tag: str, ids: Sequence[str]) -> int:
        digests = ",".join(f"'{each}'" for each in ids)
        old = cursor.execute(f"SELECT id, terms FROM contextmode_passages WHERE source IN ({digests})")
        self._count(cursor, tag, old.fetchall(), -1)
        return int(cursor.execute(f"DELETE FROM contextmode_sources WHERE digest IN ({digests})").rowcount)

    def _count(self, cursor: Any, tag: str, indexed: Sequence[tuple[int, str]], sign: int) -> None:
        """Bring the full-text index and the totals into line with passages that come (1) or go (-1)."""
        counts: Counter[str] = Counter()
        length = 0
        for start in range(0, len(indexed), AT_ONCE):
            page = [(number, *keys_of(terms)) for number, terms in indexed[start : start + AT_ONCE]]
            if tag:
                page = [(n, [stored_key(tag, key) for key in keys], size) for n, keys, size in page]
            self._index(cursor, [(number, keys) for number, keys, _ in page], sign)
            for _, keys, size in page:
                counts.update(keys)
                length += size
        self._many(cursor, _COUNT_KEY, ((key, sign * counts[key]) for key in sorted(counts)))
        if sign < 0:
            self._many(cursor, "DELETE FROM contextmode_keys WHERE key = ? AND passages = 0", zip(counts))
        ids = max(sign, 0) * len(indexed)
        self._many(cursor, _COUNT_ALL, [(sign * len(indexed), sign * length, ids, index_version())])
        self._many(cursor, _COUNT_OWNED, [(sign * len(indexed), sign * length, tag)])

    def _rebuild(self) -> None:
        """Make the terms again from the stored text. Ids stay, and so do vectors."""
        with self._writing() as cursor:
            if cursor.execute("SELECT version FROM contextmode_index").fetchone()[0] == index_version():
                return  # Another worker came first.
            by_tag: dict[str, list[Any]] = {}
            for row in cursor.execute(PASSAGES + "ORDER BY passages.id").fetchall():
                by_tag.setdefault(row[6], []).append(row)
            self._clear_index(cursor)
            cursor.execute("DELETE FROM contextmode_keys")
            for table in ("contextmode_index", "contextmode_owners"):
                cursor.execute(f"UPDATE {table} SET passages = 0, length = 0")
            for tag, rows in by_tag.items():
                fresh = [(row[0], indexed_form(passage_in(row))) for row in rows]
                sql = "UPDATE contextmode_passages SET terms = ? WHERE id = ?"
                self._many(cursor, sql, (each[::-1] for each in fresh))
                self._count(cursor, tag, fresh, 1)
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


def _row(passage: Passage) -> tuple[str, bytes, str, int | None]:
    headings, text = json.dumps(passage.headings), to_bytes(passage.text)
    return headings, text, indexed_form(passage), passage.page
