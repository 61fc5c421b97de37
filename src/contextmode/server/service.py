"""What all the requests of one proxy share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request

from contextmode.access import Access
from contextmode.policy import Policy
from contextmode.server import bodies
from contextmode.server.asking import Json
from contextmode.server.budgets import Budgets
from contextmode.server.conversations import Conversations
from contextmode.server.recent import Recent
from contextmode.server.references import SeenReplies
from contextmode.server.retries import Retries
from contextmode.server.telemetry import Telemetry
from contextmode.server.upstream import Upstream
from contextmode.sessions import Store

T = TypeVar("T")

_THREADS = 32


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

    def __post_init__(self) -> None:
        self.budgets = Budgets()
        self.retries = Retries()
        self.replies = SeenReplies()
        self.conversations = Conversations(self.store, self.access.token)
        self.refuse_usage: Recent[bool] = Recent()
        """The models whose server refuses to be asked for a stream's usage."""
        self.telemetry = Telemetry()
        self._store_threads = CapacityLimiter(_THREADS)

    def parsed(self, request: Request, body: bytes) -> Json:
        return bodies.parsed(body, request.headers.get("content-encoding"), self.max_body)

    async def aside(self, work: Callable[[], T], *, stored: bool) -> T:
        """Off the event loop. The store has its own threads, so a slow one holds up only its own users."""
        return await to_thread.run_sync(work, limiter=self._store_threads if stored else None)
