"""The facts that stand: items that are certain, and then the user's own words that last."""

from collections.abc import Iterable, Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock, keeping_order
from contextmode.compose.recall import THRIFT
from contextmode.memory import Item
from contextmode.memory.lasting import POSSIBLE, PROBABLY_VITAL, SURELY_VITAL
from contextmode.memory.quotations import USUAL, says_nothing

_BRIEF = 0.01
"""As a share of the room."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    return slot_lines(front, "facts", tokens)


def slot_lines(front: FrontBlock, slot: str, tokens: int) -> Iterator[Line]:
    items = [
        (order, item) for order, item in enumerate(front.items) if item.slot == slot and _needed(front, item)
    ]
    for order, item in sorted(items, key=lambda p: keeping_order(p[1].idle, p[1].priority, p[0])):
        position = None if item.by == "application" else item.position  # What it sets is from no message.
        yield front.quoter.qualified(Line(slot, "-", item.line, order, position))
    scores, entries = front.lasting[slot], front.fold.entries
    if front.cut.pressed:  # The rest competes with what the question needs.
        scores = dict.fromkeys(_outlasting_pressure(front, scores), 1.0)
    wanted = [position for position, score in scores.items() if score >= POSSIBLE and front.gone(position)]
    for position in sorted(
        wanted, key=lambda p: (-scores[p] / min(entries[p].tokens + 8, 150) ** THRIFT, -p)
    ):
        line = front.quoter.lasting(slot, position, max(USUAL, tokens))
        if not says_nothing(line.words):
            yield line


def _outlasting_pressure(front: FrontBlock, positions: Iterable[int]) -> Iterator[int]:
    """Words that are surely vital, or probably so and too brief to crowd anything out."""
    brief, entries = _BRIEF * front.request.room, front.fold.entries
    for said in filter(None, map(front.fold.memory.talk.said_at, positions)):
        vital = said.kinds.vital
        if vital >= SURELY_VITAL or (vital >= PROBABLY_VITAL and entries[said.position].tokens <= brief):
            yield said.position


def _needed(front: FrontBlock, item: Item) -> bool:
    """What rules found is only quoted: a label could be wrong."""
    if not front.request.may_read(item.key):
        return False
    if item.by == "application":
        return item.position < front.cut.at - 1  # Later ones are in the turn's block.
    is_vouched = item.by == "model" or any(slot.name == item.key for slot in front.request.policy.slots)
    shown = front.cut.all_slots or item.version > 1 or front.gone(item.position)
    return is_vouched and shown and front.quoter.shows(item.position)
