"""A provider's API around its messages: the route, the request body, tools, usage and errors.

`Api` has what most providers do, which is what OpenAI does. A format overrides the rest.
"""

import json
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from contextmode.errors import BudgetTooSmall
from contextmode.formats.fields import plain
from contextmode.formats.streams import Json, StreamedReply
from contextmode.formats.usage import Tokens, reported
from contextmode.records import Message

HELD_UPSTREAM, COMPACTION = "history-held-upstream", "compaction-request"
"""Why a request is sent on as it came. The proxy's header and log show these words."""

_REPLY_LIMITS = ("max_completion_tokens", "max_output_tokens", "max_tokens")


class Api(ABC):
    routes: tuple[str, ...]
    """The paths at which the proxy fits its requests."""
    side_routes: tuple[str, ...] = ()
    """How the paths end that take a conversation, but ask for no reply to it."""
    key_headers: tuple[str, ...] = ("authorization",)
    key_parameters: tuple[str, ...] = ()
    messages_field = "messages"
    system_field: str | None = None
    adds_version = False
    """Whether its clients add the API's version to their base URL."""
    needs_a_window = True
    """Whether the proxy refuses a request with no budget and no known window, or sends it on as it came."""

    def claims(self, path: str, headers: Mapping[str, str]) -> bool:
        """Whether a request to any of the provider's routes is plainly from one of its clients."""
        return False

    def owns(self, body: Json) -> bool:
        """Whether a request body is plainly in this format, whatever its messages."""
        return False

    def messages(self, body: Json) -> Any:
        return body.get(self.messages_field)

    def system(self, body: Json) -> Any:
        return body.get(self.system_field) or None if self.system_field else None

    def tools(self, body: Json) -> Any:
        return body.get("tools") or body.get("functions")

    def model(self, body: Json, path: str) -> Any:
        return body.get("model")

    def reply_tokens(self, body: Json) -> int | None:
        limits = (body.get(name) for name in _REPLY_LIMITS)
        return next(filter(None, map(positive, limits)), None)

    def window(self, body: Json) -> int | None:
        """The context window that the request asks the server for."""
        return None

    def needs_the_word_json(self, body: Json) -> bool:
        """Whether the request is refused unless one of its messages says "json"."""
        return is_json_object(body.get("response_format"))

    def is_no_chat(self, body: Json) -> bool:
        """Whether a request to one of `routes` is for something other than a reply."""
        return False

    def why_unfitted(self, body: Json) -> str | None:
        """Why a request must be sent on as it came, if it must."""
        return None

    def referable(self, body: Json, response: Json) -> dict[str, Message]:
        """The messages of a reply that the provider keeps, by the id that a client can refer to."""
        return {}

    def reference(self, message: Message) -> str | None:
        """The id that a message refers to, if it only stands for one that the provider keeps."""
        return None

    def body_with(self, body: Json, messages: list[Message], system: Any) -> Json:
        apart = {self.system_field: system} if system and self.system_field else {}
        return body | {self.messages_field: messages} | apart

    def asking_for_usage(self, body: Json) -> Json | None:
        """The body changed so that its stream reports usage, or None if it needs no change."""
        return None

    def refuses_usage(self, error: bytes) -> bool:
        """Whether an error is about what `asking_for_usage` added."""
        return False

    def is_only_usage(self, event: Json) -> bool:
        """Whether an event is the one that `asking_for_usage` brings."""
        return False

    def tool(self, name: str, description: str, parameters: Json) -> Json:
        """A tool's schema, as the request's list of tools takes it."""
        function = {"name": name, "description": description, "parameters": parameters}
        return {"type": "function", "function": function}

    @abstractmethod
    def stream(self) -> StreamedReply: ...

    def streams_an_array(self, path: str) -> bool:
        """Whether a JSON response at this path is an array of events, which arrive one by one."""
        return False

    @abstractmethod
    def ends_stream(self, data: bytes, event: Json) -> bool:
        """Whether a client may stop reading after an event. `event` is its `data` parsed, or empty."""

    def report(self, response: Any) -> Json:
        """The `model` and `usage` of a response, which may be an SDK's object, under OpenAI's names."""
        return {"model": field_of(response, "model"), "usage": plain(field_of(response, "usage"))}

    def usage(self, response: Json) -> Tokens | None:
        return reported(self.report(response)["usage"])

    def error(self, status: int, message: str) -> Json:
        kind = "server_error" if status >= 500 else "invalid_request_error"
        return {"error": {"message": message, "type": kind, "param": None, "code": None}}

    def overflow(self, error: BudgetTooSmall) -> Json:
        """In the provider's own words, by which frameworks know an overflow."""
        return {"error": self.error(400, overflow_text(error))["error"] | {"code": "context_length_exceeded"}}

    def error_event(self, error: Json) -> bytes:
        """An error in a stream that has begun. The provider's clients raise it."""
        return f"event: error\ndata: {json.dumps(error)}\n\n".encode()


def overflow_text(error: BudgetTooSmall) -> str:
    return (
        f"This model's maximum context length is {error.allowed} tokens. "
        f"However, your messages resulted in {error.needed} tokens. {error.remedy}"
    )


def positive(value: Any) -> int | None:
    return value if type(value) is int and value > 0 else None


def field_of(holder: Any, name: str) -> Any:
    return holder.get(name) if isinstance(holder, Mapping) else getattr(holder, name, None)


def is_json_object(shape: Any) -> bool:
    return isinstance(shape, dict) and shape.get("type") == "json_object"
