"""Folds for callers who keep their own history and resend it, in a cache bounded by bytes.

A fold is only ever used for messages that equal its own, one by one, so nothing can cross from one
conversation to another, and a prompt is the same with or without the cache.
"""

import json
import threading
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress, count
from math import inf
from operator import ne
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats.fields import plain
from contextmode.state.fold import Fold

_REPLACED = 2
"""So many messages at the end are often replaced: a reply is regenerated, or a question asked anew."""


@dataclass(eq=False)
class CachedFold:
    """A fold, with the caller's messages as they came."""

    fold: Fold
    key: Hashable
    given: list[Any] = field(default_factory=list)
    ends: list[tuple[int, int]] = field(default_factory=list)
    """How long the fold and `system` were after each given message."""
    system: list[tuple[int, Any]] = field(default_factory=list)
    """The system messages, each with its index among the given."""
    ranks: dict[int, float] = field(default_factory=dict)
    lost: int = 0
    """How many messages it has given up in all, beyond the usual replacements."""
    sizes: list[int] = field(default_factory=lambda: [0])
    """The bytes of the records and copies up to each given message."""

    @property
    def bytes(self) -> int:
        return self.fold.bytes + self.sizes[-1]

    def shared(self, messages: Sequence[Any]) -> int:
        # A message that holds an SDK's objects differs from its copy until it is made plain too.
        unequal = compress(count(), map(ne, self.given, messages))
        different = (index for index in unequal if not _same(self.given[index], messages[index]))
        return next(different, min(len(self.given), len(messages)))

    def can_give(self, shared: int) -> bool:
        """Whether to cut it back for messages that share so many with it, rather than fold them anew.

        Conversations with a long opening in common would take it from each other on every turn. So it
        gives up no more, in all, than a fold of their own would have cost them.
        """
        lost = len(self.given) - shared
        return lost <= shared and (lost <= _REPLACED or self.lost + lost <= shared)

    def truncate(self, length: int) -> None:
        if (lost := len(self.given) - length) > _REPLACED:
            self.lost += lost
        self.ranks.clear()
        del self.given[length:], self.ends[length:], self.sizes[length + 1 :]
        messages, system = self.ends[-1] if self.ends else (0, 0)
        del self.system[system:]
        self.fold.truncate(messages)


def _same(copy: Any, message: Any) -> bool:
    try:
        return bool(copy == plain(message))
    except InvalidMessage:  # It is reported, with its position, when it is read.
        return False


class _Sought:
    """Messages as they are compared with cached ones: each comparison is made once."""

    def __init__(self, messages: Sequence[Any]) -> None:
        self._messages = messages
        self._shared: dict[CachedFold, int] = {}
        self._ranks: dict[int, float] = {}

    def shared(self, cached: CachedFold) -> int:
        if cached not in self._shared:
            self._shared[cached] = cached.shared(self._messages)
        return self._shared[cached]

    def place(self, ordered: list[CachedFold]) -> int:
        """Where they belong among conversations that are sorted as words are, a message for a letter."""

        def is_after(cached: CachedFold) -> bool:
            index = self.shared(cached)
            return _rank(cached.given, index, cached.ranks) > _rank(self._messages, index, self._ranks)

        return bisect_left(ordered, True, key=is_after)


def _rank(messages: Sequence[Any], index: int, known: dict[int, float]) -> float:
    """A number that equal messages share. The end of a conversation comes first."""
    if index >= len(messages):
        return -inf
    if index not in known:
        try:
            known[index] = hash(json.dumps(plain(messages[index]), sort_keys=True))
        except InvalidMessage:
            return inf
    return known[index]


class FoldCache:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes = 0
        self._sizes: OrderedDict[CachedFold, int] = OrderedDict()
        self._alike: dict[Hashable, list[CachedFold]] = {}
        """By key, in order, so that however many open alike, a few comparisons find the nearest."""
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, key: Hashable, messages: Sequence[Any], new: Callable[[], Fold]) -> Iterator[CachedFold]:
        """The fold that shares most with the messages, cut back to what it shares. No one else has it."""
        sought = _Sought(messages)
        with self._lock:
            alike = self._alike.get(key, [])
            place = sought.place(alike) if len(alike) > 1 else 0
            near = [
                each for each in alike[max(0, place - 1) : place + 1] if each.can_give(sought.shared(each))
            ]
            if cached := max(near, key=lambda each: (sought.shared(each), -len(each.given)), default=None):
                self._remove(cached)
        if cached:
            cached.truncate(sought.shared(cached))
        else:
            cached = CachedFold(new(), key)
        yield cached  # After an error the fold may be half built, so it does not go back.
        size = cached.bytes
        with self._lock:
            alike = self._alike.setdefault(key, [])
            alike.insert(_Sought(cached.given).place(alike), cached)  # Others may have changed meanwhile.
            self._sizes[cached] = size
            self._bytes += size
            while self._bytes > self._most_bytes:
                self._remove(next(iter(self._sizes)))

    def _remove(self, cached: CachedFold) -> None:
        self._bytes -= self._sizes.pop(cached)
        self._alike[cached.key].remove(cached)
        if not self._alike[cached.key]:
            del self._alike[cached.key]


class Digests:
    """The digests of the latest prompts, by the id of their last message. They hold no text."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._digests: OrderedDict[str, str] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, head: str) -> str | None:
        return self._digests.get(head)

    def put(self, head: str, digest: str) -> None:
        with self._lock:
            self._digests[head] = digest
            self._digests.move_to_end(head)
            if len(self._digests) > self._most:
                self._digests.popitem(last=False)
