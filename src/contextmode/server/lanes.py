"""Who gets a thread next.

Python runs one thread at a time, so each further busy thread slows all the others and the event loop too.
Work therefore waits here, where it costs nothing and is dropped if its client leaves. A caller waits behind
its own work first, which leaves the other threads to the other callers. Work that has started runs to its
end even if its client leaves: the retry then finds the history read.
"""

import asyncio
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

T = TypeVar("T")

LARGE_BYTES = 32_000
_THREADS = 32
_LARGE_THREADS = 8
_LARGE_EACH, _SMALL_EACH, _WAITING_EACH = 4, 8, 24
"""The threads that one API key may have."""
_MOST_THREADS = 4 * _THREADS

_Gate = tuple[Hashable, int]
"""A name, and how many may be inside at once."""


class Job(NamedTuple):
    caller: str
    """A hash of the API key."""
    stored: bool
    """The store has its own threads, so a slow one holds up only its own users."""
    session: Hashable = None
    large: bool = False


@dataclass
class _Open:
    places: asyncio.Semaphore
    users: int = 0


class Lanes:
    """Use it from one event loop."""

    def __init__(self, *, calls_models: bool) -> None:
        """Where a prompt `calls_models`, such as a classifier, a thread mostly waits, and more are needed."""
        self._calls_models = calls_models
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "contextmode-request")
        self._gates: dict[Hashable, _Open] = {}

    async def run(self, job: Job, work: Callable[[], T]) -> T:
        if self._calls_models:
            lane, each, in_all = (job.stored, False), _WAITING_EACH, _THREADS
        elif job.large:
            lane, each, in_all = (job.stored, True), _LARGE_EACH, _LARGE_THREADS
        else:
            lane, each, in_all = (job.stored, False), _SMALL_EACH, _THREADS
        # A session has one lock, so a second thread would only wait for it.
        session: list[_Gate] = [(("session", job.session), 1)] if job.session else []
        return await self._behind([*session, ((lane, job.caller), each), (lane, in_all)], work)

    async def store(self, session: Hashable, work: Callable[[], T]) -> T:
        """A reply's end waits for this, so it never queues behind anyone's prompt."""
        return await self._behind([(("store", session), 1), ("store", _THREADS)], work)

    async def check(self, work: Callable[[], T]) -> T:
        return await self._behind([("check", 1)], work)

    def close(self) -> None:
        self._threads.shutdown(wait=False)

    async def _behind(self, gates: Sequence[_Gate], work: Callable[[], T]) -> T:
        loop = asyncio.get_running_loop()
        with ExitStack() as entering:
            for name, places in gates:
                gate = self._gates.get(name) or self._gates.setdefault(name, _Open(asyncio.Semaphore(places)))
                gate.users += 1
                entering.callback(self._leave, name)
                await gate.places.acquire()
                entering.callback(gate.places.release)
            running = self._threads.submit(work)
            inside = entering.pop_all()
        result: asyncio.Future[None] = loop.create_future()

        def ended() -> None:
            inside.close()
            if not result.done():
                result.set_result(None)

        def tell_loop(_: object) -> None:
            with suppress(RuntimeError):  # The server has stopped.
                loop.call_soon_threadsafe(ended)

        running.add_done_callback(tell_loop)
        await result
        return running.result()

    def _leave(self, name: Hashable) -> None:
        gate = self._gates[name]
        gate.users -= 1
        if not gate.users:
            del self._gates[name]
