"""Which messages make up the live tasks.

One "can you…" turns up in any small talk. A task shows as an episode: a run of turns that ask, constrain
and answer. A message's weight is the strength of its episode times how much the message itself settles.
"""

from bisect import bisect_right
from collections.abc import Iterator
from math import exp

from contextmode.memory.notebook import Notebook, topic
from contextmode.memory.statements import names, values
from contextmode.memory.talk import Talk, Utterance

LATEST = 200
"""This many of the latest turns that ask for something are looked at, and those that hold an open item."""

_GAP = 3
_AFTER = 2
_MOST_EPISODES = 4
_MOST_TURNS = 40
_USUAL_TURNS = 15
_LONGEST_READ = 400


def task_messages(notebook: Notebook, at: int, least: float) -> dict[int, float]:
    talk = notebook.talk
    now = talk.moment(at).turn
    known = bisect_right(talk.pulling, now)
    holding = (event.version for event in notebook.ledger.open_at(at) if event.version.task is not None)
    anchors = {
        *talk.pulling[max(known - LATEST, 0) : known],
        *(talk.turn_of(each.item.position) for each in holding),
    }

    def is_live(number: int) -> bool:
        utterance = talk.utterances[number - 1]
        return not talk.has_ended(utterance.task, at) and utterance.position not in notebook.masks.whole

    episodes = [(_strength(talk, run, now), run) for run in _runs(sorted(filter(is_live, anchors - {0})))]
    episodes = sorted(episodes, reverse=True)[:_MOST_EPISODES]
    weights: dict[int, float] = {}
    for strength, run in episodes:
        standing = strength * strength / episodes[0][0] if strength else 0
        standing *= min(1, _USUAL_TURNS / len(run))  # Where every turn asks for something, none stands out.
        if standing < least:
            continue
        numbers = list(
            filter(is_live, range(max(run[0] - 1, 1), min(run[-1] + _AFTER, now) + 1)[-10 * _MOST_TURNS :])
        )
        numbers[_MOST_TURNS // 2 : -_MOST_TURNS // 2] = []
        for position, weight in _weights(talk, numbers, run):
            weights[position] = round(standing * weight, 4)
    return weights


def _runs(numbers: list[int]) -> list[list[int]]:
    runs: list[list[int]] = []
    for number in numbers:
        if not runs or number - runs[-1][-1] > _GAP:
            runs.append([])
        runs[-1].append(number)
    return runs


def _strength(talk: Talk, run: list[int], now: int) -> float:
    pull = sum(talk.utterances[number - 1].pull for number in run)
    return (1 - exp(-pull / 1.5)) * (0.7 + 0.3 * exp((run[-1] - now) / 100))


def _weights(talk: Talk, numbers: list[int], run: list[int]) -> Iterator[tuple[int, float]]:
    seen: set[str] = set()
    for number in numbers:
        utterance = talk.utterances[number - 1]
        given, words = _content(utterance)
        settles = len(given - seen) + 0.25 * min(len(words - seen), 4)
        seen |= given | words
        asks = 0.6 + 0.4 * utterance.pull if run[0] <= number <= run[-1] else 0.5
        yield utterance.position, asks * (1 - 0.9 * exp(-settles / 1.2))
        if utterance.offer is not None:
            yield utterance.offer, 0.2


def _content(utterance: Utterance) -> tuple[frozenset[str], frozenset[str]]:
    """Its values and names, and its other terms."""
    if utterance.content is None:
        text = utterance.words[:_LONGEST_READ]
        given = {each.same for each in values(text)} | {name.lower() for name in names(text)}
        utterance.content = frozenset(given), frozenset(topic(text))
    return utterance.content
