"""A log's messages as a tree. An edit or a rewind leaves a branch behind."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextmode.records import ROOT, Record
from contextmode.stores.backend import Tail


class Branch(NamedTuple):
    id: str | None
    """That of its last message, or None for the current branch."""
    start: int
    """The position of the first of `own`."""
    own: Sequence[Record]
    """Its messages that no branch listed before it has."""


def branches(tail: Tail) -> Iterator[Branch]:
    """The current branch, and then the abandoned ones, the latest first."""
    said = {record.id: record for record in tail.records if record.chained}
    lengths = {ROOT: 0}
    for last in (tail.head, *reversed(said)):
        id, own = last, []
        while id not in lengths:
            own.append(said[id])
            id = own[-1].parent
        own.reverse()
        lengths |= {record.id: length for length, record in enumerate(own, lengths[id] + 1)}
        if own:
            yield Branch(None if last == tail.head else last, lengths[id], own)
