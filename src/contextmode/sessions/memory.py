"""Long-term memory: the facts and the messages of a user's other sessions that a prompt may show."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from heapq import nlargest
from math import log1p
from typing import Any, NamedTuple, Self

from contextmode.compose.blocks import Quoter
from contextmode.compose.request import Memory, Remembered
from contextmode.formats import format_named
from contextmode.memory import Item
from contextmode.memory.items import UNKEYED
from contextmode.memory.marks import MARK
from contextmode.memory.masks import MASK
from contextmode.memory.statements import has, name_of
from contextmode.records import ROOT
from contextmode.search.ranking import search
from contextmode.sessions.log import Log
from contextmode.sessions.scope import Scope
from contextmode.sessions.user import visited
from contextmode.state.fold import Fold
from contextmode.stores.backend import Listing
from contextmode.text.intents import is_pleasantry, looks_back
from contextmode.text.normalise import lowered, squashed
from contextmode.text.shorten import shorten
from contextmode.text.terms import is_character, terms
from contextmode.text.times import Period, periods

_MOST_FACTS, _MOST_HITS = 100, 48
_FOR_A_QUESTION, _FOR_A_STATEMENT = (8, 0.2), (2, 0.8)
"""How many sessions are searched, and the least score of a message. A statement asks for nothing."""
_LONGEST_HIT, _LONGEST_QUESTION = 200, 300
_CHARACTER_WEIGHT, _SATURATION, _DATED = 0.4, 0.5, 4
_TOLD_WITHIN = timedelta(7)
"""People tell of a day a little later."""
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


class _Source(NamedTuple):
    """Another session at some point, with how many of its messages hold each of the question's terms."""

    listing: Listing
    identity: str
    head: str
    known: int
    facts: Sequence[Item]
    length: int
    frequencies: Sequence[int]
    times: tuple[float, float]
    """Of its first and last messages."""


def recollected(
    scope: Scope, others: Sequence[Listing], asking: Asking, consulted: Sequence[Any] | None = None
) -> Recollection:
    """What the other sessions offer: as they stand, or as they stood when they were `consulted`."""
    if scope.policy.mode not in ("auto", "layered"):
        return Recollection()
    question = "" if is_pleasantry(asking.question) else asking.question[:_LONGEST_QUESTION]
    wanted = [*dict.fromkeys(terms(question))]
    places = None if consulted is None else {name: place for name, *place in consulted}
    sources = [source for listing in others if (source := _source(scope, listing, places, wanted))]
    if places:
        sources.sort(key=lambda source: [*places].index(source.identity))
    if not sources:
        return Recollection()
    facts = [(source.listing.cursor.generation, item) for source in sources for item in source.facts]
    current, outdated = _current(facts, asking)
    readable = [item for item in current if scope.reads is None or item.key in scope.reads]
    count, least = _FOR_A_QUESTION if looks_back(asking.question) else _FOR_A_STATEMENT
    promising = _promising(sources, wanted, asking, count)
    hits = [hit for weight, source in promising for hit in _hits(scope, source, asking, weight, least)]
    shown = readable[:_MOST_FACTS]
    hits = [hit for hit in hits if not any(_only_states(hit.said, item) for item in shown)]
    memory = Memory(
        [Remembered(item.line, created_at=item.created_at) for item in shown],
        [_corrected(hit, outdated) for hit in nlargest(_MOST_HITS, hits, key=lambda hit: hit.said.score)],
    )
    return Recollection(memory, [[each.identity, each.head, each.known] for each in sources])


