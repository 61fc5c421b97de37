"""Building a session's prompt, and what the log keeps of it for a replay.

A prompt leaves a record with the role "prompt". What is large and seldom changes (the policy, the tools,
each passage) is a record of its own, named by its content, so a log holds it once.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Any, NamedTuple

from contextmode.calibration import reduced
from contextmode.compose.binding import Binding
from contextmode.compose.context_items import Context
from contextmode.compose.prompt import Prompt
from contextmode.engine import prompt_for, tool_schemas
from contextmode.errors import InvalidMessage
from contextmode.fitting import checked_policy
from contextmode.formats.fields import plain
from contextmode.knowledge import as_knowledge
from contextmode.knowledge.ownership import seen_by
from contextmode.knowledge.wanted import Wanted
from contextmode.models.calls import metered
from contextmode.passages import Passage
from contextmode.policy import Policy
from contextmode.records import Message, Record, record_id
from contextmode.sessions import vectors
from contextmode.sessions.context import item_rows, items_after
from contextmode.sessions.log import Branch, Log
from contextmode.sessions.memory import Recollection
from contextmode.sessions.scope import Scope
from contextmode.sessions.system_messages import Places, as_arguments
from contextmode.stores.owners import Owner

_NOT_RECORDED = ("summariser", "extractor", "classifier", "embedder", "prices", "slots", "tokenizer")
_RECORDED = {f.name: getattr(Policy(), f.name) for f in fields(Policy) if f.name not in _NOT_RECORDED}
_SIZES = ("budget", "history_budget", "context_window", "model")
_CACHE_BREAKERS = {"system": "system prompt", "tools": "tools", "policy": "policy"}


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keywords of one call."""

    budget: int | None = None
    model: str | None = None
    mode: str | None = None
    turns: int | None = None
    tools: Sequence[Any] | None = None
    context: Context = None
    knowledge: Any = None
    policy: Policy | None = None

    def applied(self, policy: Policy) -> Policy:
        """A policy given here takes the other's place, but for a size or a model that it does not name."""
        base = policy if self.policy is None else checked_policy(self.policy)
        if not (base.budget or base.history_budget or base.context_window or base.model):
            base = base.replace(**{name: getattr(policy, name) for name in _SIZES})
        elif not base.model:
            base = base.replace(model=policy.model)
        return base.replace(budget=self.budget, model=self.model, mode=self.mode, turns=self.turns)


class Built(NamedTuple):
    prompt: Prompt
    policy: Policy
    record: Record
    parts: Mapping[str, tuple[str, Any]]
    """The role and the value of each record that `record` refers to, by id."""
    spent: Sequence[dict[str, Any]]


class KeptSearch:
    """Stands in for knowledge: it keeps what a search found, or gives back what one found before."""

    def __init__(self, knowledge: Any, policy: Policy, found: list[Passage] | None = None) -> None:
        self._knowledge = as_knowledge(knowledge, policy.embedder)
        self.found = found

    def passages_for(self, turns: Sequence[tuple[str, str]], wanted: Wanted) -> list[Passage]:
        if self.found is None and self._knowledge is not None:
            self.found = list(self._knowledge.passages_for(turns, wanted))
        return self.found or []


def own_knowledge(scope: Scope, log: Log, options: Options) -> Any:
    """The call's or else the store's, with the documents of this session, its user and its tenant."""
    given = scope.knowledge if options.knowledge is None else options.knowledge
    return seen_by(given, Owner(scope.key.tenant, log.user or scope.user, scope.key.session))


