"""A shelf in a SQLite file or in memory: FTS5 finds the keys, and vectors are compared in this process."""

import json
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from contextmode.knowledge.shelf import ADD_OWNERS, Shelf
from contextmode.stores.database import Row, Schema
from contextmode.stores.sqlite import SESSIONS
from contextmode.stores.sqlite_database import SQLiteDatabase

if TYPE_CHECKING:
    from contextmode.models.embedders import Vectors

_VERSION_1 = (
    """CREATE TABLE contextmode_index (
        version TEXT NOT NULL, revision INTEGER NOT NULL,
        passages INTEGER NOT NULL, length INTEGER NOT NULL, last_id INTEGER NOT NULL
    )""",
    "INSERT INTO contextmode_index VALUES ('', 0, 0, 0, 0)",
    """CREATE TABLE contextmode_sources (
        digest TEXT PRIMARY KEY, name BLOB NOT NULL, content TEXT NOT NULL, passages INTEGER NOT NULL
    ) WITHOUT ROWID""",
    """CREATE TABLE contextmode_passages (
        id INTEGER PRIMARY KEY, source TEXT NOT NULL REFERENCES contextmode_sources ON DELETE CASCADE,
        headings TEXT NOT NULL, text BLOB NOT NULL, terms TEXT NOT NULL
    )""",
    "CREATE INDEX contextmode_by_source ON contextmode_passages (source)",
    "CREATE TABLE contextmode_keys (key TEXT PRIMARY KEY, passages INTEGER NOT NULL) WITHOUT ROWID",
    """CREATE VIRTUAL TABLE contextmode_search USING fts5 (
        keys, content = '', detail = none, columnsize = 0, tokenize = "ascii tokenchars '+^='"
    )""",
    """CREATE TABLE contextmode_vectors (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        passage INTEGER NOT NULL REFERENCES contextmode_passages ON DELETE CASCADE,
        model TEXT NOT NULL, vector BLOB NOT NULL, UNIQUE (passage, model)
    )""",
)
_VERSION_2 = (
    "ALTER TABLE contextmode_passages ADD COLUMN page INTEGER",
    """CREATE TABLE contextmode_summaries (
        source TEXT NOT NULL, section TEXT NOT NULL, text BLOB NOT NULL, PRIMARY KEY (source, section)
    )""",
    *ADD_OWNERS,
    "CREATE INDEX contextmode_by_model ON contextmode_vectors (model)",
)
_HOLDERS = """
    SELECT value, (
        SELECT json_group_array(rowid) FROM contextmode_search
        WHERE contextmode_search MATCH '"' || value || '"'
    ) FROM json_each(?)
"""
_PUT_VECTOR = """
    INSERT OR IGNORE INTO contextmode_vectors (passage, model, vector)
    SELECT id, ? || owner, ?
    FROM contextmode_passages JOIN contextmode_sources ON digest = source WHERE id = ?
"""
_MOST_LOADED = 256
_NEW_VECTORS = "SELECT number, passage, vector FROM contextmode_vectors WHERE number > ? AND model = ?"


class _Loaded(NamedTuple):
    revision: list[Row]
    last_number: int
    ids: list[int]
    blocks: list["Vectors"]


class SQLiteShelf(Shelf):
    _database: SQLiteDatabase

    def __init__(self, path: str, *, create: bool) -> None:
        self._loaded: dict[tuple[str, str], _Loaded] = {}
        """By model and owner, the least recently used first."""
        self._loading = threading.Lock()
        schema = Schema("knowledge", [_VERSION_1, _VERSION_2], beside=[SESSIONS])
        super().__init__(SQLiteDatabase(path, schema, create=create))

    def _holders(self, keys: Sequence[str]) -> dict[str, list[int]]:
        rows = self._database.query(_HOLDERS, (json.dumps(keys, ensure_ascii=False),))
        return {key: json.loads(ids) for key, ids in rows}

    def prepare_vectors(self, model: str, size: int) -> None:
        """The table takes vectors of any model."""

    def put_vectors(self, model: str, ids: Sequence[int], vectors: "Vectors") -> None:
        rows = [
            (model, row.astype("<f4").tobytes(), number) for number, row in zip(ids, vectors, strict=True)
        ]
        with self._database.transaction() as connection:
            connection.executemany(_PUT_VECTOR, rows)

    def _nearest(self, model: str, tag: str, vector: "Vectors", limit: int) -> dict[int, float]:
        import numpy

        loaded = self._load(model, tag)
        if not loaded.ids:
            return {}
        cosines = numpy.concatenate([block @ vector for block in loaded.blocks])
        best = numpy.argpartition(-cosines, min(limit, len(cosines)) - 1)[:limit]
        return {loaded.ids[index]: float(cosines[index]) for index in best}

    def _scrub(self, tags: Sequence[str]) -> None:
        # FTS5 only notes a deletion, and keeps the words until it merges their segments.
        self._database.query("INSERT INTO contextmode_search (contextmode_search) VALUES ('optimize')")
        with self._loading:
            for key in [key for key in self._loaded if key[1] in tags]:
                del self._loaded[key]
        self._database.empty_wal()

    def _load(self, model: str, tag: str) -> _Loaded:
        """A model's vectors for one owner. Only the new ones are read, unless its passages have changed."""
        import numpy

        with self._loading:
            revision = self._database.query("SELECT revision FROM contextmode_owners WHERE tag = ?", (tag,))
            old = self._loaded.pop((model, tag), None)
            if old is None or old.revision != revision:
                old = _Loaded(revision, 0, [], [])
            if rows := self._database.query(_NEW_VECTORS, (old.last_number, model + tag)):
                numbers, ids, blobs = zip(*rows, strict=True)
                block = numpy.frombuffer(b"".join(blobs), "<f4").reshape(len(rows), -1)
                old = _Loaded(revision, max(numbers), [*old.ids, *ids], [*old.blocks, block])
            self._loaded[model, tag] = old
            if len(self._loaded) > _MOST_LOADED:
                del self._loaded[next(iter(self._loaded))]
            return old

    def _index(self, cursor: Any, keys: Sequence[tuple[int, list[str]]], sign: int) -> None:
        command = "delete" if sign < 0 else None
        cursor.executemany(
            "INSERT INTO contextmode_search (contextmode_search, rowid, keys) VALUES (?, ?, ?)",
            ((command, number, " ".join(own)) for number, own in keys),
        )

    def _clear_index(self, cursor: Any) -> None:
        cursor.execute("INSERT INTO contextmode_search (contextmode_search) VALUES ('delete-all')")

    def _many(self, cursor: Any, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        cursor.executemany(sql, rows)
