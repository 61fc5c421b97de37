"""What lasts from the user's other sessions."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.memory.lasting import POSSIBLE


def lines(front: FrontBlock, _: int) -> Iterator[Line]:
    if not (memory := front.request.memory):
        return
    for order, fact in enumerate(memory.facts):
        day = front.quoter.day(fact.created_at)
        opening, beside = f"- ({day})" if day else "-", front.quoter.beside(fact)
        yield Line("memory", opening, fact.text, order, beside=beside, session=fact.session)
    yield from (front.quoter.remembered(said) for said in memory.words if said.score >= POSSIBLE)
