"""`contextmode serve`."""

import os
from typing import Annotated

import typer

from contextmode import Store
from contextmode.cli.options import Budget, Documents, Mode, Model, PolicyFile, knowledge_at, policy_from
from contextmode.errors import ContextModeError


def serve(
    upstream: Annotated[str, typer.Option(help="What the client had as its base URL.")],
    budget: Budget = None,
    model: Model = None,
    mode: Mode = None,
    policy: PolicyFile = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8787,
    db: Annotated[
        str | None,
        typer.Option(help="A SQLite file or a URL for sessions. By default, memory."),
    ] = None,
    knowledge: Documents = None,
    tenant: Annotated[
        str | None, typer.Option(help="Keep all sessions under this name, and not under each caller's key.")
    ] = None,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="A name by which this server is reached. May be repeated.")
    ] = None,
    max_body: Annotated[int, typer.Option(min=1, help="The largest request body, in MB.")] = 50,
) -> None:
    """Run a proxy that fits each request into the budget. Clients change only their base URL."""
    try:
        from contextmode.access import TOKEN_VARIABLE, Access
        from contextmode.server.app import run
        from contextmode.server.service import Service
        from contextmode.server.upstream import Upstream
    except ModuleNotFoundError as error:
        raise ContextModeError(
            f'serve needs {error.name}. In a clone, run: pip install ".[server]"'
        ) from None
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
    )
    run(service, port)
