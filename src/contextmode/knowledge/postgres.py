"""A shelf in PostgreSQL: a GIN index over tsvectors finds the keys, and pgvector the nearest vectors."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from contextmode.errors import StoreError
from contextmode.knowledge.shelf import ADD_OWNERS, Shelf
from contextmode.stores.codec import digest
from contextmode.stores.database import Schema
from contextmode.stores.postgres import SESSIONS
from contextmode.stores.postgres_database import PostgresDatabase

if TYPE_CHECKING:
    from contextmode.models.embedders import Vectors

_VERSION_1 = (
    """CREATE TABLE contextmode_index (
        version TEXT NOT NULL, revision BIGINT NOT NULL,
        passages BIGINT NOT NULL, length BIGINT NOT NULL, last_id BIGINT NOT NULL
    )""",
    "INSERT INTO contextmode_index VALUES ('', 0, 0, 0, 0)",
    """CREATE TABLE contextmode_sources (
        digest TEXT PRIMARY KEY, name BYTEA NOT NULL, content TEXT NOT NULL, passages INTEGER NOT NULL
    )""",
    """CREATE TABLE contextmode_passages (
        id BIGINT PRIMARY KEY, source TEXT NOT NULL REFERENCES contextmode_sources ON DELETE CASCADE,
        headings TEXT NOT NULL, text BYTEA NOT NULL, terms TEXT NOT NULL
    )""",
    "CREATE INDEX contextmode_by_source ON contextmode_passages (source)",
    'CREATE TABLE contextmode_keys (key TEXT COLLATE "C" PRIMARY KEY, passages BIGINT NOT NULL)',
    "CREATE TABLE contextmode_search (passage BIGINT PRIMARY KEY, keys TSVECTOR NOT NULL)",
    # A search looks up many keys, and each look-up would read the whole list of pending updates.
    "CREATE INDEX contextmode_by_key ON contextmode_search USING gin (keys) WITH (fastupdate = off)",
)
_VERSION_2 = (
    "ALTER TABLE contextmode_passages ADD COLUMN page INTEGER",
    """CREATE TABLE contextmode_summaries (
        source TEXT NOT NULL, section TEXT NOT NULL, text BYTEA NOT NULL, PRIMARY KEY (source, section)
    )""",
    *ADD_OWNERS,
)
# A component of its own, so that a server without pgvector serves everything else.
_VECTORS_VERSION_1 = (
    "CREATE EXTENSION IF NOT EXISTS vector",
    """CREATE TABLE contextmode_vectors (
        passage BIGINT NOT NULL REFERENCES contextmode_passages ON DELETE CASCADE,
        model TEXT NOT NULL, vector VECTOR NOT NULL, PRIMARY KEY (passage, model)
    )""",
)
_HOLDERS = """
    SELECT key, ARRAY(
        SELECT passage FROM contextmode_search WHERE keys @@ quote_literal(key)::tsquery ORDER BY 1
    ) FROM unnest(?::text[]) AS key
"""
_PUT_VECTOR = """
    INSERT INTO contextmode_vectors SELECT id, ? || owner, ?::vector
    FROM contextmode_passages AS passages JOIN contextmode_sources ON digest = source WHERE id = ?
    FOR KEY SHARE OF passages ON CONFLICT DO NOTHING
"""
_OWNED = "SELECT id FROM contextmode_passages JOIN contextmode_sources ON digest = source WHERE owner ="
_MOST_INDEXED = 2000
"""pgvector indexes no longer vectors. Those are compared one by one."""


class PostgresShelf(Shelf):
    def __init__(self, url: str, *, create: bool) -> None:
        self._url = url
        schema = Schema("knowledge", [_VERSION_1, _VERSION_2], beside=[SESSIONS])
        super().__init__(PostgresDatabase(url, schema, create=create))

    def _holders(self, keys: Sequence[str]) -> dict[str, list[int]]:
        return dict(self._database.query(_HOLDERS, (list(keys),)))

    def prepare_vectors(self, model: str, size: int) -> None:
        try:
            PostgresDatabase(self._url, Schema("knowledge_vectors", [_VECTORS_VERSION_1])).close()
        except StoreError as error:
            raise StoreError(f"{error} Vectors need pgvector: CREATE EXTENSION vector.") from None
        index = f"contextmode_near_{digest(model)}"
        if size <= _MOST_INDEXED and self._database.query("SELECT to_regclass(?) IS NULL", (index,))[0][0]:
            with self._writing() as cursor:
                cursor.execute(
                    f"CREATE INDEX IF NOT EXISTS {index} ON contextmode_vectors"
                    f" USING hnsw ((vector::vector({size})) vector_ip_ops) WHERE model = '{model}'"
                )

    def put_vectors(self, model: str, ids: Sequence[int], vectors: "Vectors") -> None:
        # A statement each, so that no lock is held while another is waited for.
        for number, vector in zip(ids, vectors, strict=True):
            self._database.query(_PUT_VECTOR, (model, str(vector.tolist()), number))

    def _nearest(self, model: str, tag: str, vector: "Vectors", limit: int) -> dict[int, float]:
        # The model is spelt out, so that the planner sees which partial index applies. Only shared
        # passages have one. An owner's are compared one by one.
        owned = f"AND passage IN ({_OWNED} '{tag}')" if tag else ""
        sql = f"""SELECT passage, vector::vector({len(vector)}) <#> ?::vector AS distance
            FROM contextmode_vectors WHERE model = '{model}{tag}' {owned} ORDER BY distance LIMIT {limit}"""
        return {number: -distance for number, distance in self._database.query(sql, (str(vector.tolist()),))}

    def _scrub(self, tags: Sequence[str]) -> None:
        """The server reuses the space of deleted rows when it vacuums."""

    def _index(self, cursor: Any, keys: Sequence[tuple[int, list[str]]], sign: int) -> None:
        if sign < 0:
            cursor.execute("DELETE FROM contextmode_search WHERE passage = ANY(%s)", ([n for n, _ in keys],))
        else:
            sql = "INSERT INTO contextmode_search VALUES (?, array_to_tsvector(string_to_array(?, ' ')))"
            self._many(cursor, sql, ((number, " ".join(own)) for number, own in keys))

    def _clear_index(self, cursor: Any) -> None:
        cursor.execute("DELETE FROM contextmode_search")

    def _many(self, cursor: Any, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        cursor.executemany(sql.replace("?", "%s"), rows)