def built(
    scope: Scope,
    log: Log,
    options: Options,
    branch: Branch,
    *,
    system: list[Message],
    places: Places,
    unstored: Sequence[Record],
    recollection: Recollection,
) -> Built:
    """The prompt at the end of a branch. Nothing is stored."""
    if not (branch.shared or branch.rest):
        raise InvalidMessage(f"Session {scope.key.session!r} has no messages. Add at least the user's.")
    asked = options.applied(scope.policy)
    policy = reduced(asked, log.steps.get(asked.model or "", 0))
    head = log.head_of(branch)
    parts = _Parts()
    noted: dict[str, Any] = {
        "agent": scope.agent,
        "system": parts.keep("system prompt", system),
        "tools": parts.keep("tools", tool_schemas(options.tools)),
        "policy": parts.keep("policy", _settings(policy)),
    }
    knowledge = own_knowledge(scope, log, options)
    search = KeptSearch(knowledge, policy)
    last, fold = log.prompts.get(scope.agent), log.fold(scope.shape(log), policy, branch, unstored)
    changed = _changed(last, head, noted)
    if policy.classifier and fold.turns:
        noted["question"] = fold.entries[fold.turns[-1]].record.id
    items = items_after(log, last, fold, options.context)
    vectors.load(log, policy)
    with metered() as meter:
        prompt = prompt_for(
            fold,
            _asking_once(policy, last, noted),
            **as_arguments(fold.format, system, places),
            tools=options.tools,
            context=items,
            knowledge=None if knowledge is None else search,
            memory=recollection.memory,
            readable=scope.reads,
            changed=changed,
            binding=binding_of(log),
        )
    found = {passage: parts.keep("passage", plain(asdict(passage))) for passage in search.found or ()}
    noted |= {
        "budget": prompt.budget,
        "mode": prompt.mode,
        "sources": [passage.source for passage in prompt.sources],
        "tokens": prompt.tokens,
        "full_tokens": prompt.full_tokens,
        "estimated": prompt.estimated,
        "model": policy.model,
        "retrievals": len(prompt.sources) + sum(line.part == "recall" for line in prompt.trace.lines),
        "items": item_rows(items, parts.keep),
        "memory": parts.keep("memory", recollection.consulted),
        "readable": None if scope.reads is None else sorted(scope.reads),
        "intent": meter.intent,
        "changed": changed,
        "digest": prompt.trace.digest,
        "known": len(log.applied),
        "also_known": [record.id for record in unstored] or None,
        "searched": search.found is not None or None,
    }
    noted = {name: value for name, value in noted.items() if value is not None}
    refs = tuple(filter(None, found.values()))
    record = scope.derived("retrieval", head, role="prompt", refs=refs, metadata=noted)
    return Built(prompt, policy, record, parts, meter.spent)


def records_of(scope: Scope, log: Log, made: Built) -> list[Record]:
    """What the log lacks of a prompt: nothing, if it is the one that was asked for last."""
    record, last = made.record, log.prompts.get(scope.agent)
    beside = [scope.derived("usage", record.parent, metadata=spent) for spent in made.spent]
    beside += vectors.unsaved(scope, log, made.policy)
    if last and (last.parent, last.refs, last.metadata) == (record.parent, record.refs, record.metadata):
        return beside
    parts = [
        scope.derived("retrieval", record.parent, id=id, role=role, metadata={"value": value})
        for id, (role, value) in made.parts.items()
        if id not in log.by_id
    ]
    return [*parts, record, *beside]


class _Parts(dict[str, tuple[str, Any]]):
    def keep(self, role: str, value: Any) -> str | None:
        """The id of the record that holds a value. An empty value needs none."""
        if not value:
            return None
        id = record_id(role, value)
        self[id] = role, value
        return id


def _settings(policy: Policy) -> dict[str, Any]:
    settings = {
        name: value for name, default in _RECORDED.items() if (value := getattr(policy, name)) != default
    }
    if policy.slots:
        settings["slots"] = plain([asdict(slot) for slot in policy.slots])
    if isinstance(policy.tokenizer, str):
        settings["tokenizer"] = policy.tokenizer
    return settings


def _asking_once(policy: Policy, last: Record | None, noted: dict[str, Any]) -> Policy:
    """A classifier's answer holds for the turn, so a tool loop neither waits for it nor changes route."""
    if last and all(
        name in noted and last.metadata.get(name) == noted[name] for name in ("question", "policy")
    ):
        return policy.replace(classifier=lambda _: last.metadata.get("intent"))
    return policy


def _changed(last: Record | None, head: str, noted: dict[str, Any]) -> str | None:
    if last is None:
        return None
    differing = (title for name, title in _CACHE_BREAKERS.items() if last.metadata.get(name) != noted[name])
    return next(differing, last.metadata.get("changed") if last.parent == head else None)


def prompt_at(log: Log, head: str, agent: str) -> Record | None:
    """The record of an agent's last prompt at a head."""
    prompts = (record for record in reversed(log.anchored(head)) if record.role == "prompt")
    return next((record for record in prompts if record.metadata["agent"] == agent), None)


def binding_of(log: Log) -> Binding:
    """A reply answers the last prompt at its head, whichever agent asked for it."""

    def digest(head: str) -> str | None:
        prompts = (record for record in reversed(log.anchored(head)) if record.role == "prompt")
        return next((record.metadata.get("digest") for record in prompts), None)

    return Binding(digest, stored=True)
