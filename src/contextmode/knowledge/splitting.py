"""Cutting a document into passages: along headings and numbered clauses, then paragraphs, then sentences.

A passage is a verbatim span of its document. The one exception is a table's rows, which repeat its header.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby

from contextmode.knowledge.blocks import Block
from contextmode.knowledge.clauses import with_clauses
from contextmode.passages import Passage
from contextmode.text.sentences import CLAUSE_END, SENTENCE_END

# Sizes are in UTF-8 bytes, which follow tokens far better than characters do when languages mix.
LONGEST = 1400
"""A paragraph up to this size, about 300 tokens, stays whole."""
_JOINED = 700
"""Short paragraphs, and a table's rows, are joined up to this size."""

_SNIPPET = 3 * LONGEST
_CUTS = re.compile(r"\n"), SENTENCE_END, CLAUSE_END, re.compile("、"), re.compile(r"\s")
_SHORT_LINE = 60


def split(source: str, blocks: Iterable[Block]) -> list[Passage]:
    """A document's passages, each under the path of its headings."""
    return [
        Passage(text, source, headings, page=page)
        for headings, body in _sections(with_clauses(blocks))
        for page, on_page in groupby(body, lambda block: block.page)
        for text in _texts([*on_page], is_titled=bool(headings))
    ]


def pieces(text: str, cuts: tuple[re.Pattern[str], ...] = _CUTS) -> list[str]:
    """A text in parts of about even size, cut at the strongest boundaries that it has."""
    total = _size(text)
    if total <= LONGEST:
        return [text]
    if not cuts:
        step = LONGEST // 4
        return [text[start : start + step] for start in range(0, len(text), step)]
    ends = [match.end() for match in cuts[0].finditer(text)]
    spans = (text[start:end] for start, end in zip([0, *ends], [*ends, None], strict=True))
    parts = (piece for span in spans for piece in pieces(span, cuts[1:]))
    even = total // (total // LONGEST + 1)
    return list(_joined(parts, min(LONGEST, even + LONGEST // 8)))


def _sections(blocks: Iterable[Block]) -> Iterator[tuple[tuple[str, ...], list[Block]]]:
    path: list[Block] = []
    body: list[Block] = []
    for block in (*blocks, Block("", level=1)):
        if not block.level:
            if block.text.strip():
                body.append(block)
            continue
        headings = tuple(heading.text for heading in path if heading.text)
        if body:
            yield headings, body
        elif path and path[-1].level >= block.level:  # A heading with nothing under it is not lost.
            yield headings[:-1], [Block(path[-1].text, page=path[-1].page)]
        path, body = [*(heading for heading in path if heading.level < block.level), block], []


def _texts(body: list[Block], *, is_titled: bool) -> Iterator[str]:
    # A short text without headings is most likely on one thing, and is cut as little as it can be.
    is_snippet = not is_titled and sum(_size(block.text) for block in body) <= _SNIPPET
    paragraphs: list[str] = []
    for block in (*body, Block("", header="\n")):
        if not block.header:
            paragraphs += pieces(block.text)
            continue
        yield from filter(None, map(str.strip, _joined(paragraphs, LONGEST if is_snippet else _JOINED)))
        paragraphs = []
        yield from _table_texts(block)


def _table_texts(table: Block) -> Iterator[str]:
    if _size(table.header) > LONGEST:  # Too wide to repeat.
        yield from filter(None, map(str.strip, pieces(table.header + table.text)))
        return
    rows = (piece for row in table.text.split("\n") for piece in pieces(row + "\n"))
    yield from (table.header + some.rstrip() for some in _joined(rows, _JOINED) if some.strip())


def _joined(parts: Iterable[str], limit: int) -> Iterator[str]:
    group: list[str] = []
    total = 0
    for part in parts:
        size = _size(part)
        # A lead-in such as "Steps:" belongs with what follows it.
        if group and total + size > (LONGEST if total < _SHORT_LINE else limit):
            yield "".join(group)
            group, total = [], 0
        group.append(part)
        total += size
    yield "".join(group)


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
