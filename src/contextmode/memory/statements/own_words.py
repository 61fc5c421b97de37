"""Which part of a message is its writer speaking: not code, quotation, pasted text or our own block."""

import re

from contextmode.memory.statements.grammar import cue, languages
from contextmode.text.normalise import lowered
from contextmode.text.quoting import without_blocks

EDGE = 1500
"""Of a long message, this many characters are read at each end. What lies between is pasted."""

_MAY_QUOTE = re.compile(r'[`>"“「『\t]').search
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)"
    r"|<(?P<tag>[A-Za-z][\w-]{0,30})(?: [^<>\n]{0,200})?>.*?</(?P=tag)>"
    r"|>(?<=^.)[^\n]*|\t(?<=^.)[^\n]*| (?<=^.)   [^\n]*"
    r'|"""(?:.*?"""|.*)',
    re.DOTALL | re.MULTILINE,
)
_IN_MARKS = re.compile(r'"[^"]*"|“[^“”]*”|「[^「」]*」|『[^『』]*』|`[^`]*`|\'(?<!\w.)[^\'\n]{8,300}\'(?!\w)')


def own_words(text: str, edge: int = EDGE) -> str:
    """The text with a line break in place of each stretch that someone else wrote."""
    text = without_blocks(text)
    if len(text) > 2 * edge:
        text = _ends(text, edge)
    if _MAY_QUOTE(text) or " '" in text or "    " in text:
        text = _IN_MARKS.sub(_unless_speech, _QUOTED.sub("\n", text))
    if ":" in text or "：" in text:
        low = lowered(text)
        ends = [found.end() for language in languages(low) if (found := cue(language, "pasting").search(low))]
        text = text[: min(ends, default=None)]
    return text.strip()


def _ends(text: str, edge: int) -> str:
    """Both ends, without the words that the cuts fall in, and with a code fence kept open."""
    head, tail = text[:edge], text[-edge:]
    closing = "```" * (head.count("```") % 2)
    opening = "```" * (text.count("```", 0, -edge) % 2)
    return f"{head.rpartition(' ')[0] or head}{closing}\n{opening}{tail.partition(' ')[2] or tail}"


def _unless_speech(quotation: re.Match[str]) -> str:
    """A quoted name is a value, and stays. Quoted speech goes."""
    low = lowered(quotation[0][1:-1])
    speech = len(low) > 60 or any(cue(language, "speech").search(low) for language in languages(low))
    return "…" if speech else quotation[0]
