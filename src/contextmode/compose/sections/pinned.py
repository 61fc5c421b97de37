"""Messages of high priority that have left the window."""

from bisect import bisect_left
from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.text.shorten import shorten

_MOST_PINNED = 100
_EXCERPT = 60  # Tokens.


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    pinned = front.fold.pinned
    end = bisect_left(pinned, front.cut.start)
    for position in filter(front.gone, reversed(pinned[max(0, end - _MOST_PINNED) : end])):
        line = front.quoter.whole("pinned", position)
        yield line
        if not front.block.has(line) and tokens > _EXCERPT and not front.overflowing:
            words = shorten(line.words, tokens // 2, front.fold.counter, front.fold.handle(position))
            yield line._replace(words=words, whole=False)
