"""A model's summaries for a conversation that no store keeps. They live and go with its cached fold."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from weakref import WeakKeyDictionary

from contextmode.errors import ContextModeError
from contextmode.models.calls import warn
from contextmode.models.runner import Workers, ending
from contextmode.models.summariser import Chunk, chunks, summarise
from contextmode.policy import Policy
from contextmode.records import Record, record_id
from contextmode.state.fold import Fold

_MOST_CHUNKS = 16
"""They are cut while the request waits. A later turn asks for the rest."""


@dataclass(eq=False)
class _Inbox:
    """Only the request that has borrowed a fold may touch it, so a job leaves its summaries here."""

    written: deque[tuple[str, str, int]] = field(default_factory=deque)
    """The text, the id of the last message covered, and how many forgettings its writer knew of."""
    busy: bool = False


_inboxes: WeakKeyDictionary[Fold, _Inbox] = WeakKeyDictionary()
workers = Workers()


def receive(fold: Fold) -> None:
    """Add what has been written since, unless what it rests on has been edited or forgotten."""
    inbox = _inboxes.get(fold)
    while inbox and inbox.written:
        text, last, forgettings = inbox.written.popleft()
        if fold.position(last) is not None and forgettings == len(fold.memory.forgettings()):
            id = record_id(fold.head, text)
            fold.add(Record(id=id, parent=fold.head, kind="summary", content=text, refs=(last,)))


def starter(fold: Fold, policy: Policy, wanted: int) -> Callable[[], None] | None:
    """What starts a summary of the first `wanted` messages in the background, if one is due."""
    inbox = _inboxes.setdefault(fold, _Inbox())
    if inbox.busy or inbox.written:
        return None
    due = islice(chunks(fold, policy, wanted), _MOST_CHUNKS)
    steps = [(chunk, fold.entries[chunk.covers - 1].record.id) for chunk in due]
    job = partial(_write, inbox, policy, steps, len(fold.memory.forgettings()))
    return partial(workers.submit, inbox, job) if steps else None


def _write(inbox: _Inbox, policy: Policy, steps: list[tuple[Chunk, str]], forgettings: int) -> None:
    if inbox.written:  # A job that was asked for at the same time has done it.
        return
    inbox.busy, text = True, steps[0][0].previous
    try:
        for chunk, last in steps:
            if not ending.is_set():
                text = summarise(policy, chunk._replace(previous=text))
                inbox.written.append((text, last, forgettings))
    except ContextModeError as error:
        warn("summariser", error)
    finally:
        inbox.busy = False
