"""What a user's message is for, as far as its wording tells."""

import re
from functools import lru_cache

from contextmode.text import cues
from contextmode.text.normalise import narrowed
from contextmode.text.scanning import Scanned, scanner

_EDGE = 400
_LONGEST_PLEASANTRY = 120
_NOT_WORDS = re.compile(r"[^\w'?]+|_")


def looks_back(text: str) -> bool:
    """Whether it is a question, a request or a return to earlier business, which earlier talk may answer."""
    text = narrowed(_edges(text))
    if is_pleasantry(text):
        return False
    low = text.lower()
    for idle in cues.patterns("intents", "idle", low):
        low = idle.sub(".", low)
    if "?" in low or cues.pattern("intents", "question_by_name").match(text):
        return True
    return any(cues.found("intents", key, low) for key in ("question", "request", "return"))


def has_question(text: str) -> bool:
    return "?" in text or "？" in text


def is_pleasantry(text: str) -> bool:
    """Whether the whole message is thanks, a greeting or a bare acknowledgement."""
    if len(text) > _LONGEST_PLEASANTRY or not text.strip():
        return False
    rest = _NOT_WORDS.sub(" ", narrowed(text)).strip()
    pleasantry, filler = cues.pattern("intents", "pleasantry"), cues.pattern("intents", "filler")
    pleasant = not rest  # An emoji alone.
    while rest:
        found = pleasantry.match(rest)
        pleasant = pleasant or found is not None
        if not (found := found or filler.match(rest)):
            return False
        rest = rest[found.end() :].lstrip()
    return pleasant


def stated_intent(text: str) -> str | None:
    """The intent that the wording gives away: recap, writing or followup."""
    return _intent_of(_edges(text))


@lru_cache(maxsize=64)  # The search asks, then the router, and again for the next turns.
def _intent_of(edges: str) -> str | None:
    return next((rule.kind for rule, _ in scanner("intents").matches(Scanned(edges))), None)


def _edges(text: str) -> str:
    """People say what they want before or after what they paste."""
    return text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} … {text[-_EDGE:]}"
