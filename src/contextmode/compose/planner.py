"""Decides what goes into a prompt: which messages, and which quoted lines.

There are three outcomes. The history is whole. Or the plan is steady: it repeats the prompt before
it and adds to the end, which is what a cache rewards. Or it is built afresh around the latest
messages, because the mode slides or because recall displaces the window.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from contextmode.compose.blocks import Block, Line
from contextmode.compose.carried import carried
from contextmode.compose.modes import MODES, allotted
from contextmode.compose.request import Request
from contextmode.compose.router import Signals, route
from contextmode.compose.standing import Cut, Standing
from contextmode.compose.steps import Step, last_step, latest_start, opener_before, sliding_step, within_turns
from contextmode.compose.turn import Turn
from contextmode.compose.window import Piece, Window, total
from contextmode.state.fold import Fold

_MOST_RECALL = 4000
"""At a large budget, where each turn's block is paid for in full and the window is not."""
_MOST_SUMMARY = 1200
_OPENING = 12
"""What the message takes that stands in for a left-out start."""


@dataclass(frozen=True)
class Plan:
    pieces: list[Piece]
    front: list[Line] = field(default_factory=list)
    turn: list[Line] = field(default_factory=list)
    step: Step = Step()
    displaced: bool = False
    whole: bool = False
    anchor: int = 0
    """The model wrote the messages from here on after seeing what is now in front of them."""


