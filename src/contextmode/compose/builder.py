"""The one builder: from a fold and a request to a prompt that fits."""

from bisect import bisect_right
from collections import Counter as Tally

from contextmode.compose.binding import Binding
from contextmode.compose.compaction import Compaction
from contextmode.compose.context_places import with_context
from contextmode.compose.lasting import lasting, with_needed
from contextmode.compose.layout import laid_out
from contextmode.compose.plan import OPENING, Limits, Plan
from contextmode.compose.planner import Choice, choose, displaces
from contextmode.compose.prompt import Prompt
from contextmode.compose.rebuild_plan import bare
from contextmode.compose.request import Request
from contextmode.compose.sections import SECTIONS
from contextmode.compose.system import System
from contextmode.compose.trace import Trace
from contextmode.compose.window import BRIEF, Piece, total
from contextmode.errors import BudgetTooSmall, InvalidMessage
from contextmode.formats.fields import plain
from contextmode.formats.size import message_tokens
from contextmode.records import Message
from contextmode.state.fold import Fold

_TRIES = 5


def build(fold: Fold, request: Request, binding: Binding | None = None) -> Prompt:
    limits, choice, pieces = _fitting(fold, request)
    plan, system = choice.plan, request.system
    apart = request.fixed - system.tokens + system.field_tokens
    untouched = _is_untouched(fold, pieces)
    if untouched and system.in_place and apart + total(system.as_given) + total(pieces) <= request.budget:
        pieces = _as_it_came(system, pieces)
    else:
        pieces = [*system.opening, *pieces]
        if not untouched:
            pieces = _finished(fold, request, plan, pieces)
    digest = None
    if binding:
        messages, digest = binding.checked(fold, system.field, pieces, untouched=untouched)
        pieces = [_with_message(fold, request, *pair) for pair in zip(pieces, messages, strict=True)]
    if not pieces:
        raise InvalidMessage("No message has any content. Give at least the user's.")
    tokens = apart + total(pieces)
    shown = sorted(line.passage for line in (*plan.front, *plan.turn) if line.passage is not None)
    return Prompt(
        messages=[_copy(piece.message) for piece in pieces],
        system=plain(system.field),
        tokens=tokens,
        budget=request.budget,
        mode=choice.mode,
        estimated=fold.counter.estimated,
        full_tokens=request.fixed + fold.totals[-1],
        sources=[request.passages[index] for index in shown],
        origins=[_origin(system, piece) for piece in pieces],
        trace=_trace(limits, choice, pieces, tokens, digest),
    )


def _origin(system: System, piece: Piece) -> int | None:
    return piece.origin if piece.position is None else system.index(piece.position)


def _as_it_came(system: System, pieces: list[Piece]) -> list[Piece]:
    """The pieces with the messages of the system prompt, each at its index."""
    listed = [*pieces]
    for piece in system.as_given:
        listed.insert(piece.origin or 0, piece)
    return listed


def _copy(message: Message) -> Message:
    return {key: value if type(value) is str else plain(value) for key, value in message.items()}


def _fitting(fold: Fold, request: Request) -> tuple[Limits, Choice, list[Piece]]:
    """Plans add up their parts' counts, and a tokenizer may count the joined text higher: so check."""
    at, room = len(fold.entries), request.room + request.context.reserved + request.system.leading_tokens
    slack = _reserved(fold, request, at)
    for _ in range(_TRIES):
        limits = Limits(fold, request, at, slack)
        choice = choose(limits)
        choice = choice._replace(plan=with_context(choice.plan, limits))
        pieces = laid_out(choice.plan, limits)
        if total(pieces) <= room:
            return limits, choice, pieces
        slack += total(pieces) - room + slack + 4
    least = total(pieces)
    if request.policy.mode == "full" or not at:
        remedy = "Raise the budget, or use a mode that may leave messages out, such as auto."
        raise BudgetTooSmall(request.fixed + least, request.budget, remedy)
    limits, reason = Limits(fold, request, at), "the budget has room for the latest messages alone"
    for plan in bare(limits, choice.turn):
        plan = with_context(plan, limits)
        pieces = laid_out(plan, limits)
        if total(pieces) <= room:
            return limits, choice._replace(plan=plan, reason=reason), pieces
        least = min(least, total(pieces))
    raise BudgetTooSmall(request.fixed + least, request.budget, _remedy(fold, request))


def _reserved(fold: Fold, request: Request, at: int) -> int:
    """The room for what outlasts the last compaction. Plans do not see it: the layout adds it."""
    if not (fold.lasting or fold.needs or fold.system_tokens) or fold.totals[at] <= request.room:
        return 0
    limits = Limits(fold, request, at)
    compaction = limits.compaction()
    pieces = with_needed(fold, limits.window, [], lasting(fold, compaction, request.room))
    system = total(each.piece for each in request.system.outlasting(compaction.start))
    return min(request.room, system + total(pieces) + (BRIEF + OPENING) * bool(pieces))


