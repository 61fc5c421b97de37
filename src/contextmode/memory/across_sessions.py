"""What a prompt may show of a user's other sessions, and what changes what between sessions."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from heapq import nlargest
from typing import NamedTuple

from contextmode.memory.conversation import ConversationMemory
from contextmode.memory.items import Item
from contextmode.memory.lasting import PROBABLY_VITAL
from contextmode.memory.links import POSSIBLE
from contextmode.memory.marks import MARK
from contextmode.memory.masks import MASK
from contextmode.memory.quotations import Quotation, Quotations, says_nothing
from contextmode.memory.slots import SINGLE, are_distinct
from contextmode.search.index import Index
from contextmode.text.normalise import squashed
from contextmode.text.subjects import name_of
from contextmode.text.terms import terms

_DAWN = datetime.min.replace(tzinfo=UTC)
_FROM_EACH, _CHANGES_FROM_EACH, _MOST_WORDS, _MOST_FACTS = 30, 20, 120, 100
_ROOM, _LEAST = 1000, 0.003
_RARE, _MOST_LINKS = 6, 3
_BYTES_A_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Remembered:
    """A fact's line or a quotation, from another of the user's sessions."""

    text: str
    session: str
    position: int
    speaker: str = ""
    created_at: datetime | None = None
    score: float = 1.0
    whole: bool = True
    beside: tuple["Remembered", ...] = ()
    """What must be shown with it."""
    changed_here: tuple[int, ...] = ()
    """The positions of the asking session's messages that may have changed it."""


@dataclass(frozen=True, slots=True)
class Memory:
    facts: Sequence[Remembered] = ()
    words: Sequence[Remembered] = ()
    """Both ride along in every prompt, the most wanted first."""
    messages: Sequence[Remembered] = ()
    """They were found for this turn."""
    changes: Mapping[int, tuple[Remembered, ...]] = field(default_factory=dict)
    """What other sessions later said that may change a message of the asking one, by its position."""


class Told(NamedTuple):
    """A quotation, with what is needed to link it to those of other sessions."""

    said: Remembered
    about: frozenset[str] = frozenset()
    subjects: frozenset[str] = frozenset()
    is_change: bool = False
    expires_at: datetime | None = None
    is_vital: bool = False


class Offer(NamedTuple):
    """What one session has for the others, whatever they ask."""

    session: str
    items: Sequence[Item]
    told: Sequence[Told]
    retracted: Mapping[str, datetime]
    """When the user last took back each key, by a model's reading."""


def offer_of(session: str, memory: ConversationMemory, index: Index) -> Offer:
    talk = memory.talk
    at, quotations = len(talk.messages), Quotations(memory, len(talk.messages))
    lasting = memory.lasting(at, at, _ROOM)
    # A task belongs to its own session. From another it comes only as a last resort, or by search.
    scores = {position: score / 4 for position, score in lasting["task"].items()} | lasting["facts"]
    own = [
        each for position in sorted(scores) if (each := talk.said_at(position)) and not talk.is_scripted(each)
    ]
    best = nlargest(_FROM_EACH, own, key=lambda each: scores[each.position])
    changes = [each for each in own if each.kinds.change >= POSSIBLE][-_CHANGES_FROM_EACH:]
    chosen = (each for each in dict.fromkeys(best + changes) if scores[each.position] >= _LEAST)
    told = [told_of(session, memory, index, quotations.of(each), scores[each.position]) for each in chosen]
    items = [item for item in memory.items(at) if item.slot == "facts"]
    retracted = {name_of(key): talk.messages[source].time or _DAWN for _, key, source in memory.retractions}
    return Offer(session, items, [each for each in told if not says_nothing(each.said.text)], retracted)


def told_of(
    session: str, memory: ConversationMemory, index: Index, quotation: Quotation, score: float
) -> Told:
    talk = memory.talk

    def remembered(each: Quotation) -> Remembered:
        record, view, _, _ = talk.messages[each.position]
        speaker = view.name or view.role
        return Remembered(each.words, session, each.position, speaker, record.created_at, score, each.whole)

    beside = Quotations(memory, len(talk.messages)).beside(quotation.position, quotation.words, index)
    lasts = (each for each in beside if not talk.messages[each.position].record.expires_at)
    said = replace(
        remembered(quotation), beside=tuple(remembered(e) for e in lasts if not says_nothing(e.words))
    )
    record, view, turn, _ = talk.messages[quotation.position]
    if not turn:
        return Told(said, expires_at=record.expires_at)
    opener = talk.said[turn - 1]
    is_change = view.role == "user" and opener.kinds.change >= POSSIBLE
    is_vital = view.role == "user" and opener.kinds.vital >= PROBABLY_VITAL
    return Told(said, opener.topic, opener.subjects, is_change, record.expires_at, is_vital)


