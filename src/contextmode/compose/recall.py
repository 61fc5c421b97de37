"""Packs earlier messages into the turn's block, in the order of their worth for their length."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import NamedTuple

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


class _Offer(NamedTuple):
    worth: float
    position: int
    tokens: int
    """About the least room that it takes."""
    line: Callable[[], Line]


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
        for position, score in scores.items():
            tokens = self._entries[position].tokens
            self._add(score, position, tokens, partial(self._quoter.whole, "recall", position))
            if score > _OF_AN_EXCERPT * best and tokens > min(2 * _EXCERPT, left // 2):
                worth = _OF_AN_EXCERPT * score / _EXCERPT**THRIFT
                self._offers.append(
                    _Offer(worth, position, _LEAST_EXCERPT + 8, partial(self._excerpt, position))
                )

    def offer_lasting(self, scores: Scores) -> None:
        for part, found in scores.items():
            for position, score in found.items():
                tokens = min(_LONGEST_LASTING, self._entries[position].tokens)
                self._add(score, position, tokens, partial(self._quoter.lasting, part, position))

    def offer_remembered(self, found: Iterable[Remembered]) -> None:
        for said in found:
            self._add(
                said.score,
                -1,
                len(said.text.encode(errors="replace")) // 4,
                partial(self._quoter.remembered, said),
            )

    def pack(self) -> None:
        block = self._block
        said: dict[str, Source | None] = {_gist(line): line.source for line in block.lines if line.source}
        for _, position, tokens, made in sorted(self._offers, key=lambda offer: offer[:2], reverse=True):
            source = self._quoter.source(position) if position >= 0 else None
            if tokens > self._room - block.tokens + block.tokens_of(source) + 8 or (
                source and block.has_whole(source)
            ):
                continue
            line = made()
            if says_nothing(line.words) or (self._shown and self._shown.has(line)):
                continue
            # The same words said twice are quoted once, unless something came between that changed them.
            if line.beside or said.setdefault(_gist(line), line.source) == line.source:
                block.add(line, self._room)

    def _add(self, score: float, position: int, tokens: int, line: Callable[[], Line]) -> None:
        self._offers.append(_Offer(score / (tokens + 8) ** THRIFT, position, tokens, line))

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
