"""Writing a session's snapshot, in the background.

The log's lock is held only to copy what may change. The rows, which are nearly all of the work, are encoded
after that, and only those that the last snapshot lacks.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import astuple
from functools import partial

from contextmode.errors import StoreError
from contextmode.policy import Policy
from contextmode.records import Record
from contextmode.sessions.contents import Contents
from contextmode.sessions.log import Branch, Log
from contextmode.sessions.saved import LOG, RECORDS, Saved
from contextmode.sessions.scope import Resources, Scope
from contextmode.state.fold import fold_key
from contextmode.stores.backend import Key, keeps_snapshots
from contextmode.text.counting import counter_for

_MOST_FOLDS, _LEFT_OUT = 4, 20
_PAUSE = 0.0002
"""Between two spells with the lock, so that a turn which waits for it gets it."""
_MOST_BYTES = 400 * 2**20
"""Redis takes no value of more than 512 MiB."""
_FIELDS = [name for name in vars(Contents()) if name != "tables"]


def save_if_due(scope: Scope, log: Log, policy: Policy) -> None:
    """Call it after a prompt: the fold has then read what a prompt needs, and the model is yet to answer."""
    resources = scope.resources
    if log.saved.is_worthwhile(log) and keeps_snapshots(resources.backend):
        folded = log.folds.get(fold_key(scope.shape(log), counter_for(policy), policy))
        if folded and log.saved.is_due(log, folded.fold):
            resources.savers.submit(scope.key, partial(_save, resources, scope.key, policy.mode))


def _save(resources: Resources, key: Key, mode: str) -> None:
    from contextmode.snapshots.release import code_name

    code = code_name()
    while code and mode not in ("window", "full") and _read_ahead(resources, key):
        time.sleep(_PAUSE)
    with resources.registry.locked(key) as log:
        saved, generation = log.saved, log.cursor.generation
        if not log.folds or not any(saved.is_due(log, each.fold) for each in log.folds.values()):
            return  # It has left the cache, or an earlier job has done this one's work.
        if code is None:
            saved.has_failed = True
            return
        with _giving_up(saved):
            encode = _captured(log, code)
    with _giving_up(saved):
        data = encode()
    saved.size = sum(map(len, data))
    saved.has_failed = saved.size > _MOST_BYTES
    try:
        if not saved.has_failed and keeps_snapshots(backend := resources.open_backend()):
            backend.keep_snapshot(key, generation, data)
    except StoreError as error:  # The next one may fare better.
        if not resources.closed:
            logging.getLogger("contextmode").warning("A session's snapshot was not stored. %s", error)


def _read_ahead(resources: Resources, key: Key) -> bool:
    """Otherwise a new worker's first summary would read the whole history after all."""
    with resources.registry.locked(key) as log:
        return any(each.fold.read_ahead() for each in log.folds.values())


@contextmanager
def _giving_up(saved: Saved) -> Iterator[None]:
    """What cannot be encoded now cannot be after the next turn either. The runner logs the error."""
    try:
        yield
    except Exception:
        saved.has_failed = True
        raise


def _captured(log: Log, code: str) -> Callable[[], list[bytes | memoryview]]:
    """Copy the log's state. The result encodes it, and needs no lock."""
    from contextmode.snapshots.classes import Unsupported
    from contextmode.snapshots.release import fold_name
    from contextmode.snapshots.snapshot import Capture, Known, packed

    tables, places, numbers, saved = log.tables, log.places, log.numbers, log.saved

    def number_of(record: Record) -> int | None:
        if record.id not in numbers:
            raise Unsupported("A message that the log does not have must not reach the store in a snapshot.")
        place = places[numbers[record.id]]
        return place if tables[place % 2][place // 2] is record else None

    for fold, *_ in [*log.folds.values()]:
        # Back to the log's own line, from a draft or a replay. A reply that has come since is left to the
        # next prompt: to count it on this thread, the tokenizer would set up 16 MB more.
        is_near = 0 <= len(log.chain) - len(fold.entries) <= _LEFT_OUT
        log.fold(fold.format, fold.policy, Branch(len(fold.entries)) if is_near else None)
    fields = {name: getattr(log, name) for name in _FIELDS}
    captures = {
        RECORDS: Capture(tables, lambda _: None),
        LOG: Capture((fields, astuple(log.cursor), log.user), number_of),
    }
    for folded in log.folds.values():
        if name := fold_name(folded.fold):
            captures[name] = Capture(tuple(folded), number_of, folded.fold.borrowed)
    saved.note_taken([each.fold for each in log.folds.values()])
    # Those of other settings, which another worker may be using, stay for as long as there is room.
    others = [name for name in saved.folds if name not in captures][: _MOST_FOLDS + 2 - len(captures)]

    def encode() -> list[bytes | memoryview]:
        pages: dict[str, Known] = {name: {} for name in captures}
        sections = {
            name: each.section(saved.pages.get(name, {}), pages[name]) for name, each in captures.items()
        }
        sections |= {name: saved.folds[name] for name in others}
        saved.pages = pages
        saved.folds = {name: each for name, each in sections.items() if name not in (RECORDS, LOG)}
        return packed(code, sections)

    return encode
