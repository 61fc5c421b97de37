"""Since when an item of `context` has been as it is, for callers who keep their own history."""

from contextmode.records import record_id
from contextmode.state.cache import Digests
from contextmode.state.fold import Fold

_MOST_STEPS = 64


class ItemPlaces:
    """It holds no text: two people may send the same messages, each with their own files."""

    def __init__(self, most: int) -> None:
        self._seen = Digests(most)

    def since(self, fold: Fold, name: str, content: object) -> int:
        """The length at which this turn first had the content under the name. It notes that it has it now."""
        at, opener = len(fold.entries), fold.opener(len(fold.entries)) or 0
        key, digest = record_id("", name), record_id("", content)
        lengths = (length for length in (at, *reversed(fold.units[-_MOST_STEPS:])) if length > opener)
        seen = (self._seen.get(fold.entries[length - 1].record.id + key) for length in lengths)
        last, _, since = next(filter(None, seen), "").partition(" ")
        first = int(since) if last == digest else at
        self._seen.put(fold.head + key, f"{digest} {first}")
        return first
