"""What a query and the talk before it are about, as weighted terms for searching documents."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from contextmode.search.query import Query, Turns, read_query
from contextmode.text.everyday import topical_terms
from contextmode.text.intents import is_pleasantry
from contextmode.text.normalise import folded
from contextmode.text.terms import is_character, terms

FEW = 8
"""The most passages for one question, unless the caller sets a limit."""

_STATED = 0.25
"""The weight of what a message says on the way to its question."""
_EVERYDAY = 0.5
"""The weight of a term from a word such as "get" or "可以"."""
_FADING = 0.85
"""What an earlier message keeps of its weight for each that follows it."""
_ASSISTANT = 0.5
"""The weight of the assistant's words beside the user's."""
_OPENING = 0.1
"""The first message often sets the topic, so it never fades away."""
_NAME_FADING = 0.92
_NAME_STATED = 0.7
"""As `_FADING` and `_STATED`, for the mention of a passage's name, which lasts longer."""


class Closeness(NamedTuple):
    """By an embedder: the passages nearest to the question and to the talk, from 0 (unrelated) to 1."""

    question: dict[int, float]
    talk: dict[int, float]


@dataclass(frozen=True)
class Topic:
    question: str
    asked: dict[str, float]
    """The question's terms and their weights."""
    clauses: list[list[str]]
    """The terms of each of its clauses."""
    talk: dict[str, float]
    """The terms of earlier messages, weighted by how lately and how often they were used."""
    mentions: list[tuple[float, frozenset[str]]]
    """The terms of each message, in which a subject may be named, with a weight that fades with age."""
    said: list[frozenset[str]]
    """The terms of each earlier message."""
    answers: list[frozenset[str]]
    """The terms of each of the assistant's messages."""
    earlier: list[str]
    """The texts before the question, latest first."""
    everyday: frozenset[str]
    """Those of all these terms that come only from everyday words."""
    asks: bool
    replies: bool
    """Whether the assistant has just asked something."""
    leans: bool
    """Whether the question points back to something, as with "it" or "what about"."""

    @classmethod
    def of(cls, query: Query) -> Self:
        question, before, clauses = query.text, query.before, query.clauses
        said = [(role, frozenset(terms(text))) for role, text in before]
        focus = [found for asks, found in clauses if asks and found] or [found for _, found in clauses]
        focused = {term: 1.0 for found in focus for term in found}
        asked = {term: _STATED for _, found in clauses for term in found} | focused
        mentions = [(_NAME_FADING**age, found) for age, (_, found) in enumerate(said, 1)]
        topical = topical_terms("\n".join([question, *(text for _, text in before)]))
        everyday = frozenset(asked).union(*(found for _, found in said)) - topical
        return cls(
            question=question,
            asked=_lightened(asked, everyday),
            clauses=[found for _, found in clauses if found],
            talk=_lightened(_talk(said), everyday),
            mentions=[(1.0, frozenset(focused)), (_NAME_STATED, frozenset(asked)), *mentions],
            said=[found for _, found in said],
            answers=[found for role, found in said if role == "assistant"],
            earlier=[text for _, text in before],
            asks=query.asks,
            everyday=everyday,
            replies=bool(before) and before[0][0] == "assistant" and "?" in folded(before[0][1]),
            leans=query.leans,
        )


def needs_no_passages(turns: Turns) -> bool:
    return not turns or not turns[-1][1].strip() or is_pleasantry(turns[-1][1])


def self_contained(turns: Turns) -> str:
    """The question as one text. A follow-up comes after the user's messages back to one that stands alone."""
    chain = [turns[-1][1]]
    for role, text in read_query(turns[-1][1], turns[:-1]).before:
        if not _is_follow_up(read_query(chain[-1])):
            break
        if role == "user" and not is_pleasantry(text):
            chain.append(text)
    # The follow-ups in between are on the same subject and add little, except the latest.
    return "\n".join(reversed(chain if len(chain) <= 3 else [*chain[:2], chain[-1]]))


def word_count(found: Iterable[str]) -> float:
    """About how many words some terms come from. Two Chinese characters make one."""
    return sum(0.5 * (len(term) == 1) if is_character(term[0]) else 1 for term in found)


def _is_follow_up(query: Query) -> bool:
    return query.leans or (query.asks and word_count(terms(query.text)) <= 1)


def _lightened(weights: dict[str, float], everyday: frozenset[str]) -> dict[str, float]:
    return {term: weight * (_EVERYDAY if term in everyday else 1) for term, weight in weights.items()}


def _talk(said: Sequence[tuple[str, frozenset[str]]]) -> dict[str, float]:
    weights: dict[str, float] = {}
    for age, (role, found) in enumerate(said):
        weight = _FADING**age * (_ASSISTANT if role == "assistant" else 1) + _OPENING * (age == len(said) - 1)
        weight *= (4 / max(len(found), 4)) ** 0.3  # Each word of a long message says less about its topic.
        for term in found:
            weights[term] = weights.get(term, 0) + weight
    return weights
