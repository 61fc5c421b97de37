"""Finding the numbered sections and clauses in text that has no markup for them.

A short numbered line is a heading. A numbered paragraph gets its number as a heading, and stays whole.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from contextmode.knowledge.blocks import Block
from contextmode.knowledge.numbering import KINDS, Number, opening
from contextmode.text import cues

_BELOW_MARKUP = 7
"""The level of the widest such section: below every heading of Markdown or HTML."""
_LONGEST_TITLE, _READ = 150, 40
_MOST_SKIPPED = 3
_CLAUSE = 120
"""The mean length from which paragraphs that are numbered 1, 2, 3 are clauses, and not a list."""
_AFTER_NUMBER = re.compile(r"(?:\.[^\s\d]\S{0,30}|\(\w{1,4}\))?[.:)：、．*_]{0,3}(?P<space>\s*)(?:[-–—] )?")
_SUBHEADING = re.compile(r"[（(][一二三四五六七八九十]+[）)]")
_BRACKETED = Number("", ())


class _Opening(NamedTuple):
    block: int
    line: int
    number: Number
    heading: str
    is_title: bool
    """Whether the heading is all of the line."""


def with_clauses(blocks: Iterable[Block]) -> Iterator[Block]:
    """The blocks, with a heading wherever a numbered section opens."""
    blocks = list(blocks)
    lines = [block.text.splitlines(keepends=True) if block.is_prose else [] for block in blocks]
    openings: dict[int, list[_Opening]] = {}
    for each in _in_sequence([*_candidates(lines)], lines):
        openings.setdefault(each.block, []).append(each)
    path: list[_Opening] = []
    for index, block in enumerate(blocks):
        if block.level:
            path = []
        start = 0
        for each in openings.get(index, ()):
            if path and path[-1].number == each.number != _BRACKETED and not _is_sibling(path[-1], each):
                continue  # 7.2(b) goes on with 7.2.
            yield block._replace(text="".join(lines[index][start : each.line]))
            path = _entered(path, each)
            yield Block(path[-1].heading, _BELOW_MARKUP + len(path), page=block.page)
            start = each.line + (each.is_title and path[-1] is each)
        yield block._replace(text="".join(lines[index][start:])) if index in openings else block


def _candidates(lines: Sequence[list[str]]) -> Iterator[_Opening]:
    for block, own in enumerate(lines):
        for at, line in enumerate(map(str.strip, own)):
            if found := opening(line[:_READ]):
                before, after = own[at - 1].strip() if at else "", "".join(own[at + 1 : at + 2])
                if heading := _heading(line, *found, before, after):
                    yield _Opening(block, at, found[0], *heading)
            elif _SUBHEADING.match(line) and _is_title(line):
                yield _Opening(block, at, _BRACKETED, line, True)


def _heading(line: str, number: Number, end: int, before: str, after: str) -> tuple[str, bool] | None:
    """None where the number only opens a sentence, or a wrapped line of one."""
    gap = _AFTER_NUMBER.match(line, end)
    assert gap
    rest = line[gap.end() :]
    is_wrapped = len(before) > _READ and before[-1].islower() and not before.endswith((" and", " or"))
    if rest[:1].islower() or rest.startswith((",", "%", "，")) or (is_wrapped and number.kind):
        return None
    is_set_off = gap["space"] or "、" in gap[0] or not rest
    if _is_title(rest) and not after[:1].islower() and (is_set_off or (number.kind and not rest.isascii())):
        return line.strip("*_"), True
    return (line[:end].strip("*_\u200e"), False) if is_set_off else None


def _is_title(text: str) -> bool:
    is_short = len(text.encode(errors="replace")) <= _LONGEST_TITLE
    return is_short and not cues.pattern("documents", "sentence").search(text)


def _in_sequence(found: list[_Opening], lines: Sequence[list[str]]) -> Iterator[_Opening]:
    """A bare number may be an amount or an item of a list. A section's fits with its neighbours."""
    plain = [each for each in found if not each.number.kind and each.heading[0].isdigit()]
    dotted = [each for each in plain if len(each.number.parts) > 1]
    single = [each for each in plain if len(each.number.parts) == 1]
    sure = {each for a, b in pairwise(dotted) if _follows(a.number, b.number) for each in (a, b)}
    sure |= {each for a, b in pairwise(found) if b.number.is_within(a.number) for each in (a, b)}
    for a, b in reversed([*pairwise(single)]):  # A title, and then paragraphs under its number alone.
        if b in sure and a.number == b.number:
            sure.add(a)
    if len(single) > 1 and all(_follows(a.number, b.number) for a, b in pairwise(single)):
        stand_apart = all(len("".join(lines[each.block]).strip().splitlines()) == 1 for each in single)
        are_titles = all(each.is_title for each in single) and not any(
            b.block - a.block <= stand_apart and b.line - a.line <= 1 for a, b in pairwise(single)
        )
        if are_titles or sum(len(lines[each.block][each.line]) for each in single) >= _CLAUSE * len(single):
            sure.update(single)
    sure.update(_between_chapters(plain, sure))
    doubtful = set(plain) - sure
    return (each for each in found if each not in doubtful)


def _between_chapters(plain: list[_Opening], sure: set[_Opening]) -> Iterator[_Opening]:
    """A chapter without numbered sections, such as a "2. Scope" after 1.4 and in front of 3.1."""
    latest, waiting = "", None
    for each in plain:
        first = each.number.parts[0]
        if each in sure:
            if waiting and first not in (latest, waiting.number.parts[0]):
                yield waiting
            latest, waiting = first, None
        elif each.is_title and latest.isdigit() and each.number.parts == (str(int(latest) + 1),):
            waiting = each
    if waiting and waiting.heading.isupper():
        yield waiting


def _follows(before: Number, after: Number) -> bool:
    if before.parts == after.parts:
        return len(after.parts) > 1
    for at, (old, new) in enumerate(zip(before.parts, after.parts, strict=False)):
        if old != new:
            step = int(new.rstrip("abcdefghijklmnopqrstuvwxyz")) - int(
                old.rstrip("abcdefghijklmnopqrstuvwxyz")
            )
            return 0 <= step <= _MOST_SKIPPED and set(after.parts[at + 1 :]) <= {"0", "1"}
    return True


def _is_sibling(open: _Opening, new: _Opening) -> bool:
    """Whether the same number heads another section, as in a table of contents and then the text."""
    return new.is_title and new.heading == open.heading


def _entered(path: list[_Opening], new: _Opening) -> list[_Opening]:
    """The open sections, once a new one begins."""
    for depth in reversed(range(len(path))):
        if path[depth].number == new.number != _BRACKETED and not new.is_title:
            return path[: depth + 1]
        if path[depth].number.parts and new.number.is_within(path[depth].number):
            return [*path[: depth + 1], new]
    return [*path[: next((at for at, each in enumerate(path) if _closes(new, each)), len(path))], new]


def _closes(new: _Opening, old: _Opening) -> bool:
    a, b = new.number, old.number
    if a.kind and b.kind:
        return KINDS.index(a.kind.replace("appendix", "part")) <= KINDS.index(
            b.kind.replace("appendix", "chapter")
        )
    if a.kind:
        return a.kind != "article" or old.heading[0].isdigit() or b == _BRACKETED
    is_alike = (
        not b.kind and new.heading[0].isdigit() == old.heading[0].isdigit() and bool(a.parts) == bool(b.parts)
    )
    return is_alike or (len(a.parts) > 1 and b.kind in ("section", "article") and len(b.parts) > 1)
