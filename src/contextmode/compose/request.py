"""Everything that a prompt depends on, beside the conversation itself."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from contextmode.compose.cache import BuildCache
from contextmode.compose.context_block import ShownContext
from contextmode.compose.system import System
from contextmode.memory.across_sessions import Memory
from contextmode.passages import Passage
from contextmode.policy import Policy


@dataclass(frozen=True, kw_only=True)
class Request:
    policy: Policy
    budget: int
    fixed: int
    """What the system prompt, the tools and the request itself take of the budget."""
    system: System
    cache: BuildCache
    tools: int = 0
    """What the tool schemas take."""
    context: ShownContext = field(default_factory=ShownContext)
    passages: Sequence[Passage] = ()
    documents: Mapping[str, int] = field(default_factory=dict)
    """The position of each long message that a passage comes from, by the passage's source."""
    abridged: Mapping[str, str] = field(default_factory=dict)
    """What is sent in place of a text of the current message, where that is over the budget."""
    memory: Memory | None = None
    readable: Collection[str] | None = None
    """The slots that may be shown, or None for all."""
    marks: int = 0
    """How many cache marks the caller has put on the tools and the system prompt."""
    changed: str | None = None
    """What differs from the previous request, if the caller knows: system prompt, tools or policy."""
    intent: str | None = None
    """What a classifier made of the current message."""
    close: Mapping[int, float] = field(default_factory=dict)
    """How much closer than usual each message is to the question by an embedder, by position."""

    @property
    def room(self) -> int:
        """What the budget leaves for messages and blocks."""
        return self.budget - self.fixed - self.context.reserved

    def may_read(self, key: str) -> bool:
        return self.readable is None or key in self.readable
