"""Faults of the proxy's own surroundings: a store that hangs, and a machine that has run out of something."""

import errno
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from contextmode.errors import StoreError
from contextmode.server.refusals import Refusal
from contextmode.sessions import Store

_SLOW_SECONDS, _WAIT_SECONDS = 1, 0.2
_FILES = "file descriptors", "Raise its limit (ulimit -n), or run more workers."
_MEMORY = "memory", "Give it more, or send it fewer requests at once."
_SHORTAGES = {errno.EMFILE: _FILES, errno.ENFILE: _FILES, errno.ENOBUFS: _MEMORY, errno.ENOMEM: _MEMORY}


class StoreWatch:
    """Once the store has hung, one caller at a time looks whether it is back. The others do not wait."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._hangs = False
        self._looking = threading.Lock()

    def check(self) -> None:
        with self.trying():
            self._read()

    @contextmanager
    def trying(self) -> Iterator[None]:
        if self._hangs:
            self._look()
        began = time.monotonic()
        try:
            yield
        except StoreError:
            self._hangs |= time.monotonic() - began > _SLOW_SECONDS
            raise

    def _look(self) -> None:
        if not self._looking.acquire(timeout=_WAIT_SECONDS):
            raise StoreError("The store does not answer.")
        try:
            if self._hangs:
                self._read()
                self._hangs = False
        finally:
            self._looking.release()

    def _read(self) -> None:
        self._store.for_tenant("health").session("health").messages()


def shortage(error: BaseException) -> Refusal | None:
    """The true cause, if a failure that looks like the upstream's or the store's is this machine's."""
    codes = [each.errno for each in _causes(error, set()) if isinstance(each, OSError)]
    try:  # Name look-ups and database drivers do not say that they found no descriptor.
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as refused:
        codes.append(refused.errno)
    found = next((_SHORTAGES[code] for code in codes if code in _SHORTAGES), None)
    return Refusal(503, f"The proxy has run out of {found[0]}. {found[1]}") if found else None


def _causes(error: BaseException | None, seen: set[int]) -> Iterator[BaseException]:
    if error is not None and id(error) not in seen:
        seen.add(id(error))
        yield error
        grouped = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
        for each in (error.__cause__, error.__context__, *grouped):
            yield from _causes(each, seen)
