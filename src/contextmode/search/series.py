"""The series that words such as "the first one" count along, and the choice among them.

A series is the items of one list, or things that were brought up side by side. The weights say how
much each sign counts: what the question asks about, how surely the things belong together, and
whether they are what the talk began with or is at now.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from contextmode.text import cues
from contextmode.text.intents import looks_back
from contextmode.text.lists import listed
from contextmode.text.normalise import folded
from contextmode.text.things import Name, Pointer, brought_up, content_terms, recommended

_NEAR = 6
"""Turns within which two things may be side by side."""
_FRESH = 2
"""Turns for which a series is still what the talk is about."""
_SIBLINGS = 0.55


@dataclass(frozen=True)
class Round:
    """A user's message and the words of the reply. What is read from them is kept."""

    positions: tuple[int, ...]
    asked: str
    replies: tuple[str, ...]

    @cached_property
    def text(self) -> str:
        return folded("\n".join((self.asked, *self.replies)))

    @cached_property
    def terms(self) -> frozenset[str]:
        return content_terms(self.text)

    @cached_property
    def name(self) -> tuple[int, Name] | None:
        """The thing that it brings up, with the position of the message that names it."""
        for position, reply in zip(self.positions[1:], self.replies, strict=True):
            if not self.items[1] and (name := recommended(reply)):
                return position, name
        name = brought_up(self.asked, "\n".join(self.replies))
        return (self.positions[0], name) if name else None

    @cached_property
    def items(self) -> tuple[int, list[str]]:
        """Its last list, with the position of the message that gives it."""
        said = reversed([*zip(self.positions, (self.asked, *self.replies), strict=True)])
        return next(((position, items) for position, text in said if (items := listed(text))), (0, []))

    @cached_property
    def wants_choices(self) -> bool:
        return cues.found("references", "choices", self.asked) and looks_back(self.asked)

    @cached_property
    def wants_steps(self) -> bool:
        return cues.found("references", "steps", self.asked) and not self.wants_choices

    @cached_property
    def continues(self) -> bool:
        return cues.found("references", "continues", self.asked)

    @cached_property
    def contrasts(self) -> bool:
        return cues.found("references", "contrast", self.asked)


@dataclass
class Thing:
    name: Name
    source: int
    turns: list[int]
    """Indices of the rounds about it."""


@dataclass
class Series:
    things: list[Thing]
    bonds: list[float] = field(default_factory=list)
    """How surely each thing belongs with the one before."""
    is_list: bool = False

    def by_attention(self) -> list[Thing]:
        return sorted(self.things, key=lambda thing: thing.turns[-1])

    def pick(self, words: Pointer) -> Thing | None:
        if words.kind in ("latest", "earlier"):
            latest = self.by_attention()[-1]
            # Of a list that nobody has gone on about, no item is "that one".
            if not latest.name.clear or (self.is_list and len(latest.turns) == 1):
                return None
            # "The hotel you mentioned" has a proper name, or else the word "hotel" in its name.
            common = latest.name.words.isascii() and latest.name.words.islower()
            return (
                None
                if common and not content_terms(words.noun) <= content_terms(latest.name.words)
                else latest
            )
        if len(self.things) < max(2, abs(words.place)):
            return None
        if words.kind == "previous":
            return self.by_attention()[-2]
        if words.kind == "pair":
            return self.things[-2:][words.place - 1]
        return self.things[words.place - 1 if words.place > 0 else words.place]


