"""Helpers' work on a session. It reads under the log's lock, calls the model without it, and then
writes only if the session is still the one that it read.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from contextmode.errors import ContextModeError
from contextmode.models.calls import metered, model_of, warn
from contextmode.models.extractor import extract, next_batch
from contextmode.models.summariser import next_chunk, summarise
from contextmode.records import Record
from contextmode.sessions.log import Log, Write
from contextmode.sessions.scope import Scope
from contextmode.sessions.user import fold_of, sessions_of, visited

_LEASE_MARGIN = 10.0
_MOST_SESSIONS = 10


def summarise_soon(scope: Scope, wanted: int) -> None:
    """Have a model's summary cover the first `wanted` messages."""
    if scope.policy.summariser and wanted:
        _submit(scope, "summariser", partial(_summarise_next, scope, wanted))


def extract_soon(scope: Scope) -> None:
    if scope.policy.extractor:
        _submit(scope, "extractor", partial(_extract_next, scope))


def _submit(scope: Scope, job: str, step: Callable[[], bool]) -> None:
    def run() -> None:
        try:
            while step():
                pass
        except ContextModeError as error:
            if not scope.resources.closed:
                warn(job, error)

    scope.resources.workers.submit((scope.key, job), run)


def _summarise_next(scope: Scope, wanted: int) -> bool:
    """Extend the summary by one chunk. Returns whether there may be more to do."""
    with scope.opened() as log:
        chunk = next_chunk(fold_of(scope, log), scope.policy, wanted)
        if chunk is None:
            return False
        last, read = log.chain[chunk.covers - 1].id, _Reading(scope, log)
    with read.leased("summariser", calls=len(chunk.parts)) as ours:
        if not ours:
            return False
        text = summarise(scope.policy, chunk)
        noted = {"model": model_of(scope.policy.summariser)}
        return read.write(
            last, lambda head: [scope.derived("summary", head, content=text, refs=(last,), metadata=noted)]
        )


def _keys_elsewhere(scope: Scope) -> list[str]:
    """Of the facts in the user's latest other sessions, which a message here may replace or retract."""
    with scope.opened() as log:
        user = log.user
    keys: list[str] = []
    for listing in sessions_of(scope, user)[:_MOST_SESSIONS] if user else ():
        with visited(scope, listing) as other:
            items = fold_of(scope, other).memory.items(len(other.chain)) if other else ()
            keys += (item.key for item in reversed(items) if item.slot == "facts")
    return keys


def _extract_next(scope: Scope) -> bool:
    elsewhere = _keys_elsewhere(scope)
    with scope.opened() as log:
        start = next((depth for id in reversed(log.extracted) if (depth := log.depth(id))), 0)
        batch = next_batch(fold_of(scope, log), scope.policy, start, elsewhere)
        if batch is None:
            return False
        read = _Reading(scope, log)
    with read.leased("extractor", calls=1) as ours:
        if not ours:
            return False
        facts = extract(scope.policy, batch)

        def records(head: str) -> list[Record]:
            found = [scope.derived("fact", head, refs=(source,), metadata=fields) for fields, source in facts]
            return [*found, scope.derived("usage", head, role="extractor", refs=(batch.last,))]

        return read.write(batch.last, records)


class _Reading:
    """How a session stood when a helper read it."""

    def __init__(self, scope: Scope, log: Log) -> None:
        self._scope = scope
        self._generation = log.cursor.generation
        self._length = log.cursor.length
        self._forgettings = len(fold_of(scope, log).memory.forgettings())

    @contextmanager
    def leased(self, job: str, *, calls: int) -> Iterator[bool]:
        """Whether the work is this worker's to do. What it spends is recorded even if it fails."""
        scope, backend = self._scope, self._scope.resources.open_backend()
        if not backend.lease(scope.key, job, calls * scope.policy.helper_timeout + _LEASE_MARGIN):
            yield False
            return
        with metered() as meter:
            try:
                yield not self._done_elsewhere(job)
            finally:
                backend.lease(scope.key, job, 0)
                self._append(
                    lambda log: [scope.derived("usage", log.head, metadata=each) for each in meter.spent]
                )

    def write(self, last: str, records: Callable[[str], list[Record]]) -> bool:
        """Store a result, unless what it rests on has been rewound or forgotten. Returns whether it was."""

        def checked(log: Log) -> list[Record]:
            forgettings = len(fold_of(self._scope, log).memory.forgettings())
            return records(log.head) if log.depth(last) and forgettings == self._forgettings else []

        return self._append(checked)

    def _append(self, records: Callable[[Log], list[Record]]) -> bool:
        with self._scope.opened() as log:
            length = log.cursor.length

            def change() -> Write | None:
                return Write(records(log), log.head) if log.cursor.generation == self._generation else None

            self._scope.write(log, change)
            return log.cursor.length > length and log.cursor.generation == self._generation

    def _done_elsewhere(self, job: str) -> bool:
        """Another worker may have finished the same step between our reading and our lease."""
        with self._scope.opened() as log:
            since = log.records[self._length :]
            done = any(each.kind == "summary" if job == "summariser" else each.role == job for each in since)
            return done or log.cursor.generation != self._generation
