"""The block in front of the current message: what is recalled, retrieved or given for this turn alone."""

import sys
from collections.abc import Collection, Iterator

from contextmode.compose.blocks import Block, Line, Quoter, speaker
from contextmode.compose.excerpts import excerpt
from contextmode.compose.recall import Ranking, rank
from contextmode.compose.request import Request
from contextmode.state.entry import handle
from contextmode.state.fold import Fold
from contextmode.text.intents import is_pleasantry, looks_back
from contextmode.text.quoting import quoted
from contextmode.text.terms import folded

FLOOR = 0.1
"""Below this a message is not worth its tokens."""
_STATEMENT = 0.2
"""A message that asks for nothing recalls only its strongest matches."""
_EXCERPT = 120
_MOST_READ = 200_000
_THRIFT = 0.23
"""How strongly a message's length counts against it: 0 packs by score, 1 by score per token."""


class Turn:
    """What the current turn would like to have quoted, and the packing of it."""

    def __init__(self, fold: Fold, request: Request, at: int, *, recalls: bool) -> None:
        self._fold = fold
        self._request = request
        opener = fold.opener(at)
        self._quoter = Quoter(fold, at if opener is None else opener + 1, request.policy.timezone)
        self.ranking = Ranking()
        self.scores: dict[int, float] = {}
        self.subject = ""
        if recalls and opener and not is_pleasantry(fold.entries[opener].view.text):
            self._search(opener)

    def wants(self, before: int) -> int:
        """Roughly the tokens of all that it would quote, with a window that starts at a position."""
        count = self._fold.counter.count
        history = sum(self._fold.entries[position].tokens for position in self.scores if position < before)
        return history + sum(count(line.text) for line in (*self.documents(), *self._remembered()))

    def required(self, since: int) -> Block:
        """The application's own text, and the slots that it has written since the last compaction."""
        block, request = Block(self._fold.counter), self._request
        if request.context and request.context.strip():
            block.add(Line("context", "-", request.context, 0), sys.maxsize)
        lines = []
        for order, item in enumerate(self._fold.slots.items(len(self._fold.entries))):
            readable = request.readable is None or item.key in request.readable
            if readable and item.by == "application" and item.position >= since - 1:
                lines.append(Line(item.slot, "-", item.line, order))
        block.fill(reversed(lines), block.tokens + (request.budget - request.fixed) // 3)
        return block

    def documents(self) -> list[Line]:
        lines = []
        for order, passage in enumerate(self._request.passages):
            source = " ".join(quoted(" > ".join((passage.source, *passage.headings))).split())
            opening = f"- [{source.replace('[', '(').replace(']', ')')}] ({passage.score:.2f})"
            lines.append(Line("knowledge", opening, passage.text, order, score=passage.score))
        return lines

    def pack(
        self, block: Block, room: int, before: int, kept: Collection[int] = (), most: int | None = None
    ) -> None:
        """Add documents and earlier messages to the block, and no more than `most` tokens of the latter."""
        documents = self.documents()
        candidates = {p: s for p, s in self.scores.items() if p < before and p not in kept}
        strong = sum(self._fold.entries[p].tokens for p, score in candidates.items() if score > 0.3)
        start = block.tokens
        if documents and not block.add(documents[0], room) and room - start > _EXCERPT // 2:
            words = self._excerpt(documents[0].words, room - start - _EXCERPT // 3, "")
            block.add(documents.pop(0)._replace(words=words), room)
        block.fill(documents, room - min(strong, (room - start) // 3))
        limit = room if most is None else min(room, block.tokens + most)
        block.fill(self._remembered(), block.tokens + (limit - block.tokens) // (2 if strong else 1))
        if self.subject:
            block.add(Line("reference", "-", self.subject, 0), limit)
        self._recall(block, limit, candidates)
        block.fill(documents, room)

    def _search(self, opener: int) -> None:
        fold = self._fold
        question = fold.entries[opener].view.text
        reference = fold.references.resolve(question, opener)
        subject = reference.subject if reference else ""
        before = fold.opener(opener)
        previous = "" if before is None or reference else fold.entries[before].view.text
        self.ranking = rank(fold, f"{subject} {question}", opener, previous, self._request.close)
        match, asks = self.ranking.match, looks_back(question)
        scale = match * (1 if asks else _STATEMENT)
        scores = {position: score * scale for position, score in self.ranking.scores.items()}
        if asks:  # A request that matches nothing in particular is about the business in hand.
            for position, weight in fold.slots.task_messages(opener + 1).items():
                scores[position] = max(scores.get(position, 0), weight * (1 - match))
        if reference and self._quoter.safe(subject, reference.positions[0]) == subject:
            self.subject = subject
            scores |= dict.fromkeys(reference.positions, 1.0)
        self.scores = {p: s for p, s in scores.items() if s >= FLOOR and p < opener and self._quoter.shows(p)}

    def _remembered(self) -> Iterator[Line]:
        for said in self._request.memory.messages if self._request.memory else ():
            role = said.speaker if said.speaker in ("assistant", "tool") else "user"
            order = said.created_at.timestamp() if said.created_at else 0
            day = self._quoter.day(said.created_at)
            yield Line("remembered", speaker(role, said.speaker), said.text, order, None, day, said.score)

    def _recall(self, block: Block, room: int, candidates: dict[int, float]) -> None:
        entries = self._fold.entries
        offers = [(score / (entries[p].tokens + 8) ** _THRIFT, p, True) for p, score in candidates.items()]
        best = max(candidates.values(), default=0)
        offers += [  # The part of a long message that matters, in case the whole finds no room.
            (0.6 * score / _EXCERPT**_THRIFT, p, False)
            for p, score in candidates.items()
            if score > 0.6 * best and entries[p].tokens > min(2 * _EXCERPT, (room - block.tokens) // 2)
        ]
        taken: dict[int, Line] = {}
        said: set[str] = set()
        for _, position, whole in sorted(offers, key=lambda offer: (-offer[0], -offer[1])):
            left = (
                room - block.tokens + block.lines.get(part, 0)
                if (part := taken.get(position))
                else room - block.tokens
            )
            if (whole and entries[position].tokens - 8 > left) or (not whole and (part or left < 40)):
                continue
            line = self._quoter.line("recall", position, score=candidates[position])
            if not whole:
                line = line._replace(
                    words=self._excerpt(line.words, min(_EXCERPT, left - 16), handle(position))
                )
            gist = "".join(filter(str.isalnum, folded(line.opening + line.words[:400])))
            if not line.words.strip() or (gist in said and not part):
                continue
            if part:
                block.remove(part)
            if block.add(line, room):
                taken[position] = line
                said.add(gist)
            elif part:
                block.add(part, room)

    def _excerpt(self, text: str, tokens: int, name: str) -> str:
        return excerpt(text[:_MOST_READ], self.ranking.weights, tokens, self._fold.counter, name)
