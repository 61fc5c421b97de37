"""The recall tool over MCP, at the proxy's /mcp."""

from typing import Annotated, Any

from mcp.server.mcpserver import Context
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import Field
from starlette.applications import Starlette
from starlette.requests import Request

from contextmode.compose.recall_tool import TOOL_NAME
from contextmode.errors import ContextModeError
from contextmode.recalling import DESCRIPTION
from contextmode.server.mcp_tools import Page, Query, add_tool, encodable, new_server, tool_errors
from contextmode.server.routes import reading_tenant
from contextmode.server.service import Service

PATH = "/mcp"

_Id = Annotated[str, Field(description="The id that the prompt gives for this conversation.")]


def mcp_app(service: Service) -> Starlette:
    """It keeps no MCP session, so each call is judged by its own headers."""

    async def recall(context: Context[Any, Request], conversation: _Id, query: Query, page: Page = 1) -> str:
        request = context.request_context.request
        assert request is not None

        def answer() -> str:
            tenant = reading_tenant(service, request)
            return service.conversations.recall(tenant, conversation.strip(), query, page or 1)

        with tool_errors():
            try:
                text = await service.aside(request, b"", answer, stored=True)
            except ContextModeError:
                service.telemetry.event("recall_failed")
                raise
            except Exception as error:  # The SDK's own log of it could quote a message.
                raise service.explained(error) from None
        return encodable(text)

    server = new_server()
    add_tool(server, recall, TOOL_NAME, DESCRIPTION)
    return server.streamable_http_app(
        streamable_http_path=PATH,
        json_response=True,
        stateless_http=True,
        max_request_body_size=min(service.max_body, 10**6),
        # The proxy's guard checks Host and Origin, and knows the names of --allow-host.
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
    )
