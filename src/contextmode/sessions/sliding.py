"""Recognising a client that resends only the end of its history, perhaps behind its first message."""

from functools import cache
from itertools import islice
from typing import Any

from contextmode.entries import text_of
from contextmode.sessions.incoming import Incoming, Parsed
from contextmode.sessions.log import Branch, Log
from contextmode.sessions.scope import Scope
from contextmode.sessions.system_messages import places_of

_SURE = 4
"""So many messages in a row are no coincidence, wherever they stand."""
_FURTHEST, _MOST_TRIED = 1000, 30
"""How many messages an edit may go back, and how many equal messages are tried as the start."""


def restore_dropped(scope: Scope, log: Log, incoming: Incoming) -> bool:
    """Put back the stored messages that the client has dropped from the front. False if it has none."""
    sent, chain, shape = incoming.messages, log.chain, incoming.format
    if all(each.is_stored for each in sent[: len(chain)]):
        return False

    @cache
    def said(index: int) -> Any:
        return shape.canonical(sent[index].message)

    def run(index: int, position: int) -> int:
        """How many of the sent messages from an index on are the stored ones from a position on."""
        most = min(len(sent) - index, len(chain) - position)
        for count in range(most):
            stored = chain[position + count].message or {}
            if stored != sent[index + count].message and shape.canonical(stored) != said(index + count):
                return count
        return most

    best = opening = run(0, 0)
    if opening in (len(sent), len(chain)):
        return False
    found = None
    # A gap further on is a turn that the user deleted, which is an edit.
    for kept in (0, 1) if opening else (0,):
        text = text_of(shape.view(sent[kept].message))
        positions = range(len(chain) - 1, max(kept, len(chain) - len(sent) - _FURTHEST), -1)
        for position in islice((each for each in positions if chain[each].content == text), _MOST_TRIED):
            length = run(kept, position)
            # Clients also drop items that say nothing, such as reasoning, and mean them to be gone.
            is_gap = any(chain[each].content for each in range(kept, position))
            if kept + length > best and is_gap and _is_sure(log, position, length):
                best, found = kept + length, (kept, position)
    if found:
        kept, position = found
        stored = places_of(scope, log, Branch(position))
        incoming.messages[kept:kept] = [
            Parsed(each.message or {}, is_stored=True) for each in chain[kept:position]
        ]
        moved = {count + (position - kept) * (count > kept): each for count, each in incoming.places.items()}
        incoming.places = {count: each for count, each in stored.items() if count > kept} | moved
    return found is not None


def _is_sure(log: Log, start: int, length: int) -> bool:
    """A short run must hold a reply, and reach the last turn."""
    if length >= _SURE:
        return True
    roles = [each.role for each in log.chain[start:]]
    return "assistant" in roles[:length] and "user" not in roles[length + 1 :]