def memory_for(
    own: Offer,
    others: Sequence[Offer],
    hits: Sequence[Told],
    now: float,
    reads: frozenset[str] | None,
    slots: Iterable[str],
    doubt: float = 1,
) -> Memory:
    """An agent that `reads` only some keys gets those items, and no words that would give the rest.

    `doubt` is how far the question may need other words than the hits.
    """
    current, outdated = current_facts(own, others, now)
    told = [each for offer in others for each in offer.told if not _expired(each.expires_at, now)]
    linker = _Linker(own, told, outdated)
    declared = set(slots)
    labelled = (
        [(s, item) for s, item in current if item.key in reads]
        if reads is not None
        else [(s, item) for s, item in current if item.by != "rules" or item.key in declared]
    )
    facts = [linker.fact(session, item) for session, item in labelled[:_MOST_FACTS]]
    changes = {each.said.position: later for each in own.told if (later := linker.later(each, own.session))}
    news = [replace(each, score=1.0) for later in changes.values() for each in later]
    best = nlargest(_MOST_WORDS, told, key=lambda each: (round(each.said.score, 1), _time(each.said)))
    best = _weighed(best, told, hits, doubt)
    return Memory(
        facts,
        [*news, *map(linker.linked, best)] if reads is None else (),
        [linker.linked(each) for each in hits if not _expired(each.expires_at, now)],
        changes if reads is None else {},
    )


def _weighed(best: list[Told], told: Sequence[Told], hits: Sequence[Told], doubt: float) -> list[Told]:
    """The more a user has told of themselves, the less likely is any of it to be needed beside a match."""
    size = sum(each.said.score**2 * len(each.said.text.encode(errors="replace")) for each in told)
    fits = min(1, _ROOM * _BYTES_A_TOKEN / (size or 1)) ** 4
    weight = doubt * (1 - (1 - fits) * max((each.said.score for each in hits), default=0))
    return [
        each if each.is_vital else each._replace(said=replace(each.said, score=weight * each.said.score))
        for each in best
    ]


class _Linker:
    """Between sessions a change is known by a rare word or a subject that it shares with the old."""

    def __init__(self, own: Offer, told: Sequence[Told], outdated: Mapping[str, Mapping[str, str]]) -> None:
        self._own, self._outdated = own.session, outdated
        self._told = {(each.said.session, each.said.position): each for each in told}
        self._uses = Counter(term for each in told for term in each.about)
        self._changes: dict[str, list[Remembered]] = {}
        for each in (each for each in (*told, *own.told) if each.is_change):
            for key in each.about | each.subjects:
                self._changes.setdefault(key, []).append(each.said)

    def later(self, told: Told, but: str) -> tuple[Remembered, ...]:
        """The latest changes to it, from any session `but` one."""
        keys = [*told.subjects, *(term for term in told.about if self._uses[term] <= _RARE)]
        found = {each for key in keys for each in self._changes.get(key, ()) if each.session != but}
        later = sorted((each for each in found if _time(each) > _time(told.said)), key=_place)
        return tuple(map(self._corrected, later[-_MOST_LINKS:]))

    def linked(self, told: Told) -> Remembered:
        said, later = self._corrected(told.said), self.later(told, told.said.session)
        here = tuple(each.position for each in later if each.session == self._own)
        beside = [*map(self._corrected, said.beside), *(each for each in later if each.session != self._own)]
        return replace(said, beside=tuple(beside), changed_here=here)

    def fact(self, session: str, item: Item) -> Remembered:
        said = Remembered(item.line, session, item.position, created_at=item.created_at)
        source = self._told.get((session, item.position)) if item.by != "application" else None
        about = Told(said, frozenset(terms(item.value, characters=False)), frozenset([name_of(item.key)]))
        linked = self.linked(source or about)
        return replace(said, beside=linked.beside, changed_here=linked.changed_here)

    def _corrected(self, said: Remembered) -> Remembered:
        text = said.text
        for value, shown in self._outdated.get(said.session, {}).items():
            text = text.replace(value + MARK, value).replace(value, shown)
        return said if text == said.text else replace(said, text=text)


def current_facts(
    own: Offer, others: Sequence[Offer], now: float
) -> tuple[list[tuple[str, Item]], dict[str, dict[str, str]]]:
    """The newest version of each fact, newest first; and how to show each session's outdated values."""
    current: list[tuple[str, Item]] = []
    outdated: dict[str, dict[str, str]] = {}
    newest: dict[tuple[str, str | None], tuple[str, Item]] = {}
    seen = set()
    everywhere = [(offer.session, item) for offer in (own, *others) for item in offer.items]
    for session, item in sorted(everywhere, key=lambda pair: pair[1].created_at or _DAWN, reverse=True):
        name, value = (name_of(item.key), item.speaker), squashed(item.value)
        where, standing = newest.setdefault(name, (session, item))
        is_single = (
            item.by == "application" or name[0] in SINGLE or (item.by == "model" and name[0] != "order")
        )
        differs = squashed(standing.value) != value and not are_distinct(standing.key, item.key)
        if _expired(item.expires_at, now):
            outdated.setdefault(session, {})[item.value] = MASK
        elif (is_single and where != session and differs) or _is_retracted(item, (own, *others)):
            outdated.setdefault(session, {})[item.value] = item.value + MARK
        elif session != own.session and (name, value) not in seen:
            current.append((session, item))
        seen.add((name, value))
    return current, outdated


def _is_retracted(item: Item, offers: Iterable[Offer]) -> bool:
    times = (offer.retracted.get(name_of(item.key), _DAWN) for offer in offers if offer.retracted)
    return item.by != "application" and any(time > (item.created_at or _DAWN) for time in times)


def _time(said: Remembered) -> datetime:
    return said.created_at or _DAWN


def _place(said: Remembered) -> tuple[datetime, str, int]:
    return _time(said), said.session, said.position


def _expired(expiry: datetime | None, now: float) -> bool:
    """By the asking session's clock: the other's stopped with its last message."""
    return expiry is not None and expiry.timestamp() <= now
