"""Telling a retry from a user who says the same again, when a request holds only its new messages."""

import hashlib

from starlette.datastructures import Headers

from contextmode.server.asking import Ask
from contextmode.server.bodies import written
from contextmode.server.recent import Recent
from contextmode.server.tables import Tables
from contextmode.sessions.attempts import made_up_key


class Retries:
    def __init__(self, tables: Tables) -> None:
        self._latest: Recent[str] = tables.named("latest keys", Recent)
        self._answered: Recent[bool] = tables.named("answered keys", Recent)

    def key(self, ask: Ask, headers: Headers) -> str:
        """The session stores the messages of one key once. `Idempotency-Key` holds across proxies."""
        given = headers.get("idempotency-key")
        digest = hashlib.sha256(written([given, ask.messages])).hexdigest()
        if given:
            return digest
        latest = self._latest.get((ask.tenant, ask.session))
        # The official clients count their own retries in this header.
        counted = headers.get("x-stainless-retry-count", "0") != "0"
        if not (latest and latest.startswith(digest) and (counted or not self._answered.get(latest))):
            latest = made_up_key(digest)
            self._latest.set((ask.tenant, ask.session), latest)
        return latest

    def answered(self, key: str) -> None:
        self._answered.set(key, True)
