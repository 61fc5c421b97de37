"""How many pages a PDF has, and about how much text."""

import io
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from pypdf import PageObject

_SAMPLED_PAGES = 8
_LONGEST_DRAWING = 200_000
"""Bytes of a page's instructions. Reading text takes a few seconds for each megabyte of them."""
_FULL_PAGE = 4000
"""Bytes of text on a page that is not read."""


class Extent(NamedTuple):
    pages: int
    text_bytes: int


def extent_of(document: bytes) -> Extent | None:
    """The text is measured on a few pages, spread evenly. None if the file cannot be read."""
    from pypdf import PdfReader

    try:
        pages = PdfReader(io.BytesIO(document)).pages
        count = min(len(pages), _SAMPLED_PAGES)
        sampled = [pages[(2 * number + 1) * len(pages) // (2 * count)] for number in range(count)]
        return Extent(len(pages), sum(map(_text_bytes, sampled)) * len(pages) // count) if count else None
    except Exception:  # On a damaged file the library raises more than its own errors.
        return None


def _text_bytes(page: "PageObject") -> int:
    drawing = page.get_contents()
    if drawing is not None and len(drawing.get_data()) > _LONGEST_DRAWING:
        return _FULL_PAGE
    return len(page.extract_text().encode(errors="replace"))
