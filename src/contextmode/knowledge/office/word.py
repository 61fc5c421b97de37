"""A Word document as blocks, as it reads with all changes accepted."""

import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import docx
from docx.oxml.parser import parse_xml

from contextmode.errors import ContextModeError
from contextmode.knowledge.blocks import LONGEST_HEADING, Block, table_blocks
from contextmode.knowledge.office.archives import checked_archive, is_compound_file
from contextmode.knowledge.office.word_numbering import Numbering, W, value_of
from contextmode.knowledge.splitting import split
from contextmode.passages import Passage

_MOST_MARKUP = 50_000_000
_MOST_IN_TABLES = 50_000_000
"""Characters. A merged cell is repeated, so a table can outgrow its markup."""
_MOST_SPANNED, _MOST_ANCESTORS, _DEEPEST = 50, 20, 6
_MATH = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_FALLBACK = "{http://schemas.openxmlformats.org/markup-compatibility/2006}Fallback"
"""A second copy of a text box, for older programs."""
_UNSEEN = frozenset({W + "del", W + "moveFrom", W + "pPr", W + "rt", _FALLBACK})
_CHARACTERS = {W + "tab": " ", W + "ptab": " ", W + "br": "\n", W + "cr": "\n", W + "noBreakHyphen": "-"}
_NOTES = {W + "footnoteReference": "footnotes", W + "endnoteReference": "endnotes"}
_HEADING = re.compile(r"heading ([1-9])")
_CONTENTS = re.compile(r"toc (?:\d|heading)|contents (?:\d|heading)")
_SENTENCE = re.compile(r"\s.*\s.*\s.*[.;]$|[。；]$")


class _Properties(NamedTuple):
    """Of a paragraph or a style. None is left to the style that it is based on."""

    outline: str | None = None
    list_id: str | None = None
    depth: str | None = None

    def under(self, element: Any) -> "_Properties":
        found = element.find(W + "pPr")
        own = value_of(found, "outlineLvl"), *(value_of(found, "numPr", name) for name in ("numId", "ilvl"))
        return _Properties(*(new or old for new, old in zip(own, self, strict=True)))


def read(source: str, data: bytes) -> list[Passage]:
    if is_compound_file(data):
        raise ContextModeError("It is in the format of Word 2003. Save it as .docx.")
    checked_archive(data, _MOST_MARKUP)
    document = docx.Document(io.BytesIO(data))
    body = document.element.body
    passages = split(source, _Reader(document.part).blocks(body))
    if not passages and next(body.iter(W + "drawing", W + "pict"), None) is not None:
        raise ContextModeError("It holds pictures and no text, as a scan does. Run OCR on it first.")
    return passages


class _Reader:
    def __init__(self, main: Any) -> None:
        parts = {
            kind: parse_xml(link.target_part.blob)
            for link in main.rels.values()
            if (kind := link.reltype.rpartition("/")[2]) in ("styles", "numbering", "footnotes", "endnotes")
        }
        self._numbering = Numbering(parts.get("numbering"))
        self._styles = {each.get(W + "styleId"): each for each in parts.get("styles", ())}
        self._resolved: dict[str | None, tuple[str, _Properties]] = {}
        self._in_tables = 0
        self._notes = {
            (kind, note.get(W + "id")): note for kind in _NOTES.values() for note in parts.get(kind, ())
        }

    def blocks(self, parent: Any) -> Iterator[Block]:
        for child in _children(parent, "p", "tbl"):
            yield from self._paragraph(child) if child.tag == W + "p" else self._table(child)

    def _paragraph(self, paragraph: Any) -> Iterator[Block]:
        style = value_of(paragraph, "pPr", "pStyle")
        name, inherited = self._style(style)
        if _CONTENTS.fullmatch(name):
            return
        asides: list[Any] = []
        text = "".join(self._texts(paragraph, asides)).strip()
        outline, list_id, depth = inherited.under(paragraph)
        is_deleted = not text and paragraph.find(f"{W}pPr/{W}rPr/{W}del") is not None
        label = "" if is_deleted else self._numbering.next_label(list_id, depth, style)
        text = f"{label} {text}".strip() if text else ""
        level = 1 if name == "title" else min(int(outline) + 1, _DEEPEST) if outline and outline != "9" else 0
        # Contracts give their clauses the heading styles, for the numbers' sake.
        if text and level and len(text) <= LONGEST_HEADING and not (label and _SENTENCE.search(text)):
            yield Block(" ".join(text.split()), level)
        elif text:
            yield Block(text + "\n\n")
        for aside in asides:
            yield from self.blocks(aside)

    def _style(self, style: str | None) -> tuple[str, _Properties]:
        if style not in self._resolved:
            chain: list[Any] = []
            current = style
            while current and current in self._styles and len(chain) < _MOST_ANCESTORS:
                chain.append(self._styles[current])
                current = value_of(chain[-1], "basedOn")
            name, properties = "", _Properties()
            for each in reversed(chain):
                name = (value_of(each, "name") or "").lower()
                if heading := _HEADING.fullmatch(name):
                    properties = properties._replace(outline=str(int(heading[1]) - 1))
                properties = properties.under(each)
            self._resolved[style] = name, properties
        return self._resolved[style]

    def _texts(self, parent: Any, asides: list[Any]) -> Iterator[str]:
        """A paragraph's text. Its notes and text boxes are put aside, to follow it."""
        for child in parent:
            if child.tag in (W + "t", _MATH + "t"):
                yield child.text or ""
            elif child.tag in _CHARACTERS:
                yield _CHARACTERS[child.tag]
            elif child.tag in _NOTES:
                if (note := self._notes.pop((_NOTES[child.tag], child.get(W + "id")), None)) is not None:
                    asides.append(note)
            elif child.tag == W + "txbxContent":
                asides.append(child)
            elif child.tag not in _UNSEEN and value_of(child, "rPr", "vanish") not in ("", "1", "true"):
                yield from self._texts(child, asides)

    def _table(self, table: Any) -> list[Block]:
        rows: list[list[str]] = []
        blocks: list[Block] = []
        for row in _children(table, "tr"):
            cells = [""] * min(int(value_of(row, "trPr", "gridBefore") or 0), _MOST_SPANNED)
            for cell in _children(row, "tc"):
                blocks += (own := [*self.blocks(cell)])
                text = " ".join("".join(f"{block.header}{block.text} " for block in own).split())
                if value_of(cell, "tcPr", "vMerge") in ("", "continue") and rows:
                    text = "".join(rows[-1][len(cells) : len(cells) + 1])[:LONGEST_HEADING]
                span = min(int(value_of(cell, "tcPr", "gridSpan") or 1), _MOST_SPANNED)
                cells += [text, *[text[:LONGEST_HEADING]] * (span - 1)]
            rows.append(cells)
            self._in_tables += sum(map(len, cells))
            if self._in_tables > _MOST_IN_TABLES:
                raise ContextModeError(f"Its tables hold over {_MOST_IN_TABLES:,} characters. Split it.")
        # A table of one column, or with a heading in it, lays out the page.
        is_layout = all(len(set(row)) < 2 for row in rows) or any(block.level for block in blocks)
        return blocks if is_layout else table_blocks(rows)


def _children(parent: Any, *names: str) -> Iterator[Any]:
    """Also those inside content controls and other wrappers."""
    for child in parent:
        if str(child.tag).removeprefix(W) in names:
            yield child
        elif child.tag not in _UNSEEN:
            yield from _children(child, *names)
