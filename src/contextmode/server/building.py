"""One request's prompt, from its own messages or from its session. Everything here blocks."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from contextmode.compose.context_items import FRONT, TURN, ContextItem
from contextmode.compose.prompt import Prompt
from contextmode.compose.recall_tool import TOOL_NAME
from contextmode.errors import BudgetTooSmall, InvalidMessage, StoreError
from contextmode.fitting import Fitted, fitted
from contextmode.knowledge.ownership import seen_by
from contextmode.policy import Policy
from contextmode.records import Message
from contextmode.server.asking import Ask, Json
from contextmode.server.conversations import Ticket
from contextmode.server.service import Service
from contextmode.sessions.draft import Draft
from contextmode.sessions.forwarded import Forwarded
from contextmode.stores.owners import Owner

_JSON_REMINDER = ContextItem("", "The reply is to be JSON.", since=TURN)


class Building:
    def __init__(
        self, service: Service, ask: Ask, key: str | None = None, arrived: datetime | None = None
    ) -> None:
        self._service = service
        self._resolved = service.replies.resolved(ask)
        self._ask = replace(ask, messages=self._resolved.messages)
        self.uncounted = self._resolved.unknown
        """How many of the messages are references to a reply that this proxy has not seen."""
        self._key = key
        self._arrived = arrived
        self._draft: Draft | None = None
        self._summarise: Callable[[], None] | None = None
        self._ticket: Ticket | None = None
        self.stored = ask.session is not None
        """False without a session, or once its store has failed."""

    def prompt(self, policy: Policy, *, sent: bool = True) -> Prompt:
        """A prompt that is not `sent` by us has no response that we see, and so gets no id."""
        ask, served = self._ask, self._service.mcp and sent
        if policy.handles is None:
            # Agents defer the tools of MCP servers, and then do not name them.
            tools = ask.all_tools
            policy = policy.replace(handles=bool(served and tools) or TOOL_NAME in repr(tools))
        prompt, notes = self._built(policy, ()), []
        # Providers refuse `json_object` unless a message has the word, and that one may have been left out.
        needs_word = ask.format.api.needs_the_word_json(ask.body)
        if needs_word and prompt.tokens < prompt.full_tokens and not self._says_json(prompt):
            prompt = self._built(policy, notes := [_JSON_REMINDER])
        if served and policy.handles and _is_cut(prompt) and (ticket := self._ticket_for(policy, prompt)):
            with suppress(BudgetTooSmall):
                return self._built(policy, [*notes, ContextItem("", ticket.notice, since=FRONT)])
        return prompt

    def body(self, prompt: Prompt, policy: Policy) -> Json | None:
        """The request to send, or None if the caller's needs no change."""
        ask, unchanged = self._ask, self._needs_no_change(prompt, policy)
        if self._draft and ask.whole:
            sent = self._resolved.referring(ask.messages)
            self._draft.forwarded = Forwarded(ask.body, sent) if unchanged else None
        return None if unchanged else ask.format.api.body_with(ask.body, self.messages(prompt), prompt.system)

    def messages(self, prompt: Prompt) -> list[Message]:
        """The prompt's messages as they are sent."""
        return self._resolved.referring(prompt.messages)

    def accepted(self) -> None:
        """Only the upstream checks a caller's key, so until now nothing is spent on the caller's behalf."""
        if self._summarise:
            self._summarise()

    def release(self, response: Json) -> None:
        """Let the conversation's next request have its id. Call it before the client can send one."""
        ticket, self._ticket = self._ticket, None
        if ticket:
            self._service.conversations.release(ticket, response)

    def commit(self, reply: Any) -> None:
        """Store the exchange. A failure is raised only if the caller relies on us for its history."""
        if not (self.stored and self._draft):
            return
        try:
            try:
                self._draft.commit(reply)
            except InvalidMessage:
                self._service.telemetry.event("unreadable_reply")
                self._draft.commit()
        except StoreError as error:
            self._store_failed(error)

    def _ticket_for(self, policy: Policy, prompt: Prompt) -> Ticket | None:
        conversations = self._service.conversations
        if self.stored:
            return conversations.of_session(self._ask)
        entries = prompt.trace.entries[: prompt.trace.length]
        self._ticket = self._ticket or conversations.held(self._ask, policy, entries)
        return self._ticket

    def _built(self, policy: Policy, context: Sequence[ContextItem]) -> Prompt:
        if self.stored:
            try:
                with self._service.store_watch.trying():
                    self._draft = self._draft or self._drafted()
                    return self._draft.prompt(policy=policy, tools=self._ask.tools, context=context)
            except StoreError as error:
                self._store_failed(error)
        prompt, self._summarise = self._fitted(policy, context)
        return prompt

    def _drafted(self) -> Draft:
        ask = self._ask
        store = self._service.store.for_tenant(ask.tenant)
        chat = store.session(ask.session or "", user=ask.user, format=ask.format.name)
        system = [{"role": "system", "content": ask.system}] if ask.system else []
        return chat._draft([*system, *ask.messages], whole=ask.whole, key=self._key, arrived=self._arrived)

    def _fitted(self, policy: Policy, context: Sequence[ContextItem]) -> Fitted:
        ask = self._ask
        given: Json = {"system": ask.system, "tools": ask.tools, "context": context}
        knowledge = seen_by(self._service.knowledge, Owner(ask.tenant, ask.user, ask.session))
        try:
            return fitted(ask.messages, ask.format, policy, knowledge=knowledge, **given)
        except StoreError as error:  # The documents are in a database too.
            self._service.telemetry.event("knowledge_failed", error)
            return fitted(ask.messages, ask.format, policy, **given)

    def _store_failed(self, error: StoreError) -> None:
        self._service.telemetry.event("store_failed", error)
        if not self._ask.whole:
            raise error
        self.stored = False

    def _needs_no_change(self, prompt: Prompt, policy: Policy) -> bool:
        if self._is_as_sent(prompt):
            return True
        # A session spells a reply as the provider did and joins system messages, which changes nothing.
        respelled = self.stored and self._ask.whole and prompt.tokens == prompt.full_tokens
        alike = respelled and self._said(prompt.messages) == self._said(self._ask.messages)
        return alike and self._is_as_sent(self._fitted(policy, ()).prompt)

    def _is_as_sent(self, prompt: Prompt) -> bool:
        return bool(prompt.messages == self._ask.messages and (prompt.system or None) == self._ask.system)

    def _said(self, messages: list[Any]) -> list[Any]:
        shape = self._ask.format
        return [shape.canonical(each) for each in messages if each.get("role") not in ("system", "developer")]

    def _says_json(self, prompt: Prompt) -> bool:
        shape = self._ask.format
        return any("json" in shape.view(message).text.lower() for message in prompt.messages)


def _is_cut(prompt: Prompt) -> bool:
    trace = prompt.trace
    return prompt.mode != "full" and (len(trace.shown) < trace.length or any(trace.shown.values()))
