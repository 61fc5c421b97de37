"""A PDF's text layer as lines, each with its place and its type."""

import ctypes
import logging
import math
import re
import threading
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import pairwise
from statistics import median_high
from typing import Any, NamedTuple

import pypdfium2
from pypdfium2 import raw

from contextmode.errors import ContextModeError
from contextmode.knowledge.office.archives import encrypted
from contextmode.knowledge.office.pdf_layout import SOFT_HYPHEN, Cell, Line, blocks_of
from contextmode.knowledge.splitting import split
from contextmode.passages import Passage

_MOST_PAGES = 5000
_MOST_CHARACTERS = 20_000_000
_LARGEST_STREAM, _ALL_STREAMS = 50_000_000, 500_000_000
_STREAM = re.compile(rb"(?<!end)stream\r?\n")
_IMAGE = re.compile(rb"/Subtype\s*/Image")
_PIECE = 4096
_LINE = re.compile(r"[^\r\n\x02]+\x02?")  # PDFium marks a hyphen at a line's end so, and drops the line end.
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")
_UNREADABLE = re.compile("[\x00\x01\x03-\x08\x0e-\x1f\ue000-\uf8ff\ufffd-\uffff]")
_VARIANT = re.compile("[\u2f00-\u2fd5\uf900-\ufad9\ufb00-\ufb06]")
"""Ligatures, and the radicals that some fonts give for the characters that look like them."""
_WORD_GAP, _COLUMN_GAP = 0.15, 1.0
"""In ems: the least gap between words, and between a table's cells."""
_pdfium = threading.Lock()
"""PDFium must not run in two threads, even on different files."""
_log = logging.getLogger("contextmode")


class _Glyph(NamedTuple):
    text: str
    is_spaced: bool
    """Whether a space comes before it."""
    left: float
    right: float
    bottom: float


def read(source: str, data: bytes) -> list[Passage]:
    _check_streams(data)
    with _pdfium, closing(_opened(data)) as document:
        pages, scanned = _pages(document)
    if not any(pages):
        raise ContextModeError("It has no text layer, as is usual for a scan. Run OCR on it first.")
    if scanned:
        listed = ", ".join(map(str, scanned[:20])) + ", …" * (len(scanned) > 20)
        _log.warning("%r: left out the pages that have no text layer and need OCR: %s.", source, listed)
    return split(source, blocks_of(pages))


def _opened(data: bytes) -> Any:
    try:
        return pypdfium2.PdfDocument(data)
    except pypdfium2.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise encrypted() from None
        raise


def _check_streams(data: bytes) -> None:
    """PDFium unpacks whatever a page draws, whole. It leaves images alone."""
    total = 0
    starts = [found.end() for found in _STREAM.finditer(data)]
    for before, start, end in zip([0, *starts], starts, [*starts[1:], len(data)], strict=False):
        if _IMAGE.search(data, max(before, data.rfind(b" obj", before, start)), start):
            continue
        inflater, size = zlib.decompressobj(), 0
        with suppress(zlib.error):
            for at in range(start, end, _PIECE):
                size += len(inflater.decompress(data[at : min(at + _PIECE, end)]))
                if size > _LARGEST_STREAM or total + size > _ALL_STREAMS:
                    limit = _LARGEST_STREAM if size > _LARGEST_STREAM else _ALL_STREAMS
                    raise ContextModeError(f"It unpacks to over {limit // 10**6} MB, the limit. Split it.")
                if inflater.eof:
                    break
        total += size


def _pages(document: Any) -> tuple[list[list[Line]], list[int]]:
    """The lines of each page, and the numbers of the pages that show something but give no text."""
    if len(document) > _MOST_PAGES:
        raise ContextModeError(f"It has {len(document):,} pages, and the limit is {_MOST_PAGES:,}. Split it.")
    pages, scanned, characters = [], [], 0
    for number in range(1, len(document) + 1):
        with closing(document[number - 1]) as page, closing(page.get_textpage()) as layer:
            if (characters := characters + layer.count_chars()) > _MOST_CHARACTERS:
                raise ContextModeError(f"It has over {_MOST_CHARACTERS:,} characters, the limit. Split it.")
            pages.append([*_lines(layer.raw, number, page.get_rotation())])
            if not pages[-1] and raw.FPDFPage_CountObjects(page):
                scanned.append(number)
    return pages, scanned


