"""The proxy's own errors, in the shape that the caller's provider gives to its errors."""

import json
from typing import Any

from starlette.responses import Response

from contextmode.errors import BudgetTooSmall, ContextModeError, StoreError
from contextmode.formats import FORMATS
from contextmode.formats.api import Api


class Refusal(ContextModeError):
    """A request that ends here, with a status other than 400."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def internal() -> Refusal:
    return Refusal(500, "The proxy failed on this request. Its log says where.")


def refused(error: ContextModeError, api: Api = FORMATS["chat"].api) -> Response:
    status = _status(error)
    return json_response(error_body(error, api), status, {"Retry-After": "1"} if status == 503 else None)


def json_response(value: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """In ASCII, which can carry a lone surrogate."""
    return Response(json.dumps(value), status, headers, "application/json")


def _status(error: ContextModeError) -> int:
    return error.status if isinstance(error, Refusal) else 503 if isinstance(error, StoreError) else 400


def error_body(error: ContextModeError, api: Api) -> dict[str, Any]:
    if isinstance(error, BudgetTooSmall):
        return api.overflow(error)
    if isinstance(error, StoreError):  # Its own text names the database, which is not the caller's to know.
        return api.error(503, "The store of sessions is unavailable. Try again, or send the whole history.")
    return api.error(_status(error), str(error))
