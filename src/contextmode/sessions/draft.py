"""Messages on their way into a session: prompts show them, but nothing is stored until `commit`."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple

from contextmode.compose.prompt import Prompt
from contextmode.formats.streams import StreamedReply
from contextmode.records import Message, Record
from contextmode.sessions import background, saving
from contextmode.sessions.attempts import earlier_attempt, is_late
from contextmode.sessions.forgetting import share_forgetting, share_if_asked
from contextmode.sessions.forwarded import Forwarded, spelling_records, with_note
from contextmode.sessions.incoming import (
    Incoming,
    forgettings_to_keep,
    linked,
    unstored,
    with_marks,
)
from contextmode.sessions.log import RETRY_KEY, Branch, Log, Write
from contextmode.sessions.memory import Asking, Recollection, recollected
from contextmode.sessions.prompts import Built, Options, built, records_of
from contextmode.sessions.replies import usage_records
from contextmode.sessions.scope import Scope, now
from contextmode.sessions.sliding import restore_dropped
from contextmode.sessions.system_messages import (
    Places,
    extended,
    place_records,
    places_of,
    system_of,
    system_records,
)
from contextmode.sessions.underway import Underway
from contextmode.stores.backend import Cursor


class _Plan(NamedTuple):
    cursor: Cursor
    branch: Branch
    shown: Branch
    """The same messages, with the request's cache marks."""
    system: list[Message]
    places: Places
    forgettings: Sequence[Record]
    is_retry: bool
    """Whether its key found its messages in the log."""


