"""Long-term memory: the facts and the messages of a user's other sessions that a prompt may show."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

from contextmode.compose.blocks import Quoter
from contextmode.compose.recall import search
from contextmode.compose.request import Memory, Remembered
from contextmode.formats import format_named
from contextmode.sessions.log import Log
from contextmode.sessions.scope import Scope
from contextmode.sessions.user import fold_of, visited
from contextmode.state.fold import Fold
from contextmode.state.slots import Item
from contextmode.state.slots.items import UNKEYED
from contextmode.state.slots.marks import MARK
from contextmode.state.slots.masks import MASK
from contextmode.stores.backend import Listing
from contextmode.text.shorten import shorten
from contextmode.text.statements import has, lowered, name_of, squashed

MOST_SEARCHED = 50
"""How many of the latest sessions are searched for messages."""
_MOST_FACTS, _MOST_HITS, _LONGEST_HIT = 100, 8, 200
_DAWN = datetime.min.replace(tzinfo=UTC)


class Asking(NamedTuple):
    """What the search needs of the session that asks, so that its lock can be let go meanwhile."""

    question: str
    time: float
    facts: Sequence[Item]

    @classmethod
    def of(cls, fold: Fold) -> Self:
        at = len(fold.entries)
        opener = fold.opener(at)
        question = "" if opener is None else fold.entries[opener].view.text
        return cls(question, fold.entries[-1].time if at else 0, _facts(fold))


class Recollection(NamedTuple):
    memory: Memory | None = None
    consulted: Sequence[Any] = ()
    """Where each session stood. A log keeps this and not the text, which must go with its session."""


class _Hit(NamedTuple):
    generation: str
    said: Remembered


def recollected(
    scope: Scope, others: Sequence[Listing], asking: Asking, consulted: Sequence[Any] | None = None
) -> Recollection:
    """What the other sessions offer: as they stand, or as they stood when they were `consulted`."""
    if scope.policy.mode not in ("auto", "layered"):
        return Recollection()
    listed = {listing.cursor.generation: listing for listing in others}
    places = [[generation] for generation in listed] if consulted is None else consulted
    stood: list[Any] = []
    facts: list[tuple[str, Item]] = []
    hits: list[_Hit] = []
    for number, (generation, *place) in enumerate(places):
        if generation not in listed:
            continue
        with visited(scope, listed[generation]) as log:
            if log:
                stood.append([generation, log.head, len(log.folded)])
                items, found = _read(scope, log, place, asking, searched=number < MOST_SEARCHED)
                facts += ((generation, item) for item in items)
                hits += (_Hit(generation, said) for said in found)
    current, outdated = _current(facts, asking)
    readable = [item for item in current if scope.reads is None or item.key in scope.reads]
    best = sorted(hits, key=lambda hit: -hit.said.score)[:_MOST_HITS]
    memory = Memory(
        [Remembered(item.line, created_at=item.created_at) for item in readable[:_MOST_FACTS]],
        [_corrected(hit, outdated) for hit in best],
    )
    return Recollection(memory, stood) if stood else Recollection()


def _read(
    scope: Scope, log: Log, place: Sequence[Any], asking: Asking, *, searched: bool
) -> tuple[list[Item], list[Remembered]]:
    if place:
        head, known = place
        fold = log.past_fold(format_named(log.format or "chat"), scope.policy, head, log.folded[known:])
        return _facts(fold), list(_found(scope, fold, asking)) if searched else []
    facts = log.cached(
        ("facts", scope.policy.slots, scope.policy.timezone), lambda: _facts(fold_of(scope, log))
    )
    return facts, list(_found(scope, fold_of(scope, log), asking)) if searched else []


def _facts(fold: Fold) -> list[Item]:
    return [item for item in fold.slots.items(len(fold.entries)) if item.slot == "facts"]


def _found(scope: Scope, fold: Fold, asking: Asking) -> Iterator[Remembered]:
    if not fold.entries:
        return
    quoter = Quoter(fold, len(fold.entries), scope.policy.timezone)
    for position, score in search(fold, asking.question)[:_MOST_HITS]:
        record, view = fold.entries[position].record, fold.entries[position].view
        if quoter.shows(position) and not _expired(record.expires_at, asking):
            words = shorten(quoter.line("recall", position).words, _LONGEST_HIT, fold.counter)
            if words and words != MASK:
                yield Remembered(words, view.name or view.role, record.created_at, score)


def _current(
    facts: Sequence[tuple[str, Item]], asking: Asking
) -> tuple[list[Item], dict[str, dict[str, str]]]:
    """The newest version of each fact, newest first; and how to show each session's outdated values."""
    current: list[Item] = []
    outdated: dict[str, dict[str, str]] = {}
    newest: dict[tuple[str, str | None], tuple[str, str]] = {}
    seen = set()
    everywhere = [*(("", item) for item in asking.facts), *facts]
    for generation, item in sorted(everywhere, key=lambda pair: pair[1].created_at or _DAWN, reverse=True):
        name, value = (name_of(item.key), item.speaker), squashed(item.value)
        where, standing = newest.setdefault(name, (generation, value))
        single = item.by == "application" or not (name[0] in UNKEYED or has("many", lowered(item.key)))
        if _expired(item.expires_at, asking):
            outdated.setdefault(generation, {})[item.value] = MASK
        elif single and where != generation and standing != value:
            outdated.setdefault(generation, {})[item.value] = item.value + MARK
        elif generation and (name, value) not in seen:
            current.append(item)
        seen.add((name, value))
    return current, outdated


def _corrected(hit: _Hit, outdated: dict[str, dict[str, str]]) -> Remembered:
    text = hit.said.text
    for value, shown in outdated.get(hit.generation, {}).items():
        text = text.replace(value + MARK, value).replace(value, shown)
    return Remembered(text, hit.said.speaker, hit.said.created_at, hit.said.score)


def _expired(expiry: datetime | None, asking: Asking) -> bool:
    """By the asking session's clock: the other's stopped with its last message."""
    return expiry is not None and expiry.timestamp() <= asking.time
