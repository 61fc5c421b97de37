"""Sentence boundaries in English and Chinese."""

import re

# A full stop ends a sentence only before a space and a capital, so "$1,299.00" and "e.g. this" hold.
_BOUNDARY = re.compile(
    r"(?<=[。！？；])(?![。！？；”’」』）])"
    r"|(?<=[!?])(?: +|(?=[\u4e00-\u9fff]))"
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!^\d\.) +(?=[^a-z ])"
    r"|\n",
    re.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """The text's sentences, verbatim but for the space around them."""
    return [sentence for piece in _BOUNDARY.split(text) if (sentence := piece.strip())]
