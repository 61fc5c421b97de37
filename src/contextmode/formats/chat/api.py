"""The chat completions API."""

import json

from contextmode.formats.api import Api
from contextmode.formats.chat.stream import ChatStream
from contextmode.formats.streams import Json, StreamedReply


class ChatApi(Api):
    routes = "/{base:path}/chat/completions", "/chat/completions"  # Azure's base holds a deployment.

    def asking_for_usage(self, body: Json) -> Json | None:
        options = body.get("stream_options") or {}
        if not body.get("stream") or not isinstance(options, dict) or options.get("include_usage"):
            return None
        return body | {"stream_options": options | {"include_usage": True}}

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    def stream(self) -> StreamedReply:
        return ChatStream()

    def error_event(self, error: Json) -> bytes:
        return f"data: {json.dumps(error)}\n\n".encode()
