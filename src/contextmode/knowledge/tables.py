"""CSV, JSON Lines and sheets as passages: each FAQ entry under its question, or each row of another table."""

import csv
import io
import json
import logging
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import islice, zip_longest
from typing import Any

from contextmode.errors import ContextModeError
from contextmode.knowledge.blocks import LONGEST_HEADING, Block
from contextmode.knowledge.splitting import pieces, split
from contextmode.passages import Passage
from contextmode.text import cues
from contextmode.text.normalise import folded

_Row = list[tuple[str, str]]
"""The names of a row's columns, with their values."""

_DELIMITERS = ",\t;|"
_TITLE_ROWS = 20
_LONGEST_COLUMN_NAME = 80
_DECLARED_DELIMITER = re.compile(r"sep=.\n")
_NUMBER = re.compile(r"-?\d[\d.:-]*")
_log = logging.getLogger("contextmode")


def csv_passages(source: str, text: str) -> list[Passage]:
    text = "\n" + text[6:] if _DECLARED_DELIMITER.match(text) else text
    if not text.strip():
        return []
    delimiter, header_line, header = _header(text)
    if not _can_be_header(header):
        raise ContextModeError(
            f"line {header_line} does not look like a header. Add one, such as: question,answer"
        )
    rows = []
    for line, cells in _cells(text, delimiter, strict=True):
        if line <= header_line or cells == header:
            continue
        if any(cells[len(header) :]):
            raise ContextModeError(
                f"line {line} has more cells than the header's {len(header)}. "
                f"Put double quotes around a value that holds {delimiter!r}."
            )
        rows.append((line, [*zip_longest(header, cells[: len(header)], fillvalue="")]))
    return _passages(source, rows)


def sheet_passages(source: str, cells: list[list[str]]) -> list[Passage]:
    """A sheet is often no plain table, so what stands above its header, or has none, is kept as text."""
    filled = [(line, row) for line, row in enumerate(cells, 1) if any(row)]
    if not filled:
        return []
    top = filled[:_TITLE_ROWS]
    widths = [sum(map(bool, row)) for _, row in top]
    at = max(range(len(top)), key=lambda n: (_is_faq(top[n][1]), min(widths[n], max(widths) // 2 + 1), -n))
    at += _groups_columns(top[at][1], [row for _, row in top[at + 1 :]])
    header = top[at][1]
    is_data = any(_NUMBER.fullmatch(cell) for cell in header) and widths[at] < 3
    if widths[at] < 2 or is_data or not filled[at + 1 :] or not _can_be_header(header):
        at = len(filled)
    notes = (Block(" | ".join(filter(None, row)) + "\n") for _, row in filled[:at])
    rows = ((line, [*zip(header, row, strict=True)]) for line, row in filled[at + 1 :] if row != header)
    return [*split(source, notes), *_passages(source, rows)]


def jsonl_passages(source: str, text: str) -> list[Passage]:
    lines = ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())
    return _passages(source, [(number, _object(number, line)) for number, line in lines])


def _cells(text: str, delimiter: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line on which it starts."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise ContextModeError(f"line {line} is not valid CSV ({error}). Check its double quotes.") from None


def _header(text: str) -> tuple[str, int, list[str]]:
    """The delimiter, and the header's line and cells: the first row that names an FAQ, or is full."""
    choices = []
    for delimiter in _DELIMITERS:
        top = [*islice(_cells(text, delimiter, strict=False), _TITLE_ROWS)]
        widths = [len(cells) for _, cells in top if any(cells)]
        for line, cells in top:
            filled = sum(map(bool, cells))
            fit = (
                _is_faq(cells),
                filled > 1,
                widths.count(len(cells)),
                min(filled, len(cells) // 2 + 1),
                -line,
            )
            choices.append((fit, (delimiter, line, cells)))
    delimiter, line, cells = max(choices, key=lambda choice: choice[0])[1]
    below = [row for row in islice(_cells(text, delimiter, strict=False), _TITLE_ROWS + 2) if row[0] > line]
    if _groups_columns(cells, [row for _, row in below]):
        line, cells = below[0]
    return delimiter, line, cells


def _groups_columns(row: list[str], below: list[list[str]]) -> bool:
    """Whether it is the upper row of a header: it has gaps, over a full row of words, over figures."""
    if len(below) < 2 or all(row[1:]) or _is_faq(row) or not all(below[0]):
        return False
    names, values = (any(map(_NUMBER.fullmatch, cells)) for cells in below[:2])
    return values and not names


def _object(number: int, line: str) -> _Row:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise ContextModeError(f'line {number} is not a JSON object. Put one {{"question": …}} on each line.')
    return [(name.strip(), _shown(item)) for name, item in value.items()]


def _shown(value: Any) -> str:
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return "\n".join(value).strip()
    if value is None or isinstance(value, str):
        return (value or "").strip()
    return json.dumps(value, ensure_ascii=False)


@lru_cache(maxsize=1000)
def _role(column: str) -> str | None:
    name = folded(column[:_LONGEST_COLUMN_NAME]).strip(" :*")
    return next(
        (role for role in ("question", "answer", "category") if name in cues.words("documents", role)), None
    )


def _can_be_header(cells: list[str]) -> bool:
    is_entry = any(len(cell) > _LONGEST_COLUMN_NAME or cell.endswith(("?", "？")) for cell in cells)
    return _is_faq(cells) or not is_entry


def _is_faq(columns: Iterable[str]) -> bool:
    return {"question", "answer"} <= set(map(_role, columns))


def _passages(source: str, rows: Iterable[tuple[int, _Row]]) -> list[Passage]:
    passages: list[Passage] = []
    headings: tuple[str, ...] = ()
    unanswered = []
    for line, row in rows:
        if not any(value for _, value in row):
            continue
        if _is_faq(name for name, _ in row):
            own, text = _entry(row)
            headings = own or headings  # Merged cells leave the question to the first of its rows.
        else:
            headings, text = (), _listed(row)
        if not text:
            unanswered.append(line)
        passages += [Passage(part, source, headings) for piece in pieces(text) if (part := piece.strip())]
    if unanswered:
        _log.warning(
            "%r: left out %d rows with no answer, first on line %d.", source, len(unanswered), unanswered[0]
        )
    return passages


def _entry(row: _Row) -> tuple[tuple[str, ...], str]:
    """An FAQ row's headings and text. Its other columns follow the answer."""
    known: dict[str, str] = {}
    others = []
    for name, value in row:
        if (role := _role(name)) and role not in known:
            known[role] = value
        else:
            others.append((name, value))
    question = " ".join(known["question"].split())
    headings = (known.get("category", ""), question) if question else ()
    parts = (question if len(question) > LONGEST_HEADING else "", known["answer"], _listed(others))
    text = "\n".join(filter(None, parts)) if known["answer"] else ""
    return tuple(heading[:LONGEST_HEADING] for heading in headings if heading), text


def _listed(row: _Row) -> str:
    return "\n".join(
        f"{name[:_LONGEST_COLUMN_NAME]}: {value}" if name else value for name, value in row if value
    )
