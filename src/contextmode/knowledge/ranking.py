"""Ordering a shelf's passages for a conversation's question.

A question in a conversation is read both ways, as a follow-up and as a change of subject, and a passage
gets the better of its two scores.
"""

from dataclasses import replace

from contextmode.knowledge import subject
from contextmode.knowledge.entries import Entry
from contextmode.knowledge.relevance import coverage, relevance
from contextmode.knowledge.scoring import MOST_TERMS, Scorer, Scores, best, fused, scaled
from contextmode.knowledge.shelf import Shelf
from contextmode.knowledge.topic import FEW, Closeness, Topic
from contextmode.passages import Passage

_READS = 20_000
"""Ids read from the index for one question, about."""
_CANDIDATES = 50
_NAMED = 0.5
"""What a passage gains, as a share of its score, if a lone question spells its name."""

_STANDING, _LEANING = 0.35, 1.0
"""The match at which a change of subject is as likely as not: without a word like "it", and with."""
_NEW_SUBJECT = 1.3
"""The weight of the reading as a change of subject, against that as a follow-up."""
_ON_SUBJECT = 0.7
"""Passages with this share of the best follow-up score stand for the old subject."""
_TOLD = 0.5
"""What a passage keeps of its score once the assistant has quoted it."""
_QUOTED, _LEAST_QUOTED = 0.85, 8
"""An answer quotes a passage if they have this share of the shorter one's terms, of at least so many."""

_FALL_OFF = 0.35
"""Without a limit, passages are kept down to this share of the best score."""
_LEAST_SHARE = 0.1
"""The same, with a limit."""


def ranked(shelf: Shelf, topic: Topic, closeness: Closeness, limit: int | None) -> list[Passage]:
    """The passages above the relevance floor, best first."""
    scorer = Scorer(shelf)
    scores = _scores(scorer, topic, closeness, max(_CANDIDATES, 2 * (limit or 0)))
    passages = {number: scorer.entries[number].passage for number, score in scores.items() if score > 0}
    order = sorted(passages, key=lambda number: (-scores[number], passages[number].source, number))
    top = relevance(scorer, topic, order[:FEW], closeness) if order else 0
    shares = {number: scores[number] / scores[order[0]] for number in order[: limit or FEW]}
    least = _FALL_OFF if limit is None else _LEAST_SHARE
    return [
        replace(passages[number], score=round(top * share, 3))
        for number, share in shares.items()
        if top and share >= least
    ]


def _scores(scorer: Scorer, topic: Topic, closeness: Closeness, candidates: int) -> Scores:
    asked = scorer.strongest(topic.asked, MOST_TERMS)
    estimates = scorer.estimates(asked, _READS)
    scorer.load([*best(estimates, candidates), *closeness.question, *closeness.talk])
    subject.load_named(scorer, topic, estimates)
    if not topic.earlier:
        named = subject.names(scorer, topic)
        match = fused(scorer.matches(asked), closeness.question)
        return {number: score * (1 + _NAMED * named[number]) for number, score in match.items()}
    following = scaled(subject.following(scorer, topic, asked, estimates, closeness), 1e-9)
    for number in best(following, 3 * FEW):
        if _was_told(scorer.entries[number], topic):
            following[number] *= _TOLD
    return _either_reading(scorer, topic, scorer.scores(asked), following, closeness)


def _either_reading(
    scorer: Scorer, topic: Topic, lexical: Scores, following: Scores, closeness: Closeness
) -> Scores:
    """The better a question finds a passage by itself, the likelier it is on a new subject."""
    match = scaled(fused(scaled(lexical, _STANDING * scorer.rarest), closeness.question), 1e-9)
    alone = {}
    for number in best(match, FEW):
        held = coverage(scorer, topic, topic.asked, scorer.entries[number])
        by_words = held * lexical[number] / scorer.rarest
        strength = max(by_words, 4 * closeness.question.get(number, 0) ** 2)
        alone[number] = match[number] * strength / (strength + (_LEANING if topic.leans else _STANDING))
    # The old subject stays in play as far as its own best passages match the question.
    on_subject = [
        match[n] for n in best(following, FEW) if following[n] >= _ON_SUBJECT * max(following.values())
    ]
    trust = 1 - max(alone.values(), default=0) * (1 - max(on_subject, default=0))
    return {
        number: max(trust * score, _NEW_SUBJECT * alone.get(number, 0)) for number, score in following.items()
    }


def _was_told(entry: Entry, topic: Topic) -> bool:
    """Whether the assistant has quoted it already. A further question is then mostly after something else."""
    own = entry.counts.keys() - entry.named
    return any(
        len(said & own) >= _QUOTED * max(_LEAST_QUOTED, min(len(said - entry.named), len(own)))
        for said in topic.answers
    )
