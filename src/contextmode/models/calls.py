"""Calling a helper, which is an endpoint or a plain function: its deadline, and the tokens it spends."""

import inspect
import logging
import threading
import time
import traceback
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from contextmode.errors import ContextModeError
from contextmode.formats.usage import Tokens, reported
from contextmode.models.endpoint import Refused, post
from contextmode.models.runner import started
from contextmode.policy import Endpoint, Policy
from contextmode.text.counting import counter_for

Helper = Endpoint | Callable[..., Any]

_MOST_RUNNING = 64
_running = {job: threading.Semaphore(_MOST_RUNNING) for job in ("summariser", "extractor", "classifier")}
_meter: ContextVar["Meter | None"] = ContextVar("meter", default=None)
_logger = logging.getLogger("contextmode")


class HelperFailed(ContextModeError):
    """The text holds nothing of the conversation, so it can be logged."""


@dataclass
class Meter:
    """What helpers did that the log has to keep."""

    spent: list[dict[str, Any]] = field(default_factory=list)
    """For each call, the metadata of its usage record."""
    intent: str | None = None


@contextmanager
def metered() -> Iterator[Meter]:
    """Collect what helpers spend while the block runs, in this thread or task only."""
    token = _meter.set(meter := Meter())
    try:
        yield meter
    finally:
        _meter.reset(token)


def current_meter() -> Meter:
    return _meter.get() or Meter()


def ask(job: str, policy: Policy, text: str, *, timeout: float, reply_tokens: int, **fields: Any) -> Any:
    """The answer of the policy's helper to a prompt. `fields` join an endpoint's request."""
    helper: Helper = getattr(policy, job)
    response: dict[str, Any] = {}
    if isinstance(helper, Endpoint):
        body = {"model": helper.model, "messages": [{"role": "user", "content": text}], **fields}
        response = call_within(job, timeout, _completion, helper, body, reply_tokens, timeout)
        answer = _text_of(response)
    else:
        answer = call_within(job, timeout, helper, text)
    count = counter_for(policy).count
    tokens = reported(response.get("usage")) or Tokens(count(text), count(str(answer or "")))
    current_meter().spent.append({"helper": job, "model": model_of(helper), **tokens._asdict()})
    return answer


def call_within(job: str, timeout: float, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a function on a thread of its own, and give it up after `timeout` seconds.

    The thread has no context variables, so a framework's callbacks and streams never see what a helper's
    model writes.
    """
    if not _running[job].acquire(blocking=False):
        raise HelperFailed(f"{_MOST_RUNNING} earlier calls have not returned.")

    def run() -> Any:
        try:
            answer = function(*arguments)
            return _awaited(answer, timeout) if inspect.isawaitable(answer) else answer
        except Exception as error:  # The application's own function may raise anything.
            raise HelperFailed(_cause(error)) from None
        finally:
            _running[job].release()

    try:
        return started(job, run).result(timeout)
    except TimeoutError:
        setting = "classifier_timeout" if job == "classifier" else "helper_timeout"
        raise HelperFailed(f"It did not answer within {timeout:g} seconds. See {setting}.") from None


def model_of(helper: Helper | None) -> str | None:
    return helper.model if isinstance(helper, Endpoint) else None


def window_of(helper: Helper | None) -> int:
    """A function is taken to have an endpoint's default window."""
    return helper.context_window if isinstance(helper, Endpoint) else Endpoint.context_window


def warn(job: str, error: ContextModeError) -> None:
    _logger.warning("The %s failed, and prompts are built without it. %s", job, error)


def _cause(error: Exception) -> str:
    """The type and the place, but not the text, which may quote the conversation."""
    if isinstance(error, ContextModeError):
        return str(error)
    _, *inside = traceback.extract_tb(error.__traceback__)
    if not inside and isinstance(error, TypeError):
        return "It must be a function of one argument."
    place = f" at {Path(inside[-1].filename).name}, line {inside[-1].lineno}" if inside else ""
    return f"It raised {type(error).__name__}{place}."


def _completion(endpoint: Endpoint, body: dict[str, Any], reply_tokens: int, timeout: float) -> Any:
    """Servers differ in the options they refuse (`max_tokens`, JSON schemas), so try once with none."""
    deadline = time.monotonic() + timeout
    try:
        return post(endpoint, "chat/completions", body | {"max_tokens": reply_tokens}, timeout)
    except Refused:
        bare = {name: body[name] for name in ("model", "messages")}
        return post(endpoint, "chat/completions", bare, deadline - time.monotonic())


def _text_of(response: dict[str, Any]) -> str:
    match response:
        case {"choices": [{"message": {"content": str(text)}}, *_]}:
            return text.rpartition("</think>")[2]  # Some local models think aloud in the content.
    return ""


def _awaited(answer: Awaitable[Any], timeout: float) -> Any:
    import asyncio

    return asyncio.run(asyncio.wait_for(answer, timeout))
