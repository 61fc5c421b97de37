"""What a proxy holds of its callers' text, within a number of bytes."""

import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Generic, TypeVar

T = TypeVar("T")


class Bounded(Generic[T]):
    """The least recently used values go first."""

    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._values: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if key not in self._values:
                return None
            self._values.move_to_end(key)
            return self._values[key][0]

    def get_all(self, keys: Sequence[Hashable]) -> dict[Hashable, T]:
        return {key: value for key in keys if (value := self.get(key)) is not None}

    def set(self, key: Hashable, value: T, size: int) -> bool:
        """False for a value that is larger than the whole table, and so is not kept."""
        with self._lock:
            self._forget(key)
            if size > self._most_bytes:
                return False
            self._values[key] = value, size
            self._bytes += size
            while self._bytes > self._most_bytes:
                self._forget(next(iter(self._values)))
            return True

    def _forget(self, key: Hashable) -> None:
        self._bytes -= self._values.pop(key, (None, 0))[1]
