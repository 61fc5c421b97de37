"""What is known of one file: excerpts that reads have shown, with every later edit applied.

A file is immutable, and each function returns a new one. Excerpts are matched by their text, because
line numbers shift. In doubt a line is dropped, since a missing line costs only a read.
"""

from collections.abc import Sequence
from typing import NamedTuple

from contextmode.workspace.actions import Read, Replace, Splice
from contextmode.workspace.listings import split

_DISTINCTIVE = 12
"""A line of fewer characters, such as a closing brace, does not say where it stands."""
_AGREEMENT = 0.7
_MOST_EXCERPTS, _MOST_ROWS = 60, 10_000
_NOTICE = 4


class Row(NamedTuple):
    text: str
    seen: int
    """The position of the last step that showed or wrote it."""
    among: int = 0
    """How many lines that step showed."""
    edited: int = -1
    """The position of the last edit that wrote or quoted it."""
    searched: bool = False


class Excerpt(NamedTuple):
    start: int | None
    rows: tuple[Row, ...]
    exact: bool = True
    """False once an edit that we could not place may have moved it."""


class Doubt(NamedTuple):
    position: int
    cause: str


class File(NamedTuple):
    path: str
    excerpts: tuple[Excerpt, ...] = ()
    whole: bool = False
    visits: tuple[int, ...] = ()
    """The positions of the latest steps that read or changed it."""
    changed: int | None = None
    created: bool = False
    was_read: bool = False
    asked_again: int = -1
    """The position of the last read that was answered with a notice in place of the file."""
    deleted: bool = False
    doubt: Doubt | None = None
    """The last thing that may have changed it unseen. It bears on the rows that were seen before it."""

    @property
    def texts(self) -> set[str]:
        return {row.text.strip() for excerpt in self.excerpts for row in excerpt.rows}


def written(file: File, text: str, position: int) -> File:
    lines = split(text)
    rows = tuple(Row(line, position, len(lines)) for line in lines[:_MOST_ROWS])
    return file._replace(
        excerpts=(Excerpt(1, rows),), whole=len(rows) == len(lines), deleted=False, doubt=None
    )


def without_lines(file: File, holding: str, position: int) -> File:
    stale = {row.text.strip() for each in file.excerpts for row in each.rows if holding in row.text}
    excerpts = [part for excerpt in file.excerpts for part in _without(excerpt, stale, position)]
    return file._replace(excerpts=tuple(excerpts[-_MOST_EXCERPTS:]), whole=False)


def is_notice(file: File, read: Read) -> bool:
    """Whether a few lines, such as "unchanged since the last read", stand in place of the file."""
    lines = [line.strip() for span in read.spans for line in span.lines if line.strip()]
    if len(lines) > _NOTICE or read.searched:
        return False
    known = sum(len(excerpt.rows) for excerpt in file.excerpts)
    return known > len(lines) and file.texts.isdisjoint(lines)


def with_read(file: File, read: Read, position: int) -> File:
    among = sum(len(span.lines) for span in read.spans)
    edits = {row.text: row.edited for each in file.excerpts for row in each.rows if row.edited >= 0}
    edits = {text: at for text, at in edits.items() if _is_distinctive(text)}
    if read.whole:
        file = file._replace(excerpts=(), doubt=None)
    for start, lines in () if read.searched and file.whole else read.spans[:_MOST_EXCERPTS]:
        rows = tuple(
            Row(line, position, among, edits.get(line, -1), read.searched) for line in lines[:_MOST_ROWS]
        )
        file = _overlaid(file, Excerpt(start, rows, start is not None)) if rows else file
    return file._replace(
        whole=among <= _MOST_ROWS and (read.whole or file.whole),
        deleted=False,
        was_read=file.was_read or not read.searched,
    )


def with_replacement(file: File, edit: Replace, position: int) -> File:
    places = _places(file, edit)
    if not places:
        return _unplaced(file, edit, position)
    if len(places) > 1 and not edit.everywhere:
        places = [_likeliest(file, edit, places, position)]
    for index in {index for index, _ in places} if edit.everywhere else ():
        file = _everywhere(file, index, edit, position)
    if edit.everywhere:
        return file
    index, offset = places[0]
    text = _text(file.excerpts[index])
    start, end = text.rfind("\n", 0, offset) + 1, text.index("\n", offset + len(edit.old) - 1) + 1
    new = text[start:offset] + edit.new + text[offset + len(edit.old) : end]
    if new and not new.endswith("\n") and end < len(text):  # The next line has been joined to it.
        following = text.index("\n", end) + 1
        new, end = new + text[end:following], following
    first = text.count("\n", 0, start)
    return _spliced(file, index, range(first, first + text.count("\n", start, end)), split(new), position)


