"""Telling a retry from a user who says the same again, when a request holds only its new messages."""

import hashlib
import uuid
from dataclasses import dataclass

from starlette.datastructures import Headers

from contextmode.server.asking import Ask
from contextmode.server.bodies import written
from contextmode.server.recent import Recent


@dataclass
class Attempt:
    digest: str
    key: str
    """The session stores the messages of one key once."""
    answered: bool = False


class Retries:
    def __init__(self) -> None:
        self._latest: Recent[Attempt] = Recent()

    def attempt(self, ask: Ask, headers: Headers) -> Attempt:
        """`Idempotency-Key` holds across workers. The other signs need this worker to have seen the first."""
        given = headers.get("idempotency-key")
        digest = hashlib.sha256(written([given, ask.messages])).hexdigest()
        if given:
            return Attempt(digest, digest)
        latest = self._latest.get((ask.tenant, ask.session))
        # The official clients count their own retries in this header.
        counted = headers.get("x-stainless-retry-count", "0") != "0"
        if not (latest and latest.digest == digest and (counted or not latest.answered)):
            latest = Attempt(digest, uuid.uuid4().hex)
            self._latest.set((ask.tenant, ask.session), latest)
        return latest
