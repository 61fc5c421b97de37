"""The rolling summary that needs no model: the conversation's own key sentences.

Each stretch of messages is folded into the summary of everything before it, and the result is kept,
so a summary costs only the messages since the last stretch.
"""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import chain
from math import sqrt
from typing import NamedTuple

from contextmode.entries import Entry
from contextmode.text.sentences import sentences
from contextmode.text.terms import terms

_STRETCH = 48
_KEPT = 60
_READ = {"user": 600, "assistant": 300}  # People and models both come to the point early.
_LONGEST = 240
_PRIORITIES = {"high": 2, "low": 0.3}
_DIGIT = re.compile(r"\d")

_Read = tuple[int, int, str, frozenset[str], float]
"""A sentence's position, place, text and terms, and how much it counts apart from its topic."""


class Summary(NamedTuple):
    """What a model wrote about the first `covers` messages. It arrived when there were `at`."""

    text: str
    covers: int
    at: int


class KeySentence(NamedTuple):
    position: int
    place: int
    text: str
    terms: tuple[str, ...]
    """Each once, in no order. A set would take five times the memory."""
    weight: float


class Stretch(NamedTuple):
    kept: list[KeySentence]
    """The summary up to its end."""


class KeySentences:
    def __init__(self) -> None:
        self._stretches = [Stretch([])]
        self._read: dict[int, list[_Read]] = {}  # Of the open stretch, which each compaction weighs anew.
        self._last: tuple[int, list[KeySentence]] = 0, []  # Turns ask the same until the next compaction.

    @property
    def stretches_read(self) -> int:
        return len(self._stretches) - 1 + bool(self._read)

    def truncate(self, length: int) -> None:
        del self._stretches[length // _STRETCH + 1 :]
        self._read = {position: read for position, read in self._read.items() if position < length}
        if self._last[0] > length:
            self._last = 0, []

    def before(self, position: int, entries: Sequence[Entry]) -> list[KeySentence]:
        """The key sentences of the messages before a position, the most telling first."""
        if self._last[0] != position:
            self._last = position, self._before(position, entries)
        return self._last[1]

    def read_on(self, entries: Sequence[Entry]) -> bool:
        """Fold in the next stretch, if there is a whole one."""
        stop = len(self._stretches) * _STRETCH
        if stop <= len(entries):
            new = self._candidates(entries, range(stop - _STRETCH, stop))
            self._stretches.append(Stretch(_chosen(self._stretches[-1].kept + new, stop)))
        return stop <= len(entries)

    def _before(self, position: int, entries: Sequence[Entry]) -> list[KeySentence]:
        whole = position // _STRETCH
        while len(self._stretches) <= whole:
            self.read_on(entries)
        new = self._candidates(entries, range(whole * _STRETCH, position))
        return _chosen(self._stretches[whole].kept + new, position)

    def _candidates(self, entries: Sequence[Entry], positions: range) -> list[KeySentence]:
        self._read = {p: self._read.get(p) or _sentences_of(p, entries[p]) for p in positions}
        return _weighed([*chain.from_iterable(self._read.values())])


def _sentences_of(position: int, entry: Entry) -> list[_Read]:
    text, length = entry.view.text, _READ.get(entry.view.role, 0)
    said = sentences(text[:length])
    return [
        (position, place, sentence, words, _standing(entry, sentence))
        for place, sentence in enumerate(said if len(text) <= length else said[:-1])
        if len(sentence) <= _LONGEST and len(words := frozenset(terms(sentence, characters=False))) > 2
    ]


def _weighed(found: list[_Read]) -> list[KeySentence]:
    # A word that comes back within the stretch is what the stretch is about.
    uses = Counter(chain.from_iterable(words for _, _, _, words, _ in found))
    twice = {term for term, count in uses.items() if count > 1}
    thrice = {term for term in twice if uses[term] > 2}
    weighed = []
    for position, place, text, words, standing in found:
        topical = len(words) + len(words & twice) + len(words & thrice)
        weight = standing * topical / sqrt(len(words) + 4)
        weighed.append(KeySentence(position, place, text, tuple(words), weight))
    return weighed


def _standing(entry: Entry, text: str) -> float:
    """How much a sentence counts, apart from its topic."""
    weight = 1.0 if entry.view.role == "user" else 0.55
    if entry.turn == 1:  # The opening says what the conversation is for.
        weight *= 1.5
    if text[-1] in "?？:：":
        weight *= 0.7 if entry.view.role == "user" else 0.3
    if _DIGIT.search(text):
        weight *= 1.3
    return weight * _PRIORITIES.get(entry.record.priority or "", 1)


def _chosen(candidates: list[KeySentence], length: int) -> list[KeySentence]:
    """The weightiest sentences that each say something new, leaning towards the recent."""
    covered: set[str] = set()
    chosen = []
    for sentence in sorted(candidates, key=lambda s: -s.weight * (2 + s.position / length)):
        if 2 * len(covered.intersection(sentence.terms)) <= len(sentence.terms):
            covered.update(sentence.terms)
            chosen.append(sentence)
            if len(chosen) == _KEPT:
                break
    return chosen
