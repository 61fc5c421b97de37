"""The working files as they are now: the parts most likely to be needed, word for word."""

from collections.abc import Iterator, Sequence

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.sections.standing import holds_rules
from contextmode.compose.stubs import clipped
from contextmode.state.fold import Fold
from contextmode.workspace.files import File, Row
from contextmode.workspace.relevance import Part, parts

_RUN, _NOTE = 12, 14
"""About the tokens around a run of lines, and around a file's path."""
_MOST_MISSES = 20
_TALK, _OF_A_RESULT = 16, 1500
"""How many of the latest messages say what is wanted next, and how many characters of a result."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    chosen = _chosen(front, tokens)
    order = {path: place for place, path in enumerate(front.workspace.files)}
    for path, own in chosen.items():
        file, runs = own[0].file, _runs(own)
        rows = [row for run in runs for row in _rows(run)]
        position = max(row.seen for row in rows)
        words = front.masked(_note(front.fold, file, rows), position)
        note = Line("files", "-", words, order[path], position)
        for place, run in enumerate(runs, 1):
            seen = min(row.seen for row in _rows(run))
            text = front.masked("\n".join(row.text for row in _rows(run)), seen)
            if text.strip():
                yield Line(
                    "files", _place(run), "", order[path] + place / 10_000, seen, beside=(note,), code=text
                )


def working_files(front: FrontBlock) -> list[File]:
    files = front.workspace.files.values()
    return [file for file in files if file.excerpts and not (holds_rules(file.path) and file.was_read)]


def _chosen(front: FrontBlock, tokens: int) -> dict[str, list[Part]]:
    """By path, the best file first."""
    count, misses = front.fold.counter.count, 0
    chosen: dict[str, list[Part]] = {}
    edges: set[tuple[str, int, int]] = set()
    for part in parts(working_files(front), front.cut.at, _talk(front)):
        rows, path = _rows(part), part.file.path
        if all(map(front.in_window, rows)) or not all(map(front.quoter.shows, {row.seen for row in rows})):
            continue
        own = {(path, part.excerpt, part.rows.start), (path, part.excerpt, part.rows.stop)}
        cost = count("".join(f"{row.text}\n" for row in rows)) + _RUN * (1 - len(own & edges))
        cost += 0 if path in chosen else count(_note(front.fold, part.file, rows)) + _NOTE
        if cost <= tokens:
            tokens -= cost
            chosen.setdefault(path, []).append(part)
            edges |= own
        elif (misses := misses + 1) == _MOST_MISSES:
            break
    return chosen


def _talk(front: FrontBlock) -> str:
    """The current request, the open plan, and the latest remarks, calls and short results."""
    fold, at = front.fold, front.cut.at
    opener = fold.opener(at)
    entries = [*fold.entries[max(0, at - _TALK) : at], *([] if opener is None else [fold.entries[opener]])]
    texts = [
        entry.text[:_OF_A_RESULT] if entry.view.role == "tool" else entry.text[:20_000] for entry in entries
    ]
    return "\n".join([*texts, *(item.text for item in front.workspace.plan.items if not item.is_done)])


def _rows(part: Part) -> Sequence[Row]:
    return part.file.excerpts[part.excerpt].rows[part.rows.start : part.rows.stop]


def _runs(own: list[Part]) -> list[Part]:
    runs: list[Part] = []
    for part in sorted(own, key=lambda part: (part.excerpt, part.rows.start)):
        if runs and (runs[-1].excerpt, runs[-1].rows.stop) == (part.excerpt, part.rows.start):
            runs[-1] = part._replace(rows=range(runs[-1].rows.start, part.rows.stop))
        else:
            runs.append(part)
    return runs


def _note(fold: Fold, file: File, rows: Sequence[Row]) -> str:
    note = f"{file.path}, as of {fold.label(max(file.changed or 0, *(row.seen for row in rows)))}"
    if file.doubt and any(row.seen < file.doubt.position for row in rows):
        cause = f"{fold.label(file.doubt.position)}: {clipped(file.doubt.cause, 60)}"
        return f"{note}. It may differ because of {cause}"
    return note


def _place(run: Part) -> str:
    excerpt = run.file.excerpts[run.excerpt]
    if run.file.whole and len(run.rows) == len(excerpt.rows):
        return "all of it:"
    if excerpt.start is None:
        return "a part:"
    first = excerpt.start + run.rows.start
    return f"lines {first}-{first + len(run.rows) - 1}:" if excerpt.exact else f"near line {first}:"
