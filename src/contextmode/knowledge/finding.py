"""The passages for a question: the sections that it names, and then those that match it best."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from math import inf, nextafter
from typing import NamedTuple

from contextmode.knowledge import sections
from contextmode.knowledge.condensing import condensed
from contextmode.knowledge.shelf import Shelf
from contextmode.knowledge.wanted import FEW, Wanted
from contextmode.passages import NAMED_OR_CITED, Passage
from contextmode.search.corpus import Scorer, Scores, best
from contextmode.search.passage_ranking import rank
from contextmode.search.relevance import relevance
from contextmode.search.topic import Closeness, Topic
from contextmode.stores.codec import to_bytes
from contextmode.text.counting import Counter, counter_for

_CANDIDATES, _MOST_CANDIDATES, _TOKENS_EACH = 40, 200, 40
_SPARE = 1.3
"""More is offered than is wanted, since a short passage may fit where a long one does not."""
BEST_MATCH = 0.9
"""The most that a passage scores which was not asked for or cited."""
_LABEL_TOKENS = 6
_THRIFT, _LABEL_BYTES = 0.2, 100


class Found(NamedTuple):
    passages: list[Passage]
    """In the order in which a prompt should take them."""
    condensed: list[str]
    """The sources of which a part was too long to give whole."""


def find(shelf: Shelf, topic: Topic, closeness: Closeness, wanted: Wanted) -> Found:
    counter, request = counter_for(wanted.policy), sections.Request.of(topic)
    matches = _matches(shelf, topic, closeness, wanted)
    named = sections.named(shelf, request, matches, wanted)
    if not named:
        matches = _definitions_first(shelf, request, matches)
        return Found([*_within(matches, _SPARE * wanted.tokens, counter)][: wanted.policy.passages], [])
    whole = [passage for section in named for passage in section.passages]
    rest = matches if request.goes_beyond(named) else []
    # A question of its own leaves half of the room to what matches it.
    tokens = wanted.most_tokens // 2 if rest else wanted.most_tokens
    sources: list[str] = []
    if _fit(whole, tokens, counter):
        is_overview = request.condenses and any(section.children for section in named)
        cited = () if is_overview else sections.cited_by(shelf, named, tokens)
        found = [*whole, *(replace(passage, score=NAMED_OR_CITED) for passage in cited)]
        found = [*_within(found, tokens, counter)] if rest else found
    else:
        inside = {passage.place for passage in whole}
        found = [*_within((passage for passage in rest if passage.place in inside), tokens, counter)]
        if request.condenses or not found:
            sources = sorted({section.passages[0].source for section in named})
            summaries = {key: text for source in sources for key, text in shelf.summaries(source).items()}
            shown = {passage.place for passage in found}
            found += (p for p in condensed(named, summaries, tokens, counter) if int(p.place) not in shown)
    places = {passage.place for passage in found}
    found += _within((passage for passage in rest if passage.place not in places), wanted.tokens, counter)
    return Found([*_within(found, _SPARE * wanted.most_tokens, counter)][: wanted.policy.passages], sources)


def _matches(shelf: Shelf, topic: Topic, closeness: Closeness, wanted: Wanted) -> list[Passage]:
    scorer, limit = Scorer(shelf), wanted.policy.passages
    candidates = 2 * limit if limit else min(_MOST_CANDIDATES, wanted.tokens // _TOKENS_EACH)
    scores = rank(scorer, topic, closeness, max(_CANDIDATES, candidates))
    passages = {number: scorer.entries[number].passage for number in best(scores, len(scores))}
    if wanted.fills:
        scores = _for_their_room(scores, passages)
    order = sorted(passages, key=lambda number: (-scores[number], passages[number].source, number))
    top = BEST_MATCH * relevance(scorer, topic, order[:FEW], closeness) if order else 0
    shares = {number: scores[number] / scores[order[0]] for number in order}
    return [
        replace(passages[number], score=round(top * share, 3))
        for number, share in shares.items()
        if top and share >= wanted.least
    ]


def _definitions_first(shelf: Shelf, request: sections.Request, matches: list[Passage]) -> list[Passage]:
    """A glossary's line is outranked by the passages that keep using its term."""
    found = sections.defined(shelf, request, matches[0].source) if matches else []
    holders = {int(line.place): line for line in found}
    first = (replace(line, score=matches[0].score) for line in holders.values())
    return [*first, *(passage for passage in matches if passage.place not in holders)]


def _for_their_room(scores: Scores, passages: dict[int, Passage]) -> Scores:
    """A short passage gives more for its tokens. The best match stays first, however long."""
    worth = {n: scores[n] / (len(to_bytes(p.text)) + _LABEL_BYTES) ** _THRIFT for n, p in passages.items()}
    return worth | {n: nextafter(max(worth.values()), inf) for n in best(scores, 1)}


def _within(passages: Iterable[Passage], tokens: float, counter: Counter) -> Iterator[Passage]:
    """The first ones, up to the one that fills the tokens."""
    for passage in passages:
        yield passage
        if (tokens := tokens - counter.count(passage.text)) <= 0:
            return


def _fit(passages: list[Passage], tokens: int, counter: Counter) -> bool:
    return all((tokens := tokens - counter.count(p.text) - _LABEL_TOKENS) >= 0 for p in passages)
