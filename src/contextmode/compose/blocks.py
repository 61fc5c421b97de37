"""A quoted block: its lines, what they cost with their framing, and its text."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from itertools import groupby
from typing import NamedTuple
from zoneinfo import ZoneInfo

from contextmode.compose.sections import SECTIONS
from contextmode.state.fold import Fold
from contextmode.text.counting import Counter
from contextmode.text.quoting import CLOSE, OPEN, label, quoted

_MOST_MISSES, _LEAST_LINE = 10, 4
_ROLES = ("system", "developer", "user", "assistant", "tool")
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_Frame = str | tuple[str, date]
"""What stands around lines: the block's tags (""), a part's heading, or a date within a part."""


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
    source_words: str = ""
    """The part of `words` that a message said, where that is not all of them."""
    covers: int = 0
    """Of a model's summary, how many leading messages it stands for."""

    @property
    def text(self) -> str:
        return f"{self.opening} {quoted(self.words)}\n"


class Block:
    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._frames: dict[_Frame, int] = {}  # How many lines stand in each.
        self.lines: dict[Line, int] = {}
        self.tokens = 0

    def add(self, line: Line, room: int, instead: Line | None = None) -> bool:
        """Add the line, perhaps in another's place, if the whole block then takes no more than `room`."""
        room += self.lines[instead] if instead else 0
        if line in self.lines or self.tokens >= room:
            return False
        own, frames = self._counter.count(line.text), _frames(line)
        cost = own + self._unused_tokens(frames)
        if self.tokens + cost > room:
            return False
        self.lines[line] = own
        for frame in frames:
            self._frames[frame] = self._frames.get(frame, 0) + 1
        self.tokens += cost
        if instead:
            self.remove(instead)
        return True

    def fill(self, lines: Iterable[Line], room: int) -> None:
        """Add the lines that fit, until the block is as good as full."""
        misses = 0
        for line in lines:
            misses += not (line in self.lines or self.add(line, room))
            if misses == _MOST_MISSES or room - self.tokens < _LEAST_LINE:
                break

    def remove(self, line: Line) -> None:
        frames = _frames(line)
        for frame in frames:
            self._frames[frame] -= 1
        self.tokens -= self.lines.pop(line) + self._unused_tokens(frames)

    def _unused_tokens(self, frames: list[_Frame]) -> int:
        """What those of the frames take that hold no line. While the innermost does, all do."""
        if self._frames.get(frames[-1]):
            return 0
        return sum(_frame_tokens(self._counter, frame) for frame in frames if not self._frames.get(frame))


def rendered(lines: Iterable[Line]) -> str:
    """One block of the lines, or nothing if there are none."""
    parts = list(SECTIONS)
    texts = []
    for part, group in groupby(sorted(lines, key=lambda x: (parts.index(x.part), x.order)), lambda x: x.part):
        texts.append(f"{SECTIONS[part].heading}\n")
        day = None
        for line in group:
            if line.day and line.day != day:
                texts.append(_dateline(day := line.day))
            texts.append(line.text)
    return f"{OPEN}\n{''.join(texts)}{CLOSE}" if texts else ""


class Quoter:
    """Turns what was said into lines, as things stood at one length of the conversation."""

    def __init__(self, fold: Fold, at: int, timezone: str) -> None:
        self.fold = fold
        self.at = at
        self._zone: tzinfo = UTC if timezone == "UTC" else ZoneInfo(timezone)

    def day(self, time: datetime | None) -> date | None:
        return time.astimezone(self._zone).date() if time else None

    def safe(self, words: str, position: int) -> str:
        """The words, with replaced values marked and forgotten ones masked."""
        return self.fold.slots.marked(self.fold.slots.masked(words, position), position, self.at)

    def line(self, part: str, position: int, words: str | None = None, score: float | None = None) -> Line:
        """A message, or some words of it that are already safe, with its speaker and day."""
        entry = self.fold.entries[position]
        if words is None:
            words = self.safe(entry.text, position)
        opening = speaker(entry.view.role, entry.view.name)
        return Line(part, opening, words, position, position, self.day(entry.record.created_at), score)

    def shows(self, position: int) -> bool:
        return not self.fold.expired(position, len(self.fold.entries))


@lru_cache(maxsize=1024)
def speaker(role: str, name: str | None = None) -> str:
    """How an entry opens. No name can pass for a role."""
    name = label(name or "")
    if role == "tool":
        return f"tool {name}:" if name else "tool:"
    return f"{name if name and name.casefold().split()[0] not in _ROLES else role}:"


def _frames(line: Line) -> list[_Frame]:
    return ["", line.part, (line.part, line.day)] if line.day else ["", line.part]


def _dateline(day: date) -> str:
    return f"[{day} {_WEEKDAYS[day.weekday()]}]\n"


@lru_cache(maxsize=4096)
def _frame_tokens(counter: Counter, frame: _Frame) -> int:
    if isinstance(frame, tuple):
        return counter.count(_dateline(frame[1]))
    return counter.count(f"{SECTIONS[frame].heading}\n" if frame else f"{OPEN}\n{CLOSE}\n\n")
