"""A reply that comes block by block."""

from contextmode.formats.streams import Json, StreamedReply, as_index, as_object, json_in, merge

_NOT_CONTENT = ("type", "estimated_tokens")


class AnthropicStream(StreamedReply):
    format = "anthropic"
    last_events = ("message_stop",)

    def _read(self, event: Json) -> None:
        kind, index = event.get("type"), as_index(event.get("index"))
        if kind == "message_start":
            self._note(as_object(event.get("message")))
        elif kind == "content_block_start":
            merge(self._parts.setdefault(index, {}), as_object(event.get("content_block")))
        elif kind == "content_block_delta" and index in self._parts:
            delta = {
                name: value
                for name, value in as_object(event.get("delta")).items()
                if name not in _NOT_CONTENT
            }
            merge(self._parts[index], {"citations": [delta["citation"]]} if "citation" in delta else delta)
        elif kind == "content_block_stop":
            self._whole.add(index)
        elif kind == "message_delta":
            self._note(event)
        self.finished |= kind == "message_stop"

    def _messages(self, parts: dict[int, Json]) -> list[Json]:
        blocks = []
        for index, block in parts.items():
            if arguments := block.pop("partial_json", ""):
                block["input"] = json_in(arguments)
            complete = index in self._whole and block.get("input", {}) is not None
            if block.get("text") if block.get("type") == "text" else complete:
                blocks.append(block)
        said = any("thinking" not in str(block.get("type")) for block in blocks)
        return [{"role": "assistant", "content": blocks}] if said else []
