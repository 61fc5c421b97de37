"""Sentence boundaries in English and Chinese."""

import re
from operator import add

# A full stop ends a sentence only before a space and a capital, so "$1,299.00" and "e.g. this" hold.
# The mark is matched first and then examined, which lets the search skip all other characters.
_END = re.compile(
    r"([。！？；!?.\n])(?:"
    r"(?<=[。！？；])(?![。！？；”’」』）])"
    r"|(?<=[!?])(?=[ \u4e00-\u9fff])"
    r"|(?<=\.)(?<!\b[A-Z]\.)(?<!\b(?:Mr|Ms|Dr|St|No|vs)\.)(?<!\bMrs\.)(?<!^\d\.)(?= ++[^a-z])"
    r"|(?<=\n))",
    re.MULTILINE,
)


def sentences(text: str) -> list[str]:
    """The text's sentences, verbatim but for the space around them."""
    pieces = [*_END.split(text), ""]  # Words and marks by turns.
    return [*filter(None, map(str.strip, map(add, pieces[::2], pieces[1::2])))]
