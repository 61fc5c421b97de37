"""Which of the application's items fit a room: by priority, then by what bears on the current message."""

from collections import Counter as Tally
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from math import log
from typing import NamedTuple

from contextmode.compose.blocks import Line
from contextmode.compose.context_items import PRIORITIES, ContextItem
from contextmode.text.counting import Counter
from contextmode.text.terms import terms

_SHORT, _LONG = 200, 600
"""In characters. A chunk ends at a blank line between the two, or else at the next line's end."""
_WHOLE = 0.7
"""How much of the room may go to items that are shown whole, while others of their priority wait."""
_NEIGHBOUR, _ITEM, _ENDS, _NAME, _HINT = 0.5, 0.15, 0.2, 2, 0.3
_MOST_READ = 4000
_MOST_NAMED = 20


class _Chunk(NamedTuple):
    text: str
    first: int
    last: int
    """Its lines, counted from 1."""


def line_of(item: ContextItem, order: float, note: str = "", text: str | None = None) -> Line:
    text = item.text if text is None else text
    if not (item.name or note) and [text] == text.strip().splitlines():
        return Line("context", "-", text, order)
    words = " ".join(f"{item.name} {note and f'({note})'}".split())
    return Line("context", "-", words and f"{words}:", order, code=text.removesuffix("\n"))


def fitted_items(
    items: Sequence[ContextItem], sizes: Sequence[int], question: str, room: int, counter: Counter
) -> list[list[Line]]:
    """For each item its lines: one if it is whole, one for each part, or none. `sizes` are of whole ones."""
    chunks = [[*_chunks(item.text)] for item in items]
    scores = _scores(items, chunks, question)
    lines: list[list[Line]] = [[] for _ in items]
    for priority in PRIORITIES:
        tier = [i for i, item in enumerate(items) if item.priority == priority]
        limit = room if sum(sizes[i] for i in tier) <= room else int(_WHOLE * room)
        best = max((max(scores[i]) for i in tier), default=0)
        for i in sorted(tier, key=lambda i: -max(scores[i])):
            # An item that is far less to the point must not crowd out the parts of a large one that is.
            wanted = limit == room or 2 * max(scores[i]) >= best or 10 * sizes[i] <= room
            if wanted and sizes[i] <= limit:
                lines[i], room, limit = [line_of(items[i], i)], room - sizes[i], limit - sizes[i]
        rest = {i: scores[i] for i in tier if not lines[i]}
        for i, taken in _best_chunks(items, chunks, rest, room, counter).items():
            lines[i] = [*_parts(items[i], i, chunks[i], taken)]
            room -= sum(counter.count(line.text) for line in lines[i])
    return lines


def left_out(names: Sequence[str], order: int, room: int, counter: Counter) -> list[Line]:
    """So that the model does not take a file for closed, or a terminal for empty."""
    for count in range(min(len(names), _MOST_NAMED), -1, -1) if names else ():
        listed = [*names[:count], *[f"{len(names) - count} more"] * (count < len(names))]
        line = Line("context", "-", " ".join(f"No room for: {', '.join(listed)}".split()), order)
        if counter.count(line.text) <= room:
            return [line]
    return []


def _chunks(text: str) -> Iterator[_Chunk]:
    start, first = 0, 1
    while start < len(text):
        blank = text.find("\n\n", start + _SHORT, start + _LONG)
        end = blank + 2 if blank >= 0 else text.find("\n", start + _LONG, start + 2 * _LONG) + 1
        chunk = text[start : end or start + 2 * _LONG]
        yield _Chunk(chunk, first, first + chunk.count("\n", 0, -1))
        start, first = start + len(chunk), first + chunk.count("\n")


def _scores(items: Sequence[ContextItem], chunks: list[list[_Chunk]], question: str) -> list[list[float]]:
    """Matches with the question, and less so with the items of high priority, such as a selection."""
    asked = set(terms(question[:_MOST_READ]))
    hints = {term for item in items if item.priority == "high" for term in terms(item.text[-_MOST_READ:])}
    wanted = asked | hints
    found = [[wanted.intersection(terms(chunk.text)) for chunk in some] for some in chunks]
    uses, count = Tally(term for some in found for each in some for term in each), sum(map(len, chunks))
    rarity = {term: log((1 + count) / (0.5 + uses[term])) for term in wanted}

    def worth(matched: set[str], item: ContextItem) -> float:
        hint = 0 if item.priority == "high" else _HINT
        return sum(rarity[term] * (1 if term in asked else hint) for term in sorted(matched))

    scores = []
    for item, some in zip(items, found, strict=True):
        own = [0, *(worth(matched, item) for matched in some), 0]
        base = _ITEM * max(own) + _NAME * worth(wanted.intersection(terms(item.name)), item)
        # A file's start says what it is, and a terminal's end how things stand.
        scores.append(
            [
                base
                + own[k]
                + _NEIGHBOUR * max(own[k - 1], own[k + 1])
                + _ENDS / min(k + 0.5, len(own) - k - 1)
                for k in range(1, len(own) - 1)
            ]
        )
    return scores


def _best_chunks(
    items: Sequence[ContextItem],
    chunks: list[list[_Chunk]],
    scores: Mapping[int, list[float]],
    room: int,
    counter: Counter,
) -> dict[int, set[int]]:
    taken: dict[int, set[int]] = {}
    misses = 0
    for _, i, k in sorted((-score, i, k) for i, some in scores.items() for k, score in enumerate(some)):
        last = chunks[i][-1].last
        frame = counter.count(line_of(items[i], i, _note(last, last, last), "…").text)
        joined = len(taken.get(i, set()) & {k - 1, k + 1})
        if (cost := counter.count(chunks[i][k].text) + frame * (1 - joined)) <= room:
            taken.setdefault(i, set()).add(k)
            room -= cost
        elif (misses := misses + 1) == 20:
            break
    return taken


def _parts(item: ContextItem, order: int, chunks: list[_Chunk], taken: set[int]) -> Iterator[Line]:
    if len(taken) == len(chunks):
        yield line_of(item, order)
        return
    for is_taken, group in groupby(range(len(chunks)), taken.__contains__):
        if is_taken:
            start, *_, end = [*group] * 2
            text = "".join(chunk.text for chunk in chunks[start : end + 1])
            note = _note(chunks[start].first, chunks[end].last, chunks[-1].last)
            yield line_of(item, order + start / len(chunks), note, text)


def _note(first: int, last: int, count: int) -> str:
    return f"only from lines {first}-{last} of {count}"
