"""Resolves "the first one" or "上一款" to the thing that is meant and the messages about it.

Such words count along a series: the items of one list, or things that the user brought up side by
side. A conversation has many series, so the one that best fits the question is taken. Nothing is read
until a message points back, and then only the conversation's opening and its latest messages.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from contextmode.formats.view import View
from contextmode.text import cues
from contextmode.text.terms import folded, is_character, terms
from contextmode.text.things import Name, Pointer, brought_up, listed, pointer

_OPENING, _LATEST = 40, 400
"""Messages that are read."""
_READ_USER, _READ_REPLY = 400, 3000
"""Characters of each."""
_NEAR = 6
"""Turns within which two things may be side by side."""
_FRESH = 2
"""Turns for which a series is still what the talk is about."""
_SIBLINGS = 0.5
_MOST_POSITIONS = 8


class Reference(NamedTuple):
    subject: str
    positions: tuple[int, ...]
    """The message that names the subject, then the others about it."""


@dataclass(frozen=True)
class _Exchange:
    """A user's message and the words of the reply. What is read from them is kept."""

    positions: tuple[int, ...]
    asked: str
    replies: tuple[str, ...]

    @cached_property
    def text(self) -> str:
        return folded("\n".join((self.asked, *self.replies)))

    @cached_property
    def terms(self) -> frozenset[str]:
        return _terms(self.text)

    @cached_property
    def name(self) -> Name | None:
        return None if pointer(self.asked) else brought_up(self.asked, "\n".join(self.replies))

    @cached_property
    def continues(self) -> bool:
        return cues.pattern("references", "continues").search(self.asked) is not None

    @cached_property
    def contrasts(self) -> bool:
        return cues.pattern("references", "contrast").search(self.asked) is not None

    @cached_property
    def items(self) -> tuple[int, list[str]]:
        """Its last list, with the position of the message that gives it."""
        said = reversed([*zip(self.positions, (self.asked, *self.replies), strict=True)])
        return next(((position, items) for position, text in said if (items := listed(text))), (0, []))


@dataclass
class _Thing:
    name: str
    source: int
    turns: list[int]
    """Indices of the exchanges about it."""
    clear: bool = True


@dataclass
class _Series:
    things: list[_Thing]
    bonds: list[float] = field(default_factory=list)
    """How surely each thing belongs with the one before."""
    is_list: bool = False


class References:
    def __init__(self) -> None:
        self._views: list[View] = []
        self._read: dict[tuple[int, ...], _Exchange] = {}
        self._last: tuple[str, int, Reference | None] | None = None

    def observe(self, position: int, view: View) -> None:
        self._views[position:] = [view]

    def truncate(self, length: int) -> None:
        del self._views[length:]
        self._read = {positions: read for positions, read in self._read.items() if positions[-1] < length}
        self._last = None

    def resolve(self, text: str, position: int) -> Reference | None:
        """What a message at a position points back at, if it does and the earlier messages hold it."""
        if self._last is None or self._last[:2] != (text, position):  # One prompt asks several times.
            words = pointer(text)
            self._last = text, position, _Talk(self._exchanges(position)).resolve(words) if words else None
        return self._last[2]

    def _exchanges(self, position: int) -> list[_Exchange]:
        stop = min(position, len(self._views))
        groups: list[list[int]] = []
        for span in (range(min(_OPENING, stop)), range(max(_OPENING, stop - _LATEST), stop)):
            for at in span:
                view = self._views[at]
                if view.role == "user" or (view.text and not (groups and at - groups[-1][-1] < _OPENING)):
                    groups.append([at])
                elif view.role == "assistant" and view.text:
                    groups[-1].append(at)
        self._read = {key: self._read.get(key) or self._exchange(key) for key in map(tuple, groups)}
        return list(self._read.values())

    def _exchange(self, positions: tuple[int, ...]) -> _Exchange:
        asked, *replies = (self._views[position].text[:_READ_REPLY] for position in positions)
        return _Exchange(positions, asked[:_READ_USER], tuple(replies))


