"""A PostgreSQL connection that gives up on a silent server.

libpq has no such setting. A stopped process's kernel still answers keepalives, and `statement_timeout` needs
the process to run.
"""

import re
import time
from collections.abc import Generator
from typing import Any, TypeVar

import psycopg

from contextmode.errors import StoreError
from contextmode.stores.database import Row

T = TypeVar("T")

_OPTION = re.compile(r"(?<=[?&])socket_timeout=([^&]*)&?")


class Silent(psycopg.OperationalError):
    pass


class Connection(psycopg.Connection[Row]):
    timeout: float = 10
    """The seconds for which the server may neither take nor send a byte."""

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        try:
            return super().wait(self._timed(gen), *arguments, **options)
        except Silent:
            self.pgconn.finish()
            raise

    def _timed(self, steps: Generator[Any, Any, T]) -> Generator[Any, Any, T]:
        """The driver resumes a step ten times a second, with nothing ready if the socket has been idle."""
        try:
            awaited, heard = next(steps), time.monotonic()
            while True:
                if ready := (yield awaited):
                    heard = time.monotonic()
                elif time.monotonic() - heard > self.timeout:
                    raise Silent(f"no answer in {self.timeout:g} seconds")
                awaited = steps.send(ready)
        except StopIteration as stop:
            result: T = stop.value
            return result


def without_timeout(url: str, default: float) -> tuple[str, float]:
    """A URL as libpq takes it, and its `socket_timeout`, which has that name for Redis too."""
    if not (found := _OPTION.search(url)):
        return url, default
    if not re.fullmatch(r"\d*\.?\d+", found[1]) or not float(found[1]):
        raise StoreError("socket_timeout in a store's URL must be a number of seconds above 0.")
    return _OPTION.sub("", url).rstrip("?&"), float(found[1])
