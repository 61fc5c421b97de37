"""The part of a long text that bears on a question."""

from collections.abc import Mapping
from math import log

from contextmode.text.counting import Counter
from contextmode.text.sentences import sentences
from contextmode.text.shorten import shorten
from contextmode.text.terms import terms

_MOST_SENTENCES = 12
_LONGEST_SENTENCE = 300
_MARKER_TOKENS = 8


def excerpt(text: str, weights: Mapping[str, float], tokens: int, counter: Counter, handle: str = "") -> str:
    """The sentences that hold the question's weightiest terms, in their order."""
    parts = [piece for sentence in sentences(text) for piece in _pieces(sentence)]
    worth = [sum(weights.get(term, 0) for term in dict.fromkeys(terms(part))) for part in parts]
    ranked = sorted(range(len(parts)), key=lambda place: -worth[place] / log(len(parts[place]) + 40))
    left, chosen = tokens - _MARKER_TOKENS, []
    best = [place for place in ranked[:_MOST_SENTENCES] if worth[place]]
    # The sentence after a match often holds what the match announces.
    for place in dict.fromkeys([*best, *(place + 1 for place in best if place + 1 < len(parts))]):
        if (cost := counter.count(parts[place]) + 1) <= left:
            left -= cost
            chosen.append(place)
    if not chosen:
        return shorten(text, tokens, counter, handle)
    shown = [
        parts[place] if not place or place - 1 in chosen else f"… {parts[place]}" for place in sorted(chosen)
    ]
    return " ".join([*shown, f"[part of {handle}]" if handle else "…"])


def _pieces(sentence: str) -> list[str]:
    """A run without sentence ends, such as one line of JSON, cut after commas or spaces."""
    pieces, start = [], 0
    while len(sentence) - start > _LONGEST_SENTENCE:
        end = start + _LONGEST_SENTENCE
        middle = start + _LONGEST_SENTENCE // 3
        cut = next((at + 1 for mark in "},， " if (at := sentence.rfind(mark, middle, end)) >= 0), end)
        pieces.append(sentence[start:cut].strip())
        start = cut
    return [*pieces, sentence[start:].strip()]