def _source(
    scope: Scope, listing: Listing, places: Mapping[str, Sequence[Any]] | None, wanted: Sequence[str]
) -> _Source | None:
    with visited(scope, listing) as log:
        if log is None:
            return None
        identity = log.identity
        head, known = (log.head, len(log.applied)) if places is None else places.get(identity, (None, 0))
        if head != ROOT and head not in log.by_id:
            return None
        fold = _fold(scope, log, head, known)
        facts = log.cached((head, known, scope.policy.slots, scope.policy.timezone), lambda: _facts(fold))
        index, length = fold.history.index, len(fold.entries)
        times = (fold.entries[0].time, fold.entries[-1].time) if length else (0, 0)
        frequencies = [index.frequency(term, length) for term in wanted]
        return _Source(listing, identity, head, known, facts, length, frequencies, times)


def _fold(scope: Scope, log: Log, head: str, known: int) -> Fold:
    return log.past_fold(format_named(log.format or "chat"), scope.policy, head, log.applied[known:])


def _promising(
    sources: Sequence[_Source], wanted: Sequence[str], asking: Asking, count: int
) -> list[tuple[float, _Source]]:
    """The few sessions worth a full search, each with a weight up to 1.

    Only here is it known how rare a word is in all that the user has said.
    """
    messages = sum(source.length for source in sources)
    counts = map(sum, zip(*(source.frequencies for source in sources), strict=True))
    rarities = [
        log1p(messages / (count + 1)) * (_CHARACTER_WEIGHT if is_character(term) else 1)
        for term, count in zip(wanted, counts, strict=True)
    ]
    named = periods(asking.question[:_LONGEST_QUESTION], _day(asking.time))
    scored = [(_promise(source, rarities, named), source) for source in sources]
    best = nlargest(count, scored, key=lambda pair: pair[0])
    return [(score / best[0][0], source) for score, source in best if score]


def _promise(source: _Source, rarities: Sequence[float], named: Sequence[Period]) -> float:
    """By the question's words, and by whether the session took place in a period that it names."""
    pairs = zip(rarities, source.frequencies, strict=True)
    words = sum(rarity * uses / (uses + _SATURATION) for rarity, uses in pairs if uses)
    began, ended = source.times
    then = any(when.start <= _day(ended) and _day(began) - _TOLD_WITHIN <= when.end for when in named)
    return words + _DATED * then


def _day(time: float) -> date:
    return datetime.fromtimestamp(time, UTC).date()


def _facts(fold: Fold) -> list[Item]:
    return [item for item in fold.slots.items(len(fold.entries)) if item.slot == "facts"]


def _hits(scope: Scope, source: _Source, asking: Asking, weight: float, least: float) -> list[_Hit]:
    hits = []
    with visited(scope, source.listing) as log:
        if log is None:
            return []
        fold = _fold(scope, log, source.head, source.known)
        quoter = Quoter(fold, len(fold.entries), scope.policy.timezone)
        for position, score in search(fold.history, asking.question)[:_MOST_HITS]:
            if weight * score < least:
                break
            record, view = fold.entries[position].record, fold.entries[position].view
            if quoter.shows(position) and not _expired(record.expires_at, asking):
                words = shorten(quoter.line("recall", position).words, _LONGEST_HIT, fold.counter)
                said = Remembered(words, view.name or view.role, record.created_at, weight * score)
                hits.append(_Hit(log.cursor.generation, said))
    return [hit for hit in hits if hit.said.text not in ("", MASK)]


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


def _only_states(said: Remembered, fact: Item) -> bool:
    """Whether a message gave a fact and next to nothing else, so that the fact's own line is enough."""
    if said.created_at != fact.created_at or fact.value not in said.text:
        return False
    return len(set(terms(said.text, characters=False)) - set(terms(fact.line))) <= 1


def _corrected(hit: _Hit, outdated: dict[str, dict[str, str]]) -> Remembered:
    text = hit.said.text
    for value, shown in outdated.get(hit.generation, {}).items():
        text = text.replace(value + MARK, value).replace(value, shown)
    return Remembered(text, hit.said.speaker, hit.said.created_at, hit.said.score)


def _expired(expiry: datetime | None, asking: Asking) -> bool:
    """By the asking session's clock: the other's stopped with its last message."""
    return expiry is not None and expiry.timestamp() <= asking.time
