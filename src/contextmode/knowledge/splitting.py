"""Cutting a document into passages: along headings, then paragraphs, then sentences.

A passage is a verbatim span of its document. The one exception is a table's rows, which repeat its header.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from contextmode.passages import Passage
from contextmode.text import cues
from contextmode.text.sentences import CLAUSE_END, SENTENCE_END

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Sizes are in UTF-8 bytes, which follow tokens far better than characters do when languages mix.
LONGEST = 1400
"""A paragraph up to this size, about 300 tokens, stays whole."""
_JOINED = 700
"""Short paragraphs, and a table's rows, are joined up to this size."""
LONGEST_HEADING = 200

_CUTS = re.compile(r"\n"), SENTENCE_END, CLAUSE_END, re.compile("、"), re.compile(r"\s")
_FRONT_MATTER = re.compile(r"---\n(?=[\w-]+:)(?:.*\n){1,100}?---\n")
_TITLE = re.compile(r"^title:(.*)", re.MULTILINE)
_SHORT_LINE = 60


class Block(NamedTuple):
    """A paragraph, a heading, or a table. A text block keeps the space that follows it."""

    text: str
    level: int = 0
    """Above zero for a heading: the higher, the deeper."""
    header: str = ""
    """Set for a table, whose rows are the lines of `text`."""


def split(source: str, blocks: Iterable[Block]) -> list[Passage]:
    """A document's passages, each under the path of its headings."""
    return [Passage(text, source, headings) for headings, body in _sections(blocks) for text in _texts(body)]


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


def markdown_blocks(text: str) -> Iterator[Block]:
    """The blocks of Markdown or of plain text, whose chapters and numbered sections count as headings."""
    if front := _FRONT_MATTER.match(text):
        if title := _TITLE.search(front[0]):
            yield Block(title[1].strip(" \"'"), level=1)
        else:
            yield Block(front[0][4:-4])
        text = text[front.end() :]
    lines = [line + "\n" for line in text.split("\n")]
    tokens = _parser().parse(text)
    starts = [(index, token.map[0]) for index, token in enumerate(tokens) if token.level == 0 and token.map]
    for (index, start), (_, end) in zip(starts, [*starts[1:], (0, len(lines))], strict=False):
        kind, own = tokens[index].type, lines[start:end]
        if kind == "heading_open" and len(heading := tokens[index + 1].content) <= LONGEST_HEADING:
            yield Block(heading, level=int(tokens[index].tag[1]))
        elif kind == "table_open" and (rows := "".join(own[2:]).strip("\n")):
            yield Block(rows, header="".join(own[:2]))
        elif kind == "paragraph_open":
            yield from _plain_blocks(own)
        else:
            yield Block("".join(own))


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Only the outline is wanted. Inline markup is left as it was written.
    rules = ["heading", "lheading", "fence", "table", "hr"]
    return MarkdownIt("zero").enable(rules).disable(["inline", "text_join"])


def _plain_blocks(lines: list[str]) -> Iterator[Block]:
    start = 0
    for index, line in enumerate(lines):
        if level := _plain_level(line.strip()):
            yield Block("".join(lines[start:index]))
            yield Block(line.strip(), level)
            start = index + 1
    yield Block("".join(lines[start:]))


def _plain_level(line: str) -> int:
    """The depth of a line such as "Chapter 2" or "第三节 退货", below every Markdown heading."""
    if len(line) <= _SHORT_LINE and not cues.pattern("documents", "sentence").search(line):
        for level, key in enumerate(("part", "chapter", "section", "subsection"), start=7):
            if cues.pattern("documents", key).match(line):
                return level
    return 0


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
            yield headings[:-1], [Block(path[-1].text)]
        path, body = [*(heading for heading in path if heading.level < block.level), block], []


def _texts(body: list[Block]) -> Iterator[str]:
    paragraphs: list[str] = []
    for block in (*body, Block("", header="\n")):
        if not block.header:
            paragraphs += pieces(block.text)
            continue
        yield from filter(None, map(str.strip, _joined(paragraphs, _JOINED)))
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
