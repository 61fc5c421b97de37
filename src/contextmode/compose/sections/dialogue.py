"""What was said around an agent's work: all of the user's words, dead ends, and the latest reports."""

from bisect import bisect_left
from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.replaced_code import is_outdated, with_new_code
from contextmode.compose.window import level
from contextmode.memory.quotations import says_nothing
from contextmode.text.quoting import has_tag

_MOST_MESSAGES, _MOST_DEAD_ENDS = 400, 12
_UNCUT = 40
"""A message this short loses its meaning by a cut, and saves next to nothing."""
_LEAST_CUT, _FRAMING = 200, 8
_REPORT, _REMARK, _REMARKS = 350, 100, 2


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    start = front.block.tokens
    yield from _typed(front, tokens - min(tokens // 8, _REPORT))
    yield from _dead_ends(front)
    if not front.is_small:
        yield from _reports(front, tokens - (front.block.tokens - start))


def _typed(front: FrontBlock, tokens: int) -> Iterator[Line]:
    """The opening first, and then from the latest back, so that the middle gives way.

    Before any message goes, the long ones lose their own middles. The opening is the last to be cut.
    """
    fold, entries = front.fold, front.fold.entries
    turns = fold.turns[: bisect_left(fold.turns, front.cut.start)]
    # An agent's rules and setting come as user messages of their own, in front of the task.
    opening = [p for index, p in enumerate(turns[:_MOST_MESSAGES]) if p - turns[0] == index]
    distinct: dict[str, int] = {}
    for position in (*reversed(opening), *reversed(turns[len(opening) :][-_MOST_MESSAGES:])):
        text = entries[position].view.text
        if distinct.setdefault(text, position) != position:
            front.covered.add(position)
    wanted = [position for text, position in distinct.items() if text.strip() and front.gone(position)]
    first = [entries[p].tokens for p in wanted if p in opening]
    later = [entries[p].tokens + _FRAMING for p in wanted if p not in opening]
    least = min(_LEAST_CUT, tokens // 4)
    longest_first = level(
        first, max(tokens // 2, tokens - sum(min(size, least) for size in later)) - _FRAMING * len(first)
    )
    longest = max(
        least, level(later, tokens - sum(min(size, longest_first) + _FRAMING for size in first)) - _FRAMING
    )
    for position in wanted:
        line = quotation(front, "dialogue", position, longest_first if position in opening else longest)
        if not says_nothing(line.all_words):
            yield (line := with_new_code(line, fold, front.cut.at))
        if line in front.block.lines:
            front.covered.add(position)


def _dead_ends(front: FrontBlock) -> Iterator[Line]:
    for position, sentence in reversed(front.workspace.dead_ends[-_MOST_DEAD_ENDS:]):
        if front.gone(position):
            line = front.quoter.sentence("dialogue", position, sentence)
            yield with_new_code(line, front.fold, front.cut.at)


def _reports(front: FrontBlock, tokens: int) -> Iterator[Line]:
    """How the assistant closed its last turn, and its last remarks since, which say what it is about."""
    fold, remarks = front.fold, _REMARKS
    for position in range(front.cut.start - 1, max(-1, front.cut.start - _MOST_MESSAGES), -1):
        view = fold.entries[position].view
        closes = not view.calls and fold.entries[position + 1].view.role == "user"
        if view.role != "assistant" or not view.text.strip() or not (closes or remarks):
            continue
        if front.gone(position) and not is_outdated(view.text, position, fold, front.cut.at):
            yield quotation(front, "dialogue", position, max(_REMARK, min(tokens // 2, _REPORT * closes)))
        remarks -= 1
        if closes:
            return


def quotation(front: FrontBlock, part: str, position: int, tokens: int) -> Line:
    """A message word for word, without its middle if it is too long."""
    entry, quoter = front.fold.entries[position], front.quoter
    line = quoter.alone(part, position)
    said = quoter.safe(entry.view.text, position)
    is_cut = entry.tokens > max(tokens, _UNCUT)
    words = quoter.safe(front.shortened(entry.view.text, position, tokens), position) if is_cut else said
    line = line._replace(words=words, whole=words == said and not entry.view.calls)
    if entry.view.role == "user":
        line = quoter.qualified(line)
    # A quotation loses blank lines and is indented, which code cannot bear.
    return line._replace(words="", code=words) if "\n" in words.strip() and not has_tag(words) else line
