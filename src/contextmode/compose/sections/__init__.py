"""The table of sections: the parts of a quoted block, in the order in which they are shown.

It is plain data that imports nothing, so the policy and the reader of blocks can use it too.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    heading: str
    producer: str | None = None
    """The module in this folder whose `lines(front, tokens)` fills it. None in the turn's block."""
    rank: int = 0
    """Sections of the front block are filled from the lowest rank up, so the highest gives way first."""
    overflows: bool = False
    """Whether it goes on into the room that the others leave."""
    fate: str = "summarised"
    reason: str = ""
    """What `explain()` says of a message that one of its lines comes from."""
    counted_as: str | None = None
    """The section whose share it spends, if it has none of its own."""


SECTIONS = {
    "task": Section("# Task", "task", 1, True, reason="it is a source of the task"),
    "facts": Section("# Facts from the user", "facts", 2, True, reason="it is the source of a fact"),
    "memory": Section("# Facts from past conversations", "memory", 3, True),
    "pinned": Section("# Pinned messages", "pinned", 4, True, "recalled", "it has high priority"),
    "entities": Section("# Details given earlier", "entities", 5, True, reason="a detail of it is listed"),
    "summary": Section(
        "# Summary of earlier messages", "summary", 7, reason="a sentence of it is in the summary"
    ),
    "calls": Section(
        "# Tool calls already made", "calls", 6, reason="its call is listed with its key values"
    ),
    "remembered": Section("# From past conversations", counted_as="memory"),
    "recall": Section("# Earlier messages", fate="recalled", reason="it bears on the current message"),
    "reference": Section("# The next message refers to", counted_as="recall"),
    "knowledge": Section("# Documents"),
    "context": Section("# From the application"),
}
SHARED = (*(name for name, section in SECTIONS.items() if section.producer), "recall", "window")
"""What a mode or a policy can give a share of the budget."""