class _Talk:
    """The things and series in some exchanges."""

    def __init__(self, exchanges: list[_Exchange]) -> None:
        self._exchanges = exchanges
        self._things = self._raised()

    def resolve(self, words: Pointer) -> Reference | None:
        weights = {term: 1 / count for term in sorted(_terms(words.rest)) if (count := self._count(term))}
        offers = [
            (self._fit(series, words, weights), series, thing)
            for series in (*self._side_by_side(), *self._lists(), *self._alike(words, weights))
            if (thing := _pick(series, words)) and self._is_of_kind(series, words.noun)
        ]
        if not offers:
            return None
        _, series, thing = max(offers, key=lambda offer: offer[0])
        turns = self._mentions(thing)
        if words.kind == "previous" and not self._is_fresh(series):
            # Once the talk has moved on, "the previous one" may as well mean the last of them.
            turns = [*turns[:2], *_by_attention(series)[-1].turns[:2]]
        positions = [thing.source, *(at for turn in turns for at in self._exchanges[turn].positions)]
        return Reference(thing.name, tuple(dict.fromkeys(positions))[:_MOST_POSITIONS])

    def _raised(self) -> list[_Thing]:
        """The things that the user brought up, each with the turns that stay on it."""
        things: dict[str, _Thing] = {}
        current = None
        for turn, exchange in enumerate(self._exchanges):
            name = exchange.name
            stays = current and (exchange.continues or folded(current.name) in exchange.text)
            if name and (not stays or (name.clear and (exchange.contrasts or not exchange.continues))):
                thing = _Thing(name.words, exchange.positions[0], [], name.clear)
                current = things.setdefault(folded(name.words), thing)
            elif not stays:
                current = None
            if current:
                current.turns.append(turn)
        return list(things.values())

    def _side_by_side(self) -> list[_Series]:
        found: list[_Series] = []
        for thing in self._things:
            bonds = [(self._bond(series.things[-1], thing), series) for series in reversed(found[-_NEAR:])]
            bond, series = max(bonds, key=lambda pair: pair[0], default=(0, None))
            if series and bond >= max([_SIBLINGS, *(0.6 * earlier for earlier in series.bonds)]):
                series.things.append(thing)
                series.bonds.append(bond)
            else:
                found.append(_Series([thing]))
        return found

    def _bond(self, earlier: _Thing, thing: _Thing) -> float:
        """How surely two things are of a kind: by how the second is brought up, and by what is said of both."""
        gap = thing.turns[0] - max(turn for turn in earlier.turns if turn < thing.turns[0])
        if gap > _NEAR:
            return 0
        one, other = self._terms(earlier), self._terms(thing)
        shared = sum(2 / self._count(term) for term in sorted(one & other))
        clear = earlier.clear and thing.clear
        return (
            0.3 * clear * (gap == 1)
            + 0.5 * clear * self._exchanges[thing.turns[0]].contrasts / gap
            + 0.4 * (folded(earlier.name)[-1:] == folded(thing.name)[-1:] and not thing.name.isascii())
            + 0.4 * bool(_terms(earlier.name) & _terms(thing.name))
            + min(1, 3 * shared / max(6, min(len(one), len(other))))
        )

    def _lists(self) -> list[_Series]:
        found = []
        for turn, exchange in enumerate(self._exchanges):
            source, names = exchange.items
            if names:
                things = [_Thing(name, source, [turn]) for name in names]
                for thing in things:
                    thing.turns = self._mentions(thing, _NEAR)
                found.append(_Series(things, [0.8], is_list=True))
        return found

    def _alike(self, words: Pointer, weights: dict[str, float]) -> list[_Series]:
        """Things that are far apart, and yet are all of the kind, or all have what is asked about."""
        wanted = _terms(words.noun) or frozenset(term for term, weight in weights.items() if weight > 0.15)
        things = [thing for thing in self._things if wanted and thing.clear and wanted <= self._terms(thing)]
        return [_Series(things, [_SIBLINGS])] if len(things) > 1 else []

    def _fit(self, series: _Series, words: Pointer, weights: dict[str, float]) -> float:
        said = frozenset().union(*map(self._terms, series.things))
        match = sum(weight for term, weight in weights.items() if term in said) / max(
            0.5, sum(weights.values())
        )
        bond = (
            min(1.2, sum(series.bonds) / len(series.bonds)) if series.bonds else 0.2 * series.things[0].clear
        )
        # A long run of things is only the talk drifting from one to the next.
        drift = 0 if series.is_list else min(1, 0.2 * max(0, len(series.things) - 4))
        first = series.things[0].turns[0]
        age = len(self._exchanges) - 1 - max(thing.turns[-1] for thing in series.things)
        fresh = (1.0 if series.is_list or words.kind != "place" else 0.4) * self._is_fresh(series)
        # People come back to the business that they came with.
        opening = 0.5 / (1 + first / 3) if words.kind != "latest" else 0.2 / (1 + first / 3)
        return 2.5 * match + bond - drift + fresh + opening + 0.3 / (1 + age)

    def _is_fresh(self, series: _Series) -> bool:
        return len(self._exchanges) - max(thing.turns[-1] for thing in series.things) <= _FRESH

    def _is_of_kind(self, series: _Series, noun: str) -> bool:
        """Whether the talk about a series uses the noun of "the first hotel"."""
        if not noun:
            return True
        wanted = set(terms(noun)) - set(filter(is_character, noun))
        having = sum(not wanted.isdisjoint(self._terms(thing)) for thing in series.things)
        return 2 * having >= len(series.things)

    def _mentions(self, thing: _Thing, reach: int = _LATEST) -> list[int]:
        name, first = folded(thing.name), thing.turns[0]
        later = range(first + 1, min(len(self._exchanges), first + 1 + reach))
        named = (turn for turn in later if len(name) > 1 and name in self._exchanges[turn].text)
        return sorted({*thing.turns, *named})

    def _terms(self, thing: _Thing) -> frozenset[str]:
        return frozenset().union(*(self._exchanges[turn].terms for turn in thing.turns[:_NEAR]))

    def _count(self, term: str) -> int:
        return sum(term in exchange.terms for exchange in self._exchanges)


def _pick(series: _Series, words: Pointer) -> _Thing | None:
    things = series.things
    if words.kind == "latest":
        return _by_attention(series)[-1]
    if len(things) < max(2, abs(words.place)):
        return None
    if words.kind == "previous":
        return _by_attention(series)[-2]
    if words.kind == "pair":
        return things[-2:][words.place - 1]
    return things[words.place - 1 if words.place > 0 else words.place]


def _by_attention(series: _Series) -> list[_Thing]:
    return sorted(series.things, key=lambda thing: thing.turns[-1])


def _terms(text: str) -> frozenset[str]:
    return frozenset(term for term in terms(text) if not is_character(term))
