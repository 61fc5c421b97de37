"""Where a question's words stand in the history, and what follows from that alone."""

import re
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from itertools import islice
from math import log
from typing import TypeVar

from contextmode.search.history import STRETCH, History
from contextmode.search.index import MOST_POSTINGS
from contextmode.search.query import Query
from contextmode.search.spelling import respelled
from contextmode.text import cues
from contextmode.text.sentences import clauses
from contextmode.text.terms import terms

Scores = dict[int, float]
T = TypeVar("T")

AROUND = ((0, 1.0), (1, 0.9), (2, 0.7), (-1, 0.6), (-2, 0.5))
"""How much of a term carries to a later or earlier message: most from a question to its answer."""
_MOST_TERMS, _MAIN_TERMS, _QUICK_TERMS = 64, 16, 8
_QUICK_POSTINGS = 40
_SEEDS, _HOP_TERMS, _HOP_USES = 6, 12, 40
_FAVOUR = 1.6
_GREETING = 8  # Bytes.
_RECENT, _AS_GOOD = 4, 0.6


class Matches:
    def __init__(self, history: History, query: Query, at: int, *, thorough: bool) -> None:
        """Among the first `at` messages. Unless `thorough`, only the rarest terms' latest uses count."""
        self.history, self.at = history, at
        self._index = index = history.index
        self.query = query = respelled(query, index, at) if thorough else query
        speakers = [name for name, first in history.speakers.items() if first < at]
        self.among_people = len(speakers) > 1
        self.named = [name for name in speakers if _speaks_of(query.text, name)]
        # A speaker's name says whose message to look for, not which words.
        self._skipped = {term for name in self.named for term in terms(name)}
        self._all = {t: w * index.rarity(t, at) for t, w in query.weights.items() if t not in self._skipped}
        present = (term for term in by_score(self._all) if index.frequency(term, at))
        chosen = [*islice(present, _MOST_TERMS if thorough else _QUICK_TERMS)]
        most = MOST_POSTINGS if thorough else _QUICK_POSTINGS
        self.weights = {term: self._all[term] for term in chosen}
        self._matches = {term: index.matches(term, at, most) for term in chosen}
        self.raw = self._summed(chosen)
        """BM25."""
        self.best = max(self.raw.values(), default=0)

    @cached_property
    def direct(self) -> Scores:
        """From 0 to 1. Where several things are asked, each has its own best match, however plain."""
        whole = _scaled(self.raw)
        if [[*self.query.weights]] == self.query.asked:
            return whole
        each = [scores for asked in self.query.asked if (scores := self._summed(asked))]
        if not each:
            return whole
        top = max(max(scores.values()) for scores in each)
        best = {position: 0.5 * score for position, score in whole.items()}
        for scores in each:
            scale = 1.15 / (max(scores.values()) + 0.15 * top)
            for position, score in scores.items():
                best[position] = max(best[position], score * scale)
        return best

    @cached_property
    def ranked(self) -> list[int]:
        return by_score(self.direct)

    def coverage(self) -> float:
        """The share of the question that one of the best matches holds: all, if it asks about the past."""
        if self.named or cues.found("questions", "asks_past", self.query.text):
            return 1
        held = (
            sum(w for term, w in self.weights.items() if p in self._matches[term])
            for p in self.ranked[:_SEEDS]
        )
        return max(held, default=0) / (sum(self._all.values()) or 1)

    def is_recent(self) -> bool:
        """Whether one of the latest messages matches about as well as any. An essay would match anything."""
        latest = (p for p in range(max(0, self.at - _RECENT), self.at) if not self.history.traits(p).length)
        return any(self.raw.get(position, 0) > _AS_GOOD * self.best for position in latest)

    def favours(self, position: int) -> bool:
        view = self.history.entries[position].view
        return view.name in self.named if self.named else view.role == "user"

    def kindred(self) -> Scores:
        """Matches of words that begin alike, which a stemmer keeps apart: "child" and "childhood"."""
        index, at = self._index, self.at
        scores: Scores = defaultdict(float)
        for term in by_score(self._all)[:_MAIN_TERMS]:
            found: Scores = {}
            for other in index.kindred(term, at):
                weight = min(self._all[term], index.rarity(other, at))
                found |= {p: weight * strength for p, strength in index.matches(other, at).items()}
            for position in sorted(found.keys() - self._matches.get(term, {}).keys()):
                scores[position] += found[position]
        return {position: min(1, score / (self.best or 5)) for position, score in scores.items()}

    def covered(self) -> Scores:
        """How much of the question a message holds together with its neighbours."""
        scores: Scores = {}
        for term in [*self.weights][:_MAIN_TERMS]:
            near = {p + offset: part for offset, part in reversed(AROUND) for p in self._matches[term]}
            _add(scores, near, self.weights[term])
        return _scaled(scores)

    def stretches(self) -> Scores:
        """BM25 again, with each stretch of a sitting as one text, by where it begins."""
        count = 1.5 * self.at / STRETCH
        scores: Scores = defaultdict(float)
        for term in [*self.weights][:_MAIN_TERMS]:
            uses = Tally(map(self.history.stretches.__getitem__, self._matches[term]))
            rarity = log(1 + max(0.5, count - len(uses) + 0.5) / (len(uses) + 0.5))
            for start, times in uses.items():
                scores[start] += self.query.weights[term] * rarity * times / (times + 1.2)
        return _scaled(scores)

    def second_hop(self) -> Scores:
        """Messages that share rare words with the best matches: "the runner" leads to "my cousin"."""
        direct, best = self.direct, self.ranked[: 5 * _SEEDS]
        seeds = _scaled({p: direct[p] * (_FAVOUR if self.favours(p) else 1) for p in best})
        hop: Scores = {}
        for seed in by_score(seeds)[:_SEEDS]:
            scores = self._sharing_with(seed)
            scale = seeds[seed] ** 2 / (max(scores.values(), default=0) + 4)
            for position, score in scores.items():
                if score * scale > hop.get(position, 0):
                    hop[position] = score * scale
        return hop

    def _sharing_with(self, seed: int) -> Scores:
        index, at = self._index, self.at
        most = max(8, min(_HOP_USES, at // 25))
        fresh = (t for t in self.history.traits(seed).words if t not in self._all and t not in self._skipped)
        shared = [(uses, term) for term in fresh if 1 < (uses := index.frequency(term, at)) <= most]
        scores: Scores = {}
        for _, term in sorted(shared)[:_HOP_TERMS]:
            _add(scores, index.matches(term, at), index.rarity(term, at))
        scores.pop(seed, None)
        return scores

    def _summed(self, wanted: Iterable[str]) -> Scores:
        scores: Scores = {}
        for term in wanted:
            _add(scores, self._matches.get(term, {}), self.weights.get(term, 0))
        return scores


def by_score(scores: Mapping[T, float]) -> list[T]:
    """The best first."""
    return sorted(scores, key=scores.__getitem__, reverse=True)


def without_names(text: str, names: Iterable[str]) -> str:
    for name in names:
        text = re.sub(rf"(?<![a-z]){re.escape(name)}(?![a-z])(?:['’]s)?", "", text, flags=re.IGNORECASE)
    return text


def _speaks_of(text: str, name: str) -> bool:
    """Not where it only addresses the bearer, as in "Hey Sam, where were we?"."""
    if without_names(text, [name]) == text:
        return False
    parts = clauses(text)
    rests = (rest for clause in parts if (rest := without_names(clause, [name])) != clause)
    return len(parts) == 1 or any(len(rest.encode(errors="replace")) > _GREETING for rest in rests)


def _add(scores: Scores, more: Scores, weight: float) -> None:
    for position, score in more.items():
        if position in scores:
            scores[position] += weight * score
        else:
            scores[position] = weight * score


def _scaled(scores: Scores) -> Scores:
    best = max(scores.values(), default=0) or 1
    return {position: score / best for position, score in scores.items()}
