"""The task: its items, and the turns that ask for it and constrain it."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.sections.facts import slot_lines


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    return slot_lines(front, "task", tokens)
