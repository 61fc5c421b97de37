"""Several processes behind one port. Their parent replaces one that dies, and holds their tables."""

import json
import multiprocessing
import signal
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from queue import Empty, SimpleQueue
from typing import Any

from contextmode.errors import ContextModeError
from contextmode.server.running import announce, log_to_stderr, prepared
from contextmode.server.service import Service
from contextmode.server.tables import SharedTables, Tables, answer
from contextmode.server.telemetry import logger

Maker = Callable[[Tables], Service]

_TICK = 0.1
_RESTART_SECONDS, _METRICS_SECONDS = 1, 1
_STARTS = "starts"


class Workers:
    def __init__(self, make: Maker, listener: socket.socket, count: int) -> None:
        """Each is a new interpreter that calls `make`: an embedder's threads would not outlive a fork."""
        self._make = make
        self._listener = listener
        self._count = count
        self._starts: SimpleQueue[str | None] = SimpleQueue()
        """From each worker that has started, why it failed, or None."""
        self._tables: dict[str, Any] = {_STARTS: self._starts}
        self._processes: list[BaseProcess] = []
        self._stopping = False

    def run(self, host: str) -> None:
        """Serve until interrupted."""
        log_to_stderr()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._stop)
        try:
            self._processes += map(self._started, range(self._count))
            if self._all_ready():
                announce(host, self._listener)
            while not self._stopping:
                self._replace_the_dead()
        finally:
            self._listener.close()
            for process in self._processes:
                process.terminate()
            for process in self._processes:
                process.join()

    def _stop(self, *_: object) -> None:
        self._stopping = True

    def _started(self, number: int) -> BaseProcess:
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_work, args=(self._make, self._listener, theirs, number))
        process.start()
        theirs.close()
        threading.Thread(target=answer, args=(ours, self._tables), daemon=True).start()
        return process

    def _all_ready(self) -> bool:
        ready = 0
        while ready < self._count and not self._stopping:
            alive = all(process.is_alive() for process in self._processes)
            try:
                failure = self._starts.get(timeout=_TICK)
            except Empty:
                if not (alive or self._stopping):
                    raise ContextModeError("A worker ended as it started. Try without --workers.") from None
                continue
            if failure:
                raise ContextModeError(failure)
            ready += 1
        return not self._stopping

    def _replace_the_dead(self) -> None:
        if wait([process.sentinel for process in self._processes], _TICK):
            time.sleep(_RESTART_SECONDS)  # Or one that cannot start would take a whole core.
        while not self._starts.empty():
            if failure := self._starts.get():
                logger.warning(json.dumps({"event": "worker_failed", "reason": failure}))
        for number, process in enumerate(self._processes):
            if not (process.is_alive() or self._stopping):
                logger.warning(
                    json.dumps({"event": "worker_died", "worker": number, "code": process.exitcode})
                )
                self._processes[number] = self._started(number)


def _work(make: Maker, listener: socket.socket, pipe: Connection, number: int) -> None:
    tables = SharedTables(pipe)
    with suppress(KeyboardInterrupt):
        try:
            service = make(tables)
            server = prepared(service)
        except ContextModeError as error:
            tables.call(_STARTS, "put", str(error))
            return
        service.telemetry.share(tables, number)

        def keep_in_touch() -> None:
            parent = multiprocessing.parent_process()
            while parent and not wait([parent.sentinel], _METRICS_SECONDS):
                service.telemetry.publish()
            server.should_exit = True

        threading.Thread(target=keep_in_touch, daemon=True).start()
        tables.call(_STARTS, "put", None)
        server.run([listener])
