"""Chooses the mode for a turn of `auto`: rules or a classifier name an intent, and a table its mode."""

from typing import NamedTuple

from contextmode.policy import ROUTES, Policy
from contextmode.state.fold import Fold
from contextmode.text import cues
from contextmode.text.intents import has_question, is_pleasantry, stated_intent

_QUESTION_END = 200


class Route(NamedTuple):
    intent: str
    mode: str
    reason: str


def route(fold: Fold, policy: Policy, at: int, answer: str | None) -> Route | None:
    """By the wording of the turn that is current at a length, or else by a classifier's `answer`."""
    found = _by_rules(fold, at) or (
        (answer, f"the classifier answered {answer}") if answer in ROUTES else None
    )
    return route_of(policy, *found) if found else None


def route_of(policy: Policy, intent: str, reason: str) -> Route:
    return Route(intent, policy.routes.get(intent, ROUTES[intent]), reason)


def undecided(fold: Fold) -> bool:
    """Whether the rules leave the latest turn to a classifier."""
    return bool(fold.turns) and not _by_rules(fold, len(fold.entries))


def is_small_talk(fold: Fold, opener: int) -> bool:
    """A "yes" is a go-ahead where the assistant has asked something, or is at work with tools."""
    if not is_pleasantry(fold.entries[opener].view.text):
        return False
    before = fold.opener(opener) or 0
    asked = opener and has_question(fold.entries[opener - 1].view.text[-_QUESTION_END:])
    answers = asked or fold.calls_before(opener) > fold.calls_before(before)
    return not (answers and cues.found("voice", "answering", fold.entries[opener].view.text))


def _by_rules(fold: Fold, at: int) -> tuple[str, str] | None:
    if (opener := fold.opener(at)) is None:
        return None
    text = fold.entries[opener].view.text
    stated = stated_intent(text)
    if stated == "recap":
        return stated, "the message asks for a recap"
    if stated == "writing":
        return stated, "the message asks for writing"
    if stated or fold.history.references.resolve(text, opener):
        return "followup", "the message refers to something earlier"
    return ("chat", "the message is only thanks or a greeting") if is_small_talk(fold, opener) else None
