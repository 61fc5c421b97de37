"""Threads for making vectors. They stop between batches when the program ends, and never keep it alive."""

import atexit
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Any, TypeVar

T = TypeVar("T")

ending = threading.Event()
"""Set when the program ends. Long work checks it between batches."""

_LAST_BATCH_SECONDS = 3
_running: set[Future[Any]] = set()


def started(work: Callable[[], T]) -> Future[T]:
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)
        finally:
            _running.discard(future)

    _running.add(future)
    threading.Thread(target=run, name="contextmode-vectors", daemon=True).start()
    return future


def is_running(future: Future[Any] | None) -> bool:
    """False too in a forked child, which has the future but not its thread."""
    return future is not None and future in _running and not future.done()


@atexit.register
def _finish() -> None:
    """A thread that is torn down inside a native model would abort the process."""
    ending.set()
    wait(_running.copy(), _LAST_BATCH_SECONDS)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_running.clear)
