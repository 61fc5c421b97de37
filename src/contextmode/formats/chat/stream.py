"""A reply that comes as chunks of deltas."""

from typing import Any

from contextmode.formats.streams import Json, StreamedReply, as_object, json_in, merge, objects


class ChatStream(StreamedReply):
    format = "chat"

    def feed(self, event: Any) -> None:
        is_wrapped = getattr(event, "type", None) == "chunk"  # By the OpenAI SDK's `.stream()`.
        super().feed(event.chunk if is_wrapped else event)

    def _read(self, event: Json) -> None:
        self._note(event)
        for choice in objects(event.get("choices")):
            if not choice.get("index"):
                merge(self._parts.setdefault(0, {}), as_object(choice.get("delta")))
                self.finished |= choice.get("finish_reason") not in (None, "", "error")

    def _messages(self, parts: dict[int, Json]) -> list[Json]:
        delta = parts.get(0, {})
        calls = [
            {"type": "function"} | {name: value for name, value in call.items() if name != "index"}
            for call in objects(delta.pop("tool_calls", None))
            if self.finished or json_in(as_object(call.get("function")).get("arguments")) is not None
        ]
        message = delta | {"role": "assistant", "content": delta.get("content") or None}
        if calls:
            return [message | {"tool_calls": calls}]
        return [message] if any(map(message.get, ("content", "refusal", "audio", "function_call"))) else []
