"""`contextmode serve`."""

import os
from importlib import import_module
from typing import Annotated

import typer

from contextmode import Store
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
) -> None:
    """Run a proxy that fits each request into the budget. Clients change only their base URL."""
    with server_extra():
        from contextmode.access import TOKEN_VARIABLE, Access
        from contextmode.server.app import run
        from contextmode.server.service import Service
        from contextmode.server.upstream import Upstream
    if mcp:
        with mcp_extra():
            import_module("contextmode.server.mcp_route")

    settings, target = policy_from(policy, budget=budget, model=model, mode=mode), Upstream(upstream)
    documents = knowledge_at(knowledge)
    service = Service(
        upstream=target,
        policy=settings,
        store=Store(db, policy=settings, knowledge=documents, tenant=tenant or ""),
        knowledge=documents,
        tenant=tenant,
        access=Access(host, os.environ.get(TOKEN_VARIABLE), allow_host or ()),
        max_body=max_body * 10**6,
        mcp=mcp,
    )
    run(service, port)
