"""One JSON request to an OpenAI-compatible endpoint, with a deadline and a few retries."""

import json
import os
import time
from functools import cache
from typing import TYPE_CHECKING, Any

from contextmode.errors import ContextModeError
from contextmode.policy import Endpoint

if TYPE_CHECKING:
    import httpx

_PAUSES = (0.25, 1.0)
"""Seconds before the second and the third attempt."""


class Refused(ContextModeError):
    """The endpoint does not accept the request's body."""


class _PassingFault(ContextModeError):
    """A failure that another attempt may not meet."""


_FAULTS: dict[int, type[ContextModeError]] = {
    **dict.fromkeys((400, 422), Refused),
    **dict.fromkeys((408, 409, 429, 500, 502, 503, 504, 529), _PassingFault),
}


def post(endpoint: Endpoint, path: str, body: dict[str, Any], timeout: float) -> dict[str, Any]:
    """Send `body` to a path such as "embeddings". All attempts together get `timeout` seconds.

    Every failure is a `ContextModeError`. Its text has no key, and nothing of the request or the
    reply (which may echo it), so it is safe to log.
    """
    deadline = time.monotonic() + timeout
    for pause in _PAUSES:
        try:
            return _attempt(endpoint, path, body, deadline)
        except _PassingFault:
            if time.monotonic() + pause >= deadline:
                raise
        time.sleep(pause)
    return _attempt(endpoint, path, body, deadline)


def _attempt(endpoint: Endpoint, path: str, body: dict[str, Any], deadline: float) -> dict[str, Any]:
    import httpx

    name = f"The endpoint of {endpoint.model!r}"
    url = f"{endpoint.url.rstrip('/')}/{path.lstrip('/')}"
    content = json.dumps(body)  # ASCII escapes keep lone surrogates encodable.
    seconds = max(deadline - time.monotonic(), 0.001)
    try:
        with _client().stream(
            "POST", url, content=content, headers=_headers(endpoint), timeout=seconds
        ) as reply:
            if not reply.is_success:
                fault = _FAULTS.get(reply.status_code, ContextModeError)
                remedy = "Try it later" if fault is _PassingFault else "Check its url, model and key"
                raise fault(f"{name} answered {reply.status_code}. {remedy}.")
            answer = json.loads(_read(reply, deadline))
    except (httpx.TimeoutException, TimeoutError):
        raise ContextModeError(f"{name} did not answer in time. Check it, or raise the timeout.") from None
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        raise ContextModeError(f"{name} has no valid url. Give one such as https://host/v1.") from None
    except httpx.HTTPError as error:
        raise _PassingFault(f"{name} cannot be reached ({type(error).__name__}). Check its url.") from None
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict):
        raise ContextModeError(f"{name} did not answer with a JSON object. Its url usually ends in /v1.")
    return answer


def _read(reply: "httpx.Response", deadline: float) -> bytes:
    """httpx times each read apart, so a reply that trickles in has to be cut off here."""
    pieces = []
    for piece in reply.iter_bytes():
        if time.monotonic() > deadline:
            raise TimeoutError
        pieces.append(piece)
    return b"".join(pieces)


def _headers(endpoint: Endpoint) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if variable := endpoint.key_variable:
        key = os.environ.get(variable, "").strip()
        if not (key and key.isascii() and key.isprintable()):
            # One that is not in capitals may be the key itself, given by mistake.
            name = variable if variable.isupper() else "that key_variable names"
            raise ContextModeError(f"Set the environment variable {name} to the key for {endpoint.model!r}.")
        headers["authorization"] = f"Bearer {key}"
    return headers


@cache
def _client() -> "httpx.Client":
    import httpx

    return httpx.Client()
