"""A recap's quotations: something from every part of the conversation, however little room there is."""

from collections.abc import Iterator
from itertools import pairwise

from contextmode.compose.blocks import Line
from contextmode.compose.quoter import Quoter
from contextmode.memory.quotations import lead_of, says_nothing
from contextmode.text.intents import is_pleasantry

_LEAST_LINE = 8  # Tokens.
_MOST_WEIGHED = 30


def overview(quoter: Quoter, start: int, stop: int, tokens: int) -> Iterator[Line]:
    """The best turn of each half, then of each quarter, and so on. Then the openings of their replies."""
    fold = quoter.fold
    turns = [position for position in fold.turns if start <= position < stop]
    chosen: dict[int, None] = dict.fromkeys(turns[:1])
    parts = 2
    while parts < 2 * min(len(turns), tokens // _LEAST_LINE):
        edges = [len(turns) * n // parts for n in range(parts + 1)]
        spans = [turns[first:last] for first, last in pairwise(edges)]
        # In bit-reversed order, so that a round which is cut short is still spread evenly.
        for n in sorted(range(parts), key=lambda n: f"{n:020b}"[::-1]):
            if spans[n] and chosen.keys().isdisjoint(spans[n]):
                sample = spans[n][:: 1 + len(spans[n]) // _MOST_WEIGHED]
                chosen[max(sample, key=lambda position: _worth(quoter, position))] = None
        parts *= 2
    replies = (p + 1 for p in chosen if p + 1 < stop and fold.entries[p + 1].view.role == "assistant")
    for position in (*chosen, *replies):
        text = fold.entries[position].view.text
        if text.strip() and quoter.shows(position) and not is_pleasantry(text):
            line = quoter.sentence("summary", position, lead_of(text.strip()))
            if not says_nothing(line.words):
                yield line


def _worth(quoter: Quoter, position: int) -> float:
    """A turn that states something lasting, or brings new words, stands for its part."""
    said = quoter.fold.memory.talk.said_at(position)
    return quoter.fold.history.index.novelty[position] + (said.kinds.lasting / 2 if said else 0)
