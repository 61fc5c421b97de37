"""A past turn's prompt, built again from what the log kept of it. Nothing is stored."""

from dataclasses import replace
from itertools import takewhile
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.engine import prompt_for
from contextmode.errors import ContextModeError
from contextmode.formats.fields import described
from contextmode.passages import Passage
from contextmode.policy import Policy
from contextmode.records import Message, Record
from contextmode.sessions import vectors
from contextmode.sessions.context import replayed_items
from contextmode.sessions.forwarded import FORWARDED, request_of
from contextmode.sessions.log import PLACED, Log
from contextmode.sessions.memory import Asking, recollected
from contextmode.sessions.prompts import KeptSearch, Options, binding_of, own_knowledge, prompt_at
from contextmode.sessions.scope import Scope
from contextmode.sessions.system_messages import as_arguments, places_of, system_of
from contextmode.sessions.user import sessions_of
from contextmode.state.fold import Fold


def replayed(scope: Scope, at: int, options: Options, head: str | None = None) -> Prompt:
    """The prompt for the first `at` messages: as it was built, or else as today's settings would build it.

    `head` names the last of them, where they may be on an abandoned branch.
    """
    with scope.opened() as log:
        if head and head not in log.by_id:
            raise ContextModeError(f"Session {scope.key.session!r} has been erased.")
        if not head and (type(at) is not int or not 0 < at <= len(log.chain)):
            raise ContextModeError(
                f"at must be from 1 to the session's length, {len(log.chain)}, not {described(at)}."
            )
        turn = PastTurn(scope, log, head or log.chain[at - 1].id, options)
        user, generation = log.user, log.cursor.generation
        asking = Asking.of(turn.fold(log)) if user else None
    memory = None
    if user and asking:
        memory = recollected(turn.scope, sessions_of(turn.scope, user), asking, turn.consulted).memory
    with scope.opened() as log:
        if log.cursor.generation != generation:
            raise ContextModeError(f"Session {scope.key.session!r} has been erased.")
        vectors.load(log, turn.scope.policy)
        return prompt_for(turn.fold(log), turn.scope.policy, memory=memory, **turn.arguments)


class PastTurn:
    """What a turn was built from, with the caller's options over it."""

    def __init__(self, scope: Scope, log: Log, head: str, options: Options) -> None:
        self._head, branch = head, log.branch(head)
        at = branch.shared + len(branch.rest)
        record = self._record = prompt_at(log, head, scope.agent)
        noted = self._noted = record.metadata if record else {}
        kept = {name: _value(log, noted.get(name)) for name in ("system", "tools", "policy", "memory")}
        policy = options.applied(
            _policy(kept["policy"], scope.policy, noted.get("intent")) if record else scope.policy
        )
        reads = frozenset(noted["readable"]) if scope.reads is None and "readable" in noted else scope.reads
        self.scope = replace(scope, policy=policy, reads=reads)
        self.consulted = kept["memory"] or [] if record else None
        knowledge = own_knowledge(scope, log, options)
        search = KeptSearch(knowledge, scope.policy, _passages(log, record))
        system = self._system = kept["system"] or [] if record else _system_at(scope, log, head)
        known = takewhile(lambda each: each is not record, log.records) if record and log.placed else None
        places = self._places = places_of(scope, log, branch, known)
        self.arguments: dict[str, Any] = {
            **as_arguments(scope.shape(log), system, places),
            "binding": binding_of(log),
            "tools": kept["tools"] if options.tools is None else options.tools,
            "context": replayed_items(log, record, options.context, at),
            "knowledge": search if options.knowledge is None else knowledge,
            "readable": reads,
            "changed": noted.get("changed"),
        }

    def fold(self, log: Log) -> Fold:
        later = log.applied[self._noted.get("known", len(log.applied)) :]
        unknown = [record for record in later if record.id not in self._noted.get("also_known", ())]
        return log.past_fold(self.scope.shape(log), self.scope.policy, self._head, unknown)

    def forwarded(self, log: Log) -> dict[str, Any] | None:
        """The request, if the proxy sent it on as it came."""
        if not (self._record and FORWARDED in self._noted):
            return None
        line, format = log.line(log.branch(self._head)), self.scope.shape(log)
        return request_of(log, format, self._record, line, self._system, self._places)


def _policy(settings: dict[str, Any] | None, present: Policy, intent: str | None) -> Policy:
    """A function cannot be stored: such a tokenizer is today's, and the classifier repeats its answer."""
    tokenizer = None if isinstance(present.tokenizer, str) else present.tokenizer
    classifier = (lambda _: intent) if intent else None
    return Policy(
        **{"tokenizer": tokenizer, **(settings or {})}, classifier=classifier, embedder=present.embedder
    )


def _passages(log: Log, record: Record | None) -> list[Passage] | None:
    if not (record and "searched" in record.metadata):
        return None
    values = (_value(log, id) for id in record.refs)
    return [Passage(**value | {"headings": tuple(value["headings"])}) for value in values]


def _system_at(scope: Scope, log: Log, head: str) -> list[Message]:
    onward = log.records if (at := log.depth(head)) is None else log.chain[at : at + 1]
    following = next((record for record in onward if record.chained and record.parent == head), None)
    messages = None
    for record in log.records:
        if record is following:
            break
        if (
            record.kind == "system"
            and record.metadata["agent"] == scope.agent
            and PLACED not in record.metadata
        ):
            messages = record.metadata["messages"]
    return system_of(scope, log) if messages is None else messages


def _value(log: Log, id: str | None) -> Any:
    return log.by_id[id].metadata["value"] if id else None
