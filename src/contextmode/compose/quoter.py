"""Turns what was said into lines, each with those that must stand beside it."""

from collections.abc import Iterable
from datetime import UTC, date, datetime, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

from contextmode.compose.blocks import Line, Source
from contextmode.memory.across_sessions import Memory, Remembered
from contextmode.memory.quotations import USUAL, Quotation, Quotations, says_nothing
from contextmode.memory.talk import Said
from contextmode.state.fold import Fold
from contextmode.text.quoting import label

_ROLES = ("system", "developer", "user", "assistant", "tool")
_SHORT = 60
"""A message of up to this many tokens is quoted whole where only a sentence of it is wanted."""


class Quoter:
    """As things stood at length `at`. The messages from `sent` on follow the block, and need no quoting."""

    def __init__(
        self, fold: Fold, at: int, timezone: str, memory: Memory | None = None, sent: int | None = None
    ) -> None:
        self.fold = fold
        self.at = at
        self._sent = at if sent is None else sent
        self._changes = memory.changes if memory else {}
        self._quotations = Quotations(fold.memory, at)
        self._zone: tzinfo = UTC if timezone == "UTC" else ZoneInfo(timezone)

    def day(self, time: datetime | None) -> date | None:
        return time.astimezone(self._zone).date() if time else None

    def safe(self, words: str, position: int) -> str:
        """The words, with replaced values marked and forgotten ones masked."""
        return self._quotations.safe(words, position)

    def shows(self, position: int) -> bool:
        return not (self.fold.expiring and self.fold.expired(position, len(self.fold.entries)))

    def source(self, position: int) -> Source:
        return Source(self.fold.entries[position].time, "", position)

    def alone(self, part: str, position: int) -> Line:
        """A whole message, with its speaker and day."""
        return self._line(
            part, Quotation(position, self.safe(self.fold.entries[position].text, position), True)
        )

    def whole(self, part: str, position: int) -> Line:
        return self.qualified(self.alone(part, position))

    def lasting(self, part: str, position: int, longest: int = USUAL) -> Line:
        """A user's message, or if it is long the part that lasts."""
        said = self.fold.memory.talk.said_at(position)
        assert said is not None
        return self.qualified(self._line(part, self._quotations.of(said, longest)))

    def sentence(self, part: str, position: int, words: str) -> Line:
        """One sentence of a message, or all of a short one."""
        entry, said = self.fold.entries[position], self.fold.memory.talk.said_at(position)
        if words == entry.text or (said and entry.tokens <= _SHORT):
            return self.whole(part, position)
        start = entry.text.find(words)
        if said and not said.is_plain:
            quotation = self._quotations.part(said, [words])
        else:
            before, after = "… " * (start > 0), " …" * (not entry.text.rstrip().endswith(words))
            quotation = Quotation(position, f"{before}{self.safe(words, position)}{after}", False)
        return self.qualified(self._line(part, quotation)._replace(order=start))

    def qualified(self, line: Line) -> Line:
        """The line with whatever qualifies or changes its message."""
        if line.position is None:
            return line
        found = [*self._quotations.beside(line.position, line.words, self.fold.history.index)]
        if not (found or self._changes):
            return line
        elsewhere = (self._remembered(each) for each in self._changes.get(line.position, ()))
        return line._replace(beside=(*self._lines(line.part, found), *elsewhere))

    def changes(self, part: str, messages: Iterable[Said]) -> list[Line]:
        """What some of the user's messages change, each with what changed it in turn."""
        return [*map(self.qualified, self._lines(part, map(self._quotations.change, messages)))]

    def remembered(self, said: Remembered) -> Line:
        """A quotation from another session."""
        return self._remembered(said)._replace(beside=self.beside(said))

    def beside(self, said: Remembered) -> tuple[Line, ...]:
        talk = self.fold.memory.talk
        here = (
            self._quotations.of(each) for p in said.changed_here if p < self.at and (each := talk.said_at(p))
        )
        return (*map(self._remembered, said.beside), *self._lines("memory", here))

    def _lines(self, part: str, quotations: Iterable[Quotation]) -> list[Line]:
        unsent = (each for each in quotations if each.position < self._sent and self.shows(each.position))
        return [self._line(part, each) for each in unsent if not says_nothing(each.words)]

    def _line(self, part: str, quotation: Quotation) -> Line:
        position, words, whole = quotation
        entry = self.fold.entries[position]
        opening, day = speaker(entry.view.role, entry.view.name), self.day(entry.record.created_at)
        return Line(part, opening, words, 0, position, day, source=self.source(position), whole=whole)

    def _remembered(self, said: Remembered) -> Line:
        role = said.speaker if said.speaker in ("assistant", "tool") else "user"
        source = Source(said.created_at.timestamp() if said.created_at else 0, said.session, said.position)
        day = self.day(said.created_at)
        return Line(
            "memory", speaker(role, said.speaker), said.text, 0, None, day, said.score, source, said.whole
        )


@lru_cache(maxsize=1024)
def speaker(role: str, name: str | None = None) -> str:
    """How an entry opens. No name can pass for a role."""
    name = label(name or "")
    if role == "tool":
        return f"tool {name}:" if name else "tool:"
    return f"{name if name and name.casefold().split()[0] not in _ROLES else role}:"
