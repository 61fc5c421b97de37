"""The relevance floor: whether a message is about anything that the documents hold."""

from collections.abc import Collection, Sequence
from math import fsum, log10

from contextmode.knowledge.entries import Entry
from contextmode.knowledge.query import Closeness, Query, word_count
from contextmode.knowledge.scoring import Scorer
from contextmode.text.terms import is_character

_FLOOR = 0.12
"""The share of a message that a passage must hold, in a base of one passage."""
_QUESTION_STEP, _STATEMENT_STEP = 0.075, 0.18
"""Chance matches raise it with each tenfold of passages, most for a message that asks nothing."""
_LAST_STEP = 3
_TELLING = 2
"""A passage with this many of the rarest terms needs only half the share."""
_UNKNOWN_PAIR = 0.3
"""A pair of characters that no passage has mostly straddles two words."""
_CLOSE = 0.3
_FOLLOW_UP = 0.5
_BRIEF = 1.6


def relevance(scorer: Scorer, query: Query, top: Sequence[int], closeness: Closeness) -> float:
    """How well the best passages answer, up to 1. Zero if they are below the floor."""
    entries = [scorer.entries[number] for number in top]
    step = _QUESTION_STEP if query.asks else _STATEMENT_STEP
    floor = _FLOOR + step * min(log10(scorer.size or 1), _LAST_STEP)
    held = max(_held(scorer, query, entry) for entry in entries)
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


def _held(scorer: Scorer, query: Query, entry: Entry) -> float:
    """How much of a message a passage holds. A long one may be answered in a single clause."""
    share = coverage(scorer, query.asked, entry)
    matched = fsum(scorer.rarity(term) for term in query.asked if term in entry.counts)
    if query.asks and matched >= _TELLING * scorer.rarest:
        share = max(share, min(2 * share, 0.5))
    clauses = (clause for clause in query.clauses if word_count(clause) > 1)
    return max([share, *(coverage(scorer, clause, entry) / 2 for clause in clauses)])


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
