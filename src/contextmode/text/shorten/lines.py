"""Text cut in the middle: prose keeps its head and tail, and terminal output its failures too."""

import re
from collections.abc import Iterable
from itertools import islice

from contextmode.text import cues
from contextmode.text.shorten.room import Room

_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*+[ -/]*+[@-~]|\][^\x07\x1b\n]*+(?:\x07|\x1b\\)?|[ -/]*+[0-~])?")
_PARTIAL_WORD = re.compile(r"[\w@./:-]{0,40}", re.ASCII)
_FEWEST_LINES = 8
_FEWEST_CHARACTERS = 120
_MOST_FAILURES = 200


def marker(handle: str, what: str = "") -> str:
    return f"[… {' '.join(filter(None, (what, 'cut', handle)))}]"


def reports_failure(line: str) -> bool:
    """A line that ends as source code does only handles a failure."""
    return cues.found("output", "failure", line) and not line.endswith((";", "{", ","))


def without_escapes(text: str) -> str:
    """Terminal output without its colour and cursor codes."""
    return _ESCAPE.sub("", text)


def shortened_text(text: str, room: Room, handle: str) -> str | None:
    excerpt = Excerpt(text, handle)
    return room.most(excerpt.within, 0, min(len(excerpt.text), room.characters))


class Excerpt:
    """A text, read once so that it can be cut to many sizes."""

    def __init__(self, text: str, handle: str) -> None:
        self.handle = handle
        self.lines = without_escapes(text).split("\n")
        if "\r" in text:  # A progress bar redraws its line: the last drawing is what was seen.
            self.lines = [line.rstrip("\r").rpartition("\r")[2] for line in self.lines]
        self.text = "\n".join(self.lines)
        self.failures = self._failures() if len(self.lines) >= _FEWEST_LINES else []

    def within(self, size: int) -> str:
        """About `size` characters of the text, and a marker."""
        if size >= len(self.text):
            return f"{self.text}\n{marker(self.handle, 'escape codes')}"
        if len(self.lines) >= _FEWEST_LINES and (size >= _FEWEST_CHARACTERS or (size and self.failures)):
            return self._by_line(size)
        return _ends(self.text, size, marker(self.handle))

    def _failures(self) -> list[int]:
        """Lines that report a failure, each wording once: the first, the last, then the rest."""
        first = {line: i for i, line in reversed([*enumerate(self.lines)])}
        found = sorted(i for line, i in first.items() if reports_failure(line))
        return [*islice(dict.fromkeys(found[:1] + found[-1:] + found), _MOST_FAILURES)]

    def _by_line(self, size: int) -> str:
        kept: dict[int, str] = {}
        last = len(self.lines) - 1
        left = size - self._take(self.failures, size // 2, kept)
        left -= self._take(range(last, -1, -1), left * 2 // 5, kept)
        self._take(range(last + 1), left, kept)
        shown, gaps, expected = [], 0, 0
        for i in [*sorted(kept), last + 1]:
            if i > expected:
                shown.append("…" if gaps else marker(self.handle, f"{last + 1 - len(kept):,} lines"))
                gaps += 1
            if i in kept:
                shown.append(kept[i])
            expected = i + 1
        return "\n".join(shown if gaps else [*shown, marker(self.handle)])

    def _take(self, order: Iterable[int], size: int, kept: dict[int, str]) -> int:
        """Keep lines in an order until `size` characters are used, and return how many were."""
        used = 0
        for i in order:
            if i in kept:
                continue
            line, left = self.lines[i], size - used
            if len(line) >= left:
                if left > size // 2 and left >= 20:  # A long line is cut rather than skipped.
                    kept[i] = _ends(line, left, "…")
                    return size
                break
            kept[i] = line
            used += len(line) + 1
        return used


def _ends(text: str, size: int, middle: str) -> str:
    """The head and tail. Neither ends inside a word, where half an id would pass for a whole one."""
    head_end, tail_start = size - size // 3, len(text) - size // 3
    head, tail = text[:head_end], text[tail_start:]
    if _word_length(text[head_end : head_end + 1]):
        head = head[: len(head) - _word_length(head[:-41:-1])]
    if _word_length(text[tail_start - 1 : tail_start]):
        tail = tail[_word_length(tail) :]
    return " ".join(filter(None, (head.rstrip(), middle, tail.lstrip())))


def _word_length(text: str) -> int:
    match = _PARTIAL_WORD.match(text)
    return match.end() if match else 0
