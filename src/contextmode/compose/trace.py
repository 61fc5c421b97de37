"""Why each message is in or out. A build notes only what it touched; fates are worked out on request."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from contextmode.compose.blocks import Line
from contextmode.compose.sections import SECTIONS
from contextmode.entries import Entry

_PREVIEW = 48
_SYSTEM_FATES = {
    None: ("kept", "the system prompt"),
    True: ("kept", "a system message stays at its place"),
    False: ("left out", "it was for its own turn, or is repeated later"),
}


class Fate(NamedTuple):
    index: int  # type: ignore[assignment]
    id: str | None
    role: str
    tokens: int
    fate: str
    """kept, shortened, summarised, recalled or left out."""
    reason: str
    score: float | None
    preview: str


@dataclass(frozen=True, kw_only=True)
class Trace:
    entries: Sequence[Entry]
    """A list that may grow later, but whose first `length` entries never change."""
    length: int
    inline: Mapping[int, int]
    """The index and tokens of each system message that stood among the messages."""
    reason: str
    sections: Mapping[str, int]
    shown: Mapping[int, bool]
    """The window's positions, and whether each was shortened."""
    notes: Mapping[int, str]
    brought: Collection[int] = ()
    """Those of `shown` that are in front of the cut, and stay because the provider needs them."""
    placed: Mapping[int, bool] = field(default_factory=dict)
    """The indexes of the system messages in mid-conversation, and whether each is sent."""
    lines: Sequence[Line] = ()
    scores: Mapping[int, float] = field(default_factory=dict)
    """The messages that recall wanted, whether or not there was room."""
    searched: bool = False
    summarised: int = 0
    """How many leading messages a model's summary stands for."""
    summary_wanted: int = 0
    """How many leading messages a model's summary should cover, or 0."""
    cache_break: str | None = None
    digest: str | None = None
    """Of the whole prompt, for a model that binds its thinking to it."""

    def fates(self) -> Iterator[Fate]:
        # Of a message's several lines, one that quotes it whole says most.
        lines = sorted(self.lines, key=lambda line: SECTIONS[line.part].fate == "recalled")
        quoted = {line.position: line.part for line in lines}
        position = 0
        for index in range(self.length + len(self.inline)):
            if index in self.inline:
                fate, reason = _SYSTEM_FATES[self.placed.get(index)]
                yield Fate(index, None, "system", self.inline[index], fate, reason, None, "")
                continue
            entry, score = self.entries[position], self.scores.get(position)
            fate, reason = self._fate(position, quoted.get(position))
            reason = f"{reason}; {self.notes[position]}" if position in self.notes else reason
            text = "" if position in self.notes else preview(entry.text)
            yield Fate(
                index,
                entry.record.id,
                entry.view.role,
                entry.tokens,
                fate,
                reason,
                score and round(score, 3),
                text,
            )
            position += 1

    def _fate(self, position: int, part: str | None) -> tuple[str, str]:
        if position in self.brought:
            return "shortened" if self.shown[position] else "kept", "the provider needs it after any cut"
        if position in self.shown:
            if self.shown[position]:
                return "shortened", "it is too long for the room left"
            in_turn = self.entries[position].turn == self.entries[self.length - 1].turn
            return "kept", "it is in the current turn" if in_turn else "it is in the window"
        if part:
            return SECTIONS[part].fate, SECTIONS[part].reason
        if position < self.summarised:
            return "summarised", "the model's summary covers it"
        if position in self.notes:
            return "left out", "it cannot be sent as it is"
        if position in self.scores:
            return "left out", "it matches, but better matches took the room"
        return (
            "left out",
            "it is outside the window" + " and is no good match" * self.searched,
        )


def preview(text: str, length: int = _PREVIEW) -> str:
    """The start of a text on one line, with nothing that a terminal would obey."""
    start = "".join(char if char.isprintable() else " " for char in text[: 2 * length])
    start = " ".join(start.split())
    return start if len(start) <= length and len(text) <= 2 * length else f"{start[: length - 1]}…"
