"""A question, read for searching."""

from dataclasses import dataclass
from functools import cache

from contextmode.text import cues
from contextmode.text.sentences import sentences
from contextmode.text.terms import is_character, terms

_ENDS = 1000
"""Of a long message only both ends are read: the question stands before or after what was pasted."""
_MOST_ASKED = 6
_CHARACTER, _META, _BORROWED = 0.5, 0.3, 0.35
_SHORT, _FEW_TERMS = 60, 3


@dataclass(frozen=True)
class Query:
    text: str
    weights: dict[str, float]
    """Each term, with how much it counts before its rarity is known."""
    asked: list[list[str]]
    """The terms of each thing that is asked."""


def read_query(question: str, previous: str = "") -> Query:
    """`previous` is the turn before, which lends its terms to a short follow-up."""
    text = question if len(question) <= 2 * _ENDS else f"{question[:_ENDS]}\n{question[-_ENDS:]}"
    said = [(sentence[-1] in "?？", terms(sentence)) for sentence in sentences(text)]
    weights = {term: _weight(term) for _, found in said for term in found}
    asked = [[*dict.fromkeys(found)] for is_question, found in said if is_question and found][-_MOST_ASKED:]
    if len(text) <= _SHORT and cues.found("recall", "leans", text):
        weights = {term: _BORROWED * _weight(term) for term in terms(previous[: 2 * _SHORT])} | weights
        asked = []
    return Query(text, weights, asked)


def says_little(text: str) -> bool:
    """Whether a message has hardly a topic of its own, as in "OK, go for it"."""
    return len(text) <= _SHORT and sum(_weight(term) == 1 for term in terms(text)) <= _FEW_TERMS


def _weight(term: str) -> float:
    return _META if term in _meta_terms() else _CHARACTER if is_character(term) else 1.0


@cache
def _meta_terms() -> frozenset[str]:
    return frozenset(term for word in cues.words("recall", "meta") for term in terms(word))
