"""`contextmode inspect`."""

import os
import secrets
import socket
import threading
import webbrowser
from typing import Annotated, Any
from urllib.parse import quote

import typer

from contextmode import Policy, Store
from contextmode.cli.compare import talks_at
from contextmode.cli.options import (
    Budget,
    Documents,
    Mode,
    Model,
    PolicyFile,
    is_database,
    knowledge_at,
    policy_from,
)
from contextmode.errors import ContextModeError
from contextmode.inspector.subjects import Files, Library, Sessions
from contextmode.stores import open_backend

_BUDGET = 2000


def inspect(
    source: Annotated[
        str,
        typer.Argument(
            help="A file or folder of conversations, a SQLite file, or a postgresql:// or redis:// URL."
        ),
    ],
    budget: Budget = None,
    model: Model = None,
    mode: Mode = None,
    policy: PolicyFile = None,
    knowledge: Documents = None,
    tenant: Annotated[str | None, typer.Option(help="Only this tenant's sessions.")] = None,
    host: Annotated[
        str, typer.Option(help="The address to listen on. Off loopback, a token is needed.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free port.")] = 0,
    allow_host: Annotated[
        list[str] | None, typer.Option(help="Another name that this server goes by.")
    ] = None,
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Serve a page that shows what was in each turn's prompt, and why. It stores nothing."""
    try:
        import uvicorn

        from contextmode.access import TOKEN_VARIABLE, Access, Guard, is_loopback
        from contextmode.inspector.app import inspector_app
    except ModuleNotFoundError:
        raise ContextModeError(
            'inspect needs the extra "server". In a clone, run: pip install ".[server]"'
        ) from None

    settings = _budgeted(policy_from(policy, budget=budget, model=model, mode=mode))
    library = _library(source, settings, knowledge_at(knowledge), tenant)
    given = os.environ.get(TOKEN_VARIABLE)
    made = None if given or is_loopback(host) else secrets.token_urlsafe()
    app = Guard(
        inspector_app(lambda _: library), Access(host, given or made, allow_host or ()), private="/api/"
    )
    with _listening(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        url += f"#token={quote(made)}" if made else ""
        print(f"The inspector is at {url} (Ctrl+C stops it)", flush=True)
        if browse and not made:  # A browser's command line is there for the machine's other users to read.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _budgeted(policy: Policy) -> Policy:
    sized = policy.budget or policy.history_budget or policy.model or policy.context_window
    return policy if sized or policy.allocation == "strict" else policy.replace(budget=_BUDGET)


def _library(source: str, policy: Policy, knowledge: Any, tenant: str | None) -> Library:
    if not is_database(source):
        return Files(talks_at(source), policy, knowledge)
    open_backend(source, create=False).close()  # A Store would make its tables in whatever it is given.
    store = Store(source, policy=policy, knowledge=knowledge, tenant=tenant or "")
    return Sessions(store, every_tenant=tenant is None)


def _listening(host: str, port: int) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise ContextModeError(
            f"Cannot listen on {host}:{port}: {error.strerror}. See --host and --port."
        ) from None
