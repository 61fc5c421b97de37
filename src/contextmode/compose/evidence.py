"""The signs that a message answers a question. Each is a number, mostly from 0 to 1, for each candidate."""

import re
from bisect import bisect_left
from collections import Counter as Tally
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from heapq import nlargest
from itertools import islice
from math import log, sqrt

from contextmode.state.fold import STRETCH, Fold
from contextmode.text import cues
from contextmode.text.query import Query
from contextmode.text.terms import terms
from contextmode.text.times import Period, periods

Scores = dict[int, float]

_MOST_TERMS = 64
_MATCHES, _CENTRES, _SEEDS, _HOP_TERMS, _MOST_DATED = 110, 40, 6, 12, 120
_AROUND = ((0, 1.0), (1, 0.9), (2, 0.7), (-1, 0.6), (-2, 0.5))
"""How much of a term carries to a later or earlier message: most from a question to its answer."""


class Evidence:
    def __init__(self, fold: Fold, query: Query, at: int, close: Mapping[int, float]) -> None:
        """`close` is each message's nearness to the question by an embedder, if there is one."""
        self._fold, self._query, self._at, self._close = fold, query, at, close
        self._index = index = fold.index
        self._passage = fold.stretches.__getitem__
        self._named = [
            name for name, first in fold.speakers.items() if first < at and _names(query.text, name)
        ]
        # A speaker's name says whose message to look for, not which words.
        self._skipped = {term for name in self._named for term in terms(name)}
        weights = {t: w * index.rarity(t, at) for t, w in query.weights.items() if t not in self._skipped}
        present = nlargest(
            _MOST_TERMS, (t for t in weights if index.frequency(t, at)), key=weights.__getitem__
        )
        self.weights = {term: weights[term] for term in present}
        self._matches = {term: index.matches(term, at) for term in present}
        self.raw = self._summed(present)
        self._direct = self._by_question()
        self._kin = self._kindred(weights)
        now = fold.entries[min(at, len(fold.entries) - 1)].time
        self._periods = periods(query.text, datetime.fromtimestamp(now, UTC).date()) if now else []

    def signs(self) -> tuple[list[int], dict[str, list[float]]]:
        """The candidates' positions, and each sign's value for each of them."""
        direct, hop = self._direct, self._second_hop()
        during, after = self._said_within(0, 3), self._said_within(3, 14)
        passages = self._passages()
        ranked = sorted(direct, key=direct.__getitem__, reverse=True)
        best = ranked[:_MATCHES]
        found = {*best, *nlargest(_CENTRES, hop, key=hop.__getitem__), *during[:_MOST_DATED]}
        found.update(islice(filter(self._is_favoured, ranked), _MATCHES))
        found.update(nlargest(_CENTRES, self._kin, key=self._kin.__getitem__))
        found.update(nlargest(_CENTRES, self._close, key=self._close.__getitem__))
        found.update(position + offset for position in best[:_CENTRES] for offset, _ in _AROUND)
        for start in nlargest(2, passages, key=passages.__getitem__):
            found.update(range(start, start + STRETCH // 2))
        positions = sorted(position for position in found if 0 <= position < self._at)
        signs = self._of_words(positions, hop, passages) | self._of_messages(positions)
        if self._periods:
            signs["said_then"] = self._rare(positions, during)
            signs["said_soon_after"] = self._rare(positions, after)
            signs["speaks_of_then"] = self._rare(positions, [p for p in positions if self._speaks_of_then(p)])
        if cues.pattern("recall", "asks_time").search(self._query.text):
            signs["gives_a_time"] = [bool(self._fold.traits(p).periods) for p in positions]
        if self._close:
            signs["meaning"] = [self._close.get(p, 0) for p in positions]
            signs["meaning_before"] = [self._close.get(p - 1, 0) for p in positions]
        return positions, signs

    def _of_words(self, positions: list[int], hop: Scores, passages: Scores) -> dict[str, list[float]]:
        fold, direct = self._fold, self._direct.get
        own = [direct(p, 0) for p in positions]
        before = [direct(p - 1, 0) for p in positions]
        hops = [hop.get(p, 0) for p in positions]
        covered, kin = self._covered(), self._kin
        signs = {
            "match": own,
            "any_match": [*map(sqrt, own)],
            "answers_match": [
                s and s * fold.traits(p - 1).asks for p, s in zip(positions, before, strict=True)
            ],
            "follows_match": [direct(p - 2, 0) for p in positions],
            "leads_to_match": [direct(p + 1, 0) for p in positions],
            "match_around": [covered.get(p, 0) for p in positions],
            "passage": [passages.get(self._passage(p), 0) for p in positions],
            "nearby": [max(direct(p + o, 0) for o in (-4, -3, 3, 4)) for p in positions],
            "kin": [kin.get(p, 0) for p in positions],
            "hop": hops,
            "hop_and_match": [h * sqrt(s) for h, s in zip(hops, own, strict=True)],
        }
        views = [fold.entries[p].view for p in positions]
        if len(self._named) == 1:
            signs["named"] = [view.name == self._named[0] for view in views]
        elif len(fold.speakers) < 2:  # A user and an assistant, rather than people among themselves.
            users = [view.role == "user" for view in views]
            if cues.pattern("recall", "asks_assistant").search(self._query.text):
                signs["reply_asked_for"] = [
                    0 if u else max(s, b) for u, s, b in zip(users, own, before, strict=True)
                ]
            else:
                signs["user"] = [*map(float, users)]
            signs["question_of_match"] = [u * direct(p + 1, 0) for u, p in zip(users, positions, strict=True)]
            top = max((s for u, s in zip(users, own, strict=True) if u), default=0) or 1
            signs["user_match"] = [u * s / top for u, s in zip(users, own, strict=True)]
            signs["user_hop"] = [u * h for u, h in zip(users, hops, strict=True)]
        return signs

    def _of_messages(self, positions: list[int]) -> dict[str, list[float]]:
        traits = [*map(self._fold.traits, positions)]
        return {
            "new_words": [*map(self._index.novelty, positions)],
            "asks": [t.asks for t in traits],
            "personal": [t.personal for t in traits],
            "lasting": [t.lasting for t in traits],
            "long": [t.length for t in traits],
        }

    def _is_favoured(self, position: int) -> bool:
        view = self._fold.entries[position].view
        return view.name in self._named if self._named else view.role == "user"

    def _summed(self, wanted: Iterable[str]) -> Scores:
        scores: Scores = defaultdict(float)
        for term in wanted:
            weight = self.weights.get(term, 0)
            for position, strength in self._matches.get(term, {}).items():
                scores[position] += weight * strength
        return scores

    def _by_question(self) -> Scores:
        """Where several things are asked, each has its own best match, however rare the others' words."""
        whole = _scaled(self.raw)
        if [[*self._query.weights]] == self._query.asked:
            return whole
        each = [scores for asked in self._query.asked if (scores := self._summed(asked))]
        if not each:
            return whole
        top = max(max(scores.values()) for scores in each)
        best = {position: 0.5 * score for position, score in whole.items()}
        for scores in each:
            scale = 1.15 / (max(scores.values()) + 0.15 * top)
            for position, score in scores.items():
                best[position] = max(best[position], score * scale)
        return best

    def _kindred(self, weights: Mapping[str, float]) -> Scores:
        """Matches of words that begin alike, which a stemmer keeps apart: "child" and "childhood"."""
        index, at = self._index, self._at
        scores: Scores = defaultdict(float)
        for term in nlargest(_MOST_TERMS // 4, weights, key=weights.__getitem__):
            found: Scores = {}
            for other in index.kindred(term, at):
                weight = min(weights[term], index.rarity(other, at))
                found |= {
                    position: weight * strength for position, strength in index.matches(other, at).items()
                }
            for position in found.keys() - self._matches.get(term, {}).keys():
                scores[position] += found[position]
        best = max(self.raw.values(), default=0) or 5
        return {position: min(1, score / best) for position, score in sorted(scores.items())}

    def _covered(self) -> Scores:
        """How much of the question a message holds together with its neighbours."""
        scores: Scores = defaultdict(float)
        for term in [*self.weights][: _MOST_TERMS // 4]:
            matches, weight = self._matches[term], self.weights[term]
            near = {p + offset: part for offset, part in reversed(_AROUND) for p in matches}
            for position, part in near.items():
                scores[position] += weight * part
        return _scaled(scores)

    def _passages(self) -> Scores:
        """BM25 again, with each stretch of a sitting as one text."""
        count = 1.5 * self._at / STRETCH
        scores: Scores = defaultdict(float)
        for term in [*self.weights][: _MOST_TERMS // 4]:
            uses = Tally(map(self._passage, self._matches[term]))
            rarity = self._query.weights[term] * log(
                1 + max(0.5, count - len(uses) + 0.5) / (len(uses) + 0.5)
            )
            for start, times in uses.items():
                scores[start] += rarity * times / (times + 1.2)
        return _scaled(scores)

    def _second_hop(self) -> Scores:
        """Messages that share rare words with the best matches: "the runner" leads to "my cousin"."""
        fold, index, at = self._fold, self._index, self._at
        favoured = {}
        for position in nlargest(5 * _SEEDS, self._direct, key=self._direct.__getitem__):
            favoured[position] = self._direct[position] * (1.6 if self._is_favoured(position) else 1)
        favoured = _scaled(favoured)
        hop: Scores = {}
        for seed in nlargest(_SEEDS, favoured, key=favoured.__getitem__):
            fresh = (
                t for t in fold.traits(seed).words if t not in self._query.weights and t not in self._skipped
            )
            shared = [
                (uses, t) for t in fresh if 1 < (uses := index.frequency(t, at)) <= max(8, min(40, at // 25))
            ]
            scores: Scores = defaultdict(float)
            for _, term in sorted(shared)[:_HOP_TERMS]:
                rarity = index.rarity(term, at)
                for position, strength in index.matches(term, at).items():
                    scores[position] += rarity * strength
            scores.pop(seed, None)
            scale = favoured[seed] ** 2 / (max(scores.values(), default=0) + 4)
            for position, score in scores.items():
                hop[position] = max(hop.get(position, 0), score * scale)
        return hop

    def _said_within(self, days_before: int, days_after: int) -> list[int]:
        """The messages from the periods that the question names. People tell of a day a little later."""
        found: list[int] = []
        for period in self._periods[:4]:
            start, end = self._reached(period.start, -days_before), self._reached(period.end, days_after + 1)
            found += range(max(start, end - 8 * _MOST_DATED), end)
        return found

    def _reached(self, day: date, days_later: int) -> int:
        moment = datetime.combine(day, time(), UTC).timestamp() + timedelta(days_later).total_seconds()
        return bisect_left(self._fold.entries, moment, hi=self._at, key=lambda entry: entry.time)

    def _speaks_of_then(self, position: int) -> bool:
        return any(
            _overlaps(asked, said) for said in self._fold.traits(position).periods for asked in self._periods
        )

    def _rare(self, positions: list[int], chosen: list[int]) -> list[float]:
        """A time that few messages share says more."""
        value, members = log(max(1, self._at / (len(chosen) + 1))) / 4, set(chosen)
        return [value * (position in members) for position in positions]


def _names(text: str, name: str) -> bool:
    return re.search(rf"(?<![a-z]){re.escape(name)}(?![a-z])", text, re.IGNORECASE) is not None


def _overlaps(asked: Period, said: Period) -> bool:
    is_as_exact = said.end - said.start <= max(timedelta(31), asked.end - asked.start)
    return is_as_exact and asked.start <= said.end and said.start <= asked.end


def _scaled(scores: Scores) -> Scores:
    best = max(scores.values(), default=0) or 1
    return {position: score / best for position, score in scores.items()}
