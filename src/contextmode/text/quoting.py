"""The syntax of a quoted block, and how text is kept from breaking out of it.

Every line that starts at the margin is ours: a tag, a heading, a date or the opening of an entry.
Quoted text never reaches the margin, and never spells the tag. Code is the exception: it stands word for
word, in a fence that it cannot close.
"""

import re

from contextmode.compose.sections import FORMER_HEADINGS, SECTIONS
from contextmode.text.imitations import escaped, has_bracket

OPEN, CLOSE = "<context>", "</context>"

LEFT_OUT = "[Earlier messages are left out.]"

_TAG = re.compile(r"[<＜﹤](?=\s{0,8}[/／]?\s{0,8}(?i:context)\b)")
_NOT_A_NAME = re.compile(r"[^\w.' -]+")
_HEADING = "|".join(map(re.escape, [*(section.heading for section in SECTIONS.values()), *FORMER_HEADINGS]))
_TICKS = re.compile(r"`{3,}")
_LINE = r"(?:(`{3,}+)\n(?>.*?\n\1\n)|(?!```)[^\n]*+\n)"  # Or a fence, in which the closing tag is only text.
_OUR_BLOCK = re.compile(
    rf"{OPEN}\n(?:{_HEADING})\n(?:(?!{CLOSE}){_LINE})*+{CLOSE}\s*|{re.escape(LEFT_OUT)}\s*", re.DOTALL
)


def quoted(text: str) -> str:
    """Text as it may follow the opening of an entry."""
    if text.isprintable() and not has_bracket(text):
        return text.strip()
    return "\n  ".join(filter(str.strip, _TAG.sub("&lt;", escaped([text])[0]).strip().splitlines()))


def fenced(text: str) -> str:
    """A tag is escaped only beside one of our headings, since alone it may be the file's own."""
    fence = "`" * (1 + max(map(len, _TICKS.findall(text)), default=2))
    [text] = escaped([text])
    imitates = has_tag(text) and re.search(_HEADING, text)
    return f"{fence}\n{_TAG.sub('&lt;', text) if imitates else text}\n{fence}"


def has_tag(text: str) -> bool:
    return bool(_TAG.search(text))


def label(name: str) -> str:
    """A name as it may open an entry."""
    return _NOT_A_NAME.sub(" ", name[:64]).strip(" -")


def without_blocks(text: str) -> str:
    """A message's own words. Blocks come back when an application saves our prompt as its history."""
    start = 0
    while text.startswith((OPEN, LEFT_OUT), start) and (block := _OUR_BLOCK.match(text, start)):
        start = block.end()
    return text[start:]
