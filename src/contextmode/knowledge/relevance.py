"""The relevance floor: whether a message is about anything that the documents hold."""

from collections.abc import Collection, Sequence
from math import fsum, log10

from contextmode.knowledge.entries import Entry
from contextmode.knowledge.scoring import Scorer
from contextmode.knowledge.topic import Closeness, Topic, word_count
from contextmode.text.terms import is_character

_FLOOR = 0.12
"""The share of a message that a passage must hold, in a base of one passage."""
_QUESTION_STEP, _STATEMENT_STEP = 0.075, 0.18
"""Chance matches raise it with each tenfold of passages, most for a message that asks nothing."""
_MOST_STEPS = 3
_IN_NAME = 3
"""A topic's word counts this many times where it stands in a passage's name."""
_TELLING = 1.5
"""A passage with this many of the rarest terms needs only half the share."""
_LONG_CLAUSE = 2
"""A clause with more words than this on its topic may be answered by itself."""
_UNKNOWN_PAIR, _UNKNOWN_EVERYDAY_PAIR = 0.5, 0.25
"""A pair of characters that no passage has often straddles two words, above all beside an everyday one."""
_CLOSE = 0.3
"""By an embedder, a passage this close is relevant whatever its words."""
_FOLLOW_UP = 0.5
"""The part of the floor that a message must reach to count as a follow-up without other signs."""
_BRIEF_QUESTION, _BRIEF_REPLY = 1.6, 4
"""In words. So brief a message has no subject of its own."""


def relevance(scorer: Scorer, topic: Topic, top: Sequence[int], closeness: Closeness) -> float:
    """How well the best passages answer, up to 1. Zero if they are below the floor."""
    entries = [scorer.entries[number] for number in top]
    step = _QUESTION_STEP if topic.asks else _STATEMENT_STEP
    floor = _FLOOR + step * min(log10(scorer.size or 1), _MOST_STEPS)
    held = max(_held(scorer, topic, entry) for entry in entries)
    close = max(closeness.question.get(number, 0) for number in top)
    if held >= floor or close >= _CLOSE or any(_spells_name(topic, topic.asked, entry) for entry in entries):
        return max(held, close, floor)
    if not _follows_up(topic, held / floor):
        return 0
    was_subject = any(closeness.talk.get(number, 0) >= _CLOSE for number in top) or any(
        _spells_name(topic, said, entry) or coverage(scorer, topic, said, entry, _IN_NAME) >= floor
        for said in topic.said
        for entry in entries
    )
    return floor if was_subject else 0


def coverage(scorer: Scorer, topic: Topic, terms: Collection[str], entry: Entry, in_name: int = 1) -> float:
    """The share of some terms that a passage has, the rare ones counting most.

    Zero if they name a topic, and the passage has only their everyday words.
    """
    shared = [term for term in terms if term in entry.counts or term in entry.named]
    if not shared or (topic.everyday.issuperset(shared) and not topic.everyday.issuperset(terms)):
        return 0
    weights = {term: _weight(scorer, topic, term) for term in terms}
    named = entry.named - topic.everyday
    held = fsum(weights[term] * (in_name if term in named else 1) for term in shared)
    return min(1, held / fsum(weights.values()))


def _weight(scorer: Scorer, topic: Topic, term: str) -> float:
    if len(term) == 2 and is_character(term[0]) and not scorer.frequency(term):
        return scorer.rarity(term) * (_UNKNOWN_EVERYDAY_PAIR if term in topic.everyday else _UNKNOWN_PAIR)
    return scorer.rarity(term)


def _held(scorer: Scorer, topic: Topic, entry: Entry) -> float:
    """How much of a message a passage holds. A long one may be answered in a single clause."""
    share = coverage(scorer, topic, topic.asked, entry, _IN_NAME)
    topical = topic.asked.keys() - topic.everyday
    if not topical:
        return share / 2 if topic.asks else 0
    matched = fsum(scorer.rarity(term) for term in topical if term in entry.counts)
    if topic.asks and matched >= _TELLING * scorer.rarest:
        share = max(share, min(2 * share, 0.5))
    clauses = (each for each in topic.clauses if word_count(topical.intersection(each)) > _LONG_CLAUSE)
    return max([share, *(coverage(scorer, topic, clause, entry, _IN_NAME) / 2 for clause in clauses)])


def _spells_name(topic: Topic, terms: Collection[str], entry: Entry) -> bool:
    """Whether the terms spell one of a passage's names, unless that is one everyday word, such as "Help"."""
    telling = (name for name in entry.names if len(name) > 1 or name[0] not in topic.everyday)
    return any(all(term in terms for term in name) for name in telling)


def _follows_up(topic: Topic, part_of_floor: float) -> bool:
    words = word_count(topic.asked) - word_count(topic.everyday.intersection(topic.asked)) / 2
    if part_of_floor >= _FOLLOW_UP or (topic.replies and words <= _BRIEF_REPLY):
        return True
    return topic.asks and (topic.leans or words <= _BRIEF_QUESTION)
