"""An inverted index over the conversation, which answers as of any earlier length."""

from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence

from contextmode.entries import Entry
from contextmode.search.bm25 import rarity
from contextmode.text.terms import terms

_COUNT_BITS = 3
_MOST_COUNT = 2**_COUNT_BITS - 1
MOST_POSTINGS = 400
"""A term in more messages than this says little, so only its latest are read, whatever the history."""

_LONGEST = 6
"""Beyond so many times the usual length a message loses no more: a rare word in it is still a find."""
_STEM, _MOST_KINDRED = 4, 50
_SATURATION, _LENGTH_WEIGHT = 0.9, 0.4  # BM25's k1 and b.


class Index:
    def __init__(self) -> None:
        self._postings: dict[str, array[int]] = {}  # Each packs a position with the term's count there.
        self._stems: dict[str, list[str]] = {}  # Words by their first letters.
        self._totals = array("Q", [0])  # Terms in the messages before each position.
        self._lengths = array("I")
        self.novelty = array("d")
        """The share of each message's terms that were new: a thing is told in full when it first comes up."""

    def __len__(self) -> int:
        return len(self._lengths)

    @property
    def counts(self) -> tuple[int, int, int]:
        return len(self._postings), len(self._stems), self._totals[-1]

    def extend(self, entries: Sequence[Entry]) -> None:
        """Index the entries that are not indexed yet."""
        postings_of = self._postings.get
        for position in range(len(self), len(entries)):
            found = terms(entries[position].text)
            once, known = (position << _COUNT_BITS) + 1, len(self._postings)
            most = once + _MOST_COUNT - 1
            for term in found:
                if (postings := postings_of(term)) is None:
                    self._postings[term] = array("I", (once,))
                    if len(term) >= _STEM and term.isalpha():
                        self._stems.setdefault(term[:_STEM], []).append(term)
                elif (last := postings[-1]) < once:
                    postings.append(once)
                elif last < most:
                    postings[-1] = last + 1
            self._totals.append(self._totals[-1] + len(found))
            self._lengths.append(len(found))
            self.novelty.append((len(self._postings) - known) / (len(found) + 3))

    def truncate(self, length: int, entries: Sequence[Entry]) -> None:
        for entry in entries[length : len(self)]:
            for term in set(terms(entry.text)):
                self._postings[term].pop()
                if not self._postings[term]:
                    del self._postings[term]
                    if len(term) >= _STEM and term.isalpha():
                        self._stems[term[:_STEM]].remove(term)
                        # A snapshot would keep a word that was never stored.
                        if not self._stems[term[:_STEM]]:
                            del self._stems[term[:_STEM]]
        del self._totals[length + 1 :], self._lengths[length:], self.novelty[length:]

    def frequency(self, term: str, at: int) -> int:
        """How many of the first `at` messages hold the term."""
        return bisect_left(self._postings.get(term, ()), at << _COUNT_BITS)

    def among(self, candidates: Iterable[str]) -> Iterator[str]:
        """Those that any message holds."""
        return filter(self._postings.__contains__, candidates)

    def rarity(self, term: str, at: int) -> float:
        """BM25's idf."""
        return rarity(self.frequency(term, at), at)

    def kindred(self, term: str, at: int) -> list[str]:
        """Other words that continue the term, or that it continues."""
        alike = self._stems.get(term[:_STEM], ())[:_MOST_KINDRED] if len(term) >= _STEM else ()
        return [
            other
            for other in alike
            if other != term
            and (other.startswith(term[:6]) or term.startswith(other))
            and self.frequency(other, at)
        ]

    def matches(self, term: str, at: int, most: int = MOST_POSTINGS) -> dict[int, float]:
        """The messages that hold the term, each with about 1 for one use in a message of usual length."""
        end = self.frequency(term, at)
        if not end:
            return {}
        lengths, top = self._lengths, _SATURATION + 1
        base = _SATURATION * (1 - _LENGTH_WEIGHT)
        per_term = _SATURATION * _LENGTH_WEIGHT * at / self._totals[at]
        longest = _LONGEST * self._totals[at] // at
        found = {}
        for packed in self._postings[term][max(0, end - most) : end]:
            position, count = packed >> _COUNT_BITS, packed & _MOST_COUNT
            length = lengths[position] if lengths[position] < longest else longest
            found[position] = count * top / (count + base + per_term * length)
        return found
