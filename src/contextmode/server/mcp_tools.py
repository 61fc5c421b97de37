"""What the proxy's MCP server and `contextmode mcp` share. It needs the `mcp` extra alone."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from pydantic import Field

from contextmode.errors import ContextModeError, StoreError
from contextmode.recalling import PAGE_DESCRIPTION, QUERY_DESCRIPTION

Query = Annotated[str, Field(description=QUERY_DESCRIPTION)]
Page = Annotated[int | None, Field(description=PAGE_DESCRIPTION)]


def new_server() -> MCPServer[Any]:
    return MCPServer("contextmode", version=version("contextmode"), log_level=None, subscriptions=False)


def add_tool(server: MCPServer[Any], tool: Callable[..., Any], name: str, description: str) -> None:
    """Clients ask their user less often about a tool that only reads."""
    hints = ToolAnnotations(read_only_hint=True, open_world_hint=False)
    server.add_tool(tool, name, description=description, annotations=hints, structured_output=False)


@contextmanager
def tool_errors() -> Iterator[None]:
    """The SDK shows a model only the text of its own error."""
    try:
        yield
    except StoreError:  # Its text names the database.
        raise ToolError("The store is unavailable. Try again.") from None
    except ContextModeError as error:
        raise ToolError(str(error)) from None


def encodable(text: str) -> str:
    """A log may hold a lone surrogate, which the SDK cannot send."""
    return text.encode(errors="replace").decode()
