"""The Responses API."""

from typing import Any

from contextmode.formats.api import Api, is_json_object
from contextmode.formats.responses.stream import ResponsesStream
from contextmode.formats.streams import Json, StreamedReply


class ResponsesApi(Api):
    routes = "/{base:path}/responses", "/responses"
    messages_field = "input"
    system_field = "instructions"

    def owns(self, body: Json) -> bool:
        return "input" in body and "messages" not in body

    def messages(self, body: Json) -> Any:
        given = body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def needs_the_word_json(self, body: Json) -> bool:
        return isinstance(text := body.get("text"), dict) and is_json_object(text.get("format"))

    def is_held_upstream(self, body: Json) -> bool:
        is_template = body.get("prompt") and not body.get("input")
        return bool(body.get("previous_response_id") or body.get("conversation") or is_template)

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        named = {"type": "function", "name": name, "description": description}
        return named | {"parameters": parameters, "strict": False}

    def stream(self) -> StreamedReply:
        return ResponsesStream()

    def error_event(self, error: Json) -> bytes:
        return super().error_event(error | error["error"] | {"type": "error"})
