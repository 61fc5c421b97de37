"""A reply that comes as lines of JSON, each with the next piece of the message."""

from typing import Any

from contextmode.formats.api import field_of
from contextmode.formats.streams import Json, StreamedReply, as_object, merge, objects


class OllamaStream(StreamedReply):
    format = "ollama"

    def _read(self, event: Json) -> None:
        self._note(report_of(event))
        if piece := as_object(event.get("message")):
            message = self._parts.setdefault(0, {"tool_calls": []})
            merge(message, {name: value for name, value in piece.items() if name != "tool_calls"})
            message["tool_calls"] += objects(piece.get("tool_calls"))  # Each comes whole.
        self.finished |= event.get("done") is True

    def _messages(self, parts: dict[int, Json]) -> list[Json]:
        said = {name: value for name, value in parts.get(0, {}).items() if value}
        has_substance = said.keys() & {"content", "tool_calls"}
        return [{"role": "assistant", "content": ""} | said] if has_substance else []


def report_of(response: Any) -> Json:
    counts = {"prompt_tokens": "prompt_eval_count", "completion_tokens": "eval_count"}
    usage = {name: field_of(response, own) for name, own in counts.items()}
    return {"model": field_of(response, "model"), "usage": usage}