def with_splice(file: File, edit: Splice, position: int) -> File:
    lines = split(edit.text)
    for index, excerpt in enumerate(file.excerpts):
        first = len(excerpt.rows) if edit.start is None else edit.start - (excerpt.start or 0)
        is_placed = file.whole if edit.start is None else excerpt.exact and not file.doubt
        if is_placed and 0 <= first <= len(excerpt.rows) - edit.removes:
            return _spliced(file, index, range(first, first + edit.removes), lines, position)
    # Only what stands above the edit is sure to be as it was.
    kept = [
        e
        for e in file.excerpts
        if edit.start is None or (e.exact and (e.start or 0) + len(e.rows) <= edit.start)
    ]
    added = Excerpt(edit.start, _edited_rows(lines, position), edit.start is not None)
    return file._replace(excerpts=(*kept, added), whole=False)


def _is_distinctive(text: str) -> bool:
    return len(text.strip()) >= _DISTINCTIVE


def _text(excerpt: Excerpt) -> str:
    return "".join(f"{row.text}\n" for row in excerpt.rows)


def _edited_rows(lines: Sequence[str], position: int) -> tuple[Row, ...]:
    return tuple(Row(line, position, len(lines), position) for line in lines)


def _places(file: File, edit: Replace) -> list[tuple[int, int]]:
    """Where the old text stands: in which excerpt, and at which character."""
    found: list[tuple[int, int]] = []
    for index, excerpt in enumerate(file.excerpts):
        text, offset = _text(excerpt), -1
        while len(found) < _MOST_EXCERPTS and (offset := text.find(edit.old, offset + 1)) >= 0:
            if not (edit.by_line and offset and text[offset - 1] != "\n"):
                found.append((index, offset))
    return found


def _likeliest(file: File, edit: Replace, places: list[tuple[int, int]], position: int) -> tuple[int, int]:
    """A patch goes down the file, so a hunk is for the first place after its anchor and the hunk before."""
    passed = (-1, 0)
    for index, excerpt in enumerate(file.excerpts if edit.by_line else ()):
        offset = 0
        for row in excerpt.rows:
            if row.edited == position or (edit.after and row.text.strip() == edit.after):
                passed = index, offset
            offset += len(row.text) + 1
    return next((place for place in places if place >= passed), places[0])


def _everywhere(file: File, index: int, edit: Replace, position: int) -> File:
    excerpt = file.excerpts[index]
    known = {row.text: row for row in excerpt.rows}
    lines = split(_text(excerpt).replace(edit.old, edit.new))
    rows = tuple(known.get(line) or Row(line, position, len(lines), position) for line in lines)
    excerpts = [*file.excerpts]
    excerpts[index] = excerpt._replace(rows=rows)
    if edit.old.count("\n") != edit.new.count("\n") and not file.whole:
        excerpts = [each._replace(exact=False) for each in excerpts]
    return file._replace(excerpts=tuple(excerpts))


def _spliced(file: File, index: int, span: range, lines: list[str], position: int) -> File:
    """With other lines in place of some of one excerpt's. The excerpts below move."""
    excerpt, growth = file.excerpts[index], len(lines) - len(span)
    rows = (*excerpt.rows[: span.start], *_edited_rows(lines, position), *excerpt.rows[span.stop :])
    excerpts = []
    for other in file.excerpts:
        if other is excerpt:
            other = excerpt._replace(rows=rows)
        elif growth and excerpt.start is None:
            other = other._replace(exact=False)
        elif other.start is not None and excerpt.start is not None and other.start > excerpt.start:
            other = other._replace(start=max(1, other.start + growth))
        excerpts.append(other)
    return file._replace(excerpts=tuple(excerpts))


def _unplaced(file: File, edit: Replace, position: int) -> File:
    """An edit whose old text we do not hold in full. That text is itself a sight of the file."""
    old, new = split(edit.old), split(edit.new)
    if file.whole:  # So our copy was wrong, or the tool matches loosely.
        file = file._replace(doubt=Doubt(position, "a change that the log does not show"))
    if len(old) > 1:
        file = _overlaid(file, Excerpt(None, _edited_rows(old, position), False))
        if _places(file, edit):
            file, new = with_replacement(file, edit, position), []
    gone = {line.strip() for line in old} - {line.strip() for line in split(edit.new)}
    gone = set(filter(_is_distinctive, gone)) or (gone if file.whole else set())
    excerpts = [part for excerpt in file.excerpts for part in _without(excerpt, gone, position)]
    excerpts += [Excerpt(None, _edited_rows(new, position), False)] * bool(new)
    return file._replace(excerpts=tuple(excerpts[-_MOST_EXCERPTS:]), whole=False)


