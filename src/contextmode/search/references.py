"""Resolves "the first one" or "上一款" to the thing that is meant and the messages about it.

Nothing is read until a message points back, and then only the conversation's opening and its latest
messages, so the cost does not grow with the history.
"""

from collections.abc import Sequence
from typing import NamedTuple

from contextmode.entries import Entry
from contextmode.search.series import Round, Things
from contextmode.text.things import Pointer, pointers

_OPENING_MESSAGES, _LATEST_MESSAGES = 40, 400
_USER_CHARACTERS, _REPLY_CHARACTERS = 400, 3000
_MOST_THINGS, _MOST_POSITIONS = 3, 8


class Reference(NamedTuple):
    subject: str
    positions: tuple[int, ...]
    """The message that names the subject, then the others about it."""


class References:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._entries = entries
        self._read: dict[tuple[int, ...], Round] = {}
        self._last: tuple[str, int, Reference | None] | None = None

    def truncate(self, length: int) -> None:
        self._read = {positions: read for positions, read in self._read.items() if positions[-1] < length}
        self._last = None

    def resolve(self, text: str, position: int) -> Reference | None:
        """What a message at a position points back at, if it does and the earlier messages hold it."""
        if self._last is None or self._last[:2] != (text, position):  # One prompt asks several times.
            words = pointers(text)[:_MOST_THINGS]
            self._last = text, position, self._resolved(words, position) if words else None
        return self._last[2]

    def _resolved(self, words: list[Pointer], position: int) -> Reference | None:
        rounds = self._rounds(min(position, len(self._entries)))
        meant = sorted(filter(None, map(Things(rounds).meant, words)), key=lambda pair: pair[0].source)
        positions = []
        for thing, turns in meant:
            about = [thing.source, *(at for turn in turns for at in rounds[turn].positions)]
            positions += list(dict.fromkeys(about))[: _MOST_POSITIONS // len(meant)]
        subject = ", ".join(dict.fromkeys(thing.name.words for thing, _ in meant))
        return Reference(subject, tuple(dict.fromkeys(positions))) if meant else None

    def _rounds(self, stop: int) -> list[Round]:
        start = stop - _LATEST_MESSAGES
        spans = [range(_OPENING_MESSAGES), range(start, stop)] if start > _OPENING_MESSAGES else [range(stop)]
        groups = [group for span in spans for group in self._grouped(span)]
        self._read = {group: self._read.get(group) or self._round(group) for group in groups}
        return list(self._read.values())

    def _grouped(self, positions: range) -> list[tuple[int, ...]]:
        """The positions of the messages with words, by turn."""
        groups: list[list[int]] = []
        for position in positions:
            view = self._entries[position].view
            if view.role == "user" or (view.text and not groups):
                groups.append([position])
            elif view.role == "assistant" and view.text:
                groups[-1].append(position)
        return list(map(tuple, groups))

    def _round(self, positions: tuple[int, ...]) -> Round:
        asked, *replies = (self._entries[position].view.text[:_REPLY_CHARACTERS] for position in positions)
        return Round(positions, asked[:_USER_CHARACTERS], tuple(replies))
