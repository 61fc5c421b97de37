"""A workbook as passages: each visible sheet is read as a CSV file is, under the sheet's name."""

import io
import re
import zipfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from functools import reduce

from python_calamine import CalamineSheet, CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from contextmode.errors import ContextModeError
from contextmode.knowledge.blocks import LONGEST_HEADING
from contextmode.knowledge.office.archives import checked_archive, encrypted, is_compound_file
from contextmode.knowledge.tables import sheet_passages
from contextmode.passages import Passage

_MOST_MARKUP = 200_000_000
_MOST_CELLS = 5_000_000
_MOST_TEXT = 200_000_000
"""In bytes. The file holds a text once, however many cells show it, but the library copies it for each."""
_FILLED_CELL = re.compile(rb"""\sr=["']([A-Za-z]{1,7})(\d{1,10})["'][^<>]{0,200}(?<!/)>""")
_SHARED_TEXT = re.compile(rb"<(?:\w{1,20}:)?si[\s/>]")
_TEXT_CELL = re.compile(rb"""\st=["']s["'][^<>]{0,200}>\s{0,200}<(?:\w{1,20}:)?v>(\d{1,10})""")


def read(source: str, data: bytes) -> list[Passage]:
    if not is_compound_file(data):
        _check_extent(checked_archive(data, _MOST_MARKUP))
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    except PasswordError:
        raise encrypted() from None
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets, cells = {}, 0
    for name in names:
        sheet = book.get_sheet_by_name(name)
        _check_cells(cells := cells + sheet.height * sheet.width)
        if found := sheet_passages(source, [*_rows(sheet)]):
            sheets[name[:LONGEST_HEADING]] = found
    return [
        replace(passage, headings=(name, *passage.headings)) if len(sheets) > 1 else passage
        for name, passages in sheets.items()
        for passage in passages
    ]


def _check_extent(archive: zipfile.ZipFile) -> None:
    """The library sets memory aside for a sheet's whole rectangle, and ends the process if there is none."""
    if "mimetype" in archive.namelist() or "xl/workbook.bin" in archive.namelist():
        raise zipfile.BadZipFile("it is another kind of workbook")
    texts = b"".join(archive.read(name) for name in archive.namelist() if "sharedstrings" in name.lower())
    sizes = dict(enumerate(map(len, _SHARED_TEXT.split(texts)[1:])))
    cells = shown = 0
    for part in archive.infolist():
        if b"sheetData" in (markup := archive.read(part)):
            columns, height = set(), 0
            for found in _FILLED_CELL.finditer(markup):
                columns.add(found[1])
                height = max(height, int(found[2]))
            _check_cells(cells := cells + height * max(map(_column_number, columns), default=0))
            shown += sum(sizes.get(int(found[1]), 0) for found in _TEXT_CELL.finditer(markup))
    if shown > _MOST_TEXT:
        raise ContextModeError(f"Its cells show over {_MOST_TEXT // 10**6} MB of text, the limit. Split it.")


def _column_number(letters: bytes) -> int:
    return reduce(lambda number, letter: 26 * number + letter - ord("A") + 1, letters.upper(), 0)


def _check_cells(cells: int) -> None:
    if cells > _MOST_CELLS:
        raise ContextModeError(
            f"Its sheets span {cells:,} cells, and the limit is {_MOST_CELLS:,}. "
            "Split it, or delete stray cells far from the table."
        )


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """From the sheet's first row on. A cell that is merged downwards is repeated in each of its rows."""
    reaches = {start: end[0] for start, end in sheet.merged_cell_ranges or ()}
    merged: dict[int, tuple[int, str]] = {}
    for number, values in enumerate(sheet.to_python(skip_empty_area=False) if sheet.height else ()):
        row = [*map(_shown, values)]
        for column, text in enumerate(row if reaches else ()):
            if (number, column) in reaches:
                merged[column] = reaches[number, column], text
            elif column in merged and merged[column][0] >= number:
                row[column] = text or merged[column][1]
        yield row


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, float):
        return f"{value:.15g}"  # As many digits as Excel keeps: 0.1 + 0.2 shows as 0.3, and 5.0 as 5.
    if isinstance(value, datetime | time):
        return value.isoformat(timespec="seconds" if value.second else "minutes").replace("T", " ")
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value).total_seconds()), 60)
        return f"{'-' * (value < timedelta())}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).replace("\r\n", "\n").strip()
