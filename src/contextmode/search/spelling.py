"""A question's words as the history spells them, where it lacks them as they were typed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from string import ascii_lowercase

from contextmode.search.index import Index
from contextmode.search.query import Query

_SHORTEST, _LONGEST = 5, 24
"""A shorter word is one slip away from too many others."""
_MOST_RESPELLED = 4
_TRUST = 0.8


def respelled(query: Query, index: Index, at: int) -> Query:
    """The query with a likely spelling beside each word that none of the first `at` messages holds."""
    words = (term for term in query.weights if _SHORTEST <= len(term) <= _LONGEST and term.isalpha())
    missing = (word for word in words if word.isascii() and not index.frequency(word, at))
    meant = {word: near for word in islice(missing, _MOST_RESPELLED) if (near := _nearest(word, index, at))}
    if not meant:
        return query
    weights = {near: _TRUST * query.weights[word] for word, near in meant.items()} | query.weights
    asked = [[*dict.fromkeys(meant.get(term, term) for term in terms)] for terms in query.asked]
    return replace(query, weights=weights, asked=asked)


def _nearest(word: str, index: Index, at: int) -> str | None:
    """The commonest word that is one slip away."""
    near = sorted(other for other in index.among(_slips(word)) if index.frequency(other, at))
    return max(near, key=lambda other: index.frequency(other, at), default=None)


def _slips(word: str) -> Iterator[str]:
    """With one letter dropped, swapped, changed or added. People get the first one right."""
    for cut in range(1, len(word) + 1):
        head, tail = word[:cut], word[cut:]
        yield head + tail[1:]
        yield head + tail[1:2] + tail[:1] + tail[2:]
        for letter in ascii_lowercase:
            yield head + letter + tail[1:]
            yield head + letter + tail
