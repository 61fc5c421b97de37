"""`contextmode serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from contextmode import Knowledge, Store
from contextmode.cli.options import Budget, Mode, Model, PolicyFile, policy_from
from contextmode.errors import ContextModeError
from contextmode.stores.urls import scheme_of

_SQLITE = b"SQLite format 3\0"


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
    knowledge: Annotated[
        str | None, typer.Option(help="Documents to search: a file, a folder, or a database that holds them.")
    ] = None,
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
    documents = _documents(knowledge) if knowledge else None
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


def _documents(place: str) -> Knowledge:
    stored = scheme_of(place) is not None
    if not stored and Path(place).is_file():
        with open(place, "rb") as file:
            stored = file.read(len(_SQLITE)) == _SQLITE
    return Knowledge(place, create=False) if stored else Knowledge.from_files(place)
