"""What a step can do to a file. Every tool and command is read as some of these."""

from typing import NamedTuple


class Span(NamedTuple):
    """Consecutive lines of a file."""

    start: int | None
    """The number of the first, if it is known."""
    lines: list[str]


class Read(NamedTuple):
    path: str
    spans: list[Span]
    whole: bool = False
    searched: bool = False
    """Whether a search turned the lines up, and the agent did not ask for the file."""


class Write(NamedTuple):
    path: str
    text: str


class Replace(NamedTuple):
    path: str
    old: str
    new: str
    everywhere: bool = False
    by_line: bool = False
    """Whether `old` is whole lines, as in a patch."""
    after: str = ""
    """A line that stands somewhere above."""


class Splice(NamedTuple):
    """Text in place of `count` lines from a line's number on. With no number it is appended."""

    path: str
    start: int | None
    removes: int
    text: str


class Move(NamedTuple):
    path: str
    to: str


class Delete(NamedTuple):
    path: str


class Overwrite(NamedTuple):
    """A change whose result the log does not show."""

    path: str


class Touch(NamedTuple):
    """A command that may have changed the file, or with no path, any file."""

    path: str
    surely: bool = False
    lines_with: str = ""
    """Where it surely did: what every line that it changed holds. All lines hold the empty text."""


class Run(NamedTuple):
    """A script that is run, and may change the files that it names."""

    path: str


Action = Run | Read | Write | Replace | Splice | Move | Delete | Overwrite | Touch