def _lines(layer: Any, page: int, rotation: int) -> Iterator[Line]:
    # A character at a time, since the places in the whole text are not those of the boxes.
    codes = (raw.FPDFText_GetUnicode(layer, index) for index in range(raw.FPDFText_CountChars(layer)))
    text = "".join(chr(min(code, 0x10FFFF)) for code in codes)
    if 2 * len(_UNREADABLE.findall(text)) > len("".join(text.split())):
        return  # Its fonts do not say which characters they draw.
    for line in _LINE.finditer(text):
        places = [index for index in range(*line.span()) if not text[index].isspace()]
        if not places:
            continue
        # The median passes over a bullet, a footnote's mark or a word in another font.
        size = median_high(_size(layer, index) for index in places[:: len(places) // 7 + 1])
        glyphs = [_Glyph(text[at], text[at - 1] == " ", *_box(layer, at, rotation)) for at in places]
        if not _RIGHT_TO_LEFT.search(line[0]):
            glyphs = _in_order(glyphs, size)
        if cells := [*_cells(glyphs, size)]:
            is_bold = _is_bold(layer, places[0]) and _is_bold(layer, places[-1])
            yield Line(cells, page, median_high(glyph.bottom for glyph in glyphs), round(size, 1), is_bold)


def _in_order(glyphs: list[_Glyph], size: float) -> list[_Glyph]:
    """Quotation marks in Chinese text often come from another font, and are drawn after the rest."""
    is_level = max(glyph.bottom for glyph in glyphs) - min(glyph.bottom for glyph in glyphs) < size
    if not is_level or all(after.left > before.left - size / 2 for before, after in pairwise(glyphs)):
        return glyphs
    ordered = sorted(glyphs, key=lambda glyph: glyph.left)
    rest = (b._replace(is_spaced=b.left - a.right > _WORD_GAP * size) for a, b in pairwise(ordered))
    return [ordered[0], *rest]


def _cells(glyphs: list[_Glyph], size: float) -> Iterator[Cell]:
    gaps = (after.left - before.right for before, after in pairwise(glyphs))
    cuts = [0, *(at for at, gap in enumerate(gaps, 1) if gap > _COLUMN_GAP * size), len(glyphs)]
    for start, end in pairwise(cuts):
        if text := _cleaned("".join(" " * glyph.is_spaced + glyph.text for glyph in glyphs[start:end])):
            yield Cell(text, glyphs[start].left, glyphs[end - 1].right)


def _cleaned(text: str) -> str:
    text = text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")  # PDFium gives UTF-16's pairs.
    text = _VARIANT.sub(lambda found: unicodedata.normalize("NFKC", found[0]), text)
    return " ".join(_UNREADABLE.sub("", text).replace("\x02", SOFT_HYPHEN).split())


def _box(layer: Any, index: int, rotation: int) -> tuple[float, float, float]:
    """A character's left and right, and its bottom counted downwards, as the page is shown."""
    box = raw.FS_RECTF()
    raw.FPDFText_GetLooseCharBox(layer, index, box)
    if rotation % 180:
        return (box.bottom, box.top, box.right) if rotation == 90 else (-box.top, -box.bottom, -box.left)
    return (-box.right, -box.left, box.top) if rotation else (box.left, box.right, -box.bottom)


def _size(layer: Any, index: int) -> float:
    matrix = raw.FS_MATRIX()
    raw.FPDFText_GetMatrix(layer, index, matrix)
    return abs(float(raw.FPDFText_GetFontSize(layer, index))) * math.hypot(matrix.c, matrix.d)


def _is_bold(layer: Any, index: int) -> bool:
    name = ctypes.create_string_buffer(128)
    raw.FPDFText_GetFontInfo(layer, index, name, len(name), None)
    return b"bold" in name.value.lower()
