"""Passages, their keys and their vectors in a database: the part that SQLite and PostgreSQL share.

A shelf only stores and looks up. Ranking is done elsewhere, so it is the same on every database.
A passage's id is never used again, so a reader that meets a writer only misses a passage.

An owner's keys and vectors are stored under its tag. So a search reads nothing of other owners, and their
documents neither crowd out its own nor change a score.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from heapq import nlargest
from typing import TYPE_CHECKING, Any, Self

from contextmode.knowledge.entries import entry_of, index_version, indexed_form, keys_of
from contextmode.knowledge.outline import outline
from contextmode.passages import Passage
from contextmode.search.corpus import Entry, Totals
from contextmode.stores.codec import digest, to_bytes, to_text
from contextmode.stores.database import Database
from contextmode.stores.owners import SHARED, Owner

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

_PAGE = 1000
_WRITTEN_AT_ONCE = 2000
"""Passages in one transaction, about. Sessions in the same SQLite file wait while it lasts."""
_PASSAGES = """
    SELECT passages.id, name, headings, text, terms, page, owner FROM contextmode_passages AS passages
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


class Shelf(ABC):
    """It writes one owner's sources. It reads those, and the sources of the wider owners that it sees."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.owner = SHARED
        self._tags = [SHARED.tag]
        """Of the owners that it reads, the narrowest last."""
        if database.query("SELECT version FROM contextmode_index") != [(index_version(),)]:
            self._rebuild()

    def of(self, owner: Owner) -> Self:
        """The same shelf and connections, for another owner."""
        view = copy(self)
        view.owner, view._tags = owner, [each.tag for each in owner.sees()]
        return view

    def for_search(self) -> Self:
        """The same, without the owners that have nothing now, whose keys need no looking up."""
        if self.owner == SHARED:
            return self
        view = copy(self)
        present = dict(self._among("SELECT tag, 1 FROM contextmode_owners WHERE tag IN ({})", self._tags))
        view._tags = [tag for tag in self._tags if tag in present]
        return view

    def owners(self) -> list[Owner]:
        """All that have sources, and `SHARED`."""
        rows = self._database.query("SELECT names FROM contextmode_owners ORDER BY tag")
        return [Owner(*json.loads(names)) for (names,) in rows]

    def owners_within(self, owners: Iterable[Owner]) -> list[Owner]:
        """Those with sources that are one of these, or a user or session of one."""
        digests: dict[str, list[str]] = {}
        for owner in owners:
            column = "user_id" if owner.user is not None else "tenant"
            column = "session" if owner.session is not None else column
            digests.setdefault(column, []).append(_owner_row(owner)[column])
        found = (
            Owner(*json.loads(names))
            for column, values in digests.items()
            for (names,) in self._among(
                f"SELECT names FROM contextmode_owners WHERE {column} IN ({{}})", values
            )
        )
        return [*dict.fromkeys(found)]

    def overall(self) -> Totals:
        """Of all owners together."""
        return Totals(*self._database.query("SELECT passages, length, revision FROM contextmode_index")[0])

    def totals(self) -> Totals:
        sql = "SELECT passages, length, revision FROM contextmode_owners WHERE tag IN ({})"
        passages, lengths, revisions = zip(*self._among(sql, self._tags), strict=True)
        return Totals(sum(passages), sum(lengths), max(revisions))

    def sources(self) -> dict[str, int]:
        """The owner's own."""
        sql = "SELECT name, passages FROM contextmode_sources WHERE owner = ?"
        rows = self._database.query(sql, (self.owner.tag,))
        return dict(sorted((to_text(name), passages) for name, passages in rows))

    def frequencies(self, keys: Sequence[str]) -> dict[str, int]:
        """How many passages have each key. Keys that none has are left out."""
        stored, found = self._stored_keys(keys), Counter[str]()
        sql = "SELECT key, passages FROM contextmode_keys WHERE key IN ({})"
        for key, passages in self._among(sql, [*stored]):
            found[stored[key]] += passages
        return dict(found)

    def holders(self, keys: Sequence[str]) -> dict[str, list[int]]:
        """The ids of the passages that have each key."""
        stored = self._stored_keys(keys)
        found: dict[str, list[int]] = {key: [] for key in keys}
        for key, ids in self._holders([*stored]).items():
            found[stored[key]] += ids
        return found

    def nearest(self, model: str, vector: "Vectors", limit: int) -> dict[int, float]:
        """The passages closest to a unit vector, with their cosines."""
        found = (pair for tag in self._tags for pair in self._nearest(model, tag, vector, limit).items())
        return dict(nlargest(limit, found, key=lambda pair: pair[1]))

    def entries(self, ids: Sequence[int]) -> dict[int, Entry]:
        return {row[0]: entry_of(_passage(row), row[4]) for row in self._visible(ids)}

    def passages(self, source: str) -> list[Passage]:
        sql = _PASSAGES + "WHERE source = ? ORDER BY passages.id"
        return [*map(_passage, self._database.query(sql, (self._visible_id(source),)))]

    def passages_with(self, key: str, most: int, source: str | None = None) -> list[Passage]:
        """The first passages that have a key, in order. Those of one source, if it is given."""
        ids = sorted(self.holders([key])[key])
        if source and ids:
            sql = "SELECT id FROM contextmode_passages WHERE source = ?"
            own = self._database.query(sql, (self._visible_id(source),))
            ids = sorted({row[0] for row in own}.intersection(ids))
        return [*map(_passage, sorted(self._visible(ids[:most])))]

    def only_source(self) -> str | None:
        """That of the narrowest owner with any, if it has just one: "the document" is the session's."""
        for tag in reversed(self._tags):
            sql = "SELECT name FROM contextmode_sources WHERE owner = ? LIMIT 2"
            if rows := self._database.query(sql, (tag,)):
                return to_text(rows[0][0]) if len(rows) == 1 else None
        return None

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

    def summaries(self, source: str) -> dict[str, str]:
        """What a model wrote of a source's sections, by `Section.digest`."""
        sql = "SELECT section, text FROM contextmode_summaries WHERE source = ?"
        rows = self._database.query(sql, (self._visible_id(source),))
        return {section: to_text(text) for section, text in rows}

    def put_summary(self, source: str, content: str, section: str, text: str) -> None:
        """Keep it, unless the source has changed since it had this `content_digest`."""
        row = section, to_bytes(text), self._visible_id(source), content
        with self._writing() as cursor:
            self._many(cursor, _PUT_SUMMARY, [row])

    def unembedded(self, model: str, after: int, limit: int) -> dict[int, Passage]:
        """The next passages, of any owner, that have no vector of a model, by id."""
        sql = f"""{_PASSAGES} WHERE passages.id > ? AND NOT EXISTS (
            SELECT 1 FROM contextmode_vectors WHERE model = ? || owner AND passage = passages.id
        ) ORDER BY passages.id LIMIT ?"""
        return {row[0]: _passage(row) for row in self._database.query(sql, (after, model, limit))}

    def close(self) -> None:
        self._database.close()

    @abstractmethod
    def _holders(self, keys: Sequence[str]) -> dict[str, list[int]]:
        """As `holders`, for keys as they are stored."""

    @abstractmethod
    def prepare_vectors(self, model: str, size: int) -> None:
        """Make ready to keep a model's vectors."""

    @abstractmethod
    def put_vectors(self, model: str, ids: Sequence[int], vectors: "Vectors") -> None:
        """Keep the vectors of those passages that still exist."""

    @abstractmethod
    def _nearest(self, model: str, tag: str, vector: "Vectors", limit: int) -> dict[int, float]:
        """As `nearest`, among one owner's passages."""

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

    def _stored_keys(self, keys: Sequence[str]) -> dict[str, str]:
        return {_stored_key(tag, key): key for tag in self._tags for key in keys}

    def _visible(self, ids: Sequence[int]) -> list[tuple[Any, ...]]:
        """The rows of those passages that may be shown. Ids next to an owner's own may be anyone's."""
        rows = [
            row for row in self._among(_PASSAGES + "WHERE passages.id IN ({})", ids) if row[6] in self._tags
        ]
        if len(self._tags) == 1:
            return rows
        tags = self._narrowest({to_text(row[1]) for row in rows})
        return [row for row in rows if tags.get(to_text(row[1])) == row[6]]

    def _visible_id(self, source: str) -> str:
        tags = self._narrowest([source]) if len(self._tags) > 1 else {}
        return _source_id(tags.get(source, ""), source)

    def _narrowest(self, sources: Iterable[str]) -> dict[str, str]:
        """The tag of the owner whose source each name stands for."""
        ids = [_source_id(tag, source) for source in sources for tag in self._tags]
        rows = self._among("SELECT name, owner FROM contextmode_sources WHERE digest IN ({})", ids)
        return {to_text(name): tag for name, tag in sorted(rows, key=lambda row: self._tags.index(row[1]))}

    def _remove(self, sources: Mapping[Owner, Sequence[str]]) -> int:
        removed = 0
        with self._writing() as cursor:
            for owner, names in sources.items():
                ids = [_source_id(owner.tag, name) for name in names]
                self._many(cursor, "DELETE FROM contextmode_summaries WHERE source = ?", zip(ids))
                for at in range(0, len(ids), _PAGE):
                    removed += self._delete(cursor, owner.tag, ids[at : at + _PAGE])
                self._many(cursor, _DROP_OWNER, [(owner.tag,)])
        self._scrub([owner.tag for owner in sources])
        return removed

    def _put_batch(self, documents: Documents) -> None:
        tag = self.owner.tag
        ids = {source: _source_id(tag, source) for source in documents}
        contents = {source: content_digest(passages) for source, passages in documents.items()}
        sql = "SELECT name, content FROM contextmode_sources WHERE digest IN ({})"
        stored = {to_text(name): content for name, content in self._among(sql, [*ids.values()])}
        changed = [source for source in documents if stored.get(source) != contents[source]]
        if not changed:
            return
        sources = [(ids[name], to_bytes(name), contents[name], len(documents[name]), tag) for name in changed]
        rows = [(ids[source], *_row(passage)) for source in changed for passage in documents[source]]
        with self._writing() as cursor:
            self._many(cursor, _PUT_OWNER, [[*_owner_row(self.owner).values()]])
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

    def _among(self, sql: str, values: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(values), _PAGE):
            page = values[start : start + _PAGE]
            yield from self._database.query(sql.format(",".join("?" * len(page))), page)

    def _delete(self, cursor: Any, tag: str, ids: Sequence[str]) -> int:
        digests = ",".join(f"'{each}'" for each in ids)
        old = cursor.execute(f"SELECT id, terms FROM contextmode_passages WHERE source IN ({digests})")
        self._count(cursor, tag, old.fetchall(), -1)
        return int(cursor.execute(f"DELETE FROM contextmode_sources WHERE digest IN ({digests})").rowcount)

    def _count(self, cursor: Any, tag: str, indexed: Sequence[tuple[int, str]], sign: int) -> None:
        """Bring the full-text index and the totals into line with passages that come (1) or go (-1)."""
        counts: Counter[str] = Counter()
        length = 0
        for start in range(0, len(indexed), _PAGE):
            page = [(number, *keys_of(terms)) for number, terms in indexed[start : start + _PAGE]]
            if tag:
                page = [(n, [_stored_key(tag, key) for key in keys], size) for n, keys, size in page]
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
            for row in cursor.execute(_PASSAGES + "ORDER BY passages.id").fetchall():
                by_tag.setdefault(row[6], []).append(row)
            self._clear_index(cursor)
            cursor.execute("DELETE FROM contextmode_keys")
            for table in ("contextmode_index", "contextmode_owners"):
                cursor.execute(f"UPDATE {table} SET passages = 0, length = 0")
            for tag, rows in by_tag.items():
                fresh = [(row[0], indexed_form(_passage(row))) for row in rows]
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


def _source_id(tag: str, source: str) -> str:
    return digest(tag, source) if tag else digest(source)


def _stored_key(tag: str, key: str) -> str:
    return f"{tag}¦{key}" if tag else key  # The index would split a key at an ASCII mark.


def _owner_row(owner: Owner) -> dict[str, str]:
    """The last three are tags, by which an owner is found when its tenant, user or session is erased."""
    tenant, user, session = owner
    return {
        "tag": owner.tag,
        "names": json.dumps(owner),
        "tenant": Owner(tenant).tag,
        "user_id": Owner(tenant, user).tag,
        "session": Owner(tenant, None, session).tag,
    }


def _row(passage: Passage) -> tuple[str, bytes, str, int | None]:
    headings, text = json.dumps(passage.headings), to_bytes(passage.text)
    return headings, text, indexed_form(passage), passage.page


def _passage(row: Sequence[Any]) -> Passage:
    number, name, headings, text, _, page, _ = row
    return Passage(to_text(text), to_text(name), tuple(json.loads(headings)), page=page, place=number)
