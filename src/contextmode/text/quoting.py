"""The syntax of a quoted block, and how text is kept from breaking out of it.

Every line that starts at the margin is ours: a tag, a heading, a date or the opening of an entry.
Quoted text never reaches the margin, and never spells the tag.
"""

import re

OPEN, CLOSE = "<context>", "</context>"
HEADINGS = {
    "task": "# Task",
    "facts": "# Facts from the user",
    "memory": "# Facts from past conversations",
    "pinned": "# Pinned messages",
    "entities": "# Details given earlier",
    "summary": "# Summary of earlier messages",
    "calls": "# Tool calls already made",
    "remembered": "# From past conversations",
    "recall": "# Earlier messages",
    "reference": "# The next message refers to",
    "knowledge": "# Documents",
    "context": "# From the application",
}
"""Each part of a block, in the order shown."""

LEFT_OUT = "[Earlier messages are left out.]"

_TAG = re.compile(r"[<＜﹤](?=\s{0,8}[/／]?\s{0,8}(?i:context)\b)")
_NOT_A_NAME = re.compile(r"[^\w.' -]+")
_OUR_BLOCK = re.compile(
    rf"{OPEN}\n(?:{'|'.join(HEADINGS.values())})\n.*?\n{CLOSE}\s*|{re.escape(LEFT_OUT)}\s*", re.DOTALL
)


def quoted(text: str) -> str:
    """Text as it may follow the opening of an entry."""
    return "\n  ".join(filter(str.strip, _TAG.sub("&lt;", text).strip().splitlines()))


def label(name: str) -> str:
    """A name as it may open an entry."""
    return _NOT_A_NAME.sub(" ", name[:64]).strip(" -")


def without_blocks(text: str) -> str:
    """A message's own words. Blocks come back when an application saves our prompt as its history."""
    start = 0
    while text.startswith((OPEN, LEFT_OUT), start) and (block := _OUR_BLOCK.match(text, start)):
        start = block.end()
    return text[start:]
