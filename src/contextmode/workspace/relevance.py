"""How likely each part of a known file is to be needed next, from general signs."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from math import log1p
from operator import mul
from typing import NamedTuple

from contextmode.workspace.files import File, Row

_FEWEST_ROWS, _MOST_ROWS, _MOST_FILES = 6, 24, 40
_NAME = re.compile(r"[A-Za-z_]\w{4,}")
_RARE = 6
"""A name that stands in more parts than this does not point to any of them."""


class Part(NamedTuple):
    file: File
    excerpt: int
    rows: range
    score: float


class Signs(NamedTuple):
    """Ages are in messages. They and the counts are logarithms."""

    seen_ago: float
    visited_ago: float
    visits: float
    read_size: float
    file_changed: float
    edited: float
    edit_nearby: float
    opens_file: float
    """Of a file that is being changed: its imports stand there."""
    names_mentioned: float
    file_mentioned: float
    asked_again: float
    """The agent asked for the file again, and was told that it had it already."""


_WEIGHTS = Signs(
    seen_ago=-0.2,
    visited_ago=-0.3,
    visits=0.15,
    read_size=-0.15,
    file_changed=0.2,
    edited=1.0,
    edit_nearby=0.6,
    opens_file=0.3,
    names_mentioned=0.85,
    file_mentioned=0.1,
    asked_again=5.0,
)


def parts(files: Sequence[File], at: int, talk: str) -> list[Part]:
    """The best first. `talk` is what has lately been said and seen."""
    scored = (
        part._replace(score=sum(map(mul, _WEIGHTS, signs))) for part, signs in with_signs(files, at, talk)
    )
    return sorted(scored, key=lambda part: -part.score)


def with_signs(files: Sequence[File], at: int, talk: str) -> Iterator[tuple[Part, Signs]]:
    found = [
        (Part(file, index, span, 0), excerpt.rows[span.start : span.stop])
        for file in files[-_MOST_FILES:]
        for index, excerpt in enumerate(file.excerpts)
        for span in _paragraphs(excerpt.rows)
    ]
    spoken = set(_NAME.findall(talk))
    names = [spoken.intersection(_NAME.findall("\n".join(row.text for row in rows))) for _, rows in found]
    uses = Counter(name for each in names for name in each)
    edits = [max(row.edited for row in rows) for _, rows in found]
    mentioned = {file.path for file in files[-_MOST_FILES:] if posixpath.basename(file.path) in talk}
    for index, (part, rows) in enumerate(found):
        file, newest = part.file, max(rows, key=lambda row: row.seen)
        near = (i for i in range(max(0, index - 2), min(len(found), index + 3)) if found[i][0].file is file)
        yield (
            part,
            Signs(
                seen_ago=log1p(at - newest.seen),
                visited_ago=log1p(at - max((newest.seen, *file.visits))),
                visits=log1p(len(file.visits)),
                read_size=log1p(newest.among),
                file_changed=file.changed is not None,
                edited=edits[index] >= 0,
                edit_nearby=_freshness(max(edits[i] for i in near), at, 40),
                opens_file=file.changed is not None
                and file.excerpts[part.excerpt].start == 1
                and part.rows.start < _MOST_ROWS // 2,
                names_mentioned=log1p(sum(uses[name] <= _RARE for name in names[index])),
                file_mentioned=file.path in mentioned,
                asked_again=_freshness(file.asked_again, at, 400),
            ),
        )


def _freshness(position: int, at: int, half_life: int) -> float:
    return 0 if position < 0 else 1 / (1 + (at - position) / half_life)


def _paragraphs(rows: Sequence[Row]) -> Iterator[range]:
    start = 0
    for stop, row in enumerate(rows, 1):
        length = stop - start
        if stop == len(rows) or length == _MOST_ROWS or (length >= _FEWEST_ROWS and not row.text.strip()):
            yield range(start, stop)
            start = stop
