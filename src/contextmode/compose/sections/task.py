"""The items of the task."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.sections.facts import slot_lines


def lines(front: FrontBlock, _: int) -> Iterator[Line]:
    return slot_lines(front, "task")
