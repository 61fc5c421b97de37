"""Stale code: a line that an edit took out, in a prompt that shows nothing of what took its place."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from contextmode.comparison.needs import squashed
from contextmode.state.fold import Fold

_TELLING = 16
"""A line of fewer characters could stand anywhere."""
_MOST_EDITS = 400

_squashed = lru_cache(2**16)(squashed)


class Edit(NamedTuple):
    old: list[str]
    new: list[str]


def edits_in(fold: Fold) -> list[Edit]:
    """The latest edits. An old line that some file has again, or still, is not out of date."""
    workspace = fold.workspace(len(fold.entries))
    if not workspace.replacements:
        return []
    standing = {_squashed(line) for file in workspace.files.values() for line in file.texts}
    edits: list[Edit] = []
    for each in workspace.replacements[-_MOST_EDITS:]:
        old = [line for line in map(_squashed, each.gone) if line not in standing]
        new = [line for line in map(_squashed, each.new.split("\n")) if len(line) >= _TELLING]
        edits += [Edit(old, new)] if old and new else []
    return edits


def shows_stale(prompt: str, edits: Sequence[Edit]) -> bool:
    """`prompt` is its squashed text."""
    shown = prompt.__contains__
    return any(any(map(shown, edit.old)) and not any(map(shown, edit.new)) for edit in edits)
