"""What earlier steps of a turn gave as `context`, for callers who keep their own history.

Two people may send the same messages, each with their own files. So only digests are kept until the turn
holds a call with a random id, which the provider gave to one conversation alone.
"""

import re
import threading
from collections import OrderedDict
from collections.abc import Sequence

from contextmode.compose.context_items import ContextItem, continued
from contextmode.records import record_id
from contextmode.state.cache import Digests
from contextmode.state.fold import Fold

_MOST_STEPS = 64
_LONG_WORD = re.compile(r"[A-Za-z0-9]{20,}")
_CHARACTERS_PER_ITEM = 200


class ContextTurns:
    def __init__(self, most_digests: int, most_characters: int) -> None:
        self._seen = Digests(most_digests)
        self._most, self._size = most_characters, 0
        self._items: OrderedDict[str, list[ContextItem]] = OrderedDict()  # By the last message's id.
        self._lock = threading.Lock()

    def placed(self, fold: Fold, items: Sequence[ContextItem]) -> list[ContextItem]:
        """The items, each with the length at which this turn first had it, and those that they replaced."""
        if all(item.since is not None for item in items):
            return [*items]
        at, opener = len(fold.entries), fold.opener(len(fold.entries)) or 0
        lengths = (length for length in (at, *reversed(fold.units[-_MOST_STEPS:])) if length > opener)
        heads = [fold.entries[length - 1].record.id for length in lengths]
        dated = [
            item._replace(since=self._since(item, heads, at)) if item.since is None else item
            for item in items
        ]
        calls = (call for entry in fold.entries[opener:] for call in entry.view.calls)
        if not any(_is_random(call.id) for call in calls):
            return dated
        with self._lock:
            before = next(filter(None, map(self._pop, heads)), [])
            found = self._items[fold.head] = continued(before, dated, at)
            self._size += _size(found)
            while self._size > self._most:
                self._pop(next(iter(self._items)))
        return [*found]

    def _since(self, item: ContextItem, heads: list[str], at: int) -> int:
        key, digest = record_id("", item.name), record_id("", item.content)
        last, _, since = next(filter(None, (self._seen.get(head + key) for head in heads)), "").partition(" ")
        first = int(since) if last == digest else at
        for head in heads[:1]:
            self._seen.put(head + key, f"{digest} {first}")
        return first

    def _pop(self, head: str) -> list[ContextItem]:
        items = self._items.pop(head, [])
        self._size -= _size(items)
        return items


def _size(items: list[ContextItem]) -> int:
    return sum(len(item.name) + len(item.text) + _CHARACTERS_PER_ITEM for item in items)


def _is_random(id: str) -> bool:
    """Unlike a counter or a tool's name."""
    words = _LONG_WORD.findall(id[:200].replace("-", ""))
    return any(len(set(word)) >= 10 and len(re.findall(r"\d[A-Za-z]", word)) >= 2 for word in words)
