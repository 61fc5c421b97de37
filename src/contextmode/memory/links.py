"""Which later messages may change an earlier one. A wrong link costs one quotation, so links are generous."""

from collections import defaultdict
from heapq import nlargest

from contextmode.memory.talk import POSSIBLE_CHANGE, Said, Talk, topic_of
from contextmode.search.index import Index

LIKELY, POSSIBLE = 0.5, POSSIBLE_CHANGE
"""How surely a message reads as a change: enough by its place alone, and enough beside a shared word."""
_NEAR, _FAR = 3, 100
"""In turns: how far back a change reaches by its place, and by its subject or its kind of value."""
_RARE, _VERY_RARE = 8, 2
"""A word in no more messages than this names one thing."""
_STATED = 0.2
_MOST = 4


class Links:
    def __init__(self, talk: Talk) -> None:
        self._talk = talk
        self._read = 0
        self._later: dict[int, list[int]] = {}

    def add(self, old: int, new: int) -> None:
        """A link that is known: one item has replaced another."""
        self._later.setdefault(old, []).append(new)

    def truncate(self, length: int) -> None:
        self._read = min(self._read, self._talk.turns(length))
        kept = {old: [new for new in later if new < length] for old, later in self._later.items()}
        self._later = {old: later for old, later in kept.items() if later}

    def later(self, position: int, at: int, index: Index) -> list[int]:
        """The positions of what may have changed a message by length `at`, and of what changed that."""
        turns = self._talk.turns(at)
        for turn in range(self._read, turns):
            new = self._talk.said[turn]
            is_change = new.kinds.change >= POSSIBLE
            for old in self._changed_by(turn, index) if is_change else self._restated_by(new, index):
                self.add(old, new.position)
        self._read = max(self._read, turns)
        found, waiting = set[int](), [position]
        while waiting and len(found) < 10 * _MOST:
            fresh = {new for new in self._later.get(waiting.pop(), ()) if new < at} - found
            found |= fresh
            waiting += sorted(fresh)
        ordered = sorted(found)
        return ordered if len(ordered) <= _MOST else [ordered[0], *ordered[1 - _MOST :]]

    def _restated_by(self, new: Said, index: Index) -> list[int]:
        """The latest message that gave another value of the same kind for the same rare thing."""
        if new.kinds.lasting < LIKELY or new.changing != [new.own] or not new.values:
            return []
        kinds, texts = {value.kind for value in new.values}, {value.text for value in new.values}
        rare = (term for term in new.topic if index.frequency(term, new.position) <= _VERY_RARE)
        holders = (self._talk.said_at(each) for term in rare for each in index.matches(term, new.position))
        return nlargest(
            1,
            (
                each.position
                for each in holders
                if each and each.kinds.lasting >= LIKELY
                if any(value.kind in kinds and value.text not in texts for value in each.values)
            ),
        )

    def _changed_by(self, turn: int, index: Index) -> list[int]:
        """A change is to one thing, so only the few messages with most to suggest them are taken."""
        new = self._talk.said[turn]
        words, is_likely = " ".join(new.changing), new.kinds.change >= LIKELY
        scores: dict[int, float] = defaultdict(float)
        for term in sorted(topic_of(words)):
            if (uses := index.frequency(term, new.position)) <= _RARE:
                for holder in map(self._talk.said_at, index.matches(term, new.position)):
                    if holder and _states(holder):
                        scores[holder.position] += 2 / (1 + uses)
        if words == new.own:  # In a longer message, a subject or a figure may belong to anything.
            earlier = [each for each in self._talk.said[max(0, turn - _FAR) : turn] if _states(each)]
            for subject in new.subjects:
                for each in [each for each in earlier if subject in each.subjects][-_NEAR:]:
                    scores[each.position] += 1
            for kind in {value.kind for value in new.values}:
                for each in [each for each in earlier if any(v.kind == kind for v in each.values)][-1:]:
                    scores[each.position] += 1
            for each in filter(_states, self._talk.said[max(0, turn - _NEAR) : turn]):
                scores[each.position] += is_likely * (0.5 + each.kinds.lasting)
        linked = (position for position, score in scores.items() if score >= (0.25 if is_likely else 0.6))
        return nlargest(_MOST if is_likely else 2, linked, key=lambda position: (scores[position], position))


def _states(said: Said) -> bool:
    return said.kinds.lasting >= _STATED
