"""The rolling summary that needs no model: the conversation's own key sentences.

Each stretch of messages is folded into the summary of everything before it, and the result is kept,
so a summary costs only the messages since the last stretch.
"""

from collections import Counter
from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from contextmode.state.entry import Entry
from contextmode.text.sentences import sentences
from contextmode.text.terms import is_character, terms

_STRETCH = 48
_KEPT = 60
_READ = {"user": 600, "assistant": 300}  # People and models both come to the point early.
_LONGEST = 240


class Summary(NamedTuple):
    """What a model wrote about the first `covers` messages. It arrived when there were `at`."""

    text: str
    covers: int
    at: int


class KeySentence(NamedTuple):
    position: int
    place: int
    text: str
    terms: frozenset[str]
    weight: float


class KeySentences:
    def __init__(self) -> None:
        self._stretches: list[list[KeySentence]] = [[]]

    def truncate(self, length: int) -> None:
        del self._stretches[length // _STRETCH + 1 :]

    def before(self, position: int, entries: Sequence[Entry]) -> list[KeySentence]:
        """The key sentences of the messages before a position, the most telling first."""
        whole = position // _STRETCH
        while (done := len(self._stretches)) <= whole:
            new = _candidates(entries, (done - 1) * _STRETCH, done * _STRETCH)
            self._stretches.append(_chosen(self._stretches[-1] + new, done * _STRETCH))
        return _chosen(self._stretches[whole] + _candidates(entries, whole * _STRETCH, position), position)


def _candidates(entries: Sequence[Entry], start: int, end: int) -> list[KeySentence]:
    found = []
    for position in range(start, end):
        view = entries[position].view
        read = _READ.get(view.role, 0)
        said = sentences(view.text[:read])
        for place, text in enumerate(said if len(view.text) <= read else said[:-1]):
            words = frozenset(term for term in terms(text) if not is_character(term))
            if len(words) > 2 and len(text) <= _LONGEST:
                weight = _standing(entries[position], text)
                found.append(KeySentence(position, place, text, words, weight))
    # A word that comes back within the stretch is what the stretch is about.
    uses = Counter(term for sentence in found for term in sentence.terms)
    return [
        s._replace(weight=s.weight * sum(min(uses[term], 3) for term in s.terms) / sqrt(len(s.terms) + 4))
        for s in found
    ]


def _standing(entry: Entry, text: str) -> float:
    """How much a sentence counts, apart from its topic."""
    weight = 1.0 if entry.view.role == "user" else 0.55
    if entry.turn == 1:  # The opening says what the conversation is for.
        weight *= 1.5
    if text[-1] in "?？:：":
        weight *= 0.7 if entry.view.role == "user" else 0.3
    if any(map(str.isdigit, text)):
        weight *= 1.3
    return weight * {"high": 2, "low": 0.3}.get(entry.record.priority or "", 1)


def _chosen(candidates: list[KeySentence], length: int) -> list[KeySentence]:
    """The weightiest sentences that each say something new, leaning towards the recent."""
    covered: set[str] = set()
    chosen = []
    for sentence in sorted(candidates, key=lambda s: -s.weight * (2 + s.position / length)):
        if 2 * len(sentence.terms - covered) >= len(sentence.terms):
            covered |= sentence.terms
            chosen.append(sentence)
            if len(chosen) == _KEPT:
                break
    return chosen
