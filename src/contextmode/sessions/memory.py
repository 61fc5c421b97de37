"""Reading and searching a user's other sessions for a prompt."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from heapq import nlargest
from math import log1p
from typing import Any, NamedTuple, Self

from contextmode.formats import format_named
from contextmode.memory.across_sessions import Memory, Offer, Told, memory_for, offer_of, told_of
from contextmode.memory.quotations import Quotation, Quotations, says_nothing
from contextmode.records import ROOT
from contextmode.search.ranking import search
from contextmode.sessions.log import Log
from contextmode.sessions.scope import Scope
from contextmode.sessions.user import visited
from contextmode.state.fold import Fold, fold_key
from contextmode.stores.backend import Listing
from contextmode.text.intents import is_pleasantry, looks_back
from contextmode.text.shorten import shorten
from contextmode.text.terms import is_character, terms
from contextmode.text.times import Period, periods

_MOST_HITS, _LEADING = 48, 5
_LEAST_DOUBT, _FEW_TERMS = 0.1, 3
_FOR_A_QUESTION, _FOR_A_STATEMENT = (8, 0.2), (2, 0.8)
"""How many sessions are searched, and the least score of a message. A statement asks for nothing."""
_LONGEST_HIT, _LONGEST_QUESTION = 200, 300
_CHARACTER_WEIGHT, _SATURATION, _DATED = 0.4, 0.5, 4
_TOLD_WITHIN = timedelta(7)
"""People tell of a day a little later."""


class Asking(NamedTuple):
    """What the search needs of the session that asks, so that its lock can be let go meanwhile."""

    question: str
    time: float
    offer: Offer

    @classmethod
    def of(cls, fold: Fold) -> Self:
        at = len(fold.entries)
        opener = fold.opener(at)
        question = "" if opener is None else fold.entries[opener].view.text
        return cls(
            question, fold.entries[-1].time if at else 0, offer_of("", fold.memory, fold.history.index)
        )


class Recollection(NamedTuple):
    memory: Memory | None = None
    consulted: Sequence[Any] = ()
    """Where each session stood. A log keeps this and not the text, which must go with its session."""


class _Source(NamedTuple):
    """Another session at some point, with how many of its messages hold each of the question's terms."""

    listing: Listing
    identity: str
    head: str
    known: int
    offer: Offer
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
    count, least = _FOR_A_QUESTION if looks_back(asking.question) else _FOR_A_STATEMENT
    promising = _promising(sources, wanted, asking, count)
    hits = [hit for weight, source in promising for hit in _hits(scope, source, asking, weight, least)]
    best = nlargest(_MOST_HITS, hits, key=lambda hit: hit.said.score)
    offers, declared = [source.offer for source in sources], (slot.name for slot in scope.policy.slots)
    memory = memory_for(asking.offer, offers, best, asking.time, scope.reads, declared, _doubt(best, wanted))
    return Recollection(memory, [[each.identity, each.head, each.known] for each in sources])


def _doubt(hits: Sequence[Told], wanted: Sequence[str]) -> float:
    """Small where one of the best hits has all of the question's words. A new request shares few with any."""
    held = (len({*terms(hit.said.text)}.intersection(wanted)) for hit in hits[:_LEADING])
    return max(_LEAST_DOUBT, 1 - (max(held, default=0) / max(_FEW_TERMS, len(wanted))) ** 2)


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
        index, length = fold.history.index, len(fold.entries)
        settings = fold_key(fold.format, fold.counter, scope.policy)
        offer = log.cached((head, known, settings), lambda: offer_of(identity, fold.memory, index))
        times = (fold.entries[0].time, fold.entries[-1].time) if length else (0, 0)
        frequencies = [index.frequency(term, length) for term in wanted]
        return _Source(listing, identity, head, known, offer, length, frequencies, times)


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


def _hits(scope: Scope, source: _Source, asking: Asking, weight: float, least: float) -> list[Told]:
    hits = []
    with visited(scope, source.listing) as log:
        if log is None:
            return []
        fold = _fold(scope, log, source.head, source.known)
        for position, score in search(fold.history, asking.question)[:_MOST_HITS]:
            if weight * score < least:
                break
            said = fold.memory.talk.said_at(position)
            if fold.expired(position, len(fold.entries)) or (said and fold.memory.talk.is_scripted(said)):
                continue
            words = Quotations(fold.memory, len(fold.entries)).safe(fold.entries[position].text, position)
            shown = shorten(words, _LONGEST_HIT, fold.counter)
            quotation = Quotation(position, shown, shown == words)
            if not says_nothing(shown):
                hits.append(
                    told_of(source.identity, fold.memory, fold.history.index, quotation, weight * score)
                )
    return hits
