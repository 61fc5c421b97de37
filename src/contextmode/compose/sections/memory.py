"""Facts from the user's other sessions."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock


def lines(front: FrontBlock, _: int) -> Iterator[Line]:
    for order, fact in enumerate(front.request.memory.facts if front.request.memory else ()):
        day = front.quoter.day(fact.created_at)
        yield Line("memory", f"- ({day})" if day else "-", fact.text, order)
