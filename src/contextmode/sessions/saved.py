"""What a worker knows of a session's snapshot: what it can restore from it, and whether another is due.

A snapshot has a section for the records, one for the rest of the log, and one for each fold, named by its
settings. It is a cache, so whatever is wrong with it, the log is read instead.
"""

import logging
from collections.abc import Sequence
from math import log
from typing import TYPE_CHECKING, NamedTuple

from contextmode.records import Record
from contextmode.sessions.contents import Contents
from contextmode.state.fold import Fold
from contextmode.stores.backend import Backend, Cursor, Key, keeps_snapshots

if TYPE_CHECKING:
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
        self.has_failed = False
        """Whether this state cannot be encoded, so that it is no use to try again."""
        self._loaded_at: int | None = None
        self._is_outgrown = False
        self._unread: dict[int, int] = {}
        """For each fold that the snapshot has, by its id: how much it had left to read then."""

    def load(self, backend: Backend, key: Key, contents: Contents) -> tuple[Cursor, str | None]:
        """Fill in empty contents, if there is a snapshot. Returns their cursor and user."""
        if not (data := backend.snapshot(key) if keeps_snapshots(backend) else None):
            return Cursor(), None
        from contextmode.snapshots import release, snapshot  # Most programs never have so long a session.

        try:
            sections = snapshot.split(code, data) if (code := release.code_name()) else {}
            if not sections:
                return Cursor(), None
            records = snapshot.restored(sections.pop(RECORDS), ())
            fields, place, user = snapshot.restored(sections.pop(LOG), records)
            cursor = Cursor(*place)
        except Exception as error:
            ignored(error)
            return Cursor(), None
        vars(contents).update(fields, records=records)
        self.folds, self._loaded_at = sections, _stage(_size(contents))
        return cursor, user

    def fold(self, empty: Fold, contents: Contents) -> Folded:
        """The snapshot's fold with the settings of an empty one, or else that one."""
        if self.folds:
            from contextmode.snapshots import release, snapshot

            if section := self.folds.get(release.fold_name(empty) or ""):
                try:
                    folded = Folded(*snapshot.restored(section, contents.records, empty.borrowed))
                    self._unread[id(folded.fold)] = folded.fold.unread
                    return folded
                except Exception as error:
                    ignored(error)
        self._unread.pop(id(empty), None)
        return Folded(empty)

    def note_written(self, records: Sequence[Record], contents: Contents) -> None:
        """Every worker sees the same stages, and the one whose write begins a stage renews the snapshot."""
        size = _size(contents)
        added = len(records) + sum(len(each.content) for each in records) / _CHARACTERS
        self._is_outgrown |= _stage(size - added) != _stage(size)

    def is_worthwhile(self, contents: Contents) -> bool:
        return not self.has_failed and _size(contents) >= SHORTEST

    def is_due(self, contents: Contents, fold: Fold) -> bool:
        """Whether a new worker would have much more to do for this fold than it need have."""
        if self._loaded_at is not None:  # The worker that should have renewed it may have died first.
            self._is_outgrown |= self._loaded_at != _stage(_size(contents))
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
