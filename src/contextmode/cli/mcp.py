"""`contextmode mcp`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from contextmode import Store
from contextmode.cli.options import Documents, PolicyFile, knowledge_at, policy_from
from contextmode.errors import ContextModeError
from contextmode.stores import open_backend


def mcp(
    db: Annotated[str | None, typer.Option(help="A SQLite file or a URL that holds sessions.")] = None,
    knowledge: Documents = None,
    tenant: Annotated[str, typer.Option(help="The tenant, if the store has tenants.")] = "",
    user: Annotated[str | None, typer.Option(help="Only this user's sessions.")] = None,
    session: Annotated[str | None, typer.Option(help="Only this session.")] = None,
    policy: PolicyFile = None,
) -> None:
    """Serve stored conversations and documents to an MCP client, over stdio."""
    if db is None and (knowledge is None or tenant or user or session):
        raise ContextModeError("Give --db for conversations, --knowledge for documents, or both.")
    if user is not None and session is not None:
        raise ContextModeError("Give --user or --session, not both.")
    with mcp_extra():
        from contextmode.server.mcp_store import store_server

    settings, store = policy_from(policy), None
    with ExitStack() as stack:
        if db is not None:
            open_backend(db, create=False).close()  # A Store would make its tables in whatever it is given.
            store = stack.enter_context(Store(db, policy=settings, tenant=tenant))
        store_server(store, knowledge_at(knowledge), session=session, user=user).run()


@contextmanager
def mcp_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError:
        raise ContextModeError('MCP needs the extra "mcp". In a clone, run: pip install ".[mcp]"') from None
