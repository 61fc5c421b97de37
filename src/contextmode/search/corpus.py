"""Scoring stored passages for weighted terms, without reading more of them than a bounded part.

Keys pick the candidates, rarest first. Only the candidates are loaded and given exact BM25 scores.

A *key* is what the full-text index holds: a term, and the term again with a mark where it stands out. The
marked keys have short lists, so the best passages for a common term are found without reading all that
have it.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from heapq import nlargest
from math import fsum
from typing import NamedTuple, Protocol

from contextmode.passages import Passage
from contextmode.search.bm25 import rarity
from contextmode.text.terms import is_character

Name = tuple[str, ...]
Scores = dict[int, float]

MOST_TERMS = 48
REPEATED, NAMED, WHOLE = "+", "^", "="
"""Marks for a term that the text repeats, a term of a name, and a whole name."""

_LONGEST_KEY = 200
_SATURATION, _LENGTH_WEIGHT = 1.5, 0.7  # BM25's k1 and b.
_IN_NAME = 3
"""A term in a passage's name counts as this many in its text."""
_CHARACTER = 0.4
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


class Entry(NamedTuple):
    """What the index knows of a passage."""

    passage: Passage
    counts: Counter[str]
    names: tuple[Name, ...]
    """Its folders, file name and headings, and a label or subject that opens its text."""
    named: frozenset[str]
    """The terms of all its names."""
    length: int
    in_order: str
    """The terms of its text, with a space on both sides of each."""


class Totals(NamedTuple):
    passages: int
    length: int
    revision: int
    """Grows whenever a passage comes or goes."""


class Corpus(Protocol):
    """Passages by id. Those of one source have consecutive ids."""

    def totals(self) -> Totals: ...
    def frequencies(self, keys: Sequence[str]) -> dict[str, int]: ...
    def holders(self, keys: Sequence[str]) -> dict[str, list[int]]: ...
    def entries(self, ids: Sequence[int]) -> dict[int, Entry]: ...


class Scorer:
    """What one search has read from a corpus."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self.size, length, _ = corpus.totals()
        self._mean_length = max(length, 1) / max(self.size, 1)
        self._frequencies: dict[str, int] = {}
        self._rarities: dict[str, float] = {}
        self._holders: dict[str, list[int]] = {}
        self.entries: dict[int, Entry] = {}
        self.rarest = self.rarity_of(1)

    def look_up(self, terms: Iterable[str], marks: Iterable[str] = ("",)) -> None:
        """Read how common terms are. A term must be looked up before it is weighed."""
        keys = [term + mark for term in terms for mark in marks if term + mark not in self._frequencies]
        found = self._corpus.frequencies(keys)
        self._frequencies |= dict.fromkeys(keys, 0) | found

    def frequency(self, key: str) -> int:
        return self._frequencies[key]

    def rarity(self, term: str) -> float:
        if (known := self._rarities.get(term)) is None:
            known = self.rarity_of(self._frequencies[term]) * (_CHARACTER if is_character(term) else 1)
            self._rarities[term] = known
        return known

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
            self._holders |= self._corpus.holders(unread)
        scores: Scores = {}
        for key in keys:
            weight = weights[key]
            for number in self._holders[key]:
                scores[number] = scores.get(number, 0.0) + weight
        return scores

    def load(self, ids: Iterable[int]) -> None:
        self.entries |= self._corpus.entries([n for n in dict.fromkeys(ids) if n not in self.entries])

    def scores(self, terms: Mapping[str, float]) -> Scores:
        """The BM25 score of each loaded passage. A term adds at most its weight."""
        return {number: self._score(entry, terms) for number, entry in self.entries.items()}

    def matches(self, scores: Scores) -> Scores:
        """Such scores from 0 to 1, and low throughout if no passage matches more than a common word."""
        return scaled(scores, _WEAK_MATCH * self.rarest)

    def _score(self, entry: Entry, terms: Mapping[str, float]) -> float:
        counts, named = entry.counts, entry.named
        norm = 1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * entry.length / self._mean_length
        # A name is as telling over a long text as over a short.
        in_name, half, parts = _IN_NAME * norm, _SATURATION * norm, []
        for term in (terms.keys() & counts.keys()) | named.intersection(terms):
            count = counts.get(term, 0) + in_name if term in named else counts[term]
            parts.append(terms[term] * count / (count + half))
        return fsum(parts)  # Exact, so the order of a set does not show.

    def rarity_of(self, frequency: int) -> float:
        return rarity(min(max(frequency, 1), self.size), self.size + _UNSEEN)


def name_key(name: Name) -> str:
    return "".join(name)[:_LONGEST_KEY] + WHOLE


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
