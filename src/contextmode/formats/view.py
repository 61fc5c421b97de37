"""The neutral view of a message, which is all that the core reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]
Part = Literal["text", "arguments", "result", "reasoning"]
Edit = Callable[[Part, str], str]

ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    name: str
    arguments: str
    """JSON text."""


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str


@dataclass(frozen=True, slots=True)
class Media:
    """An image, audio clip or file, without its payload."""

    kind: str
    width: int | None = None
    height: int | None = None
    detail: str | None = None
    size: int = 0


class View(NamedTuple):  # Made for every message, and a frozen dataclass takes five times as long to make.
    role: Role
    """`developer` reads as system. A message that carries tool results reads as tool."""
    text: str = ""
    """What is said, with a line break between parts. Tool results are not in it."""
    name: str | None = None
    calls: tuple[Call, ...] = ()
    results: tuple[Result, ...] = ()
    media: tuple[Media, ...] = ()
    opaque: tuple[str, ...] = ()
    """Reasoning and unknown fields: counted and passed through, never searched or quoted."""
    sealed: int = 0
    """Characters of encrypted reasoning, which is priced by its length."""
    seams: int = 0
    """Places where one block of content ends and the next begins."""
    flawed: bool = False
    """Whether a provider would refuse it wherever it stood: it is empty, or its arguments are not JSON."""
    leads: bool = False
    """Whether it may only be sent with the next piece of its reply, as a reasoning item may."""
    gathers: bool = False
    """Whether the results of all its calls must come in one message."""
    opens: bool = False
    """Whether it holds thinking that must stay for as long as a tool loop that it opened goes on."""
