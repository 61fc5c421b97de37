"""The pasted documents that a request to forget means as a whole."""

import re
from collections.abc import Sequence

from contextmode.memory.forget_requests import Target
from contextmode.memory.passages import about
from contextmode.memory.talk import Said
from contextmode.text import cues
from contextmode.text.terms import is_han, terms

_LONG, _BORROWED = 1200, 200
"""The bytes of any message, or the characters that are not its writer's, that make it a document."""
_INTRODUCTION = re.compile(r"[^\n:：]{1,160}[\n:：](?:\s*[^\n.。]{1,60}\n)?")
"""The words that hand it over, and a title."""
_SET_OFF = re.compile(r"[^\n]{1,160}(?:[:：]\n|\n\n)\s*[^\n]+\n\s*\S")
"""A line, and then a block of several: however short, they go together."""


def titled(said: Sequence[Said], target: Target) -> list[Said]:
    """Those that were handed over under the name that it uses: "here is my lease"."""
    names = [set(terms(_without("handing", topic), characters=False)) for topic in target.topics]
    pastes = (each for each in said if _is_paste(each) or _SET_OFF.match(each.text))
    return [each for each in pastes if any(_has_name(each, name) for name in names)]


def latest(said: Sequence[Said], target: Target, request: str = "") -> list[Said]:
    """The last one, for a request that says no more than "that document" or "what I pasted"."""
    is_handed, words = cues.found("forgetting", "handing", request), _without("handing", target.words)
    rest = _without("document", _without("handed", words) if is_handed else words)
    if terms(rest, characters=False) or target.subjects or target.values or target.extent == "all":
        return []
    # "The contract" may be one that the user only spoke of.
    is_meant = is_handed or (rest != words and all(_is_paste(each.said) for each in about(said, words)))
    return [*filter(_is_paste, said)][-1:] if is_meant else []


def _is_paste(said: Said) -> bool:
    is_long = len(said.text[:_LONG].encode(errors="replace")) >= _LONG
    return is_long or len(said.text) - len(said.own) > _BORROWED


def _has_name(said: Said, name: set[str]) -> bool:
    """A pair of Chinese characters may straddle the name's edge, so half of those will do."""
    opening = _INTRODUCTION.match(said.text)
    missing = name.difference(terms(opening[0] if opening else ""))
    return bool(name) and all(map(is_han, missing)) and 2 * len(missing) <= len(name)


def _without(cue: str, words: str) -> str:
    return cues.pattern("forgetting", cue).sub(" ", words)
