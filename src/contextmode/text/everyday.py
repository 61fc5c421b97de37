"""Telling the words that name a topic from everyday words, which turn up on any."""

import re
from functools import cache

from contextmode.text import cues
from contextmode.text.normalise import folded
from contextmode.text.terms import terms


def topical_terms(text: str) -> frozenset[str]:
    """The text's terms without those of everyday words."""
    return frozenset(terms(_unspaced().sub(" ", folded(text)))) - _stems()


@cache
def _stems() -> frozenset[str]:
    return frozenset(terms(" ".join(filter(str.isascii, cues.words("everyday", "words")))))


@cache
def _unspaced() -> re.Pattern[str]:
    words = (word for word in cues.words("everyday", "words") if not word.isascii())
    return re.compile("|".join(sorted(words, key=lambda word: (-len(word), word))))
