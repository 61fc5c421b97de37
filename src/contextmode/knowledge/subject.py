"""How far each passage is about what a conversation is about.

Three things tell: the words of the earlier talk, a passage's name being mentioned, and likeness to the
passages that the talk matches best.
"""

from math import fsum

from contextmode.knowledge.entries import NAMED, WHOLE, Name, name_key
from contextmode.knowledge.scoring import MOST_TERMS, Scorer, Scores, best, fused, scaled
from contextmode.knowledge.topic import Closeness, Topic
from contextmode.text.terms import is_character

_READS = 2000
_CANDIDATES = 50
_NAME_KEYS = {NAMED: 1, WHOLE: 2}
_NAMES = 3.0
"""The weight of a mentioned name, where the talk's words and likeness each weigh 1."""
_SEEDS, _SEED_TERMS = 3, 15
"""Likeness is to so many of the best passages, by so many of their terms."""
_ALONE = 0.8
"""What being on the subject earns a passage that has no word of the question."""
_BOTH = 2.5
"""What being on the subject adds to a passage's match with the question."""


def load_named(scorer: Scorer, topic: Topic, match: Scores) -> None:
    """Load the passages whose names may have been mentioned."""
    heard: dict[str, float] = {}
    for weight, found in topic.mentions:
        heard |= {term: weight for term in found if weight > heard.get(term, 0) and not is_character(term)}
    scorer.look_up(heard, [NAMED])
    named = {term: weight for term, weight in heard.items() if scorer.frequency(term + NAMED)}
    _load_best(scorer, scorer.estimates(scorer.strongest(named, MOST_TERMS), _READS, _NAME_KEYS), match)


def names(scorer: Scorer, topic: Topic) -> Scores:
    """Credit, from 0 to 1, the passages under a name that was mentioned: the rarer and later, the more."""
    heard = frozenset().union(*(found for _, found in topic.mentions))
    borne = {name for entry in scorer.entries.values() for name in entry.names}
    likely = [name for name in borne if 2 * len(heard.intersection(name)) >= len(name)]
    scorer.look_up({key for name in likely for key in (*name, name_key(name))})
    credits = {name: _credit(scorer, topic, name) for name in likely}
    return {
        number: max((credits.get(name, 0) for name in entry.names), default=0)
        for number, entry in scorer.entries.items()
    }


def following(
    scorer: Scorer, topic: Topic, asked: dict[str, float], estimates: Scores, close: Closeness
) -> Scores:
    """Scores for the question, read as a follow-up."""
    talk = scorer.strongest(topic.talk, MOST_TERMS)
    _load_best(scorer, scorer.estimates(talk, _READS), estimates)
    match, about = scorer.matches(asked), fused(scaled(scorer.scores(talk), 1), close.talk)
    likeness = _likeness(scorer, {n: _combined(match[n], about[n]) * about[n] for n in match})
    # Likeness has loaded more passages.
    match = fused(scorer.matches(asked), close.question)
    about = fused(scaled(scorer.scores(talk), 1), close.talk)
    named = names(scorer, topic)
    unnamed = max(0, 1 - _NAMES * max(named.values(), default=0))  # A name is surer than likeness.
    return {n: _combined(match[n], about[n] + _NAMES * named[n] + unnamed * likeness[n]) for n in match}


def _load_best(scorer: Scorer, subject: Scores, match: Scores) -> None:
    top = max(match.values(), default=1)
    scorer.load(best({n: score * (1 + match.get(n, 0) / top) for n, score in subject.items()}, _CANDIDATES))


def _credit(scorer: Scorer, topic: Topic, name: Name) -> float:
    whole = fsum(map(scorer.rarity, name))
    mention = max(
        weight * (fsum(map(scorer.rarity, found.intersection(name))) / whole) ** 3
        for weight, found in topic.mentions
        if not found.isdisjoint(name)
    )
    # A heading such as "Price", which stands in every document, names an aspect and not a subject.
    return mention * (scorer.rarity_of(scorer.frequency(name_key(name))) / scorer.rarest) ** 2


def _likeness(scorer: Scorer, scores: Scores) -> Scores:
    """Likeness to the best few passages, which brings in those on their subject that use other words."""
    seeds = best(scores, _SEEDS)
    weights: dict[str, float] = {}
    for number in seeds:
        for term, count in scorer.entries[number].counts.items():
            weights[term] = weights.get(term, 0) + scores[number] * count / (count + 2)
    terms = scorer.strongest(weights, _SEED_TERMS)
    scorer.load(best(scorer.estimates(terms, _READS), _CANDIDATES // 2))
    likeness = scorer.scores(terms)
    # The seeds are bound to be most like themselves, so the least of them sets the scale.
    full = min((likeness[number] for number in best(likeness, len(seeds))), default=1)
    return {number: min(1, score / full) for number, score in likeness.items()}


def _combined(match: float, subject: float) -> float:
    return match + subject * (_ALONE + _BOTH * match)
