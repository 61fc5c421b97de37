"""`contextmode inspect`."""

import os
import secrets
import threading
import webbrowser
from typing import Annotated, Any
from urllib.parse import quote

import typer

from contextmode import Policy, Store
from contextmode.cli.options import (
    AllowHost,
    Budget,
    Documents,
    Host,
    Mode,
    Model,
    OnlyTenant,
    PolicyFile,
    Port,
    is_database,
    knowledge_at,
    policy_from,
    server_extra,
    transcripts_at,
)
from contextmode.inspector.catalogues import Catalogue, Files, Sessions, budgeted
from contextmode.stores import open_backend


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
    tenant: OnlyTenant = None,
    host: Host = "127.0.0.1",
    port: Port = 0,
    allow_host: AllowHost = None,
    browse: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
) -> None:
    """Serve a page that shows what was in each turn's prompt, and why, and each user's memory.

    It writes to a store only when you change a user's memory there.
    """
    with server_extra():
        import uvicorn

        from contextmode.access import TOKEN_VARIABLE, Access, Guard, is_loopback
        from contextmode.inspector.app import inspector_app
        from contextmode.server.running import listening

    settings = policy_from(policy, budget=budget, model=model, mode=mode)
    catalogue = _catalogue(source, settings, knowledge_at(knowledge), tenant)
    given = os.environ.get(TOKEN_VARIABLE)
    made = None if given or is_loopback(host) else secrets.token_urlsafe()
    access = Access(host, given or made, allow_host or ())
    app = Guard(inspector_app(lambda _: catalogue), access, private="/api/")
    with listening(host, port) as listener:
        url = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}/"
        url += f"#token={quote(made)}" if made else ""
        print(f"The inspector is at {url} (Ctrl+C stops it)", flush=True)
        if browse and not made:  # A browser's command line is there for the machine's other users to read.
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def _catalogue(source: str, policy: Policy, knowledge: Any, tenant: str | None) -> Catalogue:
    if not is_database(source):
        return Files(transcripts_at(source).transcripts, policy, knowledge)
    open_backend(source, create=False).close()  # A Store would make its tables in whatever it is given.
    store = Store(source, policy=budgeted(policy), knowledge=knowledge, tenant=tenant or "")
    return Sessions(store, every_tenant=tenant is None)
