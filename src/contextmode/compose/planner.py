"""Chooses among the plans: the whole history, one that appends to the last prompt, or a rebuilt one."""

from typing import NamedTuple

from contextmode.compose.append_plan import append_plan
from contextmode.compose.compaction import Compaction, within_turns
from contextmode.compose.front_block import Cut, FrontBlock
from contextmode.compose.plan import Limits, Plan
from contextmode.compose.rebuild_plan import displaced, sliding
from contextmode.compose.router import Route, route, route_of
from contextmode.compose.tool_rules import under_tool_rules
from contextmode.compose.turn_block import TurnBlock
from contextmode.compose.window import total

_ASKED = "it was asked for"
_MOST_MEMORY = 2000
"""The tokens that other sessions may add in front of a history that fits."""


class Choice(NamedTuple):
    plan: Plan
    turn: TurnBlock
    mode: str
    reason: str


def choose(limits: Limits) -> Choice:
    choice = _chosen(limits)
    return choice._replace(plan=under_tool_rules(choice.plan, limits))


def _chosen(limits: Limits) -> Choice:
    auto = limits.policy.mode == "auto"
    turn = TurnBlock(limits.fold, limits.request, limits.at)
    if plan := _whole(limits, turn):
        mode = "full" if auto else limits.policy.mode
        return Choice(plan, turn, mode, "the whole history fits" if auto else _ASKED)
    chosen = _searched(limits, turn)
    if limits.mode.slides:
        return Choice(sliding(limits, turn), turn, chosen.mode, chosen.reason)
    plan = _appended(limits, turn, chosen) or displaced(limits, turn, chosen)
    # The next turn's trace asks whether this one displaced.
    limits.request.cache.put(
        "displaced", limits.fold, limits.at, (_displacement_key(limits), plan.displaced), most=2
    )
    return Choice(plan, turn, limits.name if chosen.mode == "hybrid" else chosen.mode, chosen.reason)


def displaces(limits: Limits) -> bool:
    if not limits.may_displace:
        return False
    known = limits.request.cache.get("displaced", limits.fold, limits.at)
    if known and known[0] == _displacement_key(limits):
        return bool(known[1])
    turn = TurnBlock(limits.fold, limits.request, limits.at)
    return _appended(limits, turn, _searched(limits, turn)) is None


def _appended(limits: Limits, turn: TurnBlock, chosen: Route) -> Plan | None:
    """Where the cache is worth keeping, a route changes only the turn's own block."""
    if limits.may_displace and chosen.mode not in ("hybrid", "layered"):
        return None
    return append_plan(limits, turn, limits.compaction())


def _displacement_key(limits: Limits) -> object:
    """All that decides a displacement beside the messages, or a value equal to no other if that is more."""
    request = limits.request
    varies = request.passages or request.context.items or request.memory or request.close or request.intent
    if varies or request.readable is not None or limits.fold.expiring:
        return object()
    return request.policy, request.budget, request.fixed, limits.room, bool(request.tools)


def _searched(limits: Limits, turn: TurnBlock) -> Route:
    """Choose the route, and search the history as it calls for."""
    fold, policy = limits.fold, limits.policy
    if policy.mode != "auto":
        if "recall" in limits.shares:
            turn.search(cached=not limits.small)
        return Route("other", limits.name, _ASKED)
    chosen = route(fold, policy, limits.at, limits.request.intent)
    if not chosen:
        turn.search(cached=not limits.small)
        is_follow_up = turn.looks_back_to(limits.compaction().start)
        reason = "it asks about something that has left the window" if is_follow_up else "no rule applies"
        chosen = route_of(policy, "followup" if is_follow_up else "other", reason)
    turn.follow(chosen.mode, cached=not limits.small)
    return chosen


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
        min(_MOST_MEMORY, limits.room // 2)
    )
    left = limits.room - total(pieces) - front.tokens
    starved = turn.presses(0, left - block.tokens) and 2 * total(pieces) > limits.room
    if not insists and (block.tokens > left or starved):
        return None
    memory = limits.request.memory
    if len(fold.turns) == 1 and memory and memory.messages:
        # Both blocks would open the same message. As one, they read in time order and repeat nothing.
        left += front.tokens
        for line in [*front.lines]:
            front.remove(line)
            block.add(line, left)
    turn.pack(block, left, 0, shown=front)
    return Plan(
        pieces=pieces,
        front=front.lines,
        turn=block.lines,
        compaction=Compaction(),
        anchor=limits.anchor(Compaction()),
        whole=True,
    )
