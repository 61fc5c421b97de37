"""What BM25 over messages and over passages have in common."""

from math import log


def rarity(frequency: int, size: int) -> float:
    """The idf of a term that stands in so many of `size` texts."""
    return log((size + 1) / (frequency + 0.5))
