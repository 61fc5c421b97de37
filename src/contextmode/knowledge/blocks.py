"""What every reader of a format makes of a document, and what is then cut into passages."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

LONGEST_HEADING = 200


class Block(NamedTuple):
    """A paragraph, a heading, or a table. A text block keeps the space that follows it."""

    text: str
    level: int = 0
    """From 1 to 6 for a heading: the higher, the deeper."""
    header: str = ""
    """Set for a table, whose rows are the lines of `text`."""
    page: int | None = None
    is_code: bool = False

    @property
    def is_prose(self) -> bool:
        return not (self.level or self.header or self.is_code)


def table_blocks(rows: Iterable[Sequence[str]]) -> list[Block]:
    """Rows of a single cell above the header are the table's title."""
    filled = [[cell.replace("|", "\\|") for cell in row] for row in rows if any(row)]
    lines = [f"| {' | '.join(row)} |\n" for row in filled]
    header = next((index for index, row in enumerate(filled[:-1]) if len(set(row)) > 1), len(lines))
    title = Block("".join(lines[:header]))
    return [title, Block("".join(lines[header + 1 :]), header=lines[header])] if lines[header:] else [title]
