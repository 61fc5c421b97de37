"""The relevance floor: whether a message is about anything that the documents hold."""

from collections.abc import Collection, Sequence
from math import fsum, log10

from contextmode.knowledge.entries import Entry
from contextmode.knowledge.query import Closeness, Query, word_count
from contextmode.knowledge.scoring import Scorer
from contextmode.text.terms import is_character

_FLOOR, _FLOOR_STEP = 0.12, 0.08
"""The share of a message that a passage must hold. Chance matches raise it with each tenfold of passages."""
_STATEMENT = 1.3
"""A message that asks nothing must match this much better."""
_UNKNOWN_PAIR = 0.3
"""A pair of characters that no passage has mostly straddles two words."""
_CLOSE = 0.3
_FOLLOW_UP = 0.5
_BRIEF = 1.6


def relevance(scorer: Scorer, query: Query, top: Sequence[int], closeness: Closeness) -> float:
    """How well the best passages answer, up to 1. Zero if they are below the floor."""
    entries = [scorer.entries[number] for number in top]
    floor = (_FLOOR + _FLOOR_STEP * log10(scorer.size or 1)) * (1 if query.asks else _STATEMENT)
    parts = [query.asked, *(clause for clause in query.clauses if word_count(clause) >= 2)]
    held = max((coverage(scorer, part, entry) for part in parts for entry in entries), default=0)
    close = max((closeness.question.get(number, 0) for number in top), default=0)
    if held >= floor or close >= _CLOSE or _is_named(query.asked, entries):
        return max(held, close, floor)
    follows = query.asks and (query.leans or word_count(query.asked) <= _BRIEF or held >= _FOLLOW_UP * floor)
    return floor if follows and _was_subject(scorer, query, top, floor, closeness) else 0


def coverage(scorer: Scorer, terms: Collection[str], entry: Entry) -> float:
    """The share of some terms that a passage has, the rare ones counting most."""
    weights = {term: scorer.rarity(term) * _trust(scorer, term) for term in terms}
    held = fsum(weight for term, weight in weights.items() if term in entry.counts or term in entry.named)
    return held / fsum(weights.values()) if held else 0


def _trust(scorer: Scorer, term: str) -> float:
    return _UNKNOWN_PAIR if len(term) == 2 and is_character(term[0]) and not scorer.frequency(term) else 1


def _is_named(terms: Collection[str], entries: Sequence[Entry]) -> bool:
    return any(all(term in terms for term in name) for entry in entries for name in entry.names)


def _was_subject(
    scorer: Scorer, query: Query, top: Sequence[int], floor: float, closeness: Closeness
) -> bool:
    """Whether an earlier message was about one of these passages."""
    entries = [scorer.entries[number] for number in top]
    return any(closeness.talk.get(number, 0) >= _CLOSE for number in top) or any(
        _is_named(said, entries) or any(coverage(scorer, said, entry) >= floor for entry in entries)
        for said in query.said
    )
