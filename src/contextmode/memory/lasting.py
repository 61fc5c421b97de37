"""Which of the user's messages last, whatever is asked next: for each, a score from 0 to 1."""

from bisect import bisect_left
from collections import Counter
from itertools import chain
from math import exp, log
from operator import mul
from statistics import fmean

from contextmode.memory.talk import Said, Talk

POSSIBLE = 0.2
"""The least score that earns a place beside what a turn is known to need."""
SURELY_VITAL = 0.95
"""Such words keep their share, however hard a question presses."""
_OPENING, _LATEST, _OLDER = 20, 200, 150
"""How many turns are weighed: the first, the latest, and the strongest of those between."""
_STRONG, _MOST_REPEATS = 0.7, 3
_AROUND = ((-3, 0.3), (-2, 0.6), (-1, 0.9), (0, 1.0), (1, 0.9), (2, 0.6), (3, 0.3))
"""A task is a run of turns, so its neighbours speak for a turn or against it."""
_USUAL = 0.26
"""Up to this share of a user's messages, speaking of oneself stands out."""
_BYTES_A_TOKEN, _LONGEST = 3.6, 120

Scores = dict[str, dict[int, float]]
"""By the section that quotes them ("task" or "facts"), and then by position."""


class Lasting:
    def __init__(self, talk: Talk) -> None:
        self._talk = talk
        self._read = 0
        self._strong: dict[str, list[int]] = {"vital": [], "personal": []}

    def truncate(self, turns: int) -> None:
        self._read = min(self._read, turns)
        for indexes in self._strong.values():
            del indexes[bisect_left(indexes, turns) :]

    def scores(self, before: int, at: int, room: int, *, finished: int = 0) -> Scores:
        """For the messages before one, as of length `at`. Tasks count from `finished` on."""
        said, turns = self._talk.said, self._talk.turns(at)
        indexes = self._candidates(self._talk.turns(before))
        uses = Counter(chain.from_iterable(said[i].topic for i in indexes))
        signs = {
            "vital": [said[i].kinds.vital for i in indexes],
            "personal": [_telling(said[i], uses) for i in indexes],
            "task": [self._in_task(i, turns) * (said[i].position >= finished) for i in indexes],
        }
        # What is said again and again, but for its figures, is routine.
        repeats = Counter(said[i].form for i in indexes)
        fresh = [min(1, _MOST_REPEATS / repeats[said[i].form]) for i in indexes]
        signs = {kind: [*map(mul, values, fresh)] for kind, values in signs.items()}
        sizes = [size_of(said[i]) for i in indexes]
        kinds = (said[i].kinds for i in indexes)
        own = [*map(mul, (max(each.vital, each.personal, each.change) for each in kinds), fresh)]
        # Where everybody speaks of themselves, doing so says little.
        rarity = min(1, _USUAL * (len(own) + 10) / (sum(own) or 1)) ** 3
        fits = rarity * _share_that_fits(own, sizes, room)
        weights = fits**1.5, 0.8 * fits**2, 0.9 * _share_that_fits(signs["task"], sizes, room)
        scores: Scores = {"task": {}, "facts": {}}
        for index, *values in zip(indexes, *signs.values(), strict=True):
            vital, personal, task = map(mul, weights, values)
            vital = max(vital, 0.5 * (values[0] >= SURELY_VITAL))
            section = "task" if task > max(vital, personal) else "facts"
            scores[section][said[index].position] = max(vital, personal, task)
        return scores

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
        near = [(said[index + o].kinds.task, weight) for o, weight in _AROUND if 0 <= index + o < turns]
        run = sum(value * weight for value, weight in near) / sum(weight for _, weight in near)
        own = min(0.99, max(0.01, said[index].kinds.task))
        return 1 / (1 + exp(-(0.3 * log(own / (1 - own)) + 6.0 * (run - 0.3))))


def _telling(said: Said, uses: Counter[str]) -> float:
    """How likely a message is to tell of its writer. `uses` counts the messages that hold each word.

    The classifier misses asides in words that it has not seen. General signs find them: a short statement,
    in the first person, in words that the rest of the conversation does not use.
    """
    kinds = said.kinds
    novelty = fmean(1 / uses[term] for term in said.topic) if said.topic else 1 / 3
    odds = (
        0.66 * _log_odds(max(kinds.vital, kinds.personal))
        + 0.4 * (_log_odds(kinds.change) + _log_odds(kinds.task))
        + 1.8 * said.is_first_person
        - 1.2 * said.only_asks
        - 0.7 * log(size_of(said))
        + 5 * novelty
        - 3.8
    )
    return 1 - (1 - max(kinds.personal, kinds.change)) / (1 + exp(odds))


def _log_odds(probability: float) -> float:
    return log((probability + 0.02) / (1.02 - probability))


def size_of(said: Said) -> float:
    """About the tokens that its quotation takes."""
    return 3 + min(_LONGEST, len(said.text[: 8 * _LONGEST].encode(errors="replace")) / _BYTES_A_TOKEN)


def _share_that_fits(values: list[float], sizes: list[float], room: int) -> float:
    """Of the messages with a sign. The more there are, the less likely is any one of them to be needed."""
    return min(
        1,
        max(0, room) / (sum(value * value * size for value, size in zip(values, sizes, strict=True)) or 1),
    )
