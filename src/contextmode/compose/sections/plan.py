"""The agent's latest plan or task list."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.replaced_code import with_new_code


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    plan = front.workspace.plan
    if plan.items and front.quoter.shows(plan.position):
        for order, item in sorted(enumerate(plan.items), key=lambda pair: pair[1].is_done):
            words = f"[{item.status}] {item.id}{'. ' * bool(item.id)}{item.text}"
            yield Line("plan", "-", front.masked(words, plan.position), order, plan.position)
    position = plan.text_position
    if plan.text and front.gone(position) and not front.overflowing:
        text = front.shortened(plan.text, position, tokens // 2)
        line = Line("plan", front.fold.label(position), "as it was written:", -1, position, code=text)
        yield with_new_code(line, front.fold, front.cut.at)