class Draft:
    """One request to a model, for a caller such as the proxy, which stores only what the model accepted.

    With `whole`, the messages are the entire history: what the session has is recognised by its hash, an
    edit forks, and their system messages replace the system prompt. Otherwise they follow the head, and a
    `key` that the session has seen makes this a retry, whose reply takes the place of the earlier one.
    With no messages, it is a preview of the session as it stands.

    Requests to one session may overlap, and end in any order. `arrived` says which was asked last.
    """

    def __init__(
        self,
        scope: Scope,
        messages: Any = (),
        *,
        whole: bool = False,
        key: str | None = None,
        arrived: datetime | None = None,
    ) -> None:
        self._scope = scope
        self._given = messages
        self._whole = whole
        self._key = None if whole else key
        self._arrived = arrived or now()
        self._slides = False
        self._underway: Underway | None = None
        self._incoming: Incoming | None = None
        self._plan: _Plan | None = None
        self._built: Built | None = None
        self.forwarded: Forwarded | None = None
        """The whole request, if it went to the model as it came, in place of the last prompt."""

    def prompt(self, **options: Any) -> Prompt:
        """It takes `Session.prompt`'s keywords. Only the last prompt that was built is recorded."""
        chosen = Options(**options)
        with self._scope.opened() as log:
            if not (log.user or self._scope.user):
                return self._build(log, chosen, Recollection())
        recollection = self._recollection(replace(self._scope, policy=chosen.applied(self._scope.policy)))
        with self._scope.opened() as log:
            return self._build(log, chosen, recollection)

    def commit(self, reply: Any = None) -> None:
        """Store the messages, the prompt's record and a response or a `StreamedReply`, all or nothing.

        If the session or its user was erased since the request arrived, nothing is stored.
        """
        scope = self._scope
        with scope.opened(self._plan.cursor if self._plan and reply is None else None) as log:
            underway = self._begun(log)
            answer = Incoming(scope.shape(log), arrived=self._arrived)
            if isinstance(reply, StreamedReply):
                answer.read_stream(reply)
            elif reply is not None:
                answer.read(reply)
            if not underway.write(log, lambda: self._change(log, answer)):
                return
            stored = self._plan.branch.rest if self._plan else ()
            if self._built:
                saving.save_if_due(scope, log, self._built.policy)
        share_if_asked(scope, stored)
        if self._built:
            helped = replace(scope, policy=self._built.policy)
            background.summarise_soon(helped, self._built.prompt.trace.summary_wanted)
            background.extract_soon(helped)

    def _recollection(self, scope: Scope) -> Recollection:
        others = share_forgetting(scope)
        if not others:
            return Recollection()
        with scope.opened() as log:
            plan = self._planned(log)
            fold = log.fold(scope.shape(log), scope.policy, plan.shown, plan.forgettings)
            if fold.memory.forgotten_at > plan.branch.shared:
                return Recollection()  # The other sessions learn of it only once it is stored.
            asking = Asking.of(fold)
        return recollected(scope, others, asking)

    def _build(self, log: Log, options: Options, recollection: Recollection) -> Prompt:
        plan = self._planned(log)
        self._built = built(
            self._scope,
            log,
            options,
            plan.shown,
            system=plan.system,
            places=plan.places,
            unstored=plan.forgettings,
            recollection=recollection,
        )
        return self._built.prompt

    def _begun(self, log: Log) -> Underway:
        self._underway = self._underway or Underway(self._scope, log, self._arrived)
        return self._underway

    def _planned(self, log: Log) -> _Plan:
        if self._plan and self._plan.cursor == log.cursor:
            return self._plan
        scope, incoming, underway = self._scope, self._incoming, self._begun(log)
        if incoming is None:
            incoming = Incoming(scope.shape(log), key=self._key, arrived=self._arrived)
            incoming.read(self._given, log.chain if self._whole else ())
            incoming.take_off_marks()
            self._slides = self._whole and restore_dropped(scope, log, incoming)
            self._incoming = incoming
        if first := earlier_attempt(log, self._key, underway):
            self._key = first.metadata[RETRY_KEY]
            branch = log.branch(first.id)
        else:
            branch = linked(
                scope, log, incoming, Branch(0 if self._whole else len(log.chain)), resent=self._whole
            )
        system = incoming.system if self._whole or incoming.system else system_of(scope, log)
        places = incoming.places if self._whole else places_of(scope, log, branch)
        if not (self._whole or first):
            places = extended(places, incoming.places, len(log.chain))
        shown = branch if first else with_marks(log, branch, incoming)
        self._plan = _Plan(
            log.cursor, branch, shown, system, places, forgettings_to_keep(scope, log, branch), bool(first)
        )
        return self._plan

    def _change(self, log: Log, answer: Incoming) -> Write:
        scope, plan = self._scope, self._planned(log)
        if self._is_late(log, plan, answer):
            return Write(self._beside(log, plan, answer), log.head)
        asked = log.head_of(plan.branch)
        records = [
            *system_records(scope, log, plan.system, log.head),
            *unstored(log, plan.branch),
            *place_records(scope, log, plan.branch, plan.places),
            *plan.forgettings,
        ]
        if self._built and (self._built.record.parent == asked or self._built.record.parent in log.by_id):
            made = self._built
            if self.forwarded and not self._slides:  # Its messages are then not the branch's, one by one.
                records += spelling_records(scope, log, log.line(plan.branch), self.forwarded)
                made = made._replace(record=with_note(made.record, scope.shape(log), self.forwarded))
            records += records_of(scope, log, made)
        records += self._usage(answer, asked)
        branch = linked(scope, log, answer, plan.branch, resent=True)
        replies = unstored(log, Branch(0, branch.rest[len(plan.branch.rest) :]))
        return Write([*records, *replies], log.head_of(branch))

    def _is_late(self, log: Log, plan: _Plan, answer: Incoming) -> bool:
        underway, shared = self._begun(log), plan.branch.shared
        if plan.is_retry and (
            plan.branch.rest or any(each.role != "assistant" for each in log.chain[shared:])
        ):
            return True
        if self._whole or plan.is_retry:
            return is_late(log, plan.branch, answer, underway)
        return answer.interrupted and underway.has_moved(log)

    def _beside(self, log: Log, plan: _Plan, answer: Incoming) -> list[Record]:
        """A late exchange, as a branch that the head is not on. The system prompt and the key stay out."""
        scope, branch = self._scope, plan.branch
        if self._incoming and not (self._whole or plan.is_retry):
            asked_at = log.branch(self._begun(log).head)
            branch = linked(scope, log, replace(self._incoming, key=None), asked_at, resent=True)
        asked = log.head_of(branch)
        spent = [
            scope.derived("usage", asked, metadata=each)
            for each in (self._built.spent if self._built else ())
        ]
        said = unstored(log, linked(scope, log, answer, branch, resent=True))
        return [*said, *spent, *self._usage(answer, asked)]

    def _usage(self, answer: Incoming, asked: str) -> list[Record]:
        prompt = self._built.record if self._built else None
        return usage_records(self._scope, answer, [asked] * (len(answer.messages) + 1), prompt)
