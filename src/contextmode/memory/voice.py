"""Which part of a message is its writer speaking: not code, quotation, pasted text or our own block."""

import re

from contextmode.text import cues
from contextmode.text.normalise import lowered
from contextmode.text.quoting import without_blocks
from contextmode.text.requests import asks_to_erase
from contextmode.text.sentences import bounds

EDGE = 600
"""Of a long message, this many characters are read at each end. What lies between is pasted."""
_MAY_QUOTE = re.compile(r"""[`>"“「『\t]| '|    """).search
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)"
    r"|<(?P<tag>[A-Za-z][\w-]{0,30})(?: [^<>\n]{0,200})?>.*?(?:</(?P=tag)>|\Z)"
    r"|>(?<=^.)[^\n]*|\t(?<=^.)[^\n]*| (?<=^.)   [^\n]*"
    r'|"""(?:.*?"""|.*)',
    re.DOTALL | re.MULTILINE,
)
_IN_MARKS = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」|『[^『』]*』|`[^`]*`|\'(?<!\w.)[^\'\n]{8,300}\'(?!\w)')
_LONGEST_NAME = 30


def own_words(text: str) -> str:
    """The text with a line break or an ellipsis in place of each stretch that someone else wrote."""
    text = without_blocks(text)
    if len(text) > 2 * EDGE:
        text = _ends(text)
    if _MAY_QUOTE(text):
        text = _IN_MARKS.sub(_unless_speech, _QUOTED.sub("\n", text))
    if ":" in text or "：" in text or "\n" in text:
        text = text[: _paste_start(lowered(text))]
    return text.strip()


def is_asserted(low: str, start: int, end: int) -> bool:
    """Whether some words are said to be so: not asked about, supposed or reported."""
    first, last = bounds(low, start, end)
    before, clause = low[first:start], low[end : last + 1]
    is_asked = clause.rstrip("。").endswith(("?", "吗")) and not re.search(r"[,，] ?[^,，]{12}", clause)
    return not (
        is_asked or cues.found("voice", "supposing", before) or cues.found("voice", "reporting", before)
    )


def _paste_start(low: str) -> int | None:
    found = (match for each in cues.patterns("voice", "pasting", low) if (match := each.search(low)))
    # In "delete this: my address", what follows is the object of the user's own request.
    pastes = (m for m in found if not asks_to_erase(low[bounds(low, *m.span())[0] : m.end()]))
    return min((match.end() for match in pastes), default=None)


def _ends(text: str) -> str:
    """Both ends, without the words that the cuts fall in, and with a code fence kept open."""
    head, tail = text[:EDGE], text[-EDGE:]
    closing = "```" * (head.count("```") % 2)
    opening = "```" * (text.count("```", 0, -EDGE) % 2)
    return f"{head.rpartition(' ')[0] or head}{closing}\n{opening}{tail.partition(' ')[2] or tail}"


def _unless_speech(quotation: re.Match[str]) -> str:
    """A quoted name is a value, and stays. Quoted speech goes."""
    words = quotation[0][1:-1]
    speaks = cues.found("voice", "first_person", words) or asks_to_erase(words)
    return "…" if speaks or len(words) > _LONGEST_NAME else quotation[0]
