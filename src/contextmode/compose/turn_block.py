"""The block in front of the current message: what is recalled, retrieved or given for this turn alone."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import islice

from contextmode.compose.amendments import amendments
from contextmode.compose.blocks import Block, Line
from contextmode.compose.documents import Documents
from contextmode.compose.modes import MODES
from contextmode.compose.overview import overview
from contextmode.compose.quoter import Quoter
from contextmode.compose.recall import Recall
from contextmode.compose.request import Request
from contextmode.compose.router import is_small_talk
from contextmode.memory.lasting import POSSIBLE, Scores
from contextmode.passages import NAMED_OR_CITED, Passage
from contextmode.search.excerpts import excerpt
from contextmode.search.query import read_query, vagueness
from contextmode.search.ranking import Depth, Ranking, rank
from contextmode.state.fold import Fold
from contextmode.text.entities import entities
from contextmode.text.intents import has_question, is_pleasantry, looks_back, stated_intent

_FLOOR = 0.05
"""Below this a message is not worth its tokens."""
_STRONG = 0.45
"""The floor for a turn that does not look back, and for one beside tools, whose stubs need the room."""
_STATEMENT = 4
"""A statement asks for nothing, so its match is raised to this power: only a very sure one counts."""
_GO_AHEAD = 0.3
"""A message as vague as this counts as a request, whatever its grammar."""
_LEAST_DOUBT = 0.1
_NEW, _KNOWN = 0.2, 0.5
_FILLER = 0.003
"""The least score of the user's words that fill a small budget's last room."""
_EXCERPT, _LEAST_EXCERPT = 120, 40
_WEAK_PASSAGE = 0.2
_QUOTABLE = 0.7
"""With this share of the best score, a message is all but sure to be recalled."""
_MOST_POINTED = 2000
_FRAMING = 16


class TurnBlock:
    """What the current turn would like to have quoted, and the packing of it."""

    def __init__(self, fold: Fold, request: Request, at: int) -> None:
        self._fold = fold
        self._request = request
        self._at = at
        self._opener = fold.opener(at)
        opener = self._opener or 0
        self._quoter = Quoter(fold, min(at, opener + 1), request.policy.timezone, request.memory, opener)
        self._searched = False
        self._subject = ""
        self._insists = False
        self._vague = 0.0
        self._referred: Collection[int] = ()
        self.ranking = Ranking()
        self.scores: dict[int, float] = {}
        self.recaps = False
        """Whether the turn asks for an overview, so that the summary is worth most of the room."""

    @property
    def sureness(self) -> float:
        return self.ranking.match if self.scores else 0.0

    @property
    def has_candidates(self) -> bool:
        return bool(self.scores or self._request.passages or self._insists)

    def search(self, *, cached: bool, thorough: bool = False) -> None:
        """Find what the current message needs. Where the prompt is `cached`, a tool run needs a clear cue."""
        fold, opener = self._fold, self._opener
        self._searched = True
        if not opener or is_pleasantry(question := fold.entries[opener].view.text):
            self._insists = (
                bool(opener) and not is_small_talk(fold, opener or 0) and not fold.calls_before(self._at)
            )
            return
        reference = fold.history.references.resolve(question, opener)
        if reference and self._quoter.safe(reference.subject, reference.positions[0]) == reference.subject:
            self._subject = reference.subject
        points_back = thorough or reference is not None or stated_intent(question) in ("followup", "recap")
        beside_tools = bool(fold.calls_before(opener)) and not points_back
        if beside_tools and cached and not self._is_pointed(opener):
            return
        asks = thorough or (looks_back(question) and not beside_tools)
        depth: Depth = "quick" if not asks else "thorough" if points_back else "unless recent"
        power = 1 if asks or self._asks() else _STATEMENT
        self.ranking = self._ranked(opener, depth, _STRONG ** (1 / power))
        sure, floor = self.ranking.match**power, _FLOOR if self.ranking.thorough else _STRONG
        is_definite = beside_tools or (self.ranking.names_speaker and has_question(question))
        self._vague = 0 if is_definite else vagueness(question, fold.entries[opener - 1].view.text)
        self._insists = asks or self._vague >= _GO_AHEAD
        scores = {p: score * sure for p, score in self.ranking.scores.items() if score * sure >= floor}
        scores |= dict.fromkeys(reference.positions if reference else (), 1.0)
        self.scores = {p: score for p, score in scores.items() if p < opener and self._quoter.shows(p)}
        self._referred = reference.positions if reference else ()

    def follow(self, mode: str, *, cached: bool) -> None:
        """Search as a route's mode calls for. A question is searched for on every route."""
        self.recaps = mode == "summary" and not self._names_section
        recalls = mode in MODES and "recall" in MODES[mode].shares
        text = "" if self._opener is None else self._fold.entries[self._opener].view.text
        if not (recalls or looks_back(text)):
            self.ranking, self.scores, self._insists = Ranking(), {}, False
        elif not self._searched or (mode == "retrieval" and not self.ranking.thorough):
            self.search(cached=cached, thorough=mode == "retrieval")

    def looks_back_to(self, before: int) -> bool:
        """Whether it is a question that a message before a position answers well."""
        return self.ranking.thorough and any(
            p < before and score >= _STRONG for p, score in self.scores.items()
        )

    def presses(self, before: int, room: int) -> bool:
        """Whether it needs more than the room, beside a window that starts at a position."""
        wanted = self._given_tokens
        earlier = [(score, self._fold.entries[p].tokens) for p, score in self.scores.items() if p < before]
        if self._insists:
            wanted += sum(tokens for _, tokens in earlier)
            wanted += self._task_tokens(before) if self._vague >= _GO_AHEAD or not self.scores else 0
        elif earlier and self._asks():
            wanted += min(max(earlier)[1], _EXCERPT)
        return (wanted > 0 and wanted + _FRAMING > room) or (self.recaps and before > 0)

    def context(self) -> Block:
        """An empty block, with the room taken that the application's items will need."""
        block = Block(self._fold.counter)
        block.tokens = self._request.context.in_turn
        return block

    def required(self, since: int) -> Block:
        """The application's own text, and the slots that it has written since the last compaction."""
        block, request = self.context(), self._request
        if not self._fold.memory.has_written:
            return block
        lines = [
            Line(item.slot, "-", item.line, order)
            for order, item in enumerate(self._fold.memory.items(self._at))
            if item.by == "application" and item.position >= since - 1 and request.may_read(item.key)
        ]
        block.fill(reversed(lines), block.tokens + request.room // 3)
        return block

    def pack(
        self,
        block: Block,
        room: int,
        before: int,
        kept: Collection[int] = (),
        most: int | None = None,
        *,
        shown: Block | None = None,
        lasting: bool = False,
    ) -> None:
        """Add documents and earlier messages to the block, and no more than `most` tokens of the latter.

        What the front block has `shown` is not repeated. With `lasting`, the user's words compete too.
        """
        offered = self._passages(before, kept, room)
        if most is None:
            offered = self._without_quotable(offered, before, (room - block.tokens) // 2)
        searched = {self._request.documents.get(passage.source) for passage in offered.values()}
        candidates = {
            p: s for p, s in self.scores.items() if p < before and p not in kept and p not in searched
        }
        strong = sum(self._fold.entries[p].tokens for p, score in candidates.items() if score >= _STRONG)
        if self._request.documents:
            changes = amendments(self._quoter, [*offered.values()], self._request.documents)
            unsent = (line for line in changes if line.source and line.source.position < before)
            new = (line for line in unsent if line.position not in kept and not (shown and shown.has(line)))
            block.fill(new, (block.tokens + room) // 2)
        documents, free = Documents(offered, block, self._fold.counter), room - block.tokens
        for index, best in islice(offered.items(), 1):
            if not documents.add(index, best.text, room) and free > 2 * _LEAST_EXCERPT:
                words = excerpt(best.text, self.ranking.weights, free - _LEAST_EXCERPT, self._fold.counter)
                documents.add(index, words, room)
            # A question that the documents hardly match may well be about the conversation.
            spared = free // 2 if best.score < _WEAK_PASSAGE else min(strong, free // 4)
            rivals = sum(self._fold.entries[p].tokens for p in candidates)
            spared = max(spared, min(rivals, int(free * (1 - self._claim(searched)))))
            if self._names_section:
                documents.fill(room, least=NAMED_OR_CITED)
            documents.fill(room - spared)
        limit = room if most is None else min(room, block.tokens + most)
        if self._subject:
            block.add(Line("reference", "-", self._subject, 0), limit)
        if self.recaps and shown is not None:
            lines = overview(self._quoter, 0, before, limit - block.tokens)
            block.fill(
                (line for line in lines if not shown.has(line)),
                limit - min(strong, (limit - block.tokens) // 4),
            )
        standing = self._lasting(before, kept, limit - block.tokens) if lasting else {}
        # A vague message is about the business in hand, and its own words match only by chance.
        trust = 1 - self._vague * max(standing.get("task", {}).values(), default=0)
        if standing:  # A request on something new has little use for earlier replies.
            known = min(1, _NEW + self.ranking.coverage / _KNOWN)
            entries = self._fold.entries
            candidates = {
                p: score * (1 if entries[p].view.role == "user" or p in self._referred else known)
                for p, score in candidates.items()
            }
        candidates |= self._answers(candidates, before, {*kept, *searched})
        recall = Recall(self._quoter, self.ranking.weights, block, limit, shown)
        recall.offer({p: score * (1 if p in self._referred else trust) for p, score in candidates.items()})
        recall.offer_lasting(standing)
        if memory := self._request.memory:
            least = _FILLER if self._may_need_anything else POSSIBLE if lasting else 2
            recall.offer_remembered(
                [*memory.messages, *(each for each in memory.words if each.score >= least)]
            )
        recall.pack()
        documents.fill(room)

    @cached_property
    def _may_need_anything(self) -> bool:
        """A request that is not on the present topic may turn on any of the user's words."""
        if self._opener is None or not self._request.policy.displace_below > self._request.budget:
            return False
        asks = looks_back(self._fold.entries[self._opener].view.text)
        return (
            self.ranking.thorough
            or (self._insists and self._vague >= _GO_AHEAD)
            or (asks and not self._searched)
        )

    def _lasting(self, before: int, kept: Collection[int], room: int) -> Scores:
        """They count for less where search has found what is asked, and a task for more where nothing is."""
        least = _FILLER if self._may_need_anything else POSSIBLE
        doubt = max(_LEAST_DOUBT, 1 - 1.1 * self.ranking.coverage * (1 - self._vague))
        weights = {"facts": doubt, "task": doubt * min(1, 0.4 + self._vague)}
        return {
            part: {
                p: weights[part] * score
                for p, score in found.items()
                if score >= least and p not in kept and self._quoter.shows(p)
            }
            for part, found in self._fold.memory.lasting(before, self._quoter.at, max(1, room)).items()
        }

    def _task_tokens(self, before: int) -> int:
        task = self._fold.memory.lasting(before, self._quoter.at, self._request.room)["task"]
        return sum(
            self._fold.entries[position].tokens for position, score in task.items() if score >= POSSIBLE
        )

    def _ranked(self, opener: int, depth: Depth, threshold: float) -> Ranking:
        """The last rankings are kept: each step of a tool loop asks again, and so does the next trace."""
        fold, cache = self._fold, self._request.cache
        close = self._request.close if opener == fold.turns[-1] else {}
        known: tuple[tuple[str, Depth], Ranking] | None = cache.get("rankings", fold, opener + 1)
        if close or not known or known[0] != (self._subject, depth):
            before = None if self._subject else fold.opener(opener)
            previous = [] if before is None else [("user", fold.entries[before].view.text)]
            query = read_query(f"{self._subject} {fold.entries[opener].view.text}".strip(), previous)
            known = (self._subject, depth), rank(fold.history, query, opener, depth, close, threshold)
            if not close:
                cache.put("rankings", fold, opener + 1, known, most=2)
        return known[1]

    @cached_property
    def _given_tokens(self) -> int:
        count = self._fold.counter.count
        passages = sum(count(passage.text) + _FRAMING for passage in self._request.passages)
        return passages + sum(count(line.text) for line in self._remembered())

    def _is_pointed(self, opener: int) -> bool:
        """Whether the message names an id, or is a short question about the user's own affairs."""
        traits, text = self._fold.history.traits(opener), self._fold.entries[opener].view.text
        is_personal = traits.asks and traits.personal and not traits.length
        return bool(is_personal) or any(entity.kind == "id" for entity in entities(text[:_MOST_POINTED]))

    def _asks(self) -> bool:
        return self._opener is not None and has_question(self._fold.entries[self._opener].view.text)

    def _passages(self, before: int, kept: Collection[int], room: int) -> dict[int, Passage]:
        """By rank, without those of a long message that is sent whole beside a block of this size."""
        request, totals = self._request, self._fold.totals
        window_fits = totals[self._at] - totals[before] <= request.room - max(0, room)
        sent = {s for s, p in request.documents.items() if p in kept or (p >= before and window_fits)}
        sent -= {s for s, p in request.documents.items() if request.abridged and p == self._opener}
        return {index: each for index, each in enumerate(request.passages) if each.source not in sent}

    def _answers(
        self, scores: dict[int, float], before: int, left_out: Collection[int | None]
    ) -> dict[int, float]:
        """A message that only asks tells nothing without its reply, so the reply scores as well as it."""
        entries, traits = self._fold.entries, self._fold.history.traits
        return {
            p + 1: score
            for p, score in scores.items()
            if score >= _STRONG and p + 1 < before and score > scores.get(p + 1, 0) and traits(p).only_asks
            if entries[p + 1].view.role == "assistant" and not entries[p + 1].view.calls
            if p + 1 not in left_out and self._quoter.shows(p + 1)
        }

    def _without_quotable(self, offered: dict[int, Passage], before: int, room: int) -> dict[int, Passage]:
        """A long message that matches well and fits the room reads better whole than in passages."""
        if self._names_section:
            return offered
        entries, count = self._fold.entries, self._fold.counter.count
        least = max(_STRONG, _QUOTABLE * max(self.scores.values(), default=0))
        whole = {
            source
            for source, p in self._request.documents.items()
            if p < before and self.scores.get(p, 0) >= least and entries[p].tokens <= room
            # A quotation leaves out attachments.
            if count(entries[p].text) + _FRAMING >= entries[p].tokens
        }
        return {index: each for index, each in offered.items() if each.source not in whole}

    def _claim(self, searched: Collection[int | None]) -> float:
        """The share of the room that long messages get first: less where other messages match better."""
        if None in searched or self._opener in searched or not self.scores:
            return 1
        best = max(self.scores.get(position or 0, 0) for position in searched)
        return (best / max(self.scores.values())) ** 2

    @property
    def _names_section(self) -> bool:
        return any(best.place and best.score == 1 for best in self._request.passages[:1])

    def _remembered(self) -> Iterator[Line]:
        return map(self._quoter.remembered, self._request.memory.messages if self._request.memory else ())
