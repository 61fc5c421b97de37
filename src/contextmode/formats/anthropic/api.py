"""The Messages API."""

from collections.abc import Mapping

from contextmode.errors import BudgetTooSmall
from contextmode.formats.anthropic.stream import AnthropicStream
from contextmode.formats.api import Api
from contextmode.formats.streams import Json, StreamedReply

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 413: "request_too_large"}


class AnthropicApi(Api):
    routes = ("/v1/messages",)
    system_field = "system"
    adds_version = True

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return "anthropic-version" in headers or path.startswith("/v1/messages")

    def owns(self, body: Json) -> bool:
        tools = body["tools"] if isinstance(body.get("tools"), list) else []
        has_schemas = any(isinstance(tool, dict) and "input_schema" in tool for tool in tools)
        return "messages" in body and (has_schemas or bool(body.get("system")))

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        return {"name": name, "description": description, "input_schema": parameters}

    def stream(self) -> StreamedReply:
        return AnthropicStream()

    def error(self, status: int, message: str) -> Json:
        kind = "api_error" if status >= 500 else _ERROR_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def overflow(self, error: BudgetTooSmall) -> Json:
        sizes = f"{error.needed} tokens > {error.allowed} maximum"
        return self.error(400, f"prompt is too long: {sizes}. {error.remedy}")