def _remedy(fold: Fold, request: Request) -> str:
    opener = fold.opener(len(fold.entries))
    lasts = lasting(fold, Compaction(len(fold.entries)), 0)
    sizes = {
        "the system prompt": request.system.tokens,
        "later system messages": total(each.piece for each in request.system.outlasting(len(fold.entries))),
        "the tool schemas": request.tools,
        "the provider's own items": sum(fold.entries[p].tokens for p in lasts if p >= fold.first_kept),
        "the messages of keep_first": fold.totals[fold.first_kept],
        "the current message": 0 if opener is None else fold.entries[opener].tokens,
        "the context": request.context.tokens,
    }
    parts = ", ".join(f"{name} ({tokens:,})" for name, tokens in sizes.items() if tokens)
    remedy = f"Raise the budget, or shorten what is never cut: {parts}."
    if sizes["the current message"] > request.room > 0 and request.policy.long_message == "refuse":
        remedy += (
            ' With Policy(long_message="excerpt"), its question is kept whole and the rest is excerpted.'
        )
    return remedy


def _is_untouched(fold: Fold, pieces: list[Piece]) -> bool:
    pieces = [piece for piece in pieces if piece.origin is None]
    return len(pieces) == len(fold.entries) and all(
        piece.message is entry.message for piece, entry in zip(pieces, fold.entries, strict=True)
    )


def _finished(fold: Fold, request: Request, plan: Plan, pieces: list[Piece]) -> list[Piece]:
    """The pieces under their provider's own rules."""
    opener = fold.opener(len(fold.entries))
    positions = [-1 if piece.position is None else piece.position for piece in pieces]
    outgrown = 0 if plan.whole else bisect_right(fold.totals, request.room)
    loaded = (p + 1 for p in fold.lasting if fold.entries[p].view.loads)  # A schema then moves the cut.
    # Until it outgrew the budget, the model saw the whole history.
    since = max(plan.anchor, outgrown, *loaded)
    fresh = next((i for i, position in enumerate(positions) if position >= since), len(pieces))
    changing = max(plan.later, default=opener if plan.turn else None)
    messages = fold.format.finished(
        [piece.message for piece in pieces],
        fresh=fresh,
        stable=len(pieces) if changing is None else positions.index(changing),
        policy=request.policy,
        marked=request.marks,
    )
    return [_with_message(fold, request, *pair) for pair in zip(pieces, messages, strict=True)]


def _with_message(fold: Fold, request: Request, piece: Piece, message: Message) -> Piece:
    if message is piece.message:
        return piece
    view = fold.format.view(message)
    # Results only ever gain a mark here, which is free. A recount would add those that the model never sees.
    tokens = piece.tokens if view.results else message_tokens(view, fold.counter, request.policy.model)
    return piece._replace(message=message, view=view, tokens=tokens)


def _trace(limits: Limits, choice: Choice, pieces: list[Piece], tokens: int, digest: str | None) -> Trace:
    fold, request, plan = limits.fold, limits.request, choice.plan
    at, lines = len(fold.entries), [*plan.front, *plan.turn]
    opener = fold.opener(at)
    shown = {piece.position: piece.shortened for piece in plan.pieces if piece.position is not None}
    system = [piece for piece in pieces if piece.view.role == "system"]
    sections = Tally({"system": request.system.field_tokens + total(system), "tools": request.tools})
    for line, count in (*plan.front.items(), *plan.turn.items()):
        sections[SECTIONS[line.part].counted_as or line.part] += count
    sections["context"] += sum(sum(block.values()) for block in plan.later.values())
    brought = {p.position: p for p in pieces if p.position is not None and p.position not in shown}
    for piece in plan.pieces:
        is_current = opener is not None and (piece.position or 0) >= opener
        sections["current" if is_current else "window"] += piece.tokens
    for position in shown.keys() & fold.system_tokens.keys():
        is_current = opener is not None and position >= opener
        sections["current" if is_current else "window"] -= fold.system_tokens[position]
    sections["window"] += total(brought.values())
    sent = {piece.origin for piece in system}
    sections["framing"] = tokens - sections.total()
    return Trace(
        entries=fold.entries,
        length=at,
        inline=request.system.sizes,
        reason=choice.reason,
        sections=+sections,
        shown=shown | {position: piece.shortened for position, piece in brought.items()},
        brought=brought.keys(),
        placed={each.piece.origin or 0: each.piece.origin in sent for each in request.system.placed},
        notes=limits.window.notes,
        lines=lines,
        scores=choice.turn.scores,
        searched=bool(choice.turn.ranking.weights),
        summarised=max((line.covers for line in lines), default=0),
        summary_wanted=plan.compaction.start if "summary" in limits.shares else 0,
        digest=digest,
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
    if fold.memory.forgotten_at > previous or expired:
        return "forgetting"
    if request.changed:
        return f"a change of {request.changed}"
    if plan.whole:
        return None
    if plan.compaction.at > previous or fold.totals[previous] <= request.room:
        return "compaction"
    if plan.anchor <= previous:  # A further step of the same tool loop.
        return None
    earlier = Limits(fold, request, previous, _reserved(fold, request, previous))
    return "displacement" if plan.displaced or displaces(earlier) else None
