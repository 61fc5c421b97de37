"""About how many bytes of memory records and folds hold, for the caches that are bounded by that.

Measuring them would take as long as building them, so each part is counted at what it was measured to take.
tests/sessions/test_cache_sizes.py compares the sums with what Python has allocated.
"""

from sys import getsizeof
from typing import TYPE_CHECKING, Any

from contextmode.entries import Entry
from contextmode.records import Record

if TYPE_CHECKING:
    from contextmode.state.fold import Fold

_RECORD, _KEY = 330, 56
_FOLD, _ENTRY, _TURN, _CALL = 16_500, 570, 150, 200
_LISTED = 150
"""Of an entry's bytes, those of the lists that have an item for each."""
_TERM, _STEM, _POSTING, _TRAITS = 190, 150, 4, 220
_COMPACTED, _SUMMARY, _STRETCH = 35_000, 80_000, 5000
_TURN_READ, _TOKEN_WEIGHED, _MOST_WEIGHED, _LONGEST_WEIGHED = 550, 50, 400, 150
_STEP, _LINE = 850, 200


def said_tokens(entry: Entry) -> int:
    """Those of a user's message that memory may hold as words."""
    return min(entry.tokens, _LONGEST_WEIGHED) if entry.view.role == "user" else 0


def record_bytes(record: Record) -> int:
    text = record.content
    metadata = _json_bytes(record.metadata, text) if record.metadata else 0
    return _RECORD + getsizeof(text) + metadata + (_json_bytes(record.message, text) if record.message else 0)


def _json_bytes(value: Any, shared: str) -> int:
    size = getsizeof(value)
    if type(value) is dict:
        size += _KEY * max(0, len(value) - 2)  # The commonest keys are shared.
        value = value.values()
    for item in value:
        if type(item) is str:
            size += 0 if item is shared else getsizeof(item)
        elif type(item) in (dict, list):
            size += _json_bytes(item, shared)
    return size


def row_bytes(fold: "Fold") -> int:
    """The part of a fold's bytes that a snapshot keeps in pages."""
    turn = _TURN + _TURN_READ * bool(fold.history.counts[0])
    return (_ENTRY - _LISTED) * len(fold.entries) + turn * len(fold.turns)


def fold_bytes(fold: "Fold") -> int:
    """Without its records."""
    turns, calls, history = len(fold.turns), len(fold.calls), fold.history
    size = _FOLD + _ENTRY * len(fold.entries) + _TURN * turns + _CALL * calls + fold.attached
    terms, stems, postings, traits = history.counts
    size += _TERM * terms + _STEM * stems + _POSTING * postings + _TRAITS * traits
    if terms:  # It has outgrown a budget, and memory has weighed what the user said.
        weighed = fold.said_tokens * min(turns, _MOST_WEIGHED) // max(turns, 1)
        size += _COMPACTED + _TURN_READ * turns + _TOKEN_WEIGHED * weighed
    if stretches := fold.key_sentences.stretches_read:
        size += _SUMMARY + _STRETCH * stretches
    workspace = fold.latest_workspace
    lines = sum(len(excerpt.rows) for file in workspace.files.values() for excerpt in file.excerpts)
    return size + _STEP * len(workspace.steps) + _LINE * lines
