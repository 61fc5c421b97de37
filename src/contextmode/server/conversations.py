"""The conversations that the recall tool can read, each under an id that only its own prompts show.

One key serves many people, and their histories may open alike. So without a session an id is random, and
passes only to a request that holds every message of the last one that had it. While a model may be giving
the id away, and once it has, no request can take it that does not know it already.
"""

import hmac
import json
import secrets
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any, NamedTuple

from contextmode.compose.recall_tool import TOOL_NAME
from contextmode.entries import Entry
from contextmode.errors import ContextModeError
from contextmode.policy import Policy
from contextmode.recalling import recall
from contextmode.records import record_id
from contextmode.server.asking import Ask, Json
from contextmode.server.bodies import written
from contextmode.server.bounded import Bounded
from contextmode.server.recent import Recent
from contextmode.server.tables import Tables
from contextmode.sessions import Store

MOST_BYTES = 256 * 2**20
_ENTRY_BYTES = 2000
"""What a conversation takes beside its JSON."""
_ID_BYTES = 12
_STORED, _HELD = "s", "m"
"""An id's first letter."""


class _Held(NamedTuple):
    messages: bytes
    format: str
    settings: dict[str, Any]
    """What the request changed of the proxy's policy, which as a whole may not be fit to pickle."""


class _Offer(NamedTuple):
    id: str
    disclosed: bool


class Ticket(NamedTuple):
    """An id, while one request has it."""

    id: str
    key: tuple[str, str] | None = None
    """The request's setting and last message, by which the next one finds it. None in a session."""
    disclosed: bool = False

    @property
    def notice(self) -> str:
        return (
            f"Parts of this conversation are cut or left out. {TOOL_NAME} gets them back, "
            f'with conversation="{self.id}".'
        )


class Conversations:
    def __init__(
        self, store: Store, policy: Policy, secret: str | None, tables: Tables, most_bytes: int = MOST_BYTES
    ) -> None:
        """Proxies that have the same `secret` give a session the same id."""
        self._store = store
        self._policy = policy
        made: dict[str, bytes] = tables.named("secrets", dict)
        self._secret = secret.encode() if secret else made.setdefault("ids", secrets.token_bytes())
        self._held: Bounded[_Held] = tables.named("held", partial(Bounded, most_bytes))
        self._offers: Recent[_Offer] = tables.named("offers", partial(Recent, float("inf")))
        self._sessions: Recent[str] = tables.named("session ids", Recent)

    def of_session(self, ask: Ask) -> Ticket:
        id = self._session_id(ask.tenant, ask.session or "")
        self._sessions.set((ask.tenant, id), ask.session or "")
        return Ticket(id)

    def held(self, ask: Ask, policy: Policy, entries: Sequence[Entry]) -> Ticket | None:
        """Hold a request's messages, which have been read as `entries`. None if they are too large."""
        data, setting = written(ask.messages), record_id(ask.tenant, [ask.model, ask.format.name, ask.tools])
        offer = self._offers.pop_first([(setting, entry.record.id) for entry in reversed(entries)])
        if offer is None or (offer.disclosed and offer.id.encode() not in data):
            offer = _Offer(_HELD + secrets.token_hex(_ID_BYTES), disclosed=False)
        given = ((each.name, getattr(policy, each.name)) for each in fields(Policy) if each.init)
        changed = {name: value for name, value in given if value != getattr(self._policy, name)}
        held = _Held(data, ask.format.name, changed)
        if not self._held.set((ask.tenant, offer.id), held, len(data) + _ENTRY_BYTES):
            return None
        return Ticket(offer.id, (setting, entries[-1].record.id), offer.disclosed)

    def release(self, ticket: Ticket, response: Json) -> None:
        """Offer the id to the conversation's next request, now that the model's response is known."""
        if ticket.key:
            disclosed = ticket.disclosed or ticket.id.encode() in written(response)
            self._offers.set(ticket.key, _Offer(ticket.id, disclosed))

    def recall(self, tenant: str, id: str, query: str, page: int) -> str:
        if held := self._held.get((tenant, id)):
            policy = replace(self._policy, **held.settings)
            return recall(json.loads(held.messages), query, page, format=held.format, policy=policy)
        if id.startswith(_STORED) and (session := self._session(tenant, id)):
            return self._store.for_tenant(tenant).session(session).recall(query, page)
        raise ContextModeError(
            "No conversation has that id under this API key. Use the id that the latest prompt shows."
        )

    def _session(self, tenant: str, id: str) -> str | None:
        if known := self._sessions.get((tenant, id)):
            return known
        listed = (each.id for each in self._store.for_tenant(tenant).sessions())
        if found := next((name for name in listed if self._session_id(tenant, name) == id), None):
            self._sessions.set((tenant, id), found)
        return found

    def _session_id(self, tenant: str, session: str) -> str:
        return _STORED + hmac.digest(self._secret, written([tenant, session]), "sha256")[:_ID_BYTES].hex()
