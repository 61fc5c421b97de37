"""What the user said after pasting a document that may change it. Its passages bring that along."""

from collections.abc import Iterator, Mapping, Sequence
from heapq import nlargest
from math import fsum

from contextmode.compose.blocks import Line
from contextmode.compose.quoter import Quoter
from contextmode.memory.talk import POSSIBLE_CHANGE, Said, topic_of
from contextmode.passages import Passage

_LATEST_TURNS, _NEXT_TURNS = 300, 2
_MOST = 3


def amendments(quoter: Quoter, passages: Sequence[Passage], positions: Mapping[str, int]) -> Iterator[Line]:
    """`positions` are those of the documents' messages, by source."""
    memory, index = quoter.fold.memory, quoter.fold.history.index
    for source in dict.fromkeys(passage.source for passage in passages if passage.source in positions):
        position = positions[source]
        text = "\n".join(passage.text for passage in passages if passage.source == source)
        linked = map(memory.talk.said_at, memory.links.later(position, quoter.at, index))
        yield from quoter.changes("recall", [*_bearing_on(quoter, text, position), *filter(None, linked)])


def _bearing_on(quoter: Quoter, text: str, position: int) -> list[Said]:
    """The changes that follow a document at once, or share the rarest words with some of its text."""
    talk, index = quoter.fold.memory.talk, quoter.fold.history.index
    pasted, turns = talk.turns(position + 1), talk.turns(quoter.at)
    later = talk.said[max(pasted, turns - _LATEST_TURNS) : turns]
    changes = [each for each in later if each.kinds.change >= POSSIBLE_CHANGE and each.changing]
    words = topic_of(text) if changes else frozenset()

    def shared(said: Said) -> float:
        found = words & topic_of(" ".join(said.changing))
        is_next = talk.turns(said.position) < pasted + _NEXT_TURNS
        return is_next + fsum(index.rarity(term, quoter.at) for term in found)

    scores = {said: shared(said) for said in changes}
    return nlargest(_MOST, filter(scores.get, changes), key=lambda said: (scores[said], said.position))
