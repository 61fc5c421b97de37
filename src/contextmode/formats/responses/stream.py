"""A reply that comes item by item."""

from contextmode.formats.streams import Json, StreamedReply, as_index, as_object, merge, objects

_ITEM_TEXT = {
    "response.output_text.delta": ("output_text", "text"),
    "response.refusal.delta": ("refusal", "refusal"),
}


class ResponsesStream(StreamedReply):
    format = "responses"
    last_events = "response.completed", "response.incomplete", "response.failed"

    def _read(self, event: Json) -> None:
        kind, index = str(event.get("type")), as_index(event.get("output_index"))
        response = as_object(event.get("response"))
        self._note(response)
        if kind == "response.output_item.added":
            self._parts[index] = as_object(event.get("item"))
        elif kind == "response.output_item.done":
            self._parts[index] = as_object(event.get("item"))
            self._whole.add(index)
        elif kind in _ITEM_TEXT and index not in self._whole:
            part, field = _ITEM_TEXT[kind]
            piece = {"index": event.get("content_index") or 0, "type": part, field: event.get("delta")}
            merge(self._parts.setdefault(index, {}), {"pieces": [piece]})
        elif kind in ("response.completed", "response.incomplete"):
            self.finished = True
            self._parts = dict(enumerate(objects(response.get("output")))) or self._parts
            self._whole |= set(range(len(objects(response.get("output")))))

    def _messages(self, parts: dict[int, Json]) -> list[Json]:
        items = []
        for index, item in parts.items():
            pieces = item.pop("pieces", [])
            if index in self._whole:
                items.append(item)
            elif pieces:
                for piece in pieces:
                    del piece["index"]
                content = [piece | {"annotations": []} if "text" in piece else piece for piece in pieces]
                items.append(
                    item
                    | {"type": "message", "role": "assistant", "status": "incomplete", "content": content}
                )
        while items and items[-1].get("type") == "reasoning":  # Refused without the item that it led to.
            items.pop()
        return items
