"""Chooses among the plans: the whole history, one that appends to the last prompt, or a rebuilt one."""

from typing import NamedTuple

from contextmode.compose.append_plan import append_plan
from contextmode.compose.compaction import Compaction, within_turns
from contextmode.compose.front_block import Cut, FrontBlock
from contextmode.compose.plan import Limits, Plan
from contextmode.compose.rebuild_plan import displaced, sliding
from contextmode.compose.router import Signals, route
from contextmode.compose.turn_block import TurnBlock
from contextmode.compose.window import total

_ASKED = "it was asked for"


class Choice(NamedTuple):
    plan: Plan
    turn: TurnBlock
    mode: str
    reason: str


def choose(limits: Limits) -> Choice:
    auto = limits.policy.mode == "auto"
    turn = TurnBlock(limits.fold, limits.request, limits.at)
    if plan := _whole(limits, turn):
        mode = "full" if auto else limits.policy.mode
        return Choice(plan, turn, mode, "the whole history fits" if auto else _ASKED)
    mode, reason = _searched(limits, turn)
    if limits.mode.slides:
        return Choice(sliding(limits, turn), turn, mode, reason)
    compaction = limits.compaction()
    plan = append_plan(limits, turn, compaction) or displaced(limits, turn, compaction)
    # The next turn's trace asks whether this one displaced.
    limits.request.cache.put(
        "displaced", limits.fold, limits.at, (_displacement_key(limits), plan.displaced), most=2
    )
    return Choice(plan, turn, mode, reason)


def displaces(limits: Limits) -> bool:
    if not limits.may_displace:
        return False
    known = limits.request.cache.get("displaced", limits.fold, limits.at)
    if known and known[0] == _displacement_key(limits):
        return bool(known[1])
    turn = TurnBlock(limits.fold, limits.request, limits.at)
    _searched(limits, turn)
    return append_plan(limits, turn, limits.compaction()) is None


def _displacement_key(limits: Limits) -> object:
    """All that decides a displacement beside the messages, or a value equal to no other if that is more."""
    request = limits.request
    varies = request.passages or request.context or request.memory or request.close or request.intent
    if varies or request.readable is not None or limits.fold.expiring:
        return object()
    return request.policy, request.budget, request.fixed, limits.room, bool(request.tools)


def _searched(limits: Limits, turn: TurnBlock) -> tuple[str, str]:
    """Search the history, and name the route. Every route searches: it only sets what else gets room."""
    if "recall" in limits.shares:
        turn.search(cached=not limits.small)
    if limits.policy.mode != "auto":
        return limits.name, _ASKED
    ready = bool(limits.fold.summaries) or not limits.policy.summariser
    signals = Signals(turn.ranking.match, limits.request.intent, summary_ready=ready)
    chosen = route(limits.fold, limits.policy, signals, limits.at)
    turn.recaps = chosen.mode == "summary"
    return limits.name if chosen.mode == "hybrid" else chosen.mode, chosen.reason


def _whole(limits: Limits, turn: TurnBlock) -> Plan | None:
    """Every message, with whatever has to be added. Only mode `full` returns it when it does not fit."""
    fold, at, insists = limits.fold, limits.at, limits.policy.mode == "full" or not limits.at
    if not insists:
        limited = limits.policy.mode != "auto" and within_turns(fold, Compaction(), limits.turns, at).start
        room = limits.room if limits.borrows else limits.shares["window"]
        if fold.totals[at] > room or limited or limits.mode.in_front:
            return None
    pieces, block = limits.window.between(0, at), turn.required(0)
    shares = {"memory": limits.shares.get("memory", 0)}
    front = FrontBlock(fold, limits.request, Cut(0, at), shares, borrows=limits.borrows).filled(
        limits.room // 4
    )
    left = limits.room - total(pieces) - front.tokens
    starved = turn.presses(0, left - block.tokens) and 2 * total(pieces) > limits.room
    if not insists and (block.tokens > left or starved):
        return None
    turn.pack(block, left, 0)
    return Plan(
        pieces=pieces,
        front=front.lines,
        turn=block.lines,
        compaction=Compaction(),
        anchor=limits.anchor(Compaction()),
        whole=True,
    )
