"""The neutral view of a message, which is all that the core reads."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

Role = Literal["system", "user", "assistant", "tool"]
Part = Literal["text", "arguments", "result", "reasoning", "whole"]
"""What a piece of text is. A "whole" one may be masked, but not shortened."""
Edit = Callable[[Part, str], str]

SUMMARY = "compaction"
"""The `lasts` of a provider's own summary, which stands for everything in front of it."""
LOADED = "tools "
"""How `lasts` begins where a message only loads tools, which the model can search for again."""

ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system"}


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    """Calls of one reply may share it. The n-th of them then has the n-th result with that id."""
    name: str
    arguments: str
    """JSON text."""


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    text: str
    failed: bool = False
    """Whether the message says so in a field of its own, such as `is_error`."""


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
    spreads: bool = False
    """With `gathers`: whether its reply may still be several messages, as Gemini's streamed ones are."""
    opens: bool = False
    """Whether it holds thinking that must stay for as long as a tool loop that it opened goes on."""
    lasts: str = ""
    """Set if it outlasts every cut. Of those behind the cut with the same value, only the last does."""
    loads: tuple[str, ...] = ()
    """The names of the deferred tools that it makes available."""
    aside: bool = False
    """Whether it is an item that is neither speech nor a call, and may stand anywhere among them."""
    gives: tuple[str, ...] = ()
    """The ids of calls that a later message may answer or continue, such as a server tool's."""
    needs: tuple[str, ...] = ()
    """The ids that an earlier message `gives`, without which this one is refused."""
    unpaired: bool = False
    """Whether its unit's calls and results need not match: the provider holds some, or they come later."""
    whole: bool = False
    """Whether it may not be shortened."""
    from_code: tuple[str, ...] = ()
    """The ids of calls whose results go to running code, and not to the model."""
    passing: bool = False
    """Whether it is a system message that holds for its own turn only."""
    citable: bool = False
    """Whether it holds a document that citations refer to by number, or such a citation."""
    asks_summary: bool = False
    """Whether it asks the provider to summarise all that is in front of it."""
