"""The one BM25, for messages and for passages."""

from math import log
from typing import NamedTuple


def rarity(frequency: int, size: int) -> float:
    """The idf of a term that stands in so many of `size` texts."""
    return log((size + 1) / (frequency + 0.5))


class Saturation(NamedTuple):
    """How much a term's repeats count (k1), and how much a text's length counts against them (b)."""

    k1: float
    b: float

    def norm(self, relative_length: float) -> float:
        return 1 - self.b + self.b * relative_length

    def of(self, count: float, relative_length: float) -> float:
        """From 0 to 1."""
        return count / (count + self.k1 * self.norm(relative_length))
