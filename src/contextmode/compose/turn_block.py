"""The block in front of the current message: what is recalled, retrieved or given for this turn alone."""

import sys
from collections.abc import Collection, Iterator
from functools import cached_property

from contextmode.compose.blocks import Block, Line, Quoter, speaker
from contextmode.compose.request import Request
from contextmode.entries import handle
from contextmode.search.excerpts import excerpt
from contextmode.search.query import read_query, vagueness
from contextmode.search.ranking import Depth, Ranking, rank
from contextmode.state.fold import Fold
from contextmode.text.entities import entities
from contextmode.text.intents import has_question, is_pleasantry, looks_back, stated_intent
from contextmode.text.quoting import quoted

_FLOOR = 0.05
"""Below this a message is not worth its tokens."""
_STRONG = 0.45
"""The floor for a turn that does not look back, and for one beside tools, whose stubs need the room."""
_STATEMENT = 4
"""A statement asks for nothing, so its match is raised to this power: only a very sure one counts."""
_GO_AHEAD = 0.3
"""A message as vague as this counts as a request, whatever its grammar."""
_BY_CHANCE = 0.7
_THRIFT = 0.17
"""How strongly a message's length counts against it: 0 packs by score, 1 by score for each token."""
_EXCERPT, _LEAST_EXCERPT = 120, 40
_MOST_READ, _MOST_POINTED = 200_000, 2000
_FRAMING = 16


