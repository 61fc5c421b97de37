"""What a proxy remembers between requests. Losing any of it costs a retry, never a message."""

import threading
import time
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")

_MOST, _SECONDS = 10_000, 3600


class Recent(Generic[T]):
    """A table that keeps its latest entries, each for an hour unless told otherwise."""

    def __init__(self, seconds: float = _SECONDS) -> None:
        self._seconds = seconds
        self._entries: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        return _unexpired(self._entries.get(key))

    def pop_first(self, keys: Sequence[Hashable]) -> T | None:
        with self._lock:
            return next(filter(None, (_unexpired(self._entries.pop(key, None)) for key in keys)), None)

    def set(self, key: Hashable, value: T) -> None:
        with self._lock:
            self._entries[key] = time.monotonic() + self._seconds, value
            self._entries.move_to_end(key)
            if len(self._entries) > _MOST:
                self._entries.popitem(last=False)


def _unexpired(entry: tuple[float, T] | None) -> T | None:
    return entry[1] if entry and time.monotonic() < entry[0] else None
