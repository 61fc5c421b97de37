"""Passages as lines of the turn's block: chosen by rank, and shown in the order of their documents.

A line gives its source and headings, or "…" for those that it shares with the line before it.
"""

import sys
from bisect import bisect
from collections.abc import Mapping

from contextmode.compose.blocks import Block, Line
from contextmode.passages import Passage
from contextmode.text.counting import Counter
from contextmode.text.quoting import quoted

_MOST_MISSES, _LEAST_LINE = 10, 12


class Documents:
    """The passages of one block. They are offered by their index in the request, which is their rank."""

    def __init__(self, offered: Mapping[int, Passage], block: Block, counter: Counter) -> None:
        self._offered, self._block, self._counter = offered, block, counter
        ranks = {passage.source: index for index, passage in reversed([*offered.items()])}
        in_order = sorted(offered, key=lambda i: (ranks[offered[i].source], offered[i].place, i))
        self._orders = {index: order for order, index in enumerate(in_order)}
        self._lines: list[Line] = []

    def __bool__(self) -> bool:
        return bool(self._lines)

    def fill(self, room: int, *, least: float = 0) -> None:
        """Add those of at least a score that fit, until the whole block is as good as full."""
        misses, taken = 0, {line.passage for line in self._lines}
        for index in (index for index, each in self._offered.items() if each.score >= least):
            if misses == _MOST_MISSES or room - self._block.tokens < _LEAST_LINE:
                break
            misses += index not in taken and not self.add(index, self._offered[index].text, room)

    def add(self, index: int, words: str, room: int) -> bool:
        """A new line changes what the next has to repeat of its headings."""
        at = bisect(self._lines, self._orders[index], key=lambda line: int(line.order))
        before, old = self._lines[at - 1].passage if at else None, self._lines[at : at + 1]
        line = Line("knowledge", self._label(index, before), words, self._orders[index], passage=index)
        new = [line._replace(score=self._offered[index].score)]
        new += [each._replace(opening=self._label(each.passage or 0, index)) for each in old]
        self._swap(old, new)
        if self._block.tokens > room:
            self._swap(new, old)
            return False
        self._lines[at : at + 1] = new
        return True

    def _swap(self, old: list[Line], new: list[Line]) -> None:
        for line in old:
            if line not in new:
                self._block.remove(line)
        for line in new:
            self._block.add(line, sys.maxsize)

    def _label(self, index: int, before: int | None) -> str:
        passage, previous = self._offered[index], None if before is None else self._offered[before]
        path, page = _path(passage), f", page {passage.page}" if passage.page else ""
        if previous and previous.source == passage.source and passage.place:
            above = _path(previous)
            is_next_clause = path == previous.headings[:-1] != passage.headings
            if path == above or is_next_clause or passage.headings == previous.headings:
                return f"- […{page * (passage.page != previous.page)}]"
            if len(path) > 1 and path[:-1] == above[: len(path) - 1]:
                return f"- [… > {_inert(path[-1])}{page}]"
        return f"- [{_inert(' > '.join((passage.source, *path)))}{page}] ({passage.score:.2f})"


def _path(passage: Passage) -> tuple[str, ...]:
    """Its headings, without a clause's number that its text opens with."""
    last = passage.headings[-1] if passage.headings else ""
    is_number = last.startswith("第") or any(map(str.isdigit, last))
    return passage.headings[:-1] if is_number and passage.text.startswith(last) else passage.headings


def _inert(text: str) -> str:
    return " ".join(quoted(text).split()).replace("[", "(").replace("]", ")")
