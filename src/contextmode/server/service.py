"""What all the requests of one proxy share."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx
from starlette.requests import Request

from contextmode.access import Access
from contextmode.errors import ContextModeError, StoreError
from contextmode.policy import Policy
from contextmode.server import bodies
from contextmode.server.asking import Json, tenant_of
from contextmode.server.budgets import Budgets
from contextmode.server.conversations import Conversations
from contextmode.server.faults import StoreWatch, shortage
from contextmode.server.lanes import LARGE_BYTES, Job, Lanes
from contextmode.server.open_calls import OpenCalls
from contextmode.server.recent import Recent
from contextmode.server.references import SeenReplies
from contextmode.server.refusals import Refusal, internal
from contextmode.server.retries import Retries
from contextmode.server.tables import Tables
from contextmode.server.telemetry import Telemetry
from contextmode.server.upstream import Upstream
from contextmode.sessions import Store

T = TypeVar("T")

_COMPRESSION = 5
"""About how many times larger a compressed body is once it is read."""


@dataclass(kw_only=True)
class Service:
    upstream: Upstream
    policy: Policy
    store: Store
    max_body: int
    knowledge: Any = None
    tenant: str | None = None
    access: Access = field(default_factory=Access)
    mcp: bool = False
    """Whether the recall tool is served."""
    grace: int = 25
    """The seconds that replies get to finish once the proxy is told to stop."""
    tables: Tables = field(default_factory=Tables)

    def __post_init__(self) -> None:
        self.budgets = Budgets(self.tables)
        self.retries = Retries(self.tables)
        self.replies = SeenReplies(self.tables)
        self.conversations = Conversations(self.store, self.policy, self.access.token, self.tables)
        self.refuse_usage: Recent[bool] = Recent()
        """The models whose server refuses to be asked for a stream's usage."""
        self.telemetry = Telemetry()
        self.lanes = Lanes(calls_models=bool(self.policy.classifier or self.policy.embedder))
        self.store_watch = StoreWatch(self.store)
        self.calls = OpenCalls()

    def parsed(self, request: Request, body: bytes) -> Json:
        return bodies.parsed(body, request.headers.get("content-encoding"), self.max_body)

    def session_of(self, request: Request) -> Hashable:
        """What tells its session from others before the request is read, or None."""
        name = request.headers.get("x-context-session")
        return None if name is None else (tenant_of(request, self.tenant), name)

    async def aside(self, request: Request, body: bytes, work: Callable[[], T], *, stored: bool) -> T:
        """Off the event loop, once it is this caller's turn."""
        size = len(body) * (_COMPRESSION if "content-encoding" in request.headers else 1)
        job = Job(tenant_of(request, None), stored, self.session_of(request), large=size > LARGE_BYTES)
        return await self.lanes.run(job, work)

    def explained(self, error: Exception) -> ContextModeError:
        """What the caller is told of a failure. Any that is not the caller's own is logged."""
        if isinstance(error, ContextModeError) and not isinstance(error, StoreError):
            return error
        if refusal := shortage(error):
            self.telemetry.event("out_of_resources", error, reason=str(refusal))
            return refusal
        if isinstance(error, StoreError):
            return error
        if isinstance(error, httpx.HTTPError):
            self.telemetry.event("upstream_failed", error)
            status = 504 if isinstance(error, httpx.TimeoutException) else 502
            return Refusal(status, f"The call to the upstream failed ({type(error).__name__}).")
        self.telemetry.event("internal_error", error)
        return internal()
