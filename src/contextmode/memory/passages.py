"""The clauses of a user's messages that a request to forget points at, when it names no known attribute."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from contextmode.memory.talk import LONGEST_READ, Kinds, Said, subjects_of
from contextmode.memory.values import Value, fits, number_of
from contextmode.text import cues
from contextmode.text.intents import has_question
from contextmode.text.normalise import lowered
from contextmode.text.requests import asks_to_erase
from contextmode.text.sentences import PHRASE_END, bounds, spans
from contextmode.text.subjects import attributes_in, mentions
from contextmode.text.terms import is_character, terms

LIKELY = 0.5
_RARE = 4
"""A word in no more of the user's messages than this names one thing."""
_ROOT = 5
"""Words that begin with the same letters count as one: "suspended" and "suspension"."""
_CHARACTER, _ENOUGH = 0.5, 1.0
_LATELY = 5  # Turns.
_LARGE = 1000
_PART_END = re.compile(rf"{PHRASE_END.pattern}|(?<= and) (?=(?:my|our) )", PHRASE_END.flags)


class Passage(NamedTuple):
    said: Said
    start: int
    end: int


def about(said: Sequence[Said], topic: str) -> Iterator[Passage]:
    """Each clause that has at least half of the topic's words."""
    wanted = set(terms(topic, characters=False)) or set(terms(topic))
    for each in said if wanted else ():
        if not wanted.isdisjoint(terms(each.text[:LONGEST_READ])):
            for clause in _clauses(each):
                if 2 * len(wanted.intersection(terms(_text(clause)))) >= len(wanted):
                    yield clause


def nearest(said: Sequence[Said], words: str, *, named: bool = False) -> Passage | None:
    """The one clause that the user told of their life which shares most rare words with a request.

    Of a `named` attribute, only the words that say whose or which count: "school" in "the school's name".
    """
    wanted = _roots(_qualifiers(words) if named else words)
    shared = [wanted & _roots(each.text[:LONGEST_READ]) for each in said]
    uses = Counter(root for roots in shared for root in roots)

    def weight(roots: set[str]) -> float:
        return sum(_CHARACTER if is_character(root) else 1 for root in roots if uses[root] <= _RARE)

    scored = []
    for index, (each, roots) in enumerate(zip(said, shared, strict=True)):
        # Lateness or something private stands in for half a word.
        likelihood = _CHARACTER * (index >= len(said) - _LATELY or each.is_private) if weight(roots) else 0
        is_enough = weight(roots) + likelihood * (not named) >= _ENOUGH
        if is_enough and (is_disclosure(each.own) or not has_question(each.own)):
            scored.append((weight(roots) + likelihood + each.kinds.lasting, index))
    if not scored:
        return None
    clauses = _clauses(said[max(scored)[1]])
    return max(
        clauses, key=lambda each: (weight(wanted & _roots(_text(each))), _is_private(each)), default=None
    )


def _qualifiers(words: str) -> str:
    return " ".join(
        words[:start].split()[-1] for _, start, _ in attributes_in(words) if words[:start].strip()
    )


def sum_of_money(said: Sequence[Said]) -> tuple[Said, Value] | None:
    """The one large sum that the user gave as their own without saying what it is."""
    found = [
        (each, value)
        for each in said
        if each.is_plain and each.kinds.personal >= LIKELY and not attributes_in(lowered(each.own))
        for value in each.values
        if fits(value, "salary") and not value.text.isdigit() and (number_of(value.text) or 0) >= _LARGE
    ]
    return found[0] if len(found) == 1 else None


def only_secret(said: Sequence[Said]) -> Passage | None:
    """The one private matter that the user has told. What may be vital is never taken on a guess."""
    found = [
        Passage(each, start, end)
        for each in said
        if each.is_plain and each.kinds.personal >= LIKELY > each.kinds.vital
        for name, start, end in mentions(lowered(each.text[:LONGEST_READ]), "subjects")
        if "." in name and not name.startswith("health")
    ]
    return found[0] if len({each.said for each in found}) == 1 else None


def reason_for(passage: Passage) -> Passage:
    """The clause that says why, or else the private one, or else the next."""
    after = [each for each in _clauses(passage.said) if each.end > passage.start]
    explaining = (each for each in after if cues.found("forgetting", "explaining", _text(each)))
    return next(explaining, None) or next(filter(_is_private, after), None) or [passage, *after[:2]][-1]


def extended(passage: Passage) -> Passage:
    """The whole clause, with those of its sentence that go on from it."""
    said, text = passage.said, passage.said.text
    first, last = bounds(text, passage.start, passage.end, _PART_END)
    rest, subjects = text[last + 1 : bounds(text, last, last)[1]], _areas(text[first:last])
    for start, end in spans(rest, _PART_END):
        if _turns_away(rest[start:end].strip(), subjects):
            rest = rest[:start]
            break
    last += len(rest.rstrip(" ,，;")) + 1 if rest.strip() else 0
    return Passage(said, first + len(text[first:last]) - len(text[first:last].lstrip()), last)


def is_disclosure(text: str) -> bool:
    """Whether the words are of somebody's life, and no general question."""
    return cues.found("voice", "first_person", text) or Kinds.of(text).lasting >= LIKELY / 2


def _clauses(said: Said) -> list[Passage]:
    found = spans(said.text[:LONGEST_READ], _PART_END)
    return [Passage(said, start, max(start, end - 2)) for start, end in found if said.text[start:end].strip()]


def _text(passage: Passage) -> str:
    return passage.said.text[slice(*bounds(passage.said.text, passage.start, passage.end, _PART_END))].strip()


def _roots(text: str) -> set[str]:
    return {term[:_ROOT] for term in terms(text)}


def _is_private(passage: Passage) -> bool:
    return bool(mentions(lowered(_text(passage)), "subjects"))


def _areas(text: str) -> set[str]:
    return {subject.partition(".")[0] for subject in subjects_of(text)}


def _turns_away(clause: str, subjects: set[str]) -> bool:
    """Whether a clause turns to a question, to the business in hand, or to another matter of the user's."""
    if cues.found("questions", "asks", clause) or asks_to_erase(clause):
        return True
    begins_anew = cues.pattern("voice", "first_person").match(clause)
    return (bool(begins_anew) and subjects.isdisjoint(_areas(clause))) or Kinds.of(clause).task >= LIKELY
