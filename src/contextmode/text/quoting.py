"""The syntax of a quoted block, and how text is kept from breaking out of it.

Every line that starts at the margin is ours: a tag, a heading, a date or the opening of an entry.
Quoted text never reaches the margin, and never spells the tag.
"""

import re

from contextmode.compose.sections import FORMER_HEADINGS, SECTIONS

OPEN, CLOSE = "<context>", "</context>"

LEFT_OUT = "[Earlier messages are left out.]"

_TAG = re.compile(r"[<＜﹤](?=\s{0,8}[/／]?\s{0,8}(?i:context)\b)")
_NOT_A_NAME = re.compile(r"[^\w.' -]+")
_HEADING = "|".join(map(re.escape, [*(section.heading for section in SECTIONS.values()), *FORMER_HEADINGS]))
_OUR_BLOCK = re.compile(rf"{OPEN}\n(?:{_HEADING})\n.*?\n{CLOSE}\s*|{re.escape(LEFT_OUT)}\s*", re.DOTALL)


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
