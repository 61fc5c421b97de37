"""Scoring a shelf's passages for weighted terms, without reading more of it than a bounded part.

Keys pick the candidates, rarest first. Only the candidates are loaded and given exact BM25 scores.
"""

from collections.abc import Iterable, Mapping
from heapq import nlargest
from math import fsum, log

from contextmode.knowledge.entries import NAMED, REPEATED, Entry
from contextmode.knowledge.shelf import Shelf
from contextmode.text.terms import is_character

Scores = dict[int, float]

MOST_TERMS = 48

_K1, _B = 1.5, 0.6
"""BM25's saturation of repeats, and its penalty for length."""
_IN_NAME = 3
"""A term in a passage's name counts as this many in its text."""
_CHARACTER = 0.25
"""The weight of a single Chinese character beside a pair or a word."""
_UNSEEN = 20
"""Passages imagined beside the real ones, so that rarity means something in a base of one or three."""
_KEY_SHARES = {"": 0.4, REPEATED: 0.2, NAMED: 0.3}
"""About what each key adds to a term's BM25 score."""
_MOST_KEYS = 64
_NEGLIGIBLE = 0.15
"""A key that weighs less than this share of the heaviest is read only if its list is short."""
_MEANING = 0.5
"""An embedder's share of a fused score."""
_FAINT = 0.15
"""A closeness that means little."""
_WEAK_MATCH = 0.8
"""A BM25 score that means little, in units of the rarest term."""


class Scorer:
    """What one search has read from a shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self._shelf = shelf
        self.size, length, _ = shelf.totals()
        self._mean_length = max(length, 1) / max(self.size, 1)
        self._frequencies: dict[str, int] = {}
        self._rarities: dict[str, float] = {}
        self._holders: dict[str, list[int]] = {}
        self.entries: dict[int, Entry] = {}
        self.rarest = self.rarity_of(1)

    def look_up(self, terms: Iterable[str], marks: Iterable[str] = ("",)) -> None:
        """Read how common terms are. A term must be looked up before it is weighed."""
        keys = [term + mark for term in terms for mark in marks if term + mark not in self._frequencies]
        found = self._shelf.frequencies(keys)
        self._frequencies |= dict.fromkeys(keys, 0) | found

    def frequency(self, key: str) -> int:
        return self._frequencies[key]

    def rarity(self, term: str) -> float:
        if (rarity := self._rarities.get(term)) is None:
            rarity = self.rarity_of(self._frequencies[term]) * (_CHARACTER if is_character(term) else 1)
            self._rarities[term] = rarity
        return rarity

    def strongest(self, weights: Mapping[str, float], most: int) -> dict[str, float]:
        """The terms that tell most, each with its weight times its rarity."""
        self.look_up(weights)
        telling = [
            (weight * self.rarity(term), term) for term, weight in weights.items() if self.frequency(term)
        ]
        return {term: weight for weight, term in nlargest(most, telling)}

    def estimates(
        self, terms: Mapping[str, float], reads: int, marks: Mapping[str, float] = _KEY_SHARES
    ) -> Scores:
        """Rough scores from keys alone, reading about `reads` ids: those that tell most for their cost."""
        self.look_up(terms, marks)
        weights = {term + mark: weight * marks[mark] for term, weight in terms.items() for mark in marks}
        least = _NEGLIGIBLE * max(weights.values(), default=0)
        keys: list[str] = []
        for key in sorted(
            filter(self.frequency, weights), key=lambda key: self.frequency(key) / weights[key]
        ):
            worth = self.frequency(key) <= (reads if weights[key] > least else reads / 100)
            if len(keys) < _MOST_KEYS and (worth or not keys):
                keys.append(key)
                reads -= self.frequency(key)
        if unread := [key for key in keys if key not in self._holders]:
            self._holders |= self._shelf.holders(unread)
        scores: Scores = {}
        for key in keys:
            weight = weights[key]
            for number in self._holders[key]:
                scores[number] = scores.get(number, 0.0) + weight
        return scores

    def load(self, ids: Iterable[int]) -> None:
        self.entries |= self._shelf.entries([number for number in ids if number not in self.entries])

    def scores(self, terms: Mapping[str, float]) -> Scores:
        """The BM25 score of each loaded passage."""
        return {number: self._score(entry, terms) for number, entry in self.entries.items()}

    def matches(self, terms: Mapping[str, float]) -> Scores:
        """The same from 0 to 1, and low throughout if no passage matches more than a common word."""
        return scaled(self.scores(terms), _WEAK_MATCH * self.rarest)

    def _score(self, entry: Entry, terms: Mapping[str, float]) -> float:
        counts, named = entry.counts, entry.named
        norm = 1 - _B + _B * entry.length / self._mean_length
        parts = []
        for term in (terms.keys() & counts.keys()) | named.intersection(terms):
            count = counts.get(term, 0) / norm + _IN_NAME * (term in named)
            parts.append(terms[term] * count / (count + _K1))
        return fsum(parts)  # Exact, so the order of a set does not show.

    def rarity_of(self, frequency: int) -> float:
        return log((self.size + _UNSEEN + 1) / (min(max(frequency, 1), self.size) + 0.5))


def best(scores: Scores, most: int) -> list[int]:
    """The ids with the highest scores above zero."""
    return [n for n in sorted(scores, key=scores.__getitem__, reverse=True)[:most] if scores[n] > 0]


def scaled(scores: Scores, weak: float) -> Scores:
    """From 0 to 1. Where even the best score is only about `weak`, all stay low."""
    top = max(scores.values(), default=0) + weak
    return {number: score / top for number, score in scores.items()}


def fused(lexical: Scores, close: Scores) -> Scores:
    """Scaled lexical scores, averaged with an embedder's. Those it did not list get its least."""
    if not close:
        return lexical
    meaning = scaled(close, _FAINT)
    rest = min(meaning.values())
    return {n: (1 - _MEANING) * score + _MEANING * meaning.get(n, rest) for n, score in lexical.items()}
