"""Where a proxy keeps what it remembers between requests: in its own process, or in its workers' parent.

So several workers behave as one proxy, whichever of them a request reaches.
"""

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, TypeVar, cast

T = TypeVar("T")


class Tables:
    def named(self, name: str, make: Callable[[], T]) -> T:
        """Only its methods may be used. Their arguments and results, and `make`, must be fit to pickle."""
        return make()


class SharedTables(Tables):
    """A worker's end of the pipe to its parent."""

    def __init__(self, pipe: Connection) -> None:
        self._pipe = pipe
        self._lock = threading.Lock()

    def named(self, name: str, make: Callable[[], T]) -> T:
        self.call(name, None, make)
        return cast(T, _Remote(partial(self.call, name)))

    def call(self, name: str, method: str | None, *arguments: Any) -> Any:
        """None once the parent is gone, which reads as an empty table while the last replies are stored."""
        with self._lock, suppress(OSError, EOFError):
            self._pipe.send((name, method, arguments))
            return self._pipe.recv()
        return None


class _Remote:
    def __init__(self, call: Callable[..., Any]) -> None:
        self._call = call

    def __getattr__(self, method: str) -> Callable[..., Any]:
        return partial(self._call, method)


def answer(pipe: Connection, tables: dict[str, Any]) -> None:
    """The parent's end, for as long as one worker lives."""
    with pipe, suppress(OSError, EOFError):
        while True:
            name, method, arguments = pipe.recv()
            if method is None:
                tables.setdefault(name, arguments[0]())
            pipe.send(method and getattr(tables[name], method)(*arguments))
