"""A long message that sets the assistant its task. It holds for later turns, whatever they are about."""

from bisect import bisect_left
from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.compose.sections.dialogue import quotation
from contextmode.memory.quotations import USUAL
from contextmode.memory.talk import Kinds, Said
from contextmode.text import cues
from contextmode.text.sentences import sentences

_OPENING, _LATEST = 3, 200
"""In turns. A brief that opens the conversation has a share. A later one gets only room that is left."""
_LEAD, _LEAD_SENTENCES, _INSTRUCTS = 300, 2, 0.5
_OF_THE_ROOM, _FRAMING = 0.5, 12
_MOST_CUT = 3
"""One that is so many times too long is more likely a document, and is searched as one."""


def lines(front: FrontBlock, tokens: int) -> Iterator[Line]:
    fold = front.fold
    turns = bisect_left(fold.turns, front.cut.start)
    first = max(0, turns - _LATEST) if front.overflowing else 0
    tokens = min(tokens, int(_OF_THE_ROOM * front.request.room)) - _FRAMING
    most = tokens if front.overflowing else _MOST_CUT * tokens
    for position in reversed(fold.turns[first : turns if front.overflowing else min(turns, _OPENING)]):
        size = fold.totals[position + 1] - fold.totals[position]
        said = fold.memory.talk.said_at(position) if USUAL // 4 < size <= most else None
        if said and front.gone(position) and _sets_a_task(said):
            yield (line := quotation(front, "brief", position, tokens))
            if line in front.block.lines:
                front.covered.add(position)
            return


def _sets_a_task(said: Said) -> bool:
    lead = sentences(said.text[:_LEAD])[:_LEAD_SENTENCES]
    return any(cues.found("voice", "briefing", each) or Kinds.of(each).vital >= _INSTRUCTS for each in lead)
