"""The logs that a worker has open: reference-counted, and bounded by bytes."""

import os
import threading
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from contextmode.sessions.log import Log
from contextmode.snapshots import Damaged
from contextmode.stores.backend import Key

_LEAST_BYTES = 64_000
"""What even the shortest session counts for, which bounds their number too."""


@dataclass(slots=True)
class _Open:
    log: Log
    holders: int = 0
    bytes: int = 0


class Registry:
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self._bytes = 0
        self._open: OrderedDict[Key, _Open] = OrderedDict()
        self._lock = threading.RLock()
        _registries.add(self)

    @contextmanager
    def locked(self, key: Key) -> Iterator[Log]:
        """A session's log, as it was last seen, for this thread alone."""
        with self._lock:
            entry = self._open.get(key) or self._open.setdefault(key, _Open(Log(key)))
            entry.holders += 1
        size = entry.bytes
        try:
            with entry.log.lock:
                try:
                    yield entry.log
                except Damaged:
                    entry.log.clear()
                    raise
                finally:
                    size = max(_LEAST_BYTES, entry.log.bytes)
        finally:
            self._release(key, entry, size)

    def discard(self, key: Key) -> None:
        """Let go of an erased session. Whoever still holds it finds it gone at the next read or write."""
        with self._lock:
            if entry := self._open.pop(key, None):
                self._bytes -= entry.bytes

    def clear(self) -> None:
        with self._lock:
            self._open.clear()
            self._bytes = 0

    def _release(self, key: Key, entry: _Open, size: int) -> None:
        with self._lock:
            entry.holders -= 1
            if self._open.get(key) is not entry:
                return
            self._bytes += size - entry.bytes
            entry.bytes = size
            self._open.move_to_end(key)
            # The latest always stays, or a session larger than the bound would be read anew on each call.
            while self._bytes > self._most_bytes:
                oldest = next(name for name, held in self._open.items() if name == key or not held.holders)
                if oldest == key:
                    break
                self.discard(oldest)


_registries: weakref.WeakSet[Registry] = weakref.WeakSet()


def _after_fork() -> None:
    """A child has no thread to release the logs that its parent's were holding, such as a snapshot's."""
    for registry in _registries:
        registry._lock = threading.RLock()
        for key in [key for key, entry in registry._open.items() if entry.holders]:
            registry.discard(key)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
