"""The Messages API."""

from collections.abc import Mapping
from typing import Any

from contextmode.errors import BudgetTooSmall
from contextmode.formats.anthropic.stream import AnthropicStream
from contextmode.formats.api import COMPACTION, HELD_UPSTREAM, Api
from contextmode.formats.marks import as_long_lived
from contextmode.formats.streams import Json, StreamedReply
from contextmode.records import Message

_ERROR_TYPES = {401: "authentication_error", 403: "permission_error", 413: "request_too_large"}


class AnthropicApi(Api):
    routes = "/v1/messages", "/{base:path}/v1/messages"  # Many providers serve it under /anthropic.
    side_routes = ("/count_tokens",)
    key_headers = ("x-api-key",)
    system_field = "system"
    adds_version = True

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return "anthropic-version" in headers or path.startswith("/v1/messages")

    def owns(self, body: Json) -> bool:
        tools = body["tools"] if isinstance(body.get("tools"), list) else []
        has_schemas = any(isinstance(tool, dict) and "input_schema" in tool for tool in tools)
        return "messages" in body and (has_schemas or bool(body.get("system")))

    def why_unfitted(self, body: Json) -> str | None:
        """A new thread keeps what it is sent, so a cut in its first request would be for good."""
        if body.get("thread"):
            return HELD_UPSTREAM
        return COMPACTION if body.get("compaction") is not None else None

    def body_with(self, body: Json, messages: list[Message], system: Any) -> Json:
        return super().body_with(body, as_long_lived(messages, body.get("cache_control")), system)

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        return {"name": name, "description": description, "input_schema": parameters}

    def stream(self) -> StreamedReply:
        return AnthropicStream()

    def ends_stream(self, data: bytes, event: Json) -> bool:
        return event.get("type") in AnthropicStream.last_events

    def error(self, status: int, message: str) -> Json:
        kind = "api_error" if status >= 500 else _ERROR_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}

    def overflow(self, error: BudgetTooSmall) -> Json:
        sizes = f"{error.needed} tokens > {error.allowed} maximum"
        return self.error(400, f"prompt is too long: {sizes}. {error.remedy}")
