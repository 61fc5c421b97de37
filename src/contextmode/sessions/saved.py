"""What a worker knows of a session's snapshot: what it can restore from it, and whether another is due.

A snapshot has a section for the records, one for the rest of the log, and one for each fold, named by its
settings. It is a cache, so whatever is wrong with it, the log is read instead.
"""

import logging
from collections.abc import Iterable, Sequence
from math import log
from typing import TYPE_CHECKING, NamedTuple

from contextmode.records import Record
from contextmode.sessions.contents import Contents
from contextmode.state.fold import Fold
from contextmode.state.sizes import row_bytes
from contextmode.stores.backend import Backend, Cursor, Key, keeps_snapshots

if TYPE_CHECKING:
    from contextmode.snapshots.paged import Pages
    from contextmode.snapshots.snapshot import Known, Section

RECORDS, LOG = "records", "log"
SHORTEST = 1000
"""In records. Reading fewer takes about as long as answering a question does."""
_STEP, _GROWTH = 400, 0.01
"""A snapshot is renewed after so many records, or once the log has grown by this share if that is more."""
_CHARACTERS = 1000
"""So much text takes as long to read as one more record."""


class Folded(NamedTuple):
    fold: Fold
    seen: int = 0
    """How many of the log's `applied` it has seen."""
    sound: int = 0
    """How many of its messages can be built on."""
    stored: int = 0
    """How many of its messages were the log's own records."""


class Saved:
    def __init__(self) -> None:
        self.folds: dict[str, Section] = {}
        self.pages: dict[str, Known] = {}
        self.size = 0
        """Of the snapshot that it holds, if any."""
        self._undecoded: dict[int, tuple[Pages, int]] = {}
        """For the records (at 0) and each fold (by its id): their pages, and their bytes if all decoded."""
        self.has_failed = False
        """Whether this state cannot be encoded, so that it is no use to try again."""
        self._loaded_at: int | None = None
        self._is_outgrown = False
        self._unread: dict[int, int] = {}
        """For each fold that the snapshot has, by its id: how much it had left to read then."""

    @property
    def bytes(self) -> int:
        """What it adds to the memory that the log would take without it. Undecoded pages take less."""
        unread = sum(
            size - size * len(pages.read) // max(1, len(pages.data))
            for pages, size in self._undecoded.values()
        )
        return 3 * self.size // 2 - unread

    def load(self, backend: Backend, key: Key, contents: Contents) -> tuple[Cursor, str | None]:
        """Fill in empty contents, if there is a snapshot. Returns their cursor and user."""
        if not (data := backend.snapshot(key) if keeps_snapshots(backend) else None):
            return Cursor(), None
        from contextmode.snapshots import release, snapshot  # Most programs never have so long a session.

        try:
            sections = snapshot.split(code, data) if (code := release.code_name()) else {}
            if not sections:
                return Cursor(), None
            tables, pages = snapshot.restored(sections.pop(RECORDS))
            (fields, place, user), _ = snapshot.restored(sections.pop(LOG), tables)
            cursor = Cursor(*place)
        except Exception as error:
            ignored(error)
            return Cursor(), None
        vars(contents).update(fields, tables=tables)
        self.size, self._undecoded[0] = len(data), (pages, 3 * contents.held // 4)
        self.folds, self._loaded_at = sections, _stage(_size(contents))
        return cursor, user

    def fold(self, empty: Fold, contents: Contents) -> Folded:
        """The snapshot's fold with the settings of an empty one, or else that one."""
        if self.folds:
            from contextmode.snapshots import release, snapshot

            if section := self.folds.get(release.fold_name(empty) or ""):
                try:
                    fields, pages = snapshot.restored(section, contents.tables, empty.borrowed)
                    folded = Folded(*fields)
                    self._unread[id(folded.fold)] = folded.fold.unread
                    self._undecoded[id(folded.fold)] = pages, row_bytes(folded.fold)
                    return folded
                except Exception as error:
                    ignored(error)
        return Folded(empty)

    def keep_only(self, folds: Iterable[Folded]) -> None:
        """Forget what is noted of the folds that are gone, whose ids may be used again."""
        live = {0, *(id(each.fold) for each in folds)}
        self._unread = {key: value for key, value in self._unread.items() if key in live}
        self._undecoded = {key: value for key, value in self._undecoded.items() if key in live}

    def note_written(self, records: Sequence[Record], contents: Contents) -> None:
        """Every worker sees the same stages, and the one whose write begins a stage renews the snapshot."""
        size = _size(contents)
        added = len(records) + sum(len(each.content) for each in records) / _CHARACTERS
        self._is_outgrown |= _stage(size - added) != _stage(size)

    def is_worthwhile(self, contents: Contents) -> bool:
        return not self.has_failed and _size(contents) >= SHORTEST

    def is_due(self, contents: Contents, fold: Fold) -> bool:
        """Whether a new worker would have much more to do for this fold than it need have."""
        if self._loaded_at is not None:  # One stage on, its renewal may be under way. Later, that has failed.
            self._is_outgrown |= _stage(_size(contents)) > self._loaded_at + 1
            self._loaded_at = None
        unread = self._unread.get(id(fold))
        return self._is_outgrown or unread is None or unread - fold.unread > _STEP

    def note_taken(self, folds: Sequence[Fold]) -> None:
        self._is_outgrown, self._unread = False, {id(each): each.unread for each in folds}


def ignored(error: Exception) -> None:
    logging.getLogger("contextmode").warning("A session's snapshot is not used: %s", type(error).__name__)


def _size(contents: Contents) -> float:
    return len(contents.records) + contents.characters / _CHARACTERS


def _stage(size: float) -> int:
    even = _STEP / _GROWTH
    return int(size / _STEP if size < even else (1 + log(size / even)) / _GROWTH)
