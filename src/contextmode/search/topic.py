"""What a query and the talk before it are about, as weighted terms for searching documents."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from contextmode.search.query import Query
from contextmode.text.everyday import topical_terms
from contextmode.text.intents import has_question, looks_back
from contextmode.text.terms import is_character, terms

_EVERYDAY = 0.35
"""The weight of a term from a word such as "get" or "可以"."""
_FADING = 0.7
"""What an earlier message keeps of its weight for each turn that follows it."""
_ASSISTANT = 0.5
"""The weight of the assistant's words beside the user's."""
_NAME_FADING = 0.92
"""As `_FADING`, but for each message, for the mention of a passage's name, which lasts longer."""
_NAME_STATED = 0.7
"""The weight of a name that a message mentions on the way to its question."""
_IN_REPLY = 0.5
"""The weight of words that answer the assistant's question, beside those of a new question."""
_ANSWER = 8  # Terms.


class Closeness(NamedTuple):
    """By an embedder: the passages nearest to the question and to the talk, from 0 (unrelated) to 1."""

    question: dict[int, float]
    talk: dict[int, float]


@dataclass(frozen=True)
class Topic:
    query: Query
    asked: dict[str, float]
    """The question's terms and their weights."""
    focus: frozenset[str]
    """Those of the clauses that ask."""
    talk: dict[str, float]
    """The terms of earlier messages, weighted by how lately and how often they were used."""
    mentions: list[tuple[float, frozenset[str]]]
    """The terms of each message, in which a subject may be named, with a weight that fades with age."""
    answers: list[frozenset[str]]
    """The terms of each earlier reply that is long enough to have come from a passage."""
    everyday: frozenset[str]
    """Those of all these terms that come only from everyday words."""

    @classmethod
    def of(cls, query: Query) -> Self:
        said = [(role, frozenset(terms(text))) for role, text in query.before]
        asked = dict.fromkeys(terms(query.text), 1.0)
        focus = frozenset(term for asks, found in query.clauses if asks for term in found) or frozenset(asked)
        if _was_asked(query):
            asked |= dict.fromkeys(asked.keys() - focus, _IN_REPLY)
        talk: dict[str, float] = {}
        for age, (role, found) in enumerate(said):
            weight = _FADING ** (age // 2) * (_ASSISTANT if role == "assistant" else 1)
            talk |= {term: talk.get(term, 0) + weight for term in found}
        topical = topical_terms("\n".join([query.text, *(text for _, text in query.before)]))
        everyday = frozenset(asked).union(talk) - topical
        mentions = [(_NAME_FADING**age, found) for age, (_, found) in enumerate(said, 1)]
        return cls(
            query=query,
            asked=_lightened(asked, everyday),
            focus=focus,
            talk=_lightened(talk, everyday),
            mentions=[(1.0, focus), (_NAME_STATED, frozenset(asked)), *mentions],
            answers=[found for role, found in said if role == "assistant" and len(found) >= _ANSWER],
            everyday=everyday,
        )

    @property
    def asks(self) -> bool:
        """Whether it is a question or a request."""
        return self.query.asks or looks_back(self.query.text)

    @property
    def replies(self) -> bool:
        """Whether the assistant has just asked something."""
        return _was_asked(self.query)


def word_count(found: Iterable[str]) -> float:
    """About how many words some terms come from. Two Chinese characters make one."""
    return sum(0.5 * (len(term) == 1) if is_character(term[0]) else 1 for term in found)


def _was_asked(query: Query) -> bool:
    return any(role == "assistant" and has_question(text) for role, text in query.before[:1])


def _lightened(weights: dict[str, float], everyday: frozenset[str]) -> dict[str, float]:
    return {term: weight * (_EVERYDAY if term in everyday else 1) for term, weight in weights.items()}
