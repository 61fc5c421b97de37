"""All background work. Threads are daemons, unlike an executor's, so a hang never holds up the exit.

A forked child starts with nothing running: it has its parent's jobs, but not the threads that would end them.
"""

import atexit
import logging
import os
import threading
import weakref
from collections.abc import Callable, Hashable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

ending = threading.Event()
"""Set when the program ends. Long work checks it between batches."""

_MOST_THREADS = 8
_MOST_WAITING = 10_000
_LAST_BATCH_SECONDS = 3
_running: dict[Future[Any], bool] = {}
"""Each thread's result, and whether the exit waits for it."""


def started(name: str, work: Callable[[], T], *, native: bool = False) -> Future[T]:
    """Run work on a thread of its own, which has no context variables.

    The exit waits a little for `native` work: a thread torn down inside a native model aborts the process.
    """
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        finally:
            _running.pop(future, None)

    _running[future] = native
    threading.Thread(target=run, name=f"contextmode-{name}", daemon=True).start()
    return future


def is_running(future: Future[Any] | None) -> bool:
    return future is not None and future in _running and not future.done()


class Workers:
    """Jobs of one name run one at a time, and a newer one takes the place of one that still waits."""

    def __init__(
        self, name: str = "helpers", most_threads: int = _MOST_THREADS, *, awaited: bool = False
    ) -> None:
        """The exit waits a little for `awaited` jobs."""
        self._name, self._most_threads, self._awaited = name, most_threads, awaited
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
            if name not in self._running and self._threads < self._most_threads:
                started(self._name, self._work, native=self._awaited)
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


@atexit.register
def _finish() -> None:
    ending.set()
    wait([future for future, native in _running.copy().items() if native], _LAST_BATCH_SECONDS)


def _after_fork() -> None:
    _running.clear()
    for workers in _pools:
        workers._reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
