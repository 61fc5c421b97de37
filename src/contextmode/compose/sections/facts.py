"""The facts that stand."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock, keeping_order
from contextmode.memory import Item
from contextmode.memory.items import UNKEYED


def lines(front: FrontBlock, _: int) -> Iterator[Line]:
    return slot_lines(front, "facts")


def slot_lines(front: FrontBlock, slot: str) -> Iterator[Line]:
    items = [
        (order, item)
        for order, item in enumerate(front.items)
        if item.slot == slot and front.request.may_read(item.key) and _needed(front, item)
    ]
    for order, item in sorted(items, key=lambda p: keeping_order(p[1].idle, p[1].priority, p[0])):
        own_words = item.value if item.key in UNKEYED and not item.said_on else ""
        yield Line(slot, "-", item.line, order, item.position, source_words=own_words)


def _needed(front: FrontBlock, item: Item) -> bool:
    if item.by == "application":
        return item.position < front.cut.at - 1  # Later ones are in the turn's block.
    if front.cut.pressed and item.idle and item.slot == "task":
        return False
    shown = front.cut.all_slots or item.version > 1 or front.gone(item.position)
    return shown and front.quoter.shows(item.position)