class Planner:
    def __init__(self, fold: Fold, request: Request, at: int, slack: int = 0) -> None:
        """Plan for the first `at` messages, leaving `slack` tokens unused."""
        policy = request.policy
        self._fold, self._request, self._policy, self._at = fold, request, policy, at
        self.mode = policy.mode
        if policy.mode in ("auto", "full"):
            self.mode = "layered" if request.memory else "hybrid"
        self.reason = "it was asked for"
        self._row = MODES[self.mode]
        self._shares = allotted(self._row, policy, request.budget, request.budget - request.fixed)
        self._room = request.budget - request.fixed - slack
        self._floor = request.budget // 10
        self._borrow = policy.allocation == "flexible"
        self._small = request.budget < policy.displace_below
        self._opener = fold.opener(at)
        self._high = int(policy.high_mark * self._shares["window"])
        self._turns = policy.turns or self._row.turns
        self.window = Window(fold, at, policy.model)
        self.turn = Turn(fold, request, at, recalls=False)

    def plan(self) -> Plan:
        fold, at = self._fold, self._at
        if whole := self._whole():
            return whole
        self.turn = Turn(fold, self._request, at, recalls="recall" in self._shares and self._recalls())
        if self._row.slides:
            ceiling = within_turns(fold, Step(), self._turns, at).start
            share = self._shares["window"] - (self.turn.required(0).tokens if self.mode == "window" else 0)
            start = max(ceiling, sliding_step(fold, share, at).start)
            return self._afresh(Step(start, at), ceiling if self._borrow else start, self._shares)
        if self._policy.mode == "auto":
            self._route()
        step = self._step()
        return self._steady(step) or self._displaced(step)

    @property
    def summarises(self) -> bool:
        return "summary" in self._shares

    def displaces(self) -> bool:
        if not self._may_displace() or self._row.slides:
            return False
        self.turn = Turn(self._fold, self._request, self._at, recalls=True)
        if self._policy.mode == "auto":
            self._route()
        return self._steady(self._step()) is None

    def _step(self) -> Step:
        return within_turns(self._fold, last_step(self._fold, self._high, self._at), self._turns, self._at)

    def bare(self) -> Iterator[Plan]:
        """Ever smaller plans, for when the budget has no room for more than the latest messages."""
        fold, at = self._fold, self._at
        lines = [line for line in self.turn.required(at).lines if line.part == "context"]
        block = Block(fold.counter)
        block.fill(lines, self._room)
        start = latest_start(fold, at)
        while start < at:
            step = Step(start, at)
            pieces = self._pieces(opener_before(fold, step), start, at)
            for spare in (_OPENING, self._room):
                squeezed = self.window.squeezed(pieces, self._room - block.tokens - spare, self._floor)
                yield Plan(squeezed, [], lines, step, displaced=True, anchor=at)
            start = fold.unit(start).stop

    def _recalls(self) -> bool:
        """In a large tool run a block costs a cache miss, so it takes a clear reference."""
        if self._small or self._opener is None or not self._uses_tools(self._opener):
            return True
        return points_back(self._fold, self._opener)

    def _uses_tools(self, at: int) -> bool:
        return bool(self._request.tools or self._fold.calls_before(at))

    def _route(self) -> None:
        fold, request = self._fold, self._request
        ready = bool(fold.summaries) or not self._policy.summariser
        chosen = route(
            fold, self._policy, Signals(self.turn.ranking.match, request.intent, False, ready), self._at
        )
        self.reason = chosen.reason
        self.mode = self.mode if chosen.mode == "hybrid" else chosen.mode

    def _whole(self) -> Plan | None:
        fold, at, policy = self._fold, self._at, self._policy
        room = self._room if self._borrow or policy.mode == "full" else self._shares["window"]
        if policy.mode != "full":
            limited = policy.mode != "auto" and within_turns(fold, Step(), self._turns, at).start
            if fold.totals[at] > room or limited or self._row.in_front:
                return None
        pieces = self.window.between(0, at)
        block = self.turn.required(0)
        left = self._room - total(pieces)
        memory = {"memory": self._shares.get("memory", 0)}
        front = Standing(fold, self._request, Cut(0, at)).block(memory, self._room // 4, borrow=self._borrow)
        left -= front.tokens
        self.turn.pack(block, left, 0)
        starved = self.turn.wants(0) > left and 2 * total(pieces) > self._room
        if policy.mode != "full" and (block.tokens > left or starved):
            return None
        if policy.mode in ("auto", "full"):
            self.mode = "full"
            self.reason = "the whole history fits" if policy.mode == "auto" else self.reason
        return Plan(pieces, [*front.lines], [*block.lines], whole=True, anchor=self._anchor(Step()))

    def _anchor(self, step: Step) -> int:
        """The length as of which this turn's block is built, so that it stays the same in a tool loop."""
        anchor = max(step.at, 1 if self._opener is None else self._opener + 1)
        return min(self._at, self._fold.unit(anchor - 1).stop)

    def _growth(self, step: Step, anchor: int) -> int:
        """The tokens that a tool loop may still add before the next compaction."""
        totals, opener = self._fold.totals, opener_before(self._fold, step)
        load = (
            totals[anchor] - totals[step.start] + (0 if opener is None else self._fold.entries[opener].tokens)
        )
        return max(totals[self._at] - totals[anchor], self._high - load if self._uses_tools(anchor) else 0)

    def _steady(self, step: Step) -> Plan | None:
        """None if this turn needs room that only a displacement can give."""
        fold, at, anchor = self._fold, self._at, self._anchor(step)
        whole = self._pieces(opener_before(fold, step), step.start, at)
        pieces = self._trimmed(whole, self._shares["window"])
        reserved = total(pieces) if total(whole) > self._high else self._high
        pool = self._room - reserved - self._shares.get("recall", 0)

        units = (
            []
            if self._small or not self._borrow
            else carried(fold, step, 4 * pool // 5, self._policy.idle_records)
        )
        old = [piece for unit in units for piece in self.window.between(unit.start, unit.stop)]
        kept = frozenset(p.position for p in (*old, *pieces[:1]) if p.position is not None)
        shares = dict(self._shares)
        if self._borrow and "summary" in shares:
            shares["summary"] = min(_MOST_SUMMARY, max(shares["summary"], (pool - total(old)) // 3))
        cut = Cut(step.start, max(step.at, fold.slots.forgotten_at), kept)
        front = self._standing(cut, shares, pool - total(old))

        later = fold.totals[at] - fold.totals[anchor]
        free = self._room - front.tokens - total(old) - total(pieces) + later - self._growth(step, anchor)
        block = self.turn.required(step.at)
        if block.tokens > free or (self._may_displace() and self._presses(step, free - block.tokens)):
            return None
        self.turn.pack(block, free, step.start, kept, self._most_recall(anchor))
        if self._borrow:
            pieces = self.window.squeezed(
                whole, self._room - front.tokens - total(old) - block.tokens, self._floor
            )
        return Plan(_in_order(old, pieces), [*front.lines], [*block.lines], step, anchor=anchor)

    def _standing(self, cut: Cut, shares: dict[str, int], room: int) -> Block:
        fold, request = self._fold, self._request
        readable = request.readable if request.readable is None else frozenset(request.readable)
        facts = request.memory and tuple(request.memory.facts)
        key = cut, tuple(shares.items()), room, readable, facts, self._borrow
        memo = fold.memo("standing")
        if fold.expiring or memo.get(cut.at, (None,))[0] != key:
            memo.clear()
            memo[cut.at] = key, Standing(fold, request, cut).block(shares, room, borrow=self._borrow)
        block: Block = memo[cut.at][1]
        return block

    def _may_displace(self) -> bool:
        return self._small and self._borrow and "recall" in self._shares

    def _presses(self, step: Step, free: int) -> bool:
        return self.turn.wants(step.start) > free or (self.mode == "summary" and step.start > 0)

    def _most_recall(self, anchor: int) -> int | None:
        if not self._borrow:
            return self._shares.get("recall", 0)
        if self._small:
            return None
        return min(_MOST_RECALL, self._room // (20 if self._uses_tools(anchor) else 4))

    def _displaced(self, step: Step) -> Plan:
        anchor = self._anchor(step)
        shares = self._shares | {"summary": self._room // 2 if self.mode == "summary" else 0}
        start = max(step.start, latest_start(self._fold, anchor))
        plan = self._afresh(Step(start, anchor), step.start, shares, self._growth(step, anchor))
        return replace(plan, step=step, displaced=True)

    def _afresh(self, step: Step, earliest: int, shares: dict[str, int], growth: int = 0) -> Plan:
        """Blocks first, beside the messages from the step on. The window then grows back into what is left."""
        fold, room = self._fold, self._room - growth
        whole = self._pieces(opener_before(fold, step), step.start, step.at)
        block = self.turn.required(step.at)
        share = (
            0
            if self._may_displace() and not self._uses_tools(step.at) and not self._row.slides
            else shares["window"]
        )
        pieces = self._trimmed(whole, min(share, room - block.tokens), room - block.tokens)
        kept = frozenset(p.position for p in pieces[:1] if p.position is not None)
        cut = Cut(step.start, step.at, kept, all_slots=self._row.in_front)
        left = room - total(pieces) - block.tokens
        front = Standing(fold, self._request, cut).block(shares, left, borrow=False)
        if "recall" in shares:
            self.turn.pack(
                block, left + block.tokens - front.tokens, step.start, kept, self._most_recall(step.at)
            )
        _without_repeats(front, block)
        if self._borrow:
            pieces = self.window.squeezed(whole, room - front.tokens - block.tokens, self._floor)
        if pieces is whole and opener_before(fold, step) is None:
            start = self._regrown(step.start, earliest, room - total(pieces), (front, block))
            pieces = self.window.between(start, step.start) + pieces
            step = Step(start, step.at)
        pieces += self.window.between(step.at, self._at)
        if self._row.in_front:
            return Plan(pieces, [*front.lines, *block.lines], [], step, anchor=step.at)
        return Plan(pieces, [*front.lines], [*block.lines], step, anchor=step.at)

    def _regrown(self, start: int, earliest: int, room: int, blocks: tuple[Block, Block]) -> int:
        """Take back earlier turns while they fit, and drop the lines that quoted them."""
        fold = self._fold
        while start > earliest:
            begins = max(earliest, fold.opener(start) or 0)
            quotes = [
                (b, x) for b in blocks for x in b.lines if x.position is not None and x.position >= begins
            ]
            cost = fold.totals[start] - fold.totals[begins]
            if cost + sum(b.tokens for b in blocks) - sum(b.lines[x] for b, x in quotes) > room:
                break
            for block, line in quotes:
                block.remove(line)
            room, start = room - cost, begins
        return start

    def _pieces(self, opener: int | None, start: int, stop: int) -> list[Piece]:
        pinned = [] if opener is None else self.window.between(opener, opener + 1)
        return pinned + self.window.between(start, stop)

    def _trimmed(self, pieces: list[Piece], share: int, room: int | None = None) -> list[Piece]:
        """The pieces within a share, or as near as the latest messages' floors allow."""
        floors = sum(p.tokens if p.position == self._opener else min(p.tokens, self._floor) for p in pieces)
        return self.window.squeezed(
            pieces, min(self._room if room is None else room, max(share, floors)), self._floor
        )


def points_back(fold: Fold, opener: int) -> bool:
    return fold.references.resolve(fold.entries[opener].view.text, opener) is not None


def _in_order(old: list[Piece], pieces: list[Piece]) -> list[Piece]:
    return old + pieces


def _without_repeats(front: Block, block: Block) -> None:
    """Drop the standing lines whose words are recalled anyway."""
    recalled = {line.position: line.words for line in block.lines if line.part == "recall"}
    for line in [line for line in front.lines if line.words in recalled.get(line.position, "")]:
        front.remove(line)
