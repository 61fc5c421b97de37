"""The Responses API."""

from typing import Any

from contextmode.formats.api import COMPACTION, HELD_UPSTREAM, Api, is_json_object
from contextmode.formats.responses.stream import ResponsesStream
from contextmode.formats.streams import Json, StreamedReply, as_object, objects
from contextmode.records import Message


class ResponsesApi(Api):
    routes = "/{base:path}/responses", "/responses"
    side_routes = "/responses/compact", "/responses/input_tokens"
    messages_field = "input"
    system_field = "instructions"

    def owns(self, body: Json) -> bool:
        return "input" in body and "messages" not in body

    def messages(self, body: Json) -> Any:
        given = body.get("input")
        return [{"role": "user", "content": given}] if isinstance(given, str) else given

    def needs_the_word_json(self, body: Json) -> bool:
        return isinstance(text := body.get("text"), dict) and is_json_object(text.get("format"))

    def why_unfitted(self, body: Json) -> str | None:
        items = body.get("input")
        if body.get("previous_response_id") or body.get("conversation") or (body.get("prompt") and not items):
            return HELD_UPSTREAM
        last = as_object(items[-1]) if items and isinstance(items, list) else {}
        return COMPACTION if last.get("type") == "compaction_trigger" else None

    def referable(self, body: Json, response: Json) -> dict[str, Message]:
        if body.get("store") is False:
            return {}
        items = objects(response.get("output") or response.get("messages"))  # A stream's has the second.
        return {item["id"]: item for item in items if isinstance(item.get("id"), str)}

    def reference(self, message: Message) -> str | None:
        is_reference = message.get("type") in ("item_reference", None) and "role" not in message
        return message["id"] if is_reference and isinstance(message.get("id"), str) else None

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        named = {"type": "function", "name": name, "description": description}
        return named | {"parameters": parameters, "strict": False}

    def stream(self) -> StreamedReply:
        return ResponsesStream()

    def ends_stream(self, data: bytes, event: Json) -> bool:
        return event.get("type") in ResponsesStream.last_events

    def error_event(self, error: Json) -> bytes:
        return super().error_event(error | error["error"] | {"type": "error"})
