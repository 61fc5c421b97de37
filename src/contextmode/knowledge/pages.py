"""An HTML page as blocks: its headings, paragraphs, lists and tables, without scripts and navigation."""

import re
from collections import Counter
from html.parser import HTMLParser

from contextmode.knowledge.blocks import LONGEST_HEADING, Block, table_blocks

_UNSEEN = frozenset({"script", "style", "noscript", "template", "svg", "nav", "footer", "iframe", "select"})
_LEVELS = {"title": 1, "h1": 1, "h2": 2, "h3": 3, "h4": 4, "h5": 5, "h6": 6, "summary": 7, "dt": 7}
_PARAGRAPHS = frozenset(
    {"p", "div", "section", "article", "main", "header", "aside", "blockquote", "pre", "hr", "body"}
    | {"ul", "ol", "dl", "dd", "details", "figure", "figcaption", "caption", "address", "form"}
)
_SPACE = re.compile(r"\s+")
_MOST_SPANNED = 50


def page_blocks(html: str) -> list[Block]:
    page = _Page()
    # Not `close()`, which takes quadratic time over a tag that never ends. A browser drops that too.
    page.feed(html + "<p>")
    page.end_table()
    page.flush()
    return page.blocks


class _Page(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.blocks: list[Block] = []
        self._text: list[str] = []
        self._level = 0
        self._open: Counter[str] = Counter()
        self._rows: list[list[str]] = []
        self._cell: tuple[int, int] | None = None
        """The columns and the rows that the open cell spans."""
        self._spanning: dict[int, tuple[int, str]] = {}
        """By column: the last row that a cell from above reaches, and its text."""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag in _UNSEEN:
            self._open["unseen"] += 1
        if self._open["unseen"]:
            return
        self._open[tag] += 1
        if tag in ("tr", "td", "th") and self._open["table"] == 1:
            self._start_cell(tag, dict(attrs))
        elif tag in ("br", "li", "tr", "td", "th"):
            self._text.append({"br": "\n", "li": "\n- "}.get(tag, " "))
        elif tag in _LEVELS and tag.startswith("h") and self._cell:
            self.end_table()  # A table with a heading in it lays out the page.
            self._open["table"] = 0
            self._level = _LEVELS[tag]
        elif tag in _LEVELS or tag in _PARAGRAPHS or tag == "table":
            self._break(_LEVELS.get(tag))

    def handle_endtag(self, tag: str) -> None:
        if self._open["unseen"]:
            self._open["unseen"] -= tag in _UNSEEN
            return
        if tag == "table" and self._open["table"] == 1:
            self.end_table()
        elif tag in _LEVELS or tag in _PARAGRAPHS:
            self._break(0 if tag in _LEVELS else None)
        self._open[tag] = max(0, self._open[tag] - 1)

    def handle_data(self, data: str) -> None:
        if not self._open["unseen"]:
            self._text.append(data if self._open["pre"] else _SPACE.sub(" ", data))

    def parse_marked_section(self, i: int, report: bool = True) -> int:
        """The base class fails an assertion on an unknown "<![". A browser reads it as a comment."""
        return self.parse_bogus_comment(i)

    def flush(self) -> None:
        text = self._taken()
        if not self._open["pre"]:
            text = "\n".join(filter(None, (" ".join(line.split()) for line in text.split("\n"))))
        if not text:
            return
        if self._level and len(text) <= LONGEST_HEADING:
            self.blocks.append(Block(" ".join(text.split()).rstrip("¶ "), self._level))
        else:
            self.blocks.append(Block(text + "\n\n"))
        self._level = 0

    def end_table(self) -> None:
        self._end_cell()
        self.blocks += table_blocks(self._rows)
        self._rows, self._spanning = [], {}

    def _break(self, level: int | None) -> None:
        if self._cell or self._text[-1:] == ["\n- "]:
            self._text.append(" ")
            return
        self.flush()
        self._level = self._level if level is None else level

    def _start_cell(self, tag: str, attributes: dict[str, str | None]) -> None:
        self._end_cell()
        self.flush()
        if tag == "tr" or not self._rows:
            self._rows.append([])
        if tag != "tr":
            self._cell = _span(attributes.get("colspan")), _span(attributes.get("rowspan"))
        self._fill_from_above()

    def _end_cell(self) -> None:
        if self._cell:
            (columns, rows), self._cell = self._cell, None
            text = " ".join(self._taken().split())
            for column in range(columns):
                repeated = text[:LONGEST_HEADING]
                self._spanning[len(self._rows[-1])] = len(self._rows) + rows - 1, repeated
                self._rows[-1].append(repeated if column else text)
            self._fill_from_above()

    def _fill_from_above(self) -> None:
        row = self._rows[-1]
        while (above := self._spanning.get(len(row))) and above[0] >= len(self._rows):
            row.append(above[1])

    def _taken(self) -> str:
        text, self._text = "".join(self._text).strip(), []
        return text


def _span(value: str | None) -> int:
    return max(1, min(int(value), _MOST_SPANNED)) if value and len(value) < 5 and value.isdecimal() else 1
