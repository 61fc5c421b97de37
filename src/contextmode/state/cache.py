"""Folds for callers who keep their own history and resend it, in a cache bounded by bytes.

A fold is only ever used for messages that equal its own, one by one, so nothing can cross from one
conversation to another, and a prompt is the same with or without the cache.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import compress, count
from operator import ne
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats.fields import plain
from contextmode.state.fold import Fold

_MOST_ALIKE = 8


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

    def shared(self, messages: Sequence[Any]) -> int:
        # A message that holds an SDK's objects differs from its copy until it is made plain too.
        unequal = compress(count(), map(ne, self.given, messages))
        different = (index for index in unequal if not _same(self.given[index], messages[index]))
        return next(different, min(len(self.given), len(messages)))

    def truncate(self, length: int) -> None:
        del self.given[length:], self.ends[length:]
        messages, system = self.ends[-1] if self.ends else (0, 0)
        del self.system[system:]
        self.fold.truncate(messages)


def _same(copy: Any, message: Any) -> bool:
    try:
        return bool(copy == plain(message))
    except InvalidMessage:  # It is reported, with its position, when it is read.
        return False


class FoldCache:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes = 0
        self._sizes: OrderedDict[CachedFold, int] = OrderedDict()
        self._alike: dict[Hashable, list[CachedFold]] = {}
        self._lock = threading.Lock()

    @contextmanager
    def borrow(self, key: Hashable, messages: Sequence[Any], new: Callable[[], Fold]) -> Iterator[CachedFold]:
        """The fold that shares most with the messages, cut back to what it shares. No one else has it."""
        with self._lock:
            found = ((cached.shared(messages), cached) for cached in self._alike.get(key, ()))
            # A fold that would lose most of itself is another conversation's.
            usable = (pair for pair in found if 2 * pair[0] >= len(pair[1].given))
            shared, cached = max(usable, key=lambda pair: pair[0], default=(0, None))
            if cached:
                self._remove(cached)
            else:
                cached = CachedFold(new(), key)
        cached.truncate(shared)
        yield cached  # After an error the fold may be half built, so it does not go back.
        with self._lock:
            self._insert(cached)

    def _insert(self, cached: CachedFold) -> None:
        alike = self._alike.setdefault(cached.key, [])
        alike.append(cached)
        self._sizes[cached] = cached.fold.bytes
        self._bytes += cached.fold.bytes
        if len(alike) > _MOST_ALIKE:
            self._remove(alike[0])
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
