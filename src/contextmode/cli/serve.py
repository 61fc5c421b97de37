"""`contextmode serve`."""

import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Annotated, Any

import typer

from contextmode import ContextModeError, Policy, Store
from contextmode.cli.mcp import mcp_extra
from contextmode.cli.options import (
    AllowHost,
    Budget,
    Documents,
    Host,
    Mode,
    Model,
    PolicyFile,
    Port,
    knowledge_at,
    policy_from,
    server_extra,
)

if TYPE_CHECKING:
    from contextmode.server.service import Service
    from contextmode.server.tables import Tables


def serve(
    upstream: Annotated[str, typer.Option(help="What the client had as its base URL.")],
    budget: Budget = None,
    model: Model = None,
    mode: Mode = None,
    policy: PolicyFile = None,
    host: Host = "127.0.0.1",
    port: Port = 8787,
    db: Annotated[
        str | None, typer.Option(help="A SQLite file or a URL for sessions. By default, memory.")
    ] = None,
    knowledge: Documents = None,
    tenant: Annotated[
        str | None, typer.Option(help="Keep all sessions under this name, and not under each caller's key.")
    ] = None,
    allow_host: AllowHost = None,
    max_body: Annotated[int, typer.Option(min=1, help="The largest request body, in MB.")] = 50,
    mcp: Annotated[bool, typer.Option("--mcp", help="Serve the recall tool over MCP, at /mcp.")] = False,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="How many processes serve. Each uses one core.")
    ] = 1,
    grace: Annotated[
        int, typer.Option(min=0, max=86_400, help="The seconds that replies get to finish after SIGTERM.")
    ] = 25,
) -> None:
    """Run a proxy that fits each request into the budget. Clients change only their base URL."""
    with server_extra():
        from contextmode.server.running import listening, run
        from contextmode.server.tables import Tables
        from contextmode.server.workers import Workers
    if mcp:
        with mcp_extra():
            import_module("contextmode.server.mcp_route")

    settings = partial(policy_from, policy, budget=budget, model=model, mode=mode)
    fields = {"tenant": tenant, "max_body": max_body * 10**6, "mcp": mcp, "grace": grace}
    make = partial(_service, upstream, settings, db, knowledge, host, allow_host or [], fields)
    if workers == 1:
        run(make(Tables()), port)
    elif db in (None, ":memory:"):
        raise ContextModeError("Workers cannot share sessions in memory. Add --db, such as --db chats.db.")
    else:
        Workers(make, listening(host, port), workers).run(host)


def _service(
    upstream: str,
    settings: Callable[[], Policy],
    db: str | None,
    knowledge: str | None,
    host: str,
    names: list[str],
    fields: dict[str, Any],
    tables: "Tables",
) -> "Service":
    """Called in each worker."""
    from contextmode.access import TOKEN_VARIABLE, Access
    from contextmode.server.service import Service
    from contextmode.server.upstream import Upstream

    policy, target, documents = settings(), Upstream(upstream), knowledge_at(knowledge)
    return Service(
        upstream=target,
        policy=policy,
        store=Store(db, policy=policy, knowledge=documents, tenant=fields["tenant"] or ""),
        knowledge=documents,
        access=Access(host, os.environ.get(TOKEN_VARIABLE), names),
        tables=tables,
        **fields,
    )
