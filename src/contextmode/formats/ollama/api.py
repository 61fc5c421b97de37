"""`/api/chat`."""

from typing import Any

from contextmode.errors import BudgetTooSmall
from contextmode.formats.api import Api, field_of, overflow_text, positive
from contextmode.formats.ollama.stream import OllamaStream, report_of
from contextmode.formats.streams import Json, StreamedReply, as_object


class OllamaApi(Api):
    routes = "/api/chat", "/{base:path}/api/chat"
    needs_a_window = False

    def owns(self, body: Json) -> bool:
        return "messages" in body and not body.keys().isdisjoint(("options", "keep_alive", "think"))

    def reply_tokens(self, body: Json) -> int | None:
        return positive(as_object(body.get("options")).get("num_predict"))

    def window(self, body: Json) -> int | None:
        return positive(as_object(body.get("options")).get("num_ctx"))

    def is_no_chat(self, body: Json) -> bool:
        """With no messages, a request loads or unloads the model."""
        return "messages" not in body or body["messages"] in (None, [])

    def stream(self) -> StreamedReply:
        return OllamaStream()

    def ends_stream(self, data: bytes, event: Json) -> bool:
        return event.get("done") is True

    def report(self, response: Any) -> Json:
        return report_of(response) if field_of(response, "done") else super().report(response)

    def error(self, status: int, message: str) -> Json:
        return {"error": message}

    def overflow(self, error: BudgetTooSmall) -> Json:
        """Ollama has no words for it, since it cuts a prompt in silence."""
        return self.error(400, overflow_text(error))
