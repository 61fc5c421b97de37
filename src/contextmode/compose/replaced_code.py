"""Never old code without the new: what stands beside a quotation whose code an edit has since replaced."""

from contextmode.compose.blocks import Block, Line
from contextmode.state.fold import Fold
from contextmode.text.shorten import shorten

_MOST_NEW = 300
"""The tokens of one edit's new text."""


def with_new_code(line: Line, fold: Fold, at: int) -> Line:
    lines: list[Line] = []
    for path, position, _, new in fold.workspace(at).outdating(line.all_words, line.position or 0):
        if fold.expired(position, len(fold.entries)):
            continue
        name, order = fold.label(position), position + len(lines) / 1000
        text = shorten(fold.memory.masked(new, position).strip("\n"), _MOST_NEW, fold.counter, name)
        what = "replaced it with:" if text else "removed it."
        heading = Line(
            "replaced", name, f"{fold.memory.masked(path, position)}: an edit {what}", order, position
        )
        lines.append(heading._replace(code=text))
    return line._replace(beside=(*line.beside, *lines))


def is_outdated(text: str, position: int, fold: Fold, at: int) -> bool:
    return any(fold.workspace(at).outdating(text, position))


def bring_up_to_date(block: Block, fold: Fold, at: int, room: int) -> None:
    """Give each of a block's quotations its new code, or else take it out."""
    if not fold.calls_before(at):
        return
    for line in [line for line in block.lines if line.source and line.position is not None]:
        updated = with_new_code(line, fold, at)
        if line in block.lines and not all(map(block.has, updated.beside[len(line.beside) :])):
            block.remove(line)
            block.add(updated, room)
