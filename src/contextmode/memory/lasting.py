"""Which of the user's messages last, whatever is asked next: for each, a score from 0 to 1."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import exp, fsum, log
from typing import NamedTuple

from contextmode.memory.talk import Said, Talk

POSSIBLE = 0.2
"""The least score that earns a place beside what a turn is known to need."""
SURELY_VITAL = 0.95
"""Such words keep their share, however hard a question presses."""
PROBABLY_VITAL = 0.8
_OPENING, _LATEST, _OLDER = 20, 200, 150
"""How many turns are weighed: the first, the latest, and the strongest of those between."""
_STRONG, _MOST_REPEATS = 0.7, 3
_AROUND = ((-3, 0.3), (-2, 0.6), (-1, 0.9), (0, 1.0), (1, 0.9), (2, 0.6), (3, 0.3))
"""A task is a run of turns, so its neighbours speak for a turn or against it."""
_REACH = 3
_ALL, _MOST_KNOWN = -1, 6
_STEP = 12
"""Older turns are weighed again only every so many turns, since that takes milliseconds."""
_USUAL = 0.26
"""Up to this share of a user's messages, speaking of oneself stands out."""
_BYTES_A_TOKEN, _LONGEST = 3.6, 120

Scores = dict[str, dict[int, float]]
"""By the section that quotes them ("task" or "facts"), and then by position."""


class _Signs(NamedTuple):
    """Of some messages, before any weight that depends on the room."""

    rows: list[tuple[int, float, float, float]]
    """Each one's position, and how far it is vital, personal and part of a task."""
    uses: Counter[str]
    """How many of the messages hold each word."""
    forms: Counter[int]
    own: float = 0
    """How many of them speak of their writer."""
    own_tokens: float = 0
    task_tokens: float = 0


class Lasting:
    def __init__(self, talk: Talk) -> None:
        self._talk = talk
        self._read = 0
        self._strong: dict[str, list[int]] = {"vital": [], "personal": []}
        self._known: dict[tuple[int, int, int, int], _Signs] = {}

    def truncate(self, turns: int) -> None:
        self._read = min(self._read, turns)
        self._known = {}
        for indexes in self._strong.values():
            del indexes[bisect_left(indexes, turns) :]

    def scores(self, before: int, at: int, room: int, *, finished: int = 0) -> Scores:
        """For the messages before one, as of length `at`. Tasks count from `finished` on."""
        last = self._talk.turns(before)
        first = max(0, last - _REACH) // _STEP * _STEP
        turns = self._talk.turns(at)
        old, new = self._weighed(_ALL, first, turns, finished), self._weighed(first, last, turns, finished)
        # Where everybody speaks of themselves, doing so says little.
        rarity = min(1, _USUAL * (len(old.rows) + len(new.rows) + 10) / (old.own + new.own or 1)) ** 3
        fits = rarity * _share_that_fits(old.own_tokens + new.own_tokens, room)
        for_vital, for_personal = fits**1.5, 0.8 * fits**2
        for_task = 0.9 * _share_that_fits(old.task_tokens + new.task_tokens, room)
        tasks, facts = {}, {}
        for position, vital, personal, task in chain(old.rows, new.rows):
            fact = max(vital * for_vital, personal * for_personal, 0.5 if vital >= SURELY_VITAL else 0)
            if task * for_task > fact:
                tasks[position] = task * for_task
            else:
                facts[position] = fact
        return {"task": tasks, "facts": facts}

    def _weighed(self, first: int, last: int, turns: int, finished: int) -> _Signs:
        """The signs of the turns from `first` to `last`. From `_ALL`, of those that are worth weighing."""
        key = first, last, min(turns, last + _REACH), finished
        if not (signs := self._known.pop(key, None)):
            if first == _ALL:
                signs = self._signs(self._candidates(last), turns, finished, _Signs([], Counter(), Counter()))
            else:
                earlier = self._weighed(_ALL, first, turns, finished)
                signs = self._signs(range(first, last), turns, finished, earlier)
        self._known[key] = signs
        if len(self._known) > _MOST_KNOWN:
            del self._known[next(iter(self._known))]
        return signs

    def _signs(self, indexes: Sequence[int], turns: int, finished: int, earlier: _Signs) -> _Signs:
        said = [self._talk.said[index] for index in indexes]
        uses = Counter(chain.from_iterable(each.topic for each in said))
        forms = Counter(each.form for each in said)
        rarities = {term: 1 / (count + earlier.uses.get(term, 0)) for term, count in uses.items()}
        rows, own, own_tokens, task_tokens = [], 0.0, 0.0, 0.0
        for index, each in zip(indexes, said, strict=True):
            # What is said again and again, but for its figures, is routine.
            fresh = min(1, _MOST_REPEATS / (forms[each.form] + earlier.forms.get(each.form, 0)))
            kinds, size = each.kinds, size_of(each)
            novelty = fsum(map(rarities.__getitem__, each.topic)) / len(each.topic) if each.topic else 1 / 3
            task = fresh * self._in_task(index, turns) if each.position >= finished else 0.0
            rows.append((each.position, fresh * kinds.vital, fresh * _telling(each, size, novelty), task))
            speaks = fresh * max(kinds.vital, kinds.personal, kinds.change)
            own, own_tokens = own + speaks, own_tokens + speaks * speaks * size
            task_tokens += task * task * size
        return _Signs(rows, uses, forms, own, own_tokens, task_tokens)

    def _candidates(self, turns: int) -> list[int]:
        first = max(0, turns - _LATEST)
        for index in range(self._read, first):
            for kind, indexes in self._strong.items():
                if getattr(self._talk.said[index].kinds, kind) >= _STRONG:
                    indexes.append(index)
        self._read = max(self._read, first)
        found = {*range(min(_OPENING, turns)), *range(first, turns)}
        for indexes in self._strong.values():
            end = bisect_left(indexes, first)
            found.update(indexes[max(0, end - _OLDER) : end])
        return sorted(found)

    def _in_task(self, index: int, turns: int) -> float:
        said = self._talk.said
        total = weights = 0.0
        for offset, weight in _AROUND:
            if 0 <= index + offset < turns:
                total, weights = total + weight * said[index + offset].kinds.task, weights + weight
        own = min(0.99, max(0.01, said[index].kinds.task))
        return 1 / (1 + exp(-(0.3 * log(own / (1 - own)) + 6.0 * (total / weights - 0.3))))


def _telling(said: Said, size: float, novelty: float) -> float:
    """How likely a message is to tell of its writer.

    The classifier misses asides in words that it has not seen. General signs find them: a short statement,
    in the first person, in words that the rest of the conversation does not use.
    """
    kinds = said.kinds
    odds = (
        0.66 * _log_odds(max(kinds.vital, kinds.personal))
        + 0.4 * (_log_odds(kinds.change) + _log_odds(kinds.task))
        + 1.8 * said.is_first_person
        - 1.2 * said.only_asks
        - 0.7 * log(size)
        + 5 * novelty
        - 3.8
    )
    return 1 - (1 - max(kinds.personal, kinds.change)) / (1 + exp(odds))


def _log_odds(probability: float) -> float:
    return log((probability + 0.02) / (1.02 - probability))


def size_of(said: Said) -> float:
    """About the tokens that its quotation takes."""
    return 3 + min(_LONGEST, len(said.text[: 8 * _LONGEST].encode(errors="replace")) / _BYTES_A_TOKEN)


def _share_that_fits(tokens: float, room: int) -> float:
    """Of the messages with a sign. The more there are, the less likely is any one of them to be needed."""
    return min(1, max(0, room) / (tokens or 1))
