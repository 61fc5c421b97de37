"""A few background threads. They are daemons, unlike an executor's, so they never delay the exit."""

import logging
import os
import threading
import weakref
from collections.abc import Callable, Hashable

_MOST_THREADS = 8
_MOST_WAITING = 10_000


class Workers:
    """Jobs of one name run one at a time, and a newer one takes the place of one that still waits."""

    def __init__(self) -> None:
        self._reset()
        _pools.add(self)

    def _reset(self) -> None:
        self._waiting: dict[Hashable, Callable[[], None]] = {}
        self._running: set[Hashable] = set()
        self._threads = 0
        self._changed = threading.Condition()

    def submit(self, name: Hashable, job: Callable[[], None]) -> None:
        """A job that finds no room is dropped: the conversation's next turn asks for it again."""
        with self._changed:
            if len(self._waiting) < _MOST_WAITING:
                self._waiting[name] = job
            if name not in self._running and self._threads < _MOST_THREADS:
                threading.Thread(target=self._work, name="contextmode-helpers", daemon=True).start()
                self._threads += 1

    def wait(self, timeout: float | None) -> bool:
        """Whether every job ended in time."""
        with self._changed:
            return self._changed.wait_for(lambda: not (self._waiting or self._running), timeout)

    def drop_waiting(self) -> None:
        with self._changed:
            self._waiting.clear()
            self._changed.notify_all()

    def _work(self) -> None:
        while taken := self._take():
            name, job = taken
            try:
                job()
            except Exception:  # No caller is there to raise it to, and other jobs must still run.
                logging.getLogger("contextmode").exception("A background job failed.")
            with self._changed:
                self._running.remove(name)
                self._changed.notify_all()

    def _take(self) -> tuple[Hashable, Callable[[], None]] | None:
        with self._changed:
            for name in self._waiting:
                if name not in self._running:
                    self._running.add(name)
                    return name, self._waiting.pop(name)
            self._threads -= 1
            return None


_pools: weakref.WeakSet[Workers] = weakref.WeakSet()


def _after_fork() -> None:
    """A child has its parent's list of running jobs, but not the threads that would end them."""
    for workers in _pools:
        workers._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
