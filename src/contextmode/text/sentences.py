"""Sentence and clause boundaries in English and Chinese, in any case and width."""

import re
from collections.abc import Iterator

# The mark is matched first and then examined, which lets the search skip all other characters.
_AFTER_SENTENCE = (
    r"(?<=[。！？；])(?![。！？；”’」』）])"
    r"|(?<=[!?])(?![!-~])|(?<=;)(?=(?-i:[\u4e00-\u9fff]))"  # With case, that range takes 3 ms to compile.
    r"|(?<=\.)(?!\S)(?<!(?<![\w'’])[a-z]\.)(?<!\b(?:mr|ms|dr|st|rd|vs)\.)(?<!\b(?:mrs|etc)\.)"
    r"(?<!^\d\.)(?<!^\d\d\.)(?!(?<=no\.) \d)"
    r"(?!(?<=\d\.) (?:januar|februar|märz|april|mai|juni|juli|august|september|oktober|november|dezember)\b)"
    r"|(?<=\n)"
)
SENTENCE_END = re.compile(rf"[。！？；;!?.\n](?:{_AFTER_SENTENCE})", re.MULTILINE | re.IGNORECASE)
CLAUSE_END = re.compile(
    rf"[。！？；;!?.\n，,](?:{_AFTER_SENTENCE}|(?<=[，;])|(?<=,)(?!\d))| [-–—] ", re.MULTILINE | re.IGNORECASE
)
PHRASE_END = re.compile(rf"{CLAUSE_END.pattern}|(?<=[^ -~]) (?=[^ -~])", CLAUSE_END.flags)
"""Many who type Chinese put a space for a comma."""
_REACH = 200


def sentences(text: str) -> list[str]:
    """The text's sentences, verbatim but for the space around them."""
    return [piece for start, end in spans(text) if (piece := text[start:end].strip())]


def clauses(text: str) -> list[str]:
    """The same for its clauses."""
    return [piece for start, end in spans(text, CLAUSE_END) if (piece := text[start:end].strip())]


def spans(text: str, ends: re.Pattern[str] = SENTENCE_END) -> Iterator[tuple[int, int]]:
    """Each sentence or clause with its closing mark. Together they cover the text."""
    start = 0
    for end in ends.finditer(text):
        yield start, end.end()
        start = end.end()
    if start < len(text):
        yield start, len(text)


def bounds(text: str, start: int, end: int, ends: re.Pattern[str] = SENTENCE_END) -> tuple[int, int]:
    """Where the sentence or clause begins and stops that holds a span, without its closing mark."""
    floor, ceiling = max(0, start - _REACH), min(len(text), end + _REACH)
    before = (found.end() for found in ends.finditer(text, floor, start + 1))
    after = ends.search(text, end, ceiling)
    return max((at for at in before if at <= start), default=floor), after.start() if after else ceiling
