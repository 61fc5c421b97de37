"""Ordering passages for a conversation's question: BM25, and a few signs that add to it.

| Sign | Helps where |
|---|---|
| words stand together as in the question | a term of art is made of common words |
| the earlier talk, as far as the question is weak by itself | a follow-up leaves its subject out |
| a name of the passage was mentioned | many passages differ only in whom they are about |
| likeness to the best passages | the answer uses other words than the question |
| other passages of its section match | a rule's exceptions stand beside it |
| against: an earlier reply drew on it | the talk matches best what has been answered already |
| the passage next to it matches | a page without headings was cut in two |
"""

from contextmode.search import passage_signs as signs
from contextmode.search.corpus import MOST_TERMS, Scorer, Scores, best, fused
from contextmode.search.relevance import coverage
from contextmode.search.topic import Closeness, Topic, word_count

_READS, _TALK_READS = 20_000, 5000
"""Ids read from the index for one question, about."""
_TALK, _MOST_TALK = 0.7, 0.9
"""The talk's weight where the question's best match is as good as one rarest term, and at the most."""
_NAME, _NAME_AND_MATCH = 1.5, 4.0
"""What a mentioned name earns alone, and what it adds to a match with the question."""
_NEW_SUBJECT, _RIVALS = 0.85, 8
"""How much of its weight a name loses to a question that is enough by itself."""
_LIKENESS, _SECTION, _NEIGHBOUR = 0.2, 0.3, 0.7
_PHRASE, _TOLD = 0.8, 0.5
_BRIEF = 4
"""In words. Names count less and less for a question that is longer."""
_LEADING = 15
"""The neighbours of so many passages are looked at."""


def rank(scorer: Scorer, topic: Topic, closeness: Closeness, candidates: int) -> Scores:
    """The scores of about twice so many candidates, which the scorer has then loaded."""
    asked, talk = scorer.strongest(topic.asked, MOST_TERMS), scorer.strongest(topic.talk, MOST_TERMS)
    rough, rough_talk = scorer.estimates(asked, _READS), scorer.estimates(talk, _TALK_READS)
    both = {number: rough.get(number, 0) + score / 2 for number, score in rough_talk.items()}
    scorer.load([*best(rough, candidates), *best(both, candidates), *closeness.question, *closeness.talk])
    signs.load_named(scorer, topic, rough)
    leading = best({n: rough.get(n, 0) + rough_talk.get(n, 0) / 3 for n in scorer.entries}, _LEADING)
    scorer.load(number + step for number in leading for step in (-1, 1))

    exact = scorer.scores(asked)
    exact = {n: exact[n] + _PHRASE * weight for n, weight in signs.phrases(scorer, topic, asked).items()}
    strength = max(exact.values(), default=0) / scorer.rarest
    weight = min(_MOST_TALK, _TALK / max(strength, 0.1))
    match = fused(scorer.matches(exact), closeness.question)
    about = fused(scorer.matches(scorer.scores(talk)), closeness.talk)
    # A long question says what it is about, and only happens to hold the words of some headings.
    brevity = min(1, _BRIEF / max(1, word_count(topic.focus - topic.everyday))) ** 2
    alone = _NAME * (1 - _NEW_SUBJECT * _self_sufficiency(scorer, topic, exact))
    scores = {
        n: match[n] + weight * about[n] + brevity * named * (alone + _NAME_AND_MATCH * match[n])
        for n, named in signs.names(scorer, topic).items()
    }
    top = max(scores.values(), default=0)
    scores = {
        n: scores.get(n, 0) + _LIKENESS * top * like for n, like in signs.likeness(scorer, scores).items()
    }
    scores = {n: scores[n] + _SECTION * score for n, score in signs.sections(scorer, scores).items()}
    scores = {n: scores[n] * (1 - _TOLD * told) for n, told in signs.already_told(scorer, topic).items()}
    beside = signs.neighbours(scorer, scores)
    return {n: score + _NEIGHBOUR * max(0, beside[n] - score) for n, score in scores.items()}


def _self_sufficiency(scorer: Scorer, topic: Topic, scores: Scores) -> float:
    """From 0 to 1. A question may be on a new subject if a few passages hold all of it, and no others do."""
    leading = best(scores, _RIVALS + 1)
    if not leading:
        return 0
    lead = 1 - sum(scores[number] for number in leading[_RIVALS:]) / scores[leading[0]]
    return lead * coverage(scorer, topic.asked.keys() - topic.everyday, scorer.entries[leading[0]])
