"""What speaks for a passage beside its own words. Each sign is given for the passages that are loaded."""

from collections.abc import Mapping
from itertools import pairwise
from math import fsum

from contextmode.search.corpus import MOST_TERMS, NAMED, WHOLE, Name, Scorer, Scores, best, name_key
from contextmode.search.topic import Topic
from contextmode.text.terms import is_character, is_han, terms

_READS = 2000
_CANDIDATES = 50
_NAME_KEYS = {NAMED: 1, WHOLE: 2}
_SEEDS, _SEED_TERMS = 3, 15
"""Likeness is to so many of the best passages, by so many of their terms."""
_LEADING, _IN_SECTION = 30, 3
"""A section is judged by so many of its passages, among so many of the best."""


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


def phrases(scorer: Scorer, topic: Topic, asked: Mapping[str, float]) -> Scores:
    """For each two words that stand together as in the question, the weight of the commoner.

    Chinese has its pairs among the terms.
    """
    pairs = {
        f" {a} {b} ": min(asked[a], asked[b])
        for a, b in pairwise(terms(topic.query.text))
        if a in asked and b in asked and not is_han(a)
    }
    return {
        number: sum(weight for pair, weight in pairs.items() if pair in entry.in_order)
        for number, entry in scorer.entries.items()
    }


def already_told(scorer: Scorer, topic: Topic) -> Scores:
    """Near 1 for a passage that holds nearly all of an earlier reply, and so has been drawn on."""
    return {
        number: max((len(entry.counts.keys() & said) / len(said) for said in topic.answers), default=0) ** 4
        for number, entry in scorer.entries.items()
    }


def likeness(scorer: Scorer, scores: Scores) -> Scores:
    """Likeness to the best few passages, which brings in those on their subject that use other words."""
    seeds = best(scores, _SEEDS)
    weights: dict[str, float] = {}
    for number in seeds:
        for term, count in scorer.entries[number].counts.items():
            weights[term] = weights.get(term, 0) + scores[number] * count / (count + 2)
    telling = scorer.strongest(weights, _SEED_TERMS)
    scorer.load(best(scorer.estimates(telling, _READS), _CANDIDATES // 2))
    alike = scorer.scores(telling)
    # The seeds are bound to be most like themselves, so the least of them sets the scale.
    full = min((alike[number] for number in best(alike, len(seeds))), default=1)
    return {number: min(1, score / full) for number, score in alike.items()}


def sections(scorer: Scorer, scores: Scores) -> Scores:
    """How well the best passages match in the section that holds a passage's own."""
    around = {n: (each.passage.source, each.passage.headings[:-1]) for n, each in scorer.entries.items()}
    found: dict[tuple[str, tuple[str, ...]], list[float]] = {}
    for number in best(scores, _LEADING):
        if around[number][1]:
            found.setdefault(around[number], []).append(scores[number])
    return {n: sum(found.get(around[n], [])[:_IN_SECTION]) / _IN_SECTION for n in scores}


def neighbours(scorer: Scorer, scores: Scores) -> Scores:
    """The better score of the passages before and after, in a text that has no headings to go by."""
    passages = {number: scorer.entries[number].passage for number in scores}
    flat = {number: passage.source for number, passage in passages.items() if not passage.headings}
    return {
        n: max((scores[m] for m in (n - 1, n + 1) if n in flat and flat.get(m) == flat[n]), default=0)
        for n in scores
    }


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
