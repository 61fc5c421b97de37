"""`Knowledge`: documents, split into passages and searched for a conversation's question."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import log
from typing import Any, Self

from contextmode.knowledge.splitting import markdown_blocks, split
from contextmode.passages import Passage
from contextmode.text.terms import terms


class Knowledge:
    def __init__(self) -> None:
        self._passages: list[Passage] = []
        self._holders: dict[str, list[int]] = {}

    @classmethod
    def from_texts(cls, texts: Mapping[str, str]) -> Self:
        knowledge = cls()
        for source, text in texts.items():
            for passage in split(source, markdown_blocks(text)):
                for term in set(terms(" ".join((source, *passage.headings, passage.text)))):
                    knowledge._holders.setdefault(term, []).append(len(knowledge._passages))
                knowledge._passages.append(passage)
        return knowledge

    def passages_for(self, turns: Sequence[tuple[str, str]], limit: int | None = None) -> list[Passage]:
        scores: dict[int, float] = Counter()
        for age, (_, text) in enumerate(reversed(turns)):
            found = dict.fromkeys(terms(text))
            for term in found:
                holders = self._holders.get(term, ())
                weight = 0.6**age * log(1 + len(self._passages) / (len(holders) + 1)) / len(found) ** 0.5
                for index in holders:
                    scores[index] += weight
            if not scores:
                return []
        best = sorted(scores, key=lambda index: -scores[index])[: 8 if limit is None else limit]
        return [replace(self._passages[index], score=scores[index] / scores[best[0]]) for index in best]


def as_knowledge(value: Any) -> Knowledge | None:
    """What a caller passed as `knowledge=`, as something that has `passages_for`."""
    return value if isinstance(value, Knowledge) else None
