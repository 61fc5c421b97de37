"""The proxy's own errors, in the shape that the caller's provider gives to its errors."""

import json
from typing import Any

from starlette.responses import Response

from contextmode.errors import BudgetTooSmall, ContextModeError, StoreError

_ANTHROPIC_TYPES = {401: "authentication_error", 403: "permission_error", 413: "request_too_large"}


class Refusal(ContextModeError):
    """A request that ends here, with a status other than 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def internal() -> Refusal:
    return Refusal(500, "The proxy failed on this request. Its log says where.")


def refused(error: ContextModeError, format: str) -> Response:
    status = _status(error)
    return json_response(_body(error, format), status, {"Retry-After": "1"} if status == 503 else None)


def error_event(error: ContextModeError, format: str) -> bytes:
    """The same in a stream that has begun. The providers' clients raise it."""
    body = _body(error, format)
    if format == "responses":
        body |= body["error"] | {"type": "error"}
    name = "" if format == "chat" else "event: error\n"
    return f"{name}data: {json.dumps(body)}\n\n".encode()


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, which can carry a lone surrogate."""
    return Response(json.dumps(value), status, headers, "application/json")


def _status(error: ContextModeError) -> int:
    return error.status if isinstance(error, Refusal) else 503 if isinstance(error, StoreError) else 400


def _body(error: ContextModeError, format: str) -> dict[str, Any]:
    status, message = _status(error), _message(error, format)
    if format == "anthropic":
        kind = "api_error" if status >= 500 else _ANTHROPIC_TYPES.get(status, "invalid_request_error")
        return {"type": "error", "error": {"type": kind, "message": message}}
    kind = "server_error" if status >= 500 else "invalid_request_error"
    code = "context_length_exceeded" if isinstance(error, BudgetTooSmall) else None
    return {"error": {"message": message, "type": kind, "param": None, "code": code}}


def _message(error: ContextModeError, format: str) -> str:
    if isinstance(error, StoreError):  # Its own text names the database, which is not the caller's to know.
        return "The store of sessions is unavailable. Try again, or send the whole history."
    if not isinstance(error, BudgetTooSmall):
        return str(error)
    # Frameworks know an overflow by the provider's words.
    if format == "anthropic":
        return f"prompt is too long: {error.needed} tokens > {error.allowed} maximum. {error.remedy}"
    return (
        f"This model's maximum context length is {error.allowed} tokens. "
        f"However, your messages resulted in {error.needed} tokens. {error.remedy}"
    )