class TurnBlock:
    """What the current turn would like to have quoted, and the packing of it."""

    def __init__(self, fold: Fold, request: Request, at: int) -> None:
        self._fold = fold
        self._request = request
        self._at = at
        self._opener = fold.opener(at)
        self._quoter = Quoter(fold, (self._opener or 0) + 1, request.policy.timezone)
        self._subject = ""
        self._insists = False
        self.ranking = Ranking()
        self.scores: dict[int, float] = {}
        self.recaps = False
        """Whether the turn asks for an overview, so that the summary is worth most of the room."""

    @property
    def sureness(self) -> float:
        return self.ranking.match if self.scores else 0.0

    def search(self, *, cached: bool) -> None:
        """Find what the current message needs. Where the prompt is `cached`, a tool run needs a clear cue."""
        fold, opener = self._fold, self._opener
        if not opener or is_pleasantry(question := fold.entries[opener].view.text):
            return
        reference = fold.history.references.resolve(question, opener)
        if reference and self._quoter.safe(reference.subject, reference.positions[0]) == reference.subject:
            self._subject = reference.subject
        points_back = reference is not None or stated_intent(question) in ("followup", "recap")
        beside_tools = bool(fold.calls_before(opener)) and not points_back
        if beside_tools and cached and not self._is_pointed(opener):
            return

        asks = looks_back(question) and not beside_tools
        depth: Depth = "thorough" if points_back else "unless recent"
        power = 1 if asks or self._asks() else _STATEMENT
        self.ranking = self._ranked(opener, depth if asks else "quick", _STRONG ** (1 / power))
        match, floor = self.ranking.match, _FLOOR if self.ranking.thorough else _STRONG
        sure = match**power
        scores = {p: score * sure for p, score in self.ranking.scores.items() if score * sure >= floor}
        vague = 0 if beside_tools else vagueness(question, fold.entries[opener - 1].view.text)
        self._insists = asks or vague >= _GO_AHEAD
        if self._insists:
            scores = self._with_task(scores, opener, vague)
        scores |= dict.fromkeys(reference.positions if reference else (), 1.0)
        self.scores = {p: score for p, score in scores.items() if p < opener and self._quoter.shows(p)}

    def presses(self, before: int, room: int) -> bool:
        """Whether it needs more than the room, beside a window that starts at a position."""
        wanted = self._given_tokens
        earlier = [(score, self._fold.entries[p].tokens) for p, score in self.scores.items() if p < before]
        if self._insists:
            wanted += sum(tokens for _, tokens in earlier)
        elif earlier and self._asks():
            wanted += min(max(earlier)[1], _EXCERPT)
        return (wanted > 0 and wanted + _FRAMING > room) or (self.recaps and before > 0)

    def context(self) -> Block:
        block, context = Block(self._fold.counter), self._request.context
        if context and context.strip():
            block.add(Line("context", "-", context, 0), sys.maxsize)
        return block

    def required(self, since: int) -> Block:
        """The application's own text, and the slots that it has written since the last compaction."""
        block, request = self.context(), self._request
        if not self._fold.slots.has_written:
            return block
        lines = [
            Line(item.slot, "-", item.line, order)
            for order, item in enumerate(self._fold.slots.items(self._at))
            if item.by == "application" and item.position >= since - 1 and request.may_read(item.key)
        ]
        block.fill(reversed(lines), block.tokens + request.room // 3)
        return block

    def pack(
        self, block: Block, room: int, before: int, kept: Collection[int] = (), most: int | None = None
    ) -> None:
        """Add documents and earlier messages to the block, and no more than `most` tokens of the latter."""
        candidates = {p: score for p, score in self.scores.items() if p < before and p not in kept}
        strong = sum(self._fold.entries[p].tokens for p, score in candidates.items() if score >= _STRONG)
        documents, free = self._documents(), room - block.tokens
        is_new = documents and not any(line.part == "knowledge" for line in block.lines)
        if is_new and not block.add(best := documents[0], room) and free > 2 * _LEAST_EXCERPT:
            block.add(best._replace(words=self._excerpt(best.words, free - _LEAST_EXCERPT)), room)
        documents = documents[1:]
        block.fill(documents, room - min(strong, free // 4))

        limit = room if most is None else min(room, block.tokens + most)
        block.fill(self._remembered(), limit - min(strong, (limit - block.tokens) // 2))
        if self._subject:
            block.add(Line("reference", "-", self._subject, 0), limit)
        self._recall(block, limit, candidates)
        block.fill(documents, room)

    def _with_task(self, scores: dict[int, float], opener: int, vague: float) -> dict[int, float]:
        """A request that matches nothing in particular is about the business in hand.

        So is a vague one, whose words match only by chance.
        """
        chance = _BY_CHANCE * vague
        doubt = max(1 - self.ranking.match, chance)
        task = self._fold.slots.task_messages(opener + 1, _FLOOR / doubt) if doubt >= _FLOOR else {}
        trust = 1 - chance * max(task.values(), default=0)
        scores = {position: trust * score for position, score in scores.items()}
        for position, weight in task.items():
            if weight * doubt >= _FLOOR:
                scores[position] = max(scores.get(position, 0), weight * doubt)
        return scores

    def _ranked(self, opener: int, depth: Depth, threshold: float) -> Ranking:
        """The last rankings are kept: each step of a tool loop asks again, and so does the next trace."""
        fold, cache = self._fold, self._request.cache
        close = self._request.close if opener == fold.turns[-1] else {}
        known: tuple[str, Ranking] | None = cache.get("rankings", fold, opener + 1)
        if close or not known or known[0] != self._subject:
            before = None if self._subject else fold.opener(opener)
            previous = [] if before is None else [("user", fold.entries[before].view.text)]
            query = read_query(f"{self._subject} {fold.entries[opener].view.text}".strip(), previous)
            known = self._subject, rank(fold.history, query, opener, depth, close, threshold)
            if not close:
                cache.put("rankings", fold, opener + 1, known, most=2)
        return known[1]

    @cached_property
    def _given_tokens(self) -> int:
        return sum(self._fold.counter.count(line.text) for line in (*self._documents(), *self._remembered()))

    def _is_pointed(self, opener: int) -> bool:
        """Whether the message names an id, or is a short question about the user's own affairs."""
        traits, text = self._fold.history.traits(opener), self._fold.entries[opener].view.text
        is_personal = traits.asks and traits.personal and not traits.length
        return bool(is_personal) or any(entity.kind == "id" for entity in entities(text[:_MOST_POINTED]))

    def _asks(self) -> bool:
        return self._opener is not None and has_question(self._fold.entries[self._opener].view.text)

    def _documents(self) -> list[Line]:
        lines = []
        for order, passage in enumerate(self._request.passages):
            source = " ".join(quoted(" > ".join((passage.source, *passage.headings))).split())
            opening = f"- [{source.replace('[', '(').replace(']', ')')}] ({passage.score:.2f})"
            lines.append(Line("knowledge", opening, passage.text, order, score=passage.score))
        return lines

    def _remembered(self) -> Iterator[Line]:
        for said in self._request.memory.messages if self._request.memory else ():
            role = said.speaker if said.speaker in ("assistant", "tool") else "user"
            order = said.created_at.timestamp() if said.created_at else 0
            day = self._quoter.day(said.created_at)
            yield Line("remembered", speaker(role, said.speaker), said.text, order, None, day, said.score)

    def _recall(self, block: Block, room: int, candidates: dict[int, float]) -> None:
        taken = {line.position: line for line in block.lines if line.part == "recall"}
        said = {_gist(line) for line in taken.values()}
        for position, whole in self._offers(candidates, room - block.tokens):
            part = taken.get(position)
            left = room - block.tokens + (block.lines[part] if part else 0)
            if self._fold.entries[position].tokens > left + 8 if whole else part or left < _LEAST_EXCERPT:
                continue
            line = self._quoter.line("recall", position, score=candidates[position])
            gist = _gist(line)
            if line == part or not line.words.strip() or (not part and gist in said):
                continue
            said.add(gist)
            if not whole:
                tokens = min(_EXCERPT, left - _FRAMING)
                line = line._replace(words=self._excerpt(line.words, tokens, handle(position)))
            if block.add(line, room, instead=part):
                taken[position] = line

    def _offers(self, candidates: dict[int, float], room: int) -> list[tuple[int, bool]]:
        """Each message whole, and a good long one in part too, in the order of their worth."""
        entries, best = self._fold.entries, max(candidates.values(), default=0)
        offers = [(score / (entries[p].tokens + 8) ** _THRIFT, p, True) for p, score in candidates.items()]
        offers += [
            (0.7 * score / _EXCERPT**_THRIFT, p, False)
            for p, score in candidates.items()
            if score > 0.7 * best and entries[p].tokens > min(2 * _EXCERPT, room // 2)
        ]
        return [(position, whole) for _, position, whole in sorted(offers, reverse=True)]

    def _excerpt(self, text: str, tokens: int, name: str = "") -> str:
        return excerpt(text[:_MOST_READ], self.ranking.weights, tokens, self._fold.counter, name)


def _gist(line: Line) -> str:
    """The same for two messages that differ only in spacing, case or their last mark."""
    return line.opening + line.words.casefold().replace(" ", "").strip(".!?。！？~\n")
