"""`generateContent` and `streamGenerateContent`."""

import json
import re
from collections.abc import Mapping
from typing import Any

from contextmode.errors import BudgetTooSmall
from contextmode.formats.api import HELD_UPSTREAM, Api, positive
from contextmode.formats.gemini import parts
from contextmode.formats.gemini.stream import GeminiStream, first_candidate, report_of, with_whole_replies
from contextmode.formats.streams import Json, StreamedReply
from contextmode.records import Message

_STREAMED = ":streamGenerateContent"
_METHODS = (":generateContent", _STREAMED)
_MODEL = re.compile(r"/(?:models|tunedModels)/([^:]+):\w+$")
_STATUSES = {
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    500: "INTERNAL",
    502: "UNAVAILABLE",
    503: "UNAVAILABLE",
    504: "DEADLINE_EXCEEDED",
}


class GeminiApi(Api):
    routes = tuple(f"/{{base:path}}{method}" for method in _METHODS)
    side_routes = ":countTokens", ":computeTokens", "/cachedContents"
    key_headers = ("x-goog-api-key",)
    key_parameters = ("key",)
    messages_field = "contents"
    system_field = "systemInstruction"
    adds_version = True
    needs_a_window = False

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        return path.endswith((*_METHODS, *self.side_routes))

    def owns(self, body: Json) -> bool:
        return "contents" in body

    def messages(self, body: Json) -> Any:
        if isinstance(given := body.get("contents"), list):
            return with_whole_replies(given)
        return [given] if isinstance(given, dict) else given

    def system(self, body: Json) -> Any:
        return parts.get(body, "systemInstruction") or None

    def tools(self, body: Json) -> Any:
        given = body.get("tools")
        return [given] if isinstance(given, dict) else given

    def model(self, body: Json, path: str) -> Any:
        named = _MODEL.search(path[-1000:])
        return named[1] if named else body.get("model")

    def reply_tokens(self, body: Json) -> int | None:
        return positive(parts.get(parts.get(body, "generationConfig"), "maxOutputTokens"))

    def why_unfitted(self, body: Json) -> str | None:
        return HELD_UPSTREAM if parts.get(body, "cachedContent") else None

    def body_with(self, body: Json, messages: list[Message], system: Any) -> Json:
        if system and not (isinstance(system, dict) and "parts" in system):
            system = {"parts": parts.listed(system)}
        apart = {parts.spelled(body, "systemInstruction"): system} if system else {}
        return body | {"contents": messages} | apart

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        declaration = {"name": name, "description": description, "parametersJsonSchema": parameters}
        return {"functionDeclarations": [declaration]}

    def stream(self) -> StreamedReply:
        return GeminiStream()

    def streams_an_array(self, path: str) -> bool:
        return path.endswith(_STREAMED)

    def ends_stream(self, data: bytes, event: Json) -> bool:
        """Where the usage comes after the last part, it is the stream's close that ends it."""
        is_finished = parts.get(first_candidate(event), "finishReason")
        return bool(is_finished and report_of(event)["usage"]["completion_tokens"])

    def report(self, response: Any) -> Json:
        is_own = parts.get(response, "usageMetadata") or parts.get(response, "modelVersion")
        return report_of(response) if is_own else super().report(response)

    def error(self, status: int, message: str) -> Json:
        return {
            "error": {"code": status, "message": message, "status": _STATUSES.get(status, "INVALID_ARGUMENT")}
        }

    def overflow(self, error: BudgetTooSmall) -> Json:
        sizes = f"({error.needed}) exceeds the maximum number of tokens allowed ({error.allowed})"
        return self.error(400, f"The input token count {sizes}. {error.remedy}")

    def error_event(self, error: Json) -> bytes:
        return f"data: {json.dumps(error)}\n\n".encode()
