"""The entities that a conversation has mentioned, taken from the original messages."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache
from sys import maxsize
from typing import NamedTuple

from contextmode.entries import Entry
from contextmode.formats.view import View
from contextmode.text.entities import Entity, entities
from contextmode.text.normalise import folded
from contextmode.text.times import periods

# Beyond these lengths a message is a pasted document or an essay, whose details are left to recall.
_READ = {"user": 20_000, "assistant": 800}
_ESSAY, _OF_AN_ESSAY = 2000, 200
_OPENING, _LATEST = 12, 36
_ANY_WEDNESDAY = date(2020, 1, 15)


class Mention(NamedTuple):
    position: int
    entity: Entity


def _opening_entities(view: View) -> list[Entity]:
    """Reads on past the opening, so that no value is cut in two."""
    length = _OF_AN_ESSAY if view.role == "assistant" and len(view.text) > _ESSAY else _READ[view.role]
    return [entity for entity in entities(view.text[: length + 200]) if entity.start < length]


@lru_cache(maxsize=1024)
def _is_in_passing(words: str) -> bool:
    """Small talk is full of "today" and "last week". A day that is still to come is an arrangement."""
    named = periods(words, _ANY_WEDNESDAY)
    return bool(named) and all(period.relative and period.start <= _ANY_WEDNESDAY for period in named)


class Mentions:
    def __init__(self) -> None:
        self._length = 0
        self._lists: dict[tuple[str, str], list[Mention]] = defaultdict(list)  # By role and kind.
        self._uses: dict[str, list[int]] = defaultdict(list)

    def __len__(self) -> int:
        return self._length

    def extend(self, entries: Sequence[Entry], most: int = maxsize) -> None:
        stop = min(len(entries), self._length + most)
        for position in range(self._length, stop):
            view = entries[position].view
            if view.role in _READ:
                for entity in _opening_entities(view):
                    if entity.kind == "date" and _is_in_passing(entity.value):
                        continue
                    self._lists[view.role, entity.kind].append(Mention(position, entity))
                    self._uses[folded(entity.value)].append(position)
        self._length = stop

    def truncate(self, length: int) -> None:
        for mentions in self._lists.values():
            while mentions and mentions[-1].position >= length:
                value = folded(mentions.pop().entity.value)
                self._uses[value].pop()
                if not self._uses[value]:
                    del self._uses[value]
        self._length = min(self._length, length)

    def before(self, position: int, role: str, kind: str) -> Iterator[Mention]:
        """The opening and the latest mentions: more than a prompt has room for, at a bounded cost."""
        mentions = self._lists.get((role, kind), [])
        end = bisect_left(mentions, position, key=lambda mention: mention.position)
        yield from mentions[: min(end, _OPENING)]
        yield from mentions[max(_OPENING, end - _LATEST) : end]

    def last_use(self, entity: Entity, at: int) -> int:
        uses = self._uses[folded(entity.value)]
        return uses[bisect_left(uses, at) - 1]