class Things:
    """The things and series in some rounds."""

    def __init__(self, rounds: list[Round]) -> None:
        self._rounds = rounds
        self._counts = Counter(term for each in rounds for term in each.terms)
        self._things = self._raised()

    def meant(self, words: Pointer) -> tuple[Thing, list[int]] | None:
        """The thing that the words point at, and the turns to bring back for it."""
        asked = {term: max(1, self._counts[term] - 1) ** -0.5 for term in sorted(content_terms(words.rest))}
        offers = [
            (self._fit(series, thing, words, asked), series, thing)
            for series in (*self._side_by_side(), *self._lists(words), *self._of_a_kind(words.noun))
            if (thing := series.pick(words)) and self._is_of_kind(series, words.noun)
        ]
        if not offers:
            return None
        _, series, thing = max(offers, key=lambda offer: offer[0])
        turns = self._mentions(thing, len(self._rounds))
        if words.kind == "previous" and self._age(series) >= _FRESH:
            # Once the talk has moved on, "the previous one" may as well mean the last of them.
            turns = [*turns[:2], *series.by_attention()[-1].turns[:2]]
        return thing, turns

    def _raised(self) -> list[Thing]:
        """The things that were brought up, each with the turns that stay on it."""
        things: dict[str, Thing] = {}
        current = None
        for turn, each in enumerate(self._rounds):
            source, name = each.name or (0, None)
            stays = current and (each.continues or folded(current.name.words) in each.text)
            if name and (not stays or (name.clear and (each.contrasts or not each.continues))):
                current = things.setdefault(folded(name.words), Thing(name, source, []))
            elif not stays:
                current = None
            if current:
                current.turns.append(turn)
        return list(things.values())

    def _side_by_side(self) -> list[Series]:
        found: list[Series] = []
        for thing in self._things:
            bonds = [(self._bond(series.things[-1], thing), series) for series in reversed(found[-_NEAR:])]
            bond, series = max(bonds, key=lambda pair: pair[0], default=(0, None))
            if series and series.bonds and 0.6 * bond > series.bonds[-1]:  # Its last thing belongs here.
                series.bonds.pop()
                found.append(Series([series.things.pop(), thing], [bond]))
            elif series and bond >= max([_SIBLINGS, *(0.7 * earlier for earlier in series.bonds)]):
                series.things.append(thing)
                series.bonds.append(bond)
            else:
                found.append(Series([thing]))
        return found

    def _bond(self, earlier: Thing, thing: Thing) -> float:
        """How surely two things are of a kind: by how they are brought up, and what is said of both."""
        gap = thing.turns[0] - max(turn for turn in earlier.turns if turn < thing.turns[0])
        if gap > _NEAR:
            return 0
        one, other = self._terms(earlier), self._terms(thing)
        shared = sum(2 / self._counts[term] for term in sorted(one & other))
        clear = earlier.name.clear and thing.name.clear
        return (
            0.3 * clear / gap
            + 0.6 * clear * self._rounds[thing.turns[0]].contrasts / gap
            + 0.6 * (earlier.name.frame == thing.name.frame)
            + 0.4 * (earlier.name.head == thing.name.head)
            + min(0.6, 2 * shared / max(6, len(one), len(other)))
        )

    def _lists(self, words: Pointer) -> list[Series]:
        found = []
        of_steps = cues.found("references", "steps", words.rest)
        for turn, each in enumerate(self._rounds):
            source, names = each.items
            things = [Thing(Name(name), source, [turn]) for name in names]
            for thing in things:
                thing.turns = self._mentions(thing, _NEAR)
            # Long afterwards, the steps of a how-to are no longer "the first one".
            lapsed = turn < len(self._rounds) - _FRESH and each.wants_steps and not of_steps
            if things and not lapsed:
                found.append(Series(things, [1.0 if each.wants_choices else 0.4], is_list=True))
        return found

    def _of_a_kind(self, noun: str) -> list[Series]:
        """Things that may be far apart, and yet are all what the noun of "the first hotel" names."""
        wanted = content_terms(noun)
        things = [thing for thing in self._things if thing.name.clear and wanted & self._terms(thing)]
        return [Series(things, [_SIBLINGS])] if len(things) > 1 else []

    def _fit(self, series: Series, thing: Thing, words: Pointer, asked: dict[str, float]) -> float:
        def match(thing: Thing) -> float:
            said = self._terms(thing)
            return sum(weight for term, weight in asked.items() if term in said) / max(2, sum(asked.values()))

        matches = match(thing) + sum(map(match, series.things)) / len(series.things)
        bond = min(1.1, sum(series.bonds) / len(series.bonds)) if series.bonds else 0.3
        # A long run of things is only the talk drifting from one to the next.
        drift = 0 if series.is_list else min(1.5, 0.2 * max(0, len(series.things) - 4))
        age = self._age(series)
        fresh = (1.0 if series.is_list and bond > _SIBLINGS else 0.5) * (age < _FRESH) + 0.3 / (1 + age)
        fresh *= words.kind != "earlier"
        # People come back to the business that they came with.
        opening = (0.2 if words.kind == "latest" else 0.5) / (1 + series.things[0].turns[0] / 5)
        return matches + bond - drift + fresh + opening

    def _age(self, series: Series) -> int:
        return len(self._rounds) - 1 - max(thing.turns[-1] for thing in series.things)

    def _is_of_kind(self, series: Series, noun: str) -> bool:
        wanted = content_terms(noun)
        having = sum(bool(wanted & self._terms(thing)) for thing in series.things)
        return not noun or 2 * having >= len(series.things)

    def _mentions(self, thing: Thing, reach: int) -> list[int]:
        name, first = folded(thing.name.words), thing.turns[0]
        later = range(first + 1, min(len(self._rounds), first + 1 + reach))
        named = (turn for turn in later if len(name) > 1 and name in self._rounds[turn].text)
        return sorted({*thing.turns, *named})

    def _terms(self, thing: Thing) -> frozenset[str]:
        return frozenset().union(*(self._rounds[turn].terms for turn in thing.turns[:_NEAR]))