def _without(excerpt: Excerpt, texts: set[str], position: int) -> list[Excerpt]:
    cuts = [i for i, row in enumerate(excerpt.rows) if row.seen < position and row.text.strip() in texts]
    pairs = zip([-1, *cuts], [*cuts, len(excerpt.rows)], strict=True)
    return [_part(excerpt, a + 1, b) for a, b in pairs if b > a + 1]


def _part(excerpt: Excerpt, first: int, stop: int) -> Excerpt:
    start = None if excerpt.start is None else excerpt.start + first
    return Excerpt(start, excerpt.rows[first:stop], excerpt.exact)


def _overlaid(file: File, new: Excerpt) -> File:
    """With a newer excerpt in place of what it covers, and joined to what is sure to continue it."""
    others: list[Excerpt] = []
    shown = new.rows
    above: tuple[Row, ...] = ()
    below: tuple[Row, ...] = ()
    for old in file.excerpts:
        covered = _covered(old, new)
        if covered is None:
            others.append(old)
            continue
        first, stop, agrees = covered
        head, tail = _part(old, 0, max(0, first)), _part(old, max(0, stop), len(old.rows))
        if agrees and new.start is None and old.start is not None:
            new = new._replace(start=max(1, old.start + first), exact=old.exact)
        adjoins = old.exact and new.exact and not file.doubt
        if agrees and 0 <= first < len(old.rows):
            joins_head = old.rows[first].text == shown[0].text
        else:
            joins_head = adjoins and first == len(old.rows)
        joins_tail = (
            old.rows[stop - 1].text == shown[-1].text
            if agrees and 0 < stop <= len(old.rows)
            else adjoins and not stop
        )
        if head.rows and joins_head and not above:
            above = head.rows
        elif head.rows:
            others.append(head)
        if tail.rows and joins_tail and not below:
            below = tail.rows
        elif tail.rows:
            others.append(tail._replace(exact=False))
    start = None if new.start is None else max(1, new.start - len(above))
    joined = Excerpt(start, (*above, *shown, *below), new.exact)
    excerpts = sorted(
        [*others[-_MOST_EXCERPTS:], joined], key=lambda each: (each.start is None, each.start or 0)
    )
    return file._replace(excerpts=tuple(excerpts), whole=file.whole and not others)


def _covered(old: Excerpt, new: Excerpt) -> tuple[int, int, bool] | None:
    """The old rows that the new excerpt covers or touches, and whether their text shows it."""
    texts = [row.text for row in new.rows]
    numbered = None
    if old.start is not None and new.start is not None:
        first = new.start - old.start
        if first <= len(old.rows) and first + len(texts) >= 0:
            numbered = first, first + len(texts)
            pairs = zip(old.rows[max(0, first) :], texts[max(0, -first) :], strict=False)
            same = [row.text == text for row, text in pairs]
            if same and all(same):
                return *numbered, True
    theirs, ours = _unique([row.text for row in old.rows]), _unique(texts)
    anchors = [(index, ours[text]) for text, index in theirs.items() if text in ours]
    if anchors:
        first, stop = anchors[0][0] - anchors[0][1], anchors[-1][0] + len(texts) - anchors[-1][1]
        known = {text.strip() for text in texts}
        rows = [
            text
            for row in old.rows[max(0, first) : max(0, stop)]
            if _is_distinctive(text := row.text.strip())
        ]
        is_near = (
            old.start is None
            or new.start is None
            or abs(new.start - old.start - first) < len(rows) * 20 * (not old.exact) + 30
        )
        if rows and is_near and sum(text in known for text in rows) >= _AGREEMENT * len(rows):
            return first, stop, True
    return (*numbered, False) if numbered else None


def _unique(texts: list[str]) -> dict[str, int]:
    """The distinctive lines that stand once, each with its index, in order."""
    places: dict[str, int] = {}
    for index, text in enumerate(map(str.strip, texts)):
        places[text] = -1 if text in places else index
    return {text: index for text, index in places.items() if index >= 0 and len(text) >= _DISTINCTIVE}
