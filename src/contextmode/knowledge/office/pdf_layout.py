"""Headings, paragraphs and tables from a PDF's lines. The file itself says only where its letters stand."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from contextmode.knowledge.blocks import LONGEST_HEADING, Block, table_blocks
from contextmode.knowledge.numbering import opening
from contextmode.text.sentences import SENTENCE_END
from contextmode.text.terms import HAN

SOFT_HYPHEN = "\xad"

_LARGER, _DEEPEST = 1.08, 6
_MOST_COLUMNS = 50
_MARGIN_LINES, _LEAST_REPEATS = 2, 3
_PARAGRAPH_GAP, _WIDEST_LEADING = 1.15, 3
_DIGITS = re.compile(r"\d+")
_PAGE_NUMBER = re.compile(
    r"(?i)\W*(?:page |第 ?)?(?:\d+|[ivx]+)(?: ?页)?(?:(?: of |\W+共? ?)\d+(?: ?页)?)?\W*"
)
_CONTENTS_ENTRY = re.compile(r"(?:[.·…] ?){5}\s?\w{1,5}$")
_MARKER = re.compile(r"[•◦▪‣●○■–*-]|[(（]?(?:\d{1,3}|[a-z]|[ivx]{1,4}|[一二三四五六七八九十]{1,3})[)）、.]")
_CLOSED = re.compile(r"""(?:[.!?:;。！？：；]["'”’)）]?|; (?:and|or))$""")
_UNSPACED = re.compile(f"[{HAN}\u3000-\u30ff\uff00-\uffef“”]")
_WORD = re.compile(r"\w+(?:-\w+)*")
_BROKEN_WORD = re.compile(rf"\b(\w*){SOFT_HYPHEN}(\w*)")


class Cell(NamedTuple):
    text: str
    left: float
    right: float


class Line(NamedTuple):
    cells: list[Cell]
    """Its parts between wide gaps."""
    page: int
    bottom: float
    """Counted downwards."""
    size: float
    is_bold: bool

    @property
    def text(self) -> str:
        return " ".join(cell.text for cell in self.cells)

    @property
    def type(self) -> tuple[float, bool]:
        return self.size, self.is_bold


def blocks_of(pages: Sequence[list[Line]]) -> Iterator[Block]:
    lines = [line for line in _without_margins(pages) if not _CONTENTS_ENTRY.search(line.text[-30:])]
    return _Layout(lines).blocks() if lines else iter(())


def _without_margins(pages: Sequence[list[Line]]) -> Iterator[Line]:
    """Drop page numbers, and running heads and feet. The very first line stays: it may be the title."""

    def key(line: Line) -> tuple[str, int]:
        # A number may differ only as the page's does. "Chapter 2" and a table's rows open many pages too.
        counts = folios.get(line.page), str(len(pages))
        text = _DIGITS.sub(lambda found: "" if found[0] in counts else found[0], line.text)
        return text, round(line.bottom / 3)

    ordered = [sorted(page, key=lambda line: line.bottom) for page in pages if page]
    edges = [
        line for page in ordered for line in (*page[:_MARGIN_LINES], *page[_MARGIN_LINES:][-_MARGIN_LINES:])
    ]
    offsets = Counter(int(n) - line.page for line in edges for n in _DIGITS.findall(line.text) if len(n) < 6)
    offset, times = max(offsets.items(), key=lambda pair: pair[1], default=(0, 0))
    folios = {line.page: str(line.page + offset) for line in edges if times > max(1, len(ordered) / 2)}
    repeats = Counter(map(key, edges))
    least = max(2, min(_LEAST_REPEATS, len(ordered)))
    margins = {id(line) for line in edges if repeats[key(line)] >= least and _stands_apart(line, pages)}

    def is_page_number(line: Line) -> bool:
        """Alone, or set off beside the title of a chapter."""
        ends = line.cells[0].text, line.cells[-1].text
        return folios.get(line.page) in ends or bool(
            len(line.text) < 30 and _PAGE_NUMBER.fullmatch(line.text)
        )

    outermost = (line for page in ordered if page[1:] for line in (page[0], page[-1]))
    numbers = {id(line) for line in outermost if is_page_number(line) and _stands_apart(line, pages)}
    for line in (line for page in pages for line in page if id(line) not in numbers):
        if id(line) not in margins or line is ordered[0][0]:
            yield line


def _stands_apart(line: Line, pages: Sequence[list[Line]]) -> bool:
    """A table's header repeats too, but its rows follow closely. A heading is larger than the text."""
    page = pages[line.page - 1]
    close = sum(abs(other.bottom - line.bottom) < 1.8 * line.size for other in page)
    is_large = line.size > _LARGER * sorted(other.size for other in page)[len(page) // 2]
    return not is_large and (close == 1 or (close == 2 and len(line.cells) < 2))


class _Layout:
    def __init__(self, lines: list[Line]) -> None:
        self._lines = lines
        types: Counter[tuple[float, bool]] = Counter()
        for line in lines:
            types[line.type] += len(line.text)
        self._body = types.most_common(1)[0][0]
        body = [line for line in lines if line.type == self._body]
        self._right = self._inner_right = _right_edge(body)
        self._middle = (min(line.cells[0].left for line in body) + self._right) / 2
        left_column = [line for line in body if line.cells[-1].right < self._middle]
        if left_column and 4 * sum(line.cells[0].left > self._middle for line in body) > len(body):
            self._inner_right = _right_edge(left_column)  # The text is set in two columns.
        steps = Counter(
            round(step, 1)
            for before, after in pairwise(body)
            if 0.8 < (step := (after.bottom - before.bottom) / (before.size or 1)) < _WIDEST_LEADING
            and not _CLOSED.search(before.text[-6:])
        )
        self._leading = steps.most_common(1)[0][0] if steps else 1.2
        self._words = {word.lower() for line in lines for word in _WORD.findall(line.text)}
        broken = (_BROKEN_WORD.search(a.text[-40:] + b.text[:40]) for a, b in pairwise(lines))
        self._hyphenates = sum(map(self._evidence, filter(None, broken))) > 0

    def blocks(self) -> Iterator[Block]:
        groups = [*self._groups()]
        headings = [not is_table and self._is_heading(lines) for lines, is_table in groups]
        types = sorted({g[0].type for (g, _), is_one in zip(groups, headings, strict=True) if is_one})[::-1]
        for (lines, is_table), is_heading in zip(groups, headings, strict=True):
            if is_table:
                yield from (block._replace(page=lines[0].page) for block in table_blocks(_rows(lines)))
            elif is_heading:
                level = min(_DEEPEST, types.index(lines[0].type) + 1)
                yield Block(self._joined(lines), level, page=lines[0].page)
            else:
                yield from self._paragraph(lines)

    def _groups(self) -> Iterator[tuple[list[Line], bool]]:
        """The lines of each paragraph or table, and whether it is a table."""
        lines, start = self._lines, 0
        while start < len(lines):
            end = self._table_end(start)
            is_table = end > start
            if not is_table:
                end += 1
                while end < len(lines) and self._wraps(lines[end - 1], lines[end]):
                    if self._table_end(end) > end:
                        break
                    end += 1
            yield lines[start:end], is_table
            start = end

    def _table_end(self, start: int) -> int:
        """A table is a line of cells, and the lines below that keep to its columns."""
        header = self._lines[start]
        if not 2 <= len(header.cells) <= _MOST_COLUMNS or _is_numbered(header):
            return start
        end = last_row = start + 1
        while end < len(self._lines) and (line := self._lines[end]).page == header.page:
            columns = [_column(cell, header) for cell in line.cells]
            if None in columns or line.size > _LARGER * header.size:
                break
            step = line.bottom - self._lines[end - 1].bottom
            if step > 4 * line.size or (len(set(columns)) < 2 and step > 2 * line.size):
                break
            end += 1
            if len(set(columns)) > 1 or (columns != [0] and last_row > start + 1):
                last_row = end
        return last_row if last_row > start + 1 else start

    def _wraps(self, before: Line, after: Line) -> bool:
        """Whether a line goes on with the paragraph of the line before."""
        if abs(before.size - after.size) > 0.6:
            return False
        is_closed, step = _CLOSED.search(before.text[-6:]), after.bottom - before.bottom
        if before.page == after.page and step > (_PARAGRAPH_GAP * self._leading + 0.05) * before.size:
            return False
        is_item = _is_numbered(before) and len(before.text) < 40
        if _is_numbered(after) and (is_closed or is_item or len(after.cells) > 1):
            return False
        if before.text.endswith(SOFT_HYPHEN) or (not is_closed and after.text[0].islower()):
            return True
        # The next word would not have fitted on the line before.
        first = after.cells[0]
        letters = 2 if _UNSPACED.match(first.text) else len(first.text.partition(" ")[0]) + 2
        needed = (first.right - first.left) * letters / len(first.text) + before.size
        end = before.cells[-1].right
        is_full = end + needed > (self._inner_right if end < self._middle else self._right)
        if before.page != after.page or step < 0:
            return is_full and not is_closed
        is_indented = first.left > before.cells[0].left + before.size and not _is_numbered(before)
        return is_full and not (is_closed and is_indented) and before.is_bold <= after.is_bold

    def _is_heading(self, lines: list[Line]) -> bool:
        size, is_bold = self._body
        text = " ".join(line.text for line in lines)
        if len(text) > LONGEST_HEADING or len(text) < 2 or not any(map(str.isalpha, text)):
            return False
        if lines[0].size > _LARGER * size:
            return not text.endswith((".", "。", ",", "，", ";", "；"))
        is_emphasised = all(line.is_bold for line in lines) and not is_bold and lines[0].size >= size - 0.2
        return is_emphasised and len(lines) == 1 and not _CLOSED.search(text)

    def _paragraph(self, lines: list[Line]) -> Iterator[Block]:
        """A sentence that runs over a page's end is kept whole, with the page on which it begins."""
        starts = [0, *(at for at in range(1, len(lines)) if lines[at].page != lines[at - 1].page)]
        parts = [self._joined(lines[start:end]) for start, end in pairwise([*starts, len(lines)])]
        for at in range(1, len(parts)):
            if parts[at - 1]:
                cut = found.end() if (found := SENTENCE_END.search(parts[at])) else len(parts[at])
                glue = "" if parts[at - 1].endswith("-") else _glue(parts[at - 1], parts[at])
                parts[at - 1], parts[at] = parts[at - 1] + glue + parts[at][:cut], parts[at][cut:].strip()
        for start, part in zip(starts, parts, strict=True):
            yield Block(part.strip() + "\n\n", page=lines[start].page)

    def _joined(self, lines: list[Line]) -> str:
        texts = [line.text for line in lines]
        text = texts[0] + "".join(_glue(before, after) + after for before, after in pairwise(texts))
        return _BROKEN_WORD.sub(self._mended, text) if SOFT_HYPHEN in text else text

    def _mended(self, broken: re.Match[str]) -> str:
        """A hyphen at a line's end may be the word's own. The rest of the document tells."""
        whole, evidence = broken[1] + broken[2], self._evidence(broken)
        is_word = whole.isalpha() and broken[2].islower()
        is_whole = evidence > 0 or (not evidence and is_word and self._hyphenates)
        return whole if is_whole else f"{broken[1]}-{broken[2]}"

    def _evidence(self, broken: re.Match[str]) -> int:
        """1 if the word stands elsewhere without the hyphen, -1 if with it."""
        head, tail = broken[1].lower(), broken[2].lower()
        return (head + tail in self._words) - (f"{head}-{tail}" in self._words)


def _right_edge(lines: list[Line]) -> float:
    """Where full lines end. A few may stick out."""
    return sorted(line.cells[-1].right for line in lines)[len(lines) * 19 // 20]


def _glue(before: str, after: str) -> str:
    is_unspaced = _UNSPACED.match(before[-1]) or _UNSPACED.match(after[:1])
    is_broken = before.endswith(SOFT_HYPHEN) or (before.endswith("-") and not before.endswith(" -"))
    return "" if is_unspaced or is_broken else " "


def _is_numbered(line: Line) -> bool:
    first = line.cells[0].text[:40]
    if len(line.cells) > 1:
        found = opening(first + " x")
        return bool(_MARKER.fullmatch(first) or (found and found[1] >= len(first) - 1))
    return bool(opening(first) or _MARKER.fullmatch(first.partition(" ")[0]) or first.startswith("（"))


def _column(cell: Cell, header: Line) -> int | None:
    """The header's cell that it stands under. None if it runs under several."""
    gaps = [max(each.left - cell.right, cell.left - each.right) for each in header.cells]
    return None if sum(gap < 0 for gap in gaps) > 1 else gaps.index(min(gaps))


def _rows(lines: list[Line]) -> list[list[str]]:
    """A row's cells come from left to right, each with all its lines. So a step to the left opens a row."""
    rows: list[list[str]] = []
    last = len(lines[0].cells)
    for line in lines:
        for cell in line.cells:
            column = _column(cell, lines[0]) or 0
            if column < last:
                rows.append([""] * len(lines[0].cells))
            old, last = rows[-1][column], column
            rows[-1][column] = old + _glue(old, cell.text) + cell.text if old else cell.text
    return [[text.replace(SOFT_HYPHEN, "-") for text in row] for row in rows]
