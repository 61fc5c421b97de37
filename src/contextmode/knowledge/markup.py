"""The blocks of Markdown, reStructuredText and plain text."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from contextmode.knowledge.blocks import LONGEST_HEADING, Block

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FRONT_MATTER = re.compile(r"---\n(?=[\w-]+:)(?:.*\n){1,100}?---\n")
_TITLE = re.compile(r"^title:(.*)", re.MULTILINE)
_MARKUP = re.compile(r"^ {0,3}(?:#|```|~~~|[-=|:*_][-=|:*_ ]*$)", re.MULTILINE)
_PARAGRAPH_START = re.compile(r"\n[ \t]*+\n(?=[ \t]*+\S)")
_ADORNED = re.compile(
    r"""(?P<over>[-=~^"'`#*+]{3,}\n *)?(?P<title>\S.{0,199})\n"""
    r"""(?P<under>(?P<mark>[-=~^"'`#*+])(?P=mark){2,}) *(?:\n|\Z)"""
)
_UNDERLINE = re.compile(r"""\n(?P<under>([~^"+#])\2{3,})\n""")
_DEEPEST = 6


def text_blocks(text: str) -> Iterator[Block]:
    """Whatever its name, a text with a heading that only reStructuredText has is read as that."""
    for found in _UNDERLINE.finditer(text):
        title = text[text.rfind("\n", 0, found.start()) + 1 : found.start()]
        if len(title) == len(found["under"]) and text.startswith("\n", found.end()):
            return restructured_blocks(text)
    return _markdown(text) if _MARKUP.search(text) else map(Block, _paragraphs(text))


def _paragraphs(text: str) -> Iterator[str]:
    starts = [found.end() for found in _PARAGRAPH_START.finditer(text)]
    return (text[start:end] for start, end in zip([0, *starts], [*starts, None], strict=True))


def restructured_blocks(text: str) -> Iterator[Block]:
    """A heading's level is the order in which its kind of underline first came up."""
    styles: list[tuple[bool, str]] = []
    for paragraph in _paragraphs(text):
        if (found := _ADORNED.match(paragraph, len(paragraph) - len(paragraph.lstrip("\n")))) and found[
            "title"
        ][0] != found["mark"]:
            if (style := (bool(found["over"]), found["mark"])) not in styles:
                styles.append(style)
            yield Block(found["title"].strip(), min(_DEEPEST, styles.index(style) + 1))
            paragraph = paragraph[found.end() :]
        yield Block(paragraph, is_code=paragraph.startswith(" "))


def _markdown(text: str) -> Iterator[Block]:
    if front := _FRONT_MATTER.match(text):
        if title := _TITLE.search(front[0]):
            yield Block(title[1].strip(" \"'"), level=1)
        else:
            yield Block(front[0][4:-4])
        text = text[front.end() :]
    lines = [line + "\n" for line in text.split("\n")]
    tokens = _parser().parse(text)
    starts = [(index, token.map[0]) for index, token in enumerate(tokens) if token.level == 0 and token.map]
    for (index, start), (_, end) in zip(starts, [*starts[1:], (0, len(lines))], strict=False):
        kind, own = tokens[index].type, lines[start:end]
        if kind == "heading_open" and len(heading := tokens[index + 1].content) <= LONGEST_HEADING:
            yield Block(heading, level=int(tokens[index].tag[1]))
        elif kind == "table_open" and (rows := "".join(own[2:]).strip("\n")):
            yield Block(rows, header="".join(own[:2]))
        else:
            yield Block("".join(own), is_code=kind == "fence")


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    # Only the outline is wanted. Inline markup is left as it was written.
    rules = ["heading", "lheading", "fence", "table", "hr"]
    return MarkdownIt("zero").enable(rules).disable(["inline", "text_join"])
