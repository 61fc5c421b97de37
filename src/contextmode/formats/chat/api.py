"""The chat completions API."""

import json
from typing import Any

from contextmode.formats.api import Api
from contextmode.formats.chat.stream import ChatStream
from contextmode.formats.marks import as_long_lived
from contextmode.formats.streams import Json, StreamedReply
from contextmode.records import Message


class ChatApi(Api):
    routes = "/{base:path}/chat/completions", "/chat/completions"  # Azure's base holds a deployment.
    side_routes = "/tokenize", "/apply-template"  # Of vLLM and llama.cpp.
    key_headers = "authorization", "api-key"

    def body_with(self, body: Json, messages: list[Message], system: Any) -> Json:
        return super().body_with(body, as_long_lived(messages, body.get("cache_control")), system)

    def asking_for_usage(self, body: Json) -> Json | None:
        options = body.get("stream_options") or {}
        if not body.get("stream") or not isinstance(options, dict) or options.get("include_usage"):
            return None
        return body | {"stream_options": options | {"include_usage": True}}

    def refuses_usage(self, error: bytes) -> bool:
        return b"stream_options" in error

    def is_only_usage(self, event: Json) -> bool:
        return bool(event.get("usage")) and not (event.get("choices") or event.get("error"))

    def stream(self) -> StreamedReply:
        return ChatStream()

    def ends_stream(self, data: bytes, event: Json) -> bool:
        return data == b"[DONE]"

    def error_event(self, error: Json) -> bytes:
        return f"data: {json.dumps(error)}\n\n".encode()
