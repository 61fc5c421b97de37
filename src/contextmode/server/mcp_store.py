"""A store's conversations and a body of documents, as the tools of `contextmode mcp`."""

import json
from typing import Annotated, Any

from mcp.server import MCPServer
from pydantic import Field

from contextmode.compose.recall_tool import TOOL_NAME
from contextmode.errors import ContextModeError
from contextmode.formats.fields import described
from contextmode.knowledge import Knowledge
from contextmode.recalling import DESCRIPTION
from contextmode.server.mcp_tools import Page, Query, add_tool, encodable, new_server, tool_errors
from contextmode.sessions import Store

_PER_PAGE = 50

_Id = Annotated[str, Field(description="An id from list_conversations.")]
_Question = Annotated[str, Field(description="A question, or words to search for.")]
_Limit = Annotated[int | None, Field(ge=1, le=50, description="The most passages. By default, the few best.")]


def store_server(
    store: Store | None, knowledge: Knowledge | None, *, session: str | None, user: str | None
) -> MCPServer[Any]:
    """With `session` or `user`, no other conversation can be listed or read."""
    server = new_server()
    if store and session is not None:
        _add_one(server, store, session)
    elif store:
        _add_many(server, store, user)
    if knowledge is not None:
        _add_documents(server, knowledge)
    return server


def _add_one(server: MCPServer[Any], store: Store, session: str) -> None:
    chat = store.session(session)

    def recall(query: Query, page: Page = 1) -> str:
        with tool_errors():
            return encodable(chat.recall(query, page or 1))

    add_tool(server, recall, TOOL_NAME, DESCRIPTION)


def _add_many(server: MCPServer[Any], store: Store, user: str | None) -> None:
    def listed(page: Annotated[int, Field(ge=1)] = 1) -> str:
        with tool_errors():
            found = store.sessions(user)
        rows = [
            {"id": each.id, "user": each.user, "updated": each.updated_at.isoformat(timespec="seconds")}
            for each in found[(page - 1) * _PER_PAGE : page * _PER_PAGE]
        ]
        return _json({"conversations": rows, "more_pages": len(found) > page * _PER_PAGE})

    def recall(conversation: _Id, query: Query, page: Page = 1) -> str:
        with tool_errors():
            if all(each.id != conversation for each in store.sessions(user)):
                raise ContextModeError(f"There is no conversation {described(conversation)}.")
            return encodable(store.session(conversation).recall(query, page or 1))

    add_tool(server, listed, "list_conversations", "List the stored conversations, the latest first.")
    add_tool(server, recall, TOOL_NAME, DESCRIPTION.replace("this conversation", "a stored conversation"))


def _add_documents(server: MCPServer[Any], knowledge: Knowledge) -> None:
    def search(question: _Question, limit: _Limit = None) -> str:
        with tool_errors():
            found = knowledge.search(question, limit)
        rows = [{"source": p.source, "headings": p.headings, "page": p.page, "text": p.text} for p in found]
        return _json([{name: value for name, value in row.items() if value} for row in rows])

    add_tool(server, search, "search_documents", "Find the passages of the documents that answer a question.")


def _json(value: Any) -> str:
    return encodable(json.dumps(value, ensure_ascii=False))
