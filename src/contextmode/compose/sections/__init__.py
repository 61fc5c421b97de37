"""The table of sections: the parts of a quoted block, in the order in which they are shown.

It is plain data that imports nothing, so the policy and the reader of blocks can use it too.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Section:
    heading: str
    producer: str | None = None
    """The module in this folder whose `lines(front, tokens)` fills it. None in the turn's block."""
    rank: float = 0
    """Sections of the front block are filled from the lowest rank up, so the highest gives way first."""
    overflows: bool = False
    """Whether it goes on into the room that the others leave."""
    fate: str = "summarised"
    reason: str = ""
    """What `explain()` says of a message that one of its lines comes from."""
    counted_as: str | None = None
    """The section whose share it spends, if it has none of its own."""
    most: float = 0
    """For an account of an agent's work, which has no share: its most, as a part of the block's room."""


TIMELINE = "# Earlier messages (later lines override earlier ones)"
"""Quotations stand together in time order, whichever section chose them."""


def _of_work(
    heading: str, producer: str, rank: float, most: float, reason: str, *, overflows: bool = False
) -> Section:
    return Section(heading, producer, rank, overflows, "recalled", reason, most=most)


SECTIONS = {
    "standing": _of_work(
        "# Rules, skills and answers", "standing", 0.5, 0.35, "its result stands word for word"
    ),
    "task": Section("# Task", "task", 1, True, "recalled", "it is part of the task"),
    "facts": Section("# Facts", "facts", 2, True, "recalled", "it says something that lasts"),
    "memory": Section("# Facts from past conversations", "memory", 3, True),
    "summary": Section("# Summary of earlier messages", "summary", 7, reason="it is part of the summary"),
    "pinned": Section(TIMELINE, "pinned", 0, True, "recalled", "it has high priority"),
    "entities": Section(TIMELINE, "entities", 5, True, reason="it gives an id, an amount or the like"),
    "recall": Section(TIMELINE, fate="recalled", reason="it bears on the current message"),
    "dialogue": _of_work(TIMELINE, "dialogue", 0.4, 0.4, "it is the user's, or a report on the work"),
    "brief": Section(TIMELINE, "brief", 2.5, True, "recalled", "it sets the task", "task", most=0.8),
    "replaced": Section("# Code quoted here that has since been replaced", reason="it replaced quoted code"),
    "calls": Section(
        "# Tool calls already made", "calls", 6, reason="its call is listed with its key values"
    ),
    "results": _of_work(
        "# Earlier results", "results", 7.5, 0.08, "its result is still in use", overflows=True
    ),
    "files": _of_work(
        "# Files, with edits applied", "files", 8, 1, "a file that it read or changed is shown"
    ),
    "changed": _of_work("# Files changed", "changed", 0.2, 0.25, "it changed a file", overflows=True),
    "checks": _of_work(
        "# Latest tests and builds", "checks", 0.3, 0.2, "it is among the latest tests or builds"
    ),
    "plan": _of_work("# Plan", "plan", 0.1, 0.3, "it holds the plan", overflows=True),
    "reference": Section("# The next message refers to", counted_as="recall"),
    "knowledge": Section("# Documents"),
    "context": Section("# From the application"),
}
FORMER_HEADINGS = (
    "# Facts from the user",
    "# Pinned messages",
    "# Details given earlier",
    "# From past conversations",
    "# Earlier messages",
)
"""Applications that save our prompts as their history still send blocks that open so."""
SHARED = (
    *(name for name, section in SECTIONS.items() if section.producer and not section.most),
    "recall",
    "window",
)
"""What a mode or a policy can give a share of the budget."""
