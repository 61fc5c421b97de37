"""A question, read for searching."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

from contextmode.text import cues
from contextmode.text.everyday import topical_terms
from contextmode.text.normalise import folded
from contextmode.text.sentences import clauses, sentences
from contextmode.text.terms import is_character, terms

Turns = Sequence[tuple[str, str]]
"""The role and text of some messages, in order."""

_MOST_EARLIER, _EARLIER_ENDS = 19, 300
_ENDS = 1000
"""Of a long message only both ends are read: the question stands before or after what was pasted."""
_MOST_ASKED = 6
_CHARACTER, _BORROWED = 0.5, 0.35
_EVERYDAY = 0.5
"""The weight of a word that turns up on any topic."""
_ASIDE, _BRIEF = 0.5, 24  # A weight, and bytes.
_SHORT = 60
_A_TOPIC = 6  # Words.


@dataclass(frozen=True)
class Query:
    """For the history and for documents alike."""

    text: str
    weights: dict[str, float]
    """Each term, with how much it counts before its rarity is known."""
    asked: list[list[str]]
    """The terms of each thing that is asked."""
    before: Turns = ()
    """The messages before it, latest first."""

    @cached_property
    def clauses(self) -> list[tuple[bool, list[str]]]:
        """Whether each clause asks, and its terms."""
        return [(_asks(clause), terms(clause)) for clause in clauses(self.text)]

    @cached_property
    def asks(self) -> bool:
        return any(asks for asks, _ in self.clauses)

    @cached_property
    def leans(self) -> bool:
        """Whether it is a question that points back to something, as with "it" or "what about"."""
        pointing = cues.pattern("questions", "points_back")
        return self.asks and any(pointing.search(folded(clause)) for clause in clauses(self.text))


def read_query(question: str, before: Turns = ()) -> Query:
    """The user's last message `before` lends its terms to a short follow-up."""
    text = _ends(question, _ENDS)
    earlier = [(role, _ends(said, _EARLIER_ENDS)) for role, said in reversed(before[-_MOST_EARLIER:])]
    said = [(sentence[-1] in "?？", _with_relatives(terms(sentence))) for sentence in sentences(text)]
    topical = topical_terms(text)
    weights = {t: _weight(t) * (1 if t in topical else _EVERYDAY) for _, found in said for t in found}
    weights |= {term: _ASIDE * weights[term] for term in _asides(text) & weights.keys()}
    asked = [[*dict.fromkeys(found)] for is_question, found in said if is_question and found][-_MOST_ASKED:]
    if len(text) <= _SHORT and cues.found("questions", "leans", text):
        previous = next((said for role, said in earlier if role == "user"), "")
        weights = {term: _BORROWED * _weight(term) for term in terms(previous[: 2 * _SHORT])} | weights
        asked = []
    return Query(text, weights, asked, earlier)


def vagueness(text: str, previous: str) -> float:
    """From 0 to 1, how little a message has of a topic: its own, or that of the one before it.

    "OK, go for it" has none.
    """
    if len(text) > 2 * _SHORT:
        return 0
    topical = topical_terms(text)
    words = {term for term in topical if not is_character(term)}
    # A Chinese word has about two characters.
    size = sum(map(str.isascii, words)) + len(topical - words) / 2
    if size >= _A_TOPIC or not words.isdisjoint(terms(previous[-_ENDS:], characters=False)):
        return 0
    return 1 - size / _A_TOPIC


def _with_relatives(found: list[str]) -> list[str]:
    return [*found, *(other for term in found for other in _relatives().get(term, ()))]


@cache
def _relatives() -> dict[str, list[str]]:
    rows = map(str.split, cues.entries("terms", "relatives"))
    return {word: row for row in rows for word in row}


def _asides(text: str) -> set[str]:
    """The terms of short clauses around a question, such as "sorry to bother you", which match at random."""
    parts = [(_asks(each), each) for each in clauses(text.replace(": ", ", ").replace("：", "，"))]
    brief = {each for asks, each in parts if not asks and len(each.encode(errors="replace")) <= _BRIEF}
    if not any(asks for asks, _ in parts):
        return set()
    rest = " ".join(each for _, each in parts if each not in brief)
    return {term for each in brief for term in terms(each)} - set(terms(rest))


def _weight(term: str) -> float:
    return _CHARACTER if is_character(term) else 1.0


def _ends(text: str, size: int) -> str:
    return text if len(text) <= 2 * size else f"{text[:size]}\n{text[-size:]}"


def _asks(clause: str) -> bool:
    return cues.pattern("questions", "asks").search(folded(clause)) is not None
