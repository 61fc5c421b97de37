"""Gathers what a prompt depends on, from models and documents too, and hands it to the pure builder."""

from collections.abc import Collection, Sequence
from math import fsum
from typing import Any
from weakref import WeakKeyDictionary

from contextmode.compose.binding import Binding
from contextmode.compose.builder import build
from contextmode.compose.cache import BuildCache
from contextmode.compose.context_block import room_beside
from contextmode.compose.context_items import ContextItem
from contextmode.compose.context_places import with_items
from contextmode.compose.prompt import Prompt
from contextmode.compose.request import Request
from contextmode.compose.router import undecided
from contextmode.compose.system import System
from contextmode.compose.window import total
from contextmode.errors import BudgetTooSmall, ContextModeError, InvalidMessage
from contextmode.formats.fields import plain
from contextmode.formats.marks import marks_in
from contextmode.formats.size import REQUEST_TOKENS, tools_tokens
from contextmode.knowledge import as_knowledge
from contextmode.knowledge.gathering import gathered, latest_turns
from contextmode.memory.across_sessions import Memory
from contextmode.models.budget import budget_for
from contextmode.models.classifier import classify
from contextmode.models.message_vectors import similarities
from contextmode.policy import Policy
from contextmode.records import Message
from contextmode.search.matches import without_names
from contextmode.state.fold import Fold
from contextmode.text.model_names import binds_thinking

_LEAST_VECTORS, _DEVIATIONS = 4, 4
_caches: WeakKeyDictionary[Fold, BuildCache] = WeakKeyDictionary()


def prompt_for(
    fold: Fold,
    policy: Policy,
    *,
    system: Sequence[Message] = (),
    inline: Sequence[tuple[int, Message]] = (),
    tools: Sequence[Any] | None = None,
    context: Sequence[ContextItem] = (),
    knowledge: Any = None,
    memory: Memory | None = None,
    readable: Collection[str] | None = None,
    changed: str | None = None,
    binding: Binding | None = None,
) -> Prompt:
    """`changed` names what differs from the previous prompt's request: system prompt, tools or policy."""
    prompt = System(fold, policy.model, system, inline)
    fold.weigh_system(prompt.weights())
    tools = tool_schemas(tools)
    views = [*(fold.entries[p].view for p in fold.lasting), *(each.piece.view for each in prompt.placed)]
    # A search's output item holds the schemas itself.
    schemas = tools_tokens(tools, fold.counter, {name for v in views if not v.aside for name in v.loads})
    fixed = prompt.tokens + schemas + REQUEST_TOKENS
    if fold.entries and fold.entries[-1].view.asks_summary:
        # The provider's summary takes the history's place, so it must be made from all of it.
        whole = max(budget_for(policy, fixed), fixed + total(prompt.as_given) + fold.totals[-1])
        policy, context, knowledge = (
            policy.replace(budget=whole, context_window=whole, mode="full", allocation="flexible"),
            (),
            None,
        )
    budget = budget_for(policy, fixed)
    opener = fold.opener(len(fold.entries))
    _check_shares(
        policy, budget, prompt.tokens, schemas, 0 if opener is None else fold.entries[opener].tokens
    )

    source = as_knowledge(knowledge, policy.embedder)
    outgrown = fixed + fold.totals[-1] > budget
    found = gathered(fold, policy, source, room_beside(context, budget - fixed, fold.counter))
    classifies = policy.classifier and policy.mode == "auto" and outgrown and undecided(fold)
    request = Request(
        policy=policy,
        budget=budget,
        fixed=fixed,
        system=prompt,
        cache=_caches.setdefault(fold, BuildCache()),
        tools=schemas,
        passages=found.passages,
        documents=found.positions,
        abridged=found.abridged,
        memory=memory or None if policy.mode in ("auto", "layered") else None,
        readable=readable,
        intent=classify(policy, latest_turns(fold)) if classifies else None,
        marks=marks_in(tools) + marks_in([{"content": prompt.field}]),
        close=_close(fold, policy) if 2 * fold.totals[-1] > budget - fixed else {},
        changed=changed,
    )
    request = with_items(fold, request, context)
    return build(
        fold, request, binding._replace(tools=tools) if binding and binds_thinking(policy.model) else None
    )


def tool_schemas(tools: Sequence[Any] | None) -> list[Any]:
    if not isinstance(tools, list | tuple | None):
        raise ContextModeError(f"tools must be a list of tool schemas, not {type(tools).__name__}.")
    try:
        return [plain(tool) for tool in tools or ()]
    except InvalidMessage as error:
        raise ContextModeError(f"Give each tool as its schema: a dict, not a function. {error}") from None


def _check_shares(policy: Policy, budget: int, system: int, schemas: int, current: int) -> None:
    """Under a fixed allocation nothing borrows, and these parts cannot be cut to their share."""
    limits = {
        "flexible": [],
        "slots": [("system prompt", system, 300)],
        "strict": [
            ("system prompt", system, budget // 10),
            ("tool schemas", schemas, budget // 20),
            ("current message", current, budget // 4),
        ],
    }
    for name, needed, allowed in limits[policy.allocation]:
        if needed > allowed:
            remedy = f"That is the {policy.allocation} allocation's share for the {name}."
            raise BudgetTooSmall(needed, allowed, f"{remedy} Use less, or the flexible allocation.")


def _close(fold: Fold, policy: Policy) -> dict[int, float]:
    """How far each earlier message stands out by meaning. Models differ in scale, so it is in deviations."""
    if not (policy.embedder and (opener := fold.opener(len(fold.entries)))):
        return {}
    said = enumerate(fold.entries[:opener])
    texts = [(entry.record.id, fold.memory.masked(entry.text, position)) for position, entry in said]
    # A speaker's name would draw the question towards every greeting that holds it.
    question = without_names(fold.entries[opener].view.text, fold.history.speakers)
    cosines = similarities(policy.embedder, texts, question) or {}
    if len(cosines) < _LEAST_VECTORS:
        return {}
    mean = fsum(cosines.values()) / len(cosines)
    scale = (
        _DEVIATIONS * (fsum((cosine - mean) ** 2 for cosine in cosines.values()) / len(cosines)) ** 0.5 or 1
    )
    return {fold.position(id) or 0: (cosine - mean) / scale for id, cosine in cosines.items()}
