"""Ranks the history against a question: the signs of `signs.py`, weighed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import exp, log
from operator import mul
from typing import Literal, NamedTuple

from contextmode.search.history import History
from contextmode.search.matches import Matches, by_score
from contextmode.search.query import Query, read_query
from contextmode.search.signs import Signs, candidates
from contextmode.text import cues
from contextmode.text.sentences import sentences
from contextmode.text.times import has_relative_date

Depth = Literal["quick", "unless recent", "thorough"]
"""A quick search finds only plain matches. A question on the present topic needs no more than that."""

WEIGHTS = {
    "match": 1.5,
    "any_match": 2.4,
    "answers_match": 1.3,
    "follows_match": 0.9,
    "leads_to_match": 0.7,
    "new_words": 1.9,
    "asks": -0.3,
    "personal": 0.1,
    "lasting": 0.9,
    "long": -0.7,
    "named": 2.4,
    "gives_a_time": 1.3,
    "match_around": 1.1,
    "stretch": 1.2,
    "nearby": 0.6,
    "kin": 1.2,
    "hop": 2.1,
    "hop_and_match": -2.0,
    "said_then": 2.5,
    "said_soon_after": 1.4,
    "speaks_of_then": 1.3,
    "user_match": 0.5,
    "user_hop": 0.9,
    "question_of_match": 0.4,
    "user_asked_for": 1.6,
    "reply_asked_for": 0.8,
    "meaning": 2.2,
    "meaning_before": 0.7,
}
"""What each sign adds to the log of a message's odds. `benchmarks/weights.py` fits all but meaning's."""

_SPREAD = 3
"""Scores are the odds' cube root, which keeps the lesser candidates readable."""
_LIFT, _SHORT = 0.25, 55
"""Beyond a short history more is missed, so down to a quarter of the usual likelihood will do."""
_CLOSEST = 0.75
"""The least score of the best match of the words themselves, whatever else speaks against it."""
_WITH_MEANING = 0.9
"""Words and meaning often say the same, so together each counts for less."""
_CERTAIN = 0.9
"""How many words found nowhere else make it likely (63%) that a message is the one asked about."""


class Hit(NamedTuple):
    position: int
    score: float


@dataclass(frozen=True)
class Ranking:
    scores: Mapping[int, float] = field(default_factory=dict)
    """By position, with 1 for the best."""
    match: float = 0.0
    """How surely the best message answers the question, from 0 to 1."""
    weights: Mapping[str, float] = field(default_factory=dict)
    """The question's terms."""
    thorough: bool = False
    coverage: float = 0.0
    """How much of the question the best match holds. A new request shares little with any."""
    names_speaker: bool = False


def search(history: History, question: str) -> list[Hit]:
    """The messages that bear on a question from outside the conversation, best first."""
    matches = Matches(history, read_query(question), len(history.entries), thorough=True)
    positions, signs = candidates(matches, {}, thorough=True)
    if not positions:
        return []
    # However short, it is part of a long history: all that the user has said.
    scores, match = _likely(matches, positions, signs, _LIFT), _match(matches, signs)
    return [Hit(position, scores[position] * match) for position in by_score(scores)]


def rank(
    history: History, query: Query, at: int, depth: Depth, close: Mapping[int, float], threshold: float = 0
) -> Ranking:
    """Score the first `at` messages. A quick search whose match is under `threshold` scores nothing."""
    if not at:
        return Ranking()
    matches = Matches(history, query, at, thorough=depth != "quick")
    thorough = depth == "thorough" or (depth == "unless recent" and not _goes_on(matches))
    if not (thorough or close) and (match := _match(matches, {})) < threshold:
        return Ranking({}, match, matches.weights)
    positions, signs = candidates(matches, close, thorough=thorough)
    if not positions:
        return Ranking()
    scores = _likely(matches, positions, signs, min(1, max(_LIFT, _SHORT / at)))
    return Ranking(
        scores, _match(matches, signs), matches.weights, thorough, matches.coverage(), bool(matches.named)
    )


def _match(matches: Matches, signs: Signs) -> float:
    dated, near = max(signs.get("said_then", [0])), max(0, 2 * max(signs.get("meaning", [0])) - 1)
    words = matches.best / log(matches.at + 1) + (len(matches.named) == 1) + dated + near
    return 1 - exp(-words / _CERTAIN)


def _goes_on(matches: Matches) -> bool:
    """Whether a question is on the present topic, and not about a person, a time or what was said."""
    said = sentences(matches.query.text)
    asked = " ".join([sentence for sentence in said if sentence[-1] in "?？"] or said)
    is_personal = cues.found("voice", "first_person", asked) or cues.found(
        "questions", "asks_assistant", asked
    )
    return matches.is_recent() and not (matches.named or is_personal or has_relative_date(asked))


def _likely(matches: Matches, positions: list[int], signs: Signs, lift: float) -> dict[int, float]:
    """The candidates that are at least `lift` times as likely as a message with no evidence at all."""
    weights = [WEIGHTS[name] * (_WITH_MEANING if "meaning" in signs else 1) for name in signs]
    logs = [sum(map(mul, weights, row)) for row in zip(*signs.values(), strict=True)]
    best = max(logs)
    odds = [exp(total - best) for total in logs]
    least = lift * sum(odds) / matches.at
    scores = {p: value ** (1 / _SPREAD) for p, value in zip(positions, odds, strict=True) if value >= least}
    if matches.raw:
        closest = max(matches.raw, key=matches.raw.__getitem__)
        scores[closest] = max(scores.get(closest, 0), _CLOSEST)
    return scores
