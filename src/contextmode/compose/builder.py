"""The one builder: from a fold and a request to a prompt that fits."""

from bisect import bisect_right
from collections import Counter as Tally

from contextmode.compose.layout import laid_out
from contextmode.compose.plan import Limits, Plan
from contextmode.compose.planner import Choice, choose, displaces
from contextmode.compose.prompt import Prompt
from contextmode.compose.rebuild_plan import bare
from contextmode.compose.request import Request
from contextmode.compose.sections import SECTIONS
from contextmode.compose.trace import Trace
from contextmode.compose.window import Piece, total
from contextmode.errors import BudgetTooSmall, InvalidMessage
from contextmode.formats.fields import plain
from contextmode.formats.size import message_tokens
from contextmode.records import Message
from contextmode.state.fold import Fold

_TRIES = 5


def build(fold: Fold, request: Request) -> Prompt:
    limits, choice, pieces = _fitting(fold, request)
    plan = choice.plan
    system, tokens = request.system, request.fixed + total(pieces)
    listed = [(None if p.position is None else system.index(p.position), p.message) for p in pieces]
    as_it_came = tokens - system.tokens + system.in_place_tokens
    untouched = _is_untouched(fold, pieces)
    if untouched and system.in_place and as_it_came <= request.budget:
        listed, tokens = sorted([*listed, *system.inline.items()], key=lambda pair: pair[0] or 0), as_it_came
    else:
        listed = [*((next(iter(system.inline), None), message) for message in system.opening), *listed]
        if not untouched:
            listed, saved = _finished(fold, request, plan, pieces, listed)
            tokens -= saved
    if not listed:
        raise InvalidMessage("No message has any content. Give at least the user's.")
    shown = [line for line in (*plan.front, *plan.turn) if line.part == "knowledge"]
    return Prompt(
        messages=[_copy(message) for _, message in listed],
        system=plain(system.field),
        tokens=tokens,
        budget=request.budget,
        mode=choice.mode,
        estimated=fold.counter.estimated,
        full_tokens=request.fixed + fold.totals[-1],
        sources=[request.passages[order] for order in sorted(int(line.order) for line in shown)],
        origins=[index for index, _ in listed],
        trace=_trace(limits, choice, tokens),
    )


def _copy(message: Message) -> Message:
    return {key: value if type(value) is str else plain(value) for key, value in message.items()}


def _fitting(fold: Fold, request: Request) -> tuple[Limits, Choice, list[Piece]]:
    """Plans add up their parts' counts, and a tokenizer may count the joined text higher: so check."""
    at, room, slack = len(fold.entries), request.room, 0
    for _ in range(_TRIES):
        limits = Limits(fold, request, at, slack)
        choice = choose(limits)
        pieces = laid_out(choice.plan, fold, limits.window)
        if total(pieces) <= room:
            return limits, choice, pieces
        slack += total(pieces) - room + slack + 4
    least = total(pieces)
    if request.policy.mode == "full" or not at:
        remedy = "Raise the budget, or use a mode that may leave messages out, such as auto."
        raise BudgetTooSmall(request.fixed + least, request.budget, remedy)
    limits, reason = Limits(fold, request, at), "the budget has room for the latest messages alone"
    for plan in bare(limits, choice.turn):
        pieces = laid_out(plan, fold, limits.window)
        if total(pieces) <= room:
            return limits, choice._replace(plan=plan, reason=reason), pieces
        least = min(least, total(pieces))
    raise BudgetTooSmall(request.fixed + least, request.budget, _remedy(fold, request))


def _remedy(fold: Fold, request: Request) -> str:
    opener = fold.opener(len(fold.entries))
    sizes = {
        "the system prompt": request.system.tokens,
        "the tool schemas": request.tools,
        "the current message": 0 if opener is None else fold.entries[opener].tokens,
        "the context": fold.counter.count(request.context or ""),
    }
    parts = ", ".join(f"{name} ({tokens:,})" for name, tokens in sizes.items() if tokens)
    return f"Raise the budget, or shorten what is never cut: {parts}."


def _is_untouched(fold: Fold, pieces: list[Piece]) -> bool:
    return len(pieces) == len(fold.entries) and all(
        piece.message is entry.message for piece, entry in zip(pieces, fold.entries, strict=True)
    )


def _finished(
    fold: Fold, request: Request, plan: Plan, pieces: list[Piece], listed: list[tuple[int | None, Message]]
) -> tuple[list[tuple[int | None, Message]], int]:
    """The messages under their provider's own rules, and the tokens that this saves."""
    first, opener = len(listed) - len(pieces), fold.opener(len(fold.entries))
    positions = [-1 if piece.position is None else piece.position for piece in pieces]
    outgrown = 0 if plan.whole else bisect_right(fold.totals, request.room)
    since = max(plan.anchor, outgrown)  # Until it outgrew the budget, the model saw the whole history.
    fresh = next((i for i, position in enumerate(positions) if position >= since), len(pieces))
    stable = positions.index(opener) if plan.turn and opener is not None else len(pieces)
    messages = fold.format.finished(
        [message for _, message in listed],
        fresh=first + fresh,
        stable=first + stable,
        policy=request.policy,
        marked=request.marks,
    )
    saved = sum(
        piece.tokens - message_tokens(fold.format.view(message), fold.counter, request.policy.model)
        for piece, message in zip(pieces, messages[first:], strict=True)
        if message is not piece.message
    )
    return [(index, message) for (index, _), message in zip(listed, messages, strict=True)], saved


def _trace(limits: Limits, choice: Choice, tokens: int) -> Trace:
    fold, request, plan = limits.fold, limits.request, choice.plan
    at, lines = len(fold.entries), [*plan.front, *plan.turn]
    opener = fold.opener(at)
    sections = Tally({"system": request.system.tokens, "tools": request.tools})
    for line, count in (*plan.front.items(), *plan.turn.items()):
        sections[SECTIONS[line.part].counted_as or line.part] += count
    for piece in plan.pieces:
        is_current = opener is not None and (piece.position or 0) >= opener
        sections["current" if is_current else "window"] += piece.tokens
    sections["framing"] = tokens - sections.total()
    return Trace(
        entries=fold.entries,
        length=at,
        inline=request.system.sizes,
        reason=choice.reason,
        sections=+sections,
        shown={piece.position: piece.shortened for piece in plan.pieces if piece.position is not None},
        notes=limits.window.notes,
        lines=lines,
        scores=choice.turn.scores,
        searched=bool(choice.turn.ranking.weights),
        summarised=max((line.covers for line in lines), default=0),
        summary_wanted=plan.compaction.start if "summary" in limits.shares else 0,
        cache_break=_cache_break(fold, request, plan),
    )


def _cache_break(fold: Fold, request: Request, plan: Plan) -> str | None:
    """Why this prompt may not open as the one did that the latest reply was written for."""
    previous = len(fold.entries) - 1
    while previous > 0 and fold.entries[previous].view.role != "assistant":
        previous -= 1
    if previous <= 0 or not (previous := fold.unit(previous).start):
        return None
    at = len(fold.entries)
    expired = any(
        fold.expired(p, at) and not fold.expired(p, previous) for p in fold.expiring if p < previous
    )
    if fold.slots.forgotten_at > previous or expired:
        return "forgetting"
    if request.changed:
        return f"a change of {request.changed}"
    if plan.whole:
        return None
    if plan.compaction.at > previous or fold.totals[previous] <= request.room:
        return "compaction"
    if plan.anchor <= previous:  # A further step of the same tool loop.
        return None
    return "displacement" if plan.displaced or displaces(Limits(fold, request, previous)) else None
