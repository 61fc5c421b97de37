"""A quoted block: its lines, what they cost with their framing, and its text."""

from collections.abc import Iterable, Sequence
from datetime import date
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

from contextmode.compose.sections import SECTIONS, TIMELINE
from contextmode.text.counting import Counter
from contextmode.text.quoting import CLOSE, OPEN, fenced, quoted

_MOST_MISSES, _LEAST_LINE = 10, 4
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_HEADINGS = [*dict.fromkeys(section.heading for section in SECTIONS.values())]
_Frame = str | tuple[str, str]
"""What stands around lines: the block's tags (""), a heading, or a dateline under a heading."""


class Source(NamedTuple):
    """The message that a line quotes. They sort in time order."""

    time: float
    session: str
    """Empty for this conversation."""
    position: int


class Line(NamedTuple):
    part: str
    """One of `SECTIONS`."""
    opening: str
    """Ours: a speaker, a source or a dash."""
    words: str
    """Theirs."""
    order: float
    """Its place within the part."""
    position: int | None = None
    day: date | None = None
    score: float | None = None
    source: Source | None = None
    whole: bool = False
    """Whether it quotes all of its message."""
    beside: tuple["Line", ...] = ()
    """What qualifies or changes it. It is shown only with these."""
    covers: int = 0
    """Of a model's summary, how many leading messages it stands for."""
    code: str = ""
    """What follows the words in a fence, exactly as it is."""
    passage: int | None = None
    """Of a document's line, its index in the request's passages."""
    session: str = ""
    """Of a fact from another session, that session's identity."""

    @property
    def text(self) -> str:
        if self.code:
            return f"{self.opening} {quoted(self.words)}".rstrip() + f"\n{fenced(self.code)}\n"
        return f"{self.opening} {quoted(self.words)}\n"

    @property
    def all_words(self) -> str:
        return self.words + self.code

    @property
    def heading(self) -> str:
        return TIMELINE if self.source else SECTIONS[self.part].heading

    @property
    def dateline(self) -> str:
        if not self.day:
            return ""
        elsewhere = ", another conversation" if self.source and self.source.session else ""
        return f"[{self.day} {_WEEKDAYS[self.day.weekday()]}{elsewhere}]\n"


class Block:
    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._frames: dict[_Frame, int] = {}  # How many lines stand in each.
        self._quotes: dict[tuple[str, int], list[Line]] = {}  # By session and position.
        self.lines: dict[Line, int] = {}
        self.tokens = 0

    def has(self, line: Line) -> bool:
        """Whether the line is there, or one that quotes as much of the same message."""
        if not line.source:
            return line in self.lines
        same = self._same_message(line)
        return bool(same) and any(_covers(each, line) for each in same)

    def quotations_of(self, position: int) -> Sequence[Line]:
        """Of one of this conversation's messages."""
        return self._quotes.get(("", position), ())

    def _same_message(self, line: Line) -> Sequence[Line]:
        return self._quotes.get(line.source[1:], ()) if line.source else ()

    def add(self, line: Line, room: int) -> bool:
        """Add the line and those beside it, if the whole block then takes no more than `room`."""
        if self.has(line) or (self.tokens >= room and not self._same_message(line)):
            return False
        added, parts = [], []
        for each in (line, *line.beside):
            if each is line or not self.has(each):
                # A longer quotation of a message takes the place of a shorter.
                for part in [part for part in self._same_message(each) if _covers(each, part)]:
                    parts.append((part, self.lines[part]))
                    self.remove(part)
                self._put(each, self._counter.count(each.text))
                added.append(each)
            if self.tokens > room:
                for new in added:
                    if new in self.lines:
                        self.remove(new)
                for part, tokens in parts:
                    if part not in added:
                        self._put(part, tokens)
                return False
        return True

    def _put(self, line: Line, tokens: int) -> None:
        frames = _frames(line)
        self.tokens += tokens + self._unused_tokens(frames)
        self.lines[line] = tokens
        if line.source:
            self._quotes.setdefault(line.source[1:], []).append(line)
        for frame in frames:
            self._frames[frame] = self._frames.get(frame, 0) + 1

    def fill(self, lines: Iterable[Line], room: int) -> None:
        """Add the lines that fit, until the block is as good as full."""
        misses = 0
        for line in lines:
            misses += not (self.has(line) or self.add(line, room))
            if misses == _MOST_MISSES or room - self.tokens < _LEAST_LINE:
                break

    def remove(self, line: Line) -> None:
        frames = _frames(line)
        for frame in frames:
            self._frames[frame] -= 1
        if line.source:
            self._quotes[line.source[1:]].remove(line)
        self.tokens -= self.lines.pop(line) + self._unused_tokens(frames)

    def _unused_tokens(self, frames: list[_Frame]) -> int:
        """What those of the frames take that hold no line. While the innermost does, all do."""
        if self._frames.get(frames[-1]):
            return 0
        return sum(_frame_tokens(self._counter, frame) for frame in frames if not self._frames.get(frame))


def rendered(lines: Iterable[Line]) -> str:
    """One block of the lines, or nothing if there are none."""
    texts = []
    for heading, group in groupby(sorted(lines, key=_place), lambda line: line.heading):
        texts.append(f"{heading}\n")
        dateline = ""
        for line in group:
            if line.dateline and line.dateline != dateline:
                texts.append(dateline := line.dateline)
            texts.append(line.text)
    return f"{OPEN}\n{''.join(texts)}{CLOSE}" if texts else ""


def _covers(line: Line, other: Line) -> bool:
    """Of two quotations of one message, whether the first has every piece of the second."""
    if line.whole:
        return True
    words = "".join(line.all_words.split())
    return all(piece in words for piece in "".join(other.all_words.split()).split("…"))


def _place(line: Line) -> tuple[int, tuple[float, str, int], float]:
    return _HEADINGS.index(line.heading), line.source or (0, "", 0), line.order


def _frames(line: Line) -> list[_Frame]:
    heading = line.heading
    return ["", heading, (heading, line.dateline)] if line.day else ["", heading]


@lru_cache(maxsize=4096)
def _frame_tokens(counter: Counter, frame: _Frame) -> int:
    if isinstance(frame, tuple):
        return counter.count(frame[1])
    return counter.count(f"{frame}\n" if frame else f"{OPEN}\n{CLOSE}\n\n")
