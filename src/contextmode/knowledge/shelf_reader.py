"""Looking up a shelf's passages, keys and vectors, as one owner sees them.

An owner's keys and vectors are stored under its tag. So a search reads nothing of other owners, and their
documents neither crowd out its own nor change a score.
"""

import json
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from heapq import nlargest
from typing import TYPE_CHECKING, Any, Self

from contextmode.knowledge.entries import entry_of
from contextmode.passages import Passage
from contextmode.search.corpus import Entry, Totals
from contextmode.stores.codec import digest, to_text
from contextmode.stores.database import Database
from contextmode.stores.owners import SHARED, Owner

if TYPE_CHECKING:
    from contextmode.models.embedders import Vectors

AT_ONCE = 1000
PASSAGES = """
    SELECT passages.id, name, headings, text, terms, page, owner FROM contextmode_passages AS passages
    JOIN contextmode_sources AS sources ON sources.digest = passages.source
"""


class ShelfReader(ABC):
    """It reads one owner's sources, and those of the wider owners that it sees."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self.owner = SHARED
        self._tags = [SHARED.tag]
        """Of the owners that it reads, the narrowest last."""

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
            digests.setdefault(column, []).append(owner_row(owner)[column])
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
        return {row[0]: entry_of(passage_in(row), row[4]) for row in self._visible(ids)}

    def passages(self, source: str) -> list[Passage]:
        sql = PASSAGES + "WHERE source = ? ORDER BY passages.id"
        return [*map(passage_in, self._database.query(sql, (self._visible_id(source),)))]

    def passages_with(self, key: str, most: int, source: str | None = None) -> list[Passage]:
        """The first passages that have a key, in order. Those of one source, if it is given."""
        ids = sorted(self.holders([key])[key])
        if source and ids:
            sql = "SELECT id FROM contextmode_passages WHERE source = ?"
            own = self._database.query(sql, (self._visible_id(source),))
            ids = sorted({row[0] for row in own}.intersection(ids))
        return [*map(passage_in, sorted(self._visible(ids[:most])))]

    def only_source(self) -> str | None:
        """That of the narrowest owner with any, if it has just one: "the document" is the session's."""
        for tag in reversed(self._tags):
            sql = "SELECT name FROM contextmode_sources WHERE owner = ? LIMIT 2"
            if rows := self._database.query(sql, (tag,)):
                return to_text(rows[0][0]) if len(rows) == 1 else None
        return None

    def summaries(self, source: str) -> dict[str, str]:
        """What a model wrote of a source's sections, by `Section.digest`."""
        sql = "SELECT section, text FROM contextmode_summaries WHERE source = ?"
        rows = self._database.query(sql, (self._visible_id(source),))
        return {section: to_text(text) for section, text in rows}

    def unembedded(self, model: str, after: int, limit: int) -> dict[int, Passage]:
        """The next passages, of any owner, that have no vector of a model, by id."""
        sql = f"""{PASSAGES} WHERE passages.id > ? AND NOT EXISTS (
            SELECT 1 FROM contextmode_vectors WHERE model = ? || owner AND passage = passages.id
        ) ORDER BY passages.id LIMIT ?"""
        return {row[0]: passage_in(row) for row in self._database.query(sql, (after, model, limit))}

    @abstractmethod
    def _holders(self, keys: Sequence[str]) -> dict[str, list[int]]:
        """As `holders`, for keys as they are stored."""

    @abstractmethod
    def _nearest(self, model: str, tag: str, vector: "Vectors", limit: int) -> dict[int, float]:
        """As `nearest`, among one owner's passages."""

    def _stored_keys(self, keys: Sequence[str]) -> dict[str, str]:
        return {stored_key(tag, key): key for tag in self._tags for key in keys}

    def _visible(self, ids: Sequence[int]) -> list[tuple[Any, ...]]:
        """The rows of those passages that may be shown. Ids next to an owner's own may be anyone's."""
        rows = [
            row for row in self._among(PASSAGES + "WHERE passages.id IN ({})", ids) if row[6] in self._tags
        ]
        if len(self._tags) == 1:
            return rows
        tags = self._narrowest({to_text(row[1]) for row in rows})
        return [row for row in rows if tags.get(to_text(row[1])) == row[6]]

    def _visible_id(self, source: str) -> str:
        tags = self._narrowest([source]) if len(self._tags) > 1 else {}
        return source_id(tags.get(source, ""), source)

    def _narrowest(self, sources: Iterable[str]) -> dict[str, str]:
        """The tag of the owner whose source each name stands for."""
        ids = [source_id(tag, source) for source in sources for tag in self._tags]
        rows = self._among("SELECT name, owner FROM contextmode_sources WHERE digest IN ({})", ids)
        return {to_text(name): tag for name, tag in sorted(rows, key=lambda row: self._tags.index(row[1]))}

    def _among(self, sql: str, values: Sequence[Any]) -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(values), AT_ONCE):
            page = values[start : start + AT_ONCE]
            yield from self._database.query(sql.format(",".join("?" * len(page))), page)


def source_id(tag: str, source: str) -> str:
    return digest(tag, source) if tag else digest(source)


def stored_key(tag: str, key: str) -> str:
    return f"{tag}¦{key}" if tag else key  # The index would split a key at an ASCII mark.


def owner_row(owner: Owner) -> dict[str, str]:
    """The last three are tags, by which an owner is found when its tenant, user or session is erased."""
    tenant, user, session = owner
    return {
        "tag": owner.tag,
        "names": json.dumps(owner),
        "tenant": Owner(tenant).tag,
        "user_id": Owner(tenant, user).tag,
        "session": Owner(tenant, None, session).tag,
    }


def passage_in(row: Sequence[Any]) -> Passage:
    number, name, headings, text, _, page, _ = row
    return Passage(to_text(text), to_text(name), tuple(json.loads(headings)), page=page, place=number)
