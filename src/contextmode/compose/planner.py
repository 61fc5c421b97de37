"""Chooses among the plans: the whole history, the steady plan, or one built afresh."""

from typing import NamedTuple

from contextmode.compose.afresh import displaced, sliding
from contextmode.compose.plan import Frame, Plan
from contextmode.compose.router import Signals, route
from contextmode.compose.standing import Cut, Standing
from contextmode.compose.steady import steady
from contextmode.compose.steps import Step, within_turns
from contextmode.compose.turn import Turn
from contextmode.compose.window import total

_ASKED = "it was asked for"


class Choice(NamedTuple):
    plan: Plan
    turn: Turn
    mode: str
    reason: str


def choose(frame: Frame) -> Choice:
    auto = frame.policy.mode == "auto"
    turn = Turn(frame.fold, frame.request, frame.at)
    if plan := _whole(frame, turn):
        mode = "full" if auto else frame.policy.mode
        return Choice(plan, turn, mode, "the whole history fits" if auto else _ASKED)
    mode, reason = _searched(frame, turn)
    if frame.mode.slides:
        return Choice(sliding(frame, turn), turn, mode, reason)
    step = frame.step()
    plan = steady(frame, turn, step) or displaced(frame, turn, step)
    frame.fold.note("displaced", frame.at, (_settled(frame), plan.displaced))  # The next turn's trace asks.
    return Choice(plan, turn, mode, reason)


def displaces(frame: Frame) -> bool:
    if not frame.may_displace:
        return False
    known = frame.fold.memo("displaced").get(frame.at)
    if known and known[0] == _settled(frame):
        return bool(known[1])
    turn = Turn(frame.fold, frame.request, frame.at)
    _searched(frame, turn)
    return steady(frame, turn, frame.step()) is None


def _settled(frame: Frame) -> object:
    """All that decides a displacement beside the messages, or a value equal to no other if that is more."""
    request = frame.request
    varies = request.passages or request.context or request.memory or request.close or request.intent
    if varies or request.readable is not None or frame.fold.expiring:
        return object()
    return request.policy, request.budget, request.fixed, frame.room, bool(request.tools)


def _searched(frame: Frame, turn: Turn) -> tuple[str, str]:
    """Search the history, and name the route. Every route searches: it only sets what else gets room."""
    if "recall" in frame.shares:
        turn.search(cached=not frame.small)
    if frame.policy.mode != "auto":
        return frame.name, _ASKED
    ready = bool(frame.fold.summaries) or not frame.policy.summariser
    signals = Signals(turn.ranking.match, frame.request.intent, summary_ready=ready)
    chosen = route(frame.fold, frame.policy, signals, frame.at)
    turn.recaps = chosen.mode == "summary"
    return frame.name if chosen.mode == "hybrid" else chosen.mode, chosen.reason


def _whole(frame: Frame, turn: Turn) -> Plan | None:
    """Every message, with whatever has to be added. Only mode `full` returns it when it does not fit."""
    fold, at, insists = frame.fold, frame.at, frame.policy.mode == "full" or not frame.at
    if not insists:
        limited = frame.policy.mode != "auto" and within_turns(fold, Step(), frame.turns, at).start
        room = frame.room if frame.borrows else frame.shares["window"]
        if fold.totals[at] > room or limited or frame.mode.in_front:
            return None
    pieces, block = frame.window.between(0, at), turn.required(0)
    shares = {"memory": frame.shares.get("memory", 0)}
    front = Standing(fold, frame.request, Cut(0, at)).block(shares, frame.room // 4, borrow=frame.borrows)
    left = frame.room - total(pieces) - front.tokens
    starved = turn.presses(0, left - block.tokens) and 2 * total(pieces) > frame.room
    if not insists and (block.tokens > left or starved):
        return None
    turn.pack(block, left, 0)
    return Plan(
        pieces=pieces,
        front=front.lines,
        turn=block.lines,
        step=Step(),
        anchor=frame.anchor(Step()),
        whole=True,
    )
