"""A model's summary, and key sentences for what it does not cover."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FRAME_TOKENS, FrontBlock
from contextmode.compose.overview import overview
from contextmode.text.quoting import without_blocks
from contextmode.text.shorten import shorten


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    if not front.cut.start:
        return
    fold, covered = front.fold, 0
    # A model's summary waits for the next compaction, and lapses when something in it may be forgotten.
    written = next((summary for summary in reversed(fold.summaries) if summary.at < front.cut.at), None)
    if written and written.at >= fold.memory.forgotten_at and all(map(front.quoter.shows, fold.expiring)):
        text = front.quoter.safe(without_blocks(written.text), written.covers - 1)
        most = tokens - FRAME_TOKENS if written.covers >= front.cut.start else 2 * tokens // 3
        line = Line("summary", "-", shorten(text, most, fold.counter), -1, covers=written.covers)
        yield line
        covered = written.covers if line in front.block.lines else 0
    if front.cut.recaps:
        yield from overview(front.quoter, covered, front.cut.start, tokens)
    if front.is_work:  # Its words stand whole, and a sentence from a log or about one step sums up nothing.
        return
    for sentence in fold.key_sentences.before(front.cut.start, fold.entries):
        position, words = sentence.position, sentence.text
        is_new = position >= covered and front.gone(position) and not front.shown(words)
        if is_new and front.quoter.safe(words, position) == words:
            yield front.quoter.sentence("summary", position, words)
