"""Packs earlier messages into the turn's block, in the order of their worth for their length."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from operator import itemgetter
from typing import Any

from contextmode.compose.blocks import Block, Line, Source
from contextmode.compose.quoter import Quoter
from contextmode.memory.across_sessions import Remembered
from contextmode.memory.lasting import Scores
from contextmode.memory.quotations import lead_of, says_nothing
from contextmode.search.excerpts import excerpt

THRIFT = 0.23
"""How strongly a message's length counts against it: 0 packs by score, 1 by score for each token."""
_EXCERPT, _LEAST_EXCERPT, _LONGEST_LASTING = 120, 40, 150
_OF_AN_EXCERPT = 0.7
_MOST_READ = 200_000
_FRAMING = 16


_Offer = tuple[float, int, int, Callable[..., Line], Any]
"""Its worth, its position, about the least room that it takes, what makes its line, and from what."""


class Recall:
    def __init__(
        self, quoter: Quoter, weights: Mapping[str, float], block: Block, room: int, shown: Block | None
    ) -> None:
        """`weights` are the question's terms."""
        self._quoter, self._weights = quoter, weights
        self._block, self._room, self._shown = block, room, shown
        self._entries = quoter.fold.entries
        self._offers: list[_Offer] = []

    def offer(self, scores: Mapping[int, float]) -> None:
        """Each message whole, and a good long one in part too."""
        best, left = max(scores.values(), default=0), self._room - self._block.tokens
        good, long = _OF_AN_EXCERPT * best, min(2 * _EXCERPT, left // 2)
        whole = partial(self._quoter.whole, "recall")
        for position, score in scores.items():
            tokens = self._entries[position].tokens
            self._offers.append((score / (tokens + 8) ** THRIFT, position, tokens, whole, position))
            if score > good and tokens > long:
                worth = _OF_AN_EXCERPT * score / _EXCERPT**THRIFT
                self._offers.append((worth, position, _LEAST_EXCERPT + 8, self._excerpt, position))

    def offer_lasting(self, scores: Scores) -> None:
        for part, found in scores.items():
            lasting = partial(self._quoter.lasting, part)
            for position, score in found.items():
                tokens = min(_LONGEST_LASTING, self._entries[position].tokens)
                self._offers.append((score / (tokens + 8) ** THRIFT, position, tokens, lasting, position))

    def offer_remembered(self, found: Iterable[Remembered]) -> None:
        for said in found:
            tokens = len(said.text.encode(errors="replace")) // 4
            self._offers.append(
                (said.score / (tokens + 8) ** THRIFT, -1, tokens, self._quoter.remembered, said)
            )

    def pack(self) -> None:
        block = self._block
        said: dict[str, Source | None] = {_gist(line): line.source for line in block.lines if line.source}
        for _, position, tokens, line_of, given in sorted(self._offers, key=itemgetter(0, 1), reverse=True):
            quoted = block.quotations_of(position)
            if quoted and any(each.whole for each in quoted):
                continue
            # A longer quotation takes the place of those that are there.
            freed = sum(map(block.lines.__getitem__, quoted)) if quoted else 0
            if tokens > self._room - block.tokens + freed + 8:
                continue
            line = line_of(given)
            if says_nothing(line.words) or (self._shown and self._shown.has(line)):
                continue
            # The same words said twice are quoted once, unless something came between that changed them.
            if line.beside or said.setdefault(_gist(line), line.source) == line.source:
                block.add(line, self._room)

    def _excerpt(self, position: int) -> Line:
        line, counter = self._quoter.alone("recall", position), self._quoter.fold.counter
        tokens = min(_EXCERPT, self._room - self._block.tokens - _FRAMING)
        # A user's opening says whose words follow.
        lead = lead_of(line.words) if self._entries[position].view.role == "user" else ""
        words = excerpt(
            line.words[:_MOST_READ], self._weights, tokens, counter, self._quoter.fold.handle(position)
        )
        words = words if words.startswith(lead) else f"{lead} {words}"
        return self._quoter.qualified(line._replace(words=words, whole=False))


def _gist(line: Line) -> str:
    """The same for two messages that differ only in spacing, case or their last mark."""
    return line.opening + line.words.casefold().replace(" ", "").strip(".!?。！？~\n")
