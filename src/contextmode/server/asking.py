"""What a request asks for: whose it is, its settings from our headers, and the conversation in its body."""

import hashlib
from dataclasses import dataclass
from typing import Any

from starlette.requests import Request

from contextmode.errors import ContextModeError, InvalidMessage
from contextmode.formats import FORMATS
from contextmode.formats.api import Api
from contextmode.formats.fields import described
from contextmode.formats.format import Format
from contextmode.policy import Policy

Json = dict[str, Any]

_OWN_HEADERS = ("Session", "User", "History", "Budget", "Mode", "Token")
_KEY_HEADERS = {name for format in FORMATS.values() for name in format.api.key_headers}
_KEY_PARAMETERS = {name for format in FORMATS.values() for name in format.api.key_parameters}
_LONGEST_MODEL = 500


def tenant_of(request: Request, configured: str | None) -> str:
    """All of a request's keys count, since we cannot know which of them the upstream checks."""
    if configured:
        return configured
    given = [value for name in _KEY_HEADERS for value in request.headers.getlist(name)]
    given += [value for name in _KEY_PARAMETERS for value in request.query_params.getlist(name)]
    keys = {value[7:].strip() if value.lower().startswith("bearer ") else value for value in given} - {""}
    return f"key-{hashlib.sha256(ascii(sorted(keys)).encode()).hexdigest()[:32]}" if keys else "anonymous"


@dataclass(frozen=True)
class Ask:
    format: Format
    body: Json
    messages: list[Any]
    model: str | None
    """As the request names it. The policy's may be another."""
    policy: Policy
    tenant: str
    session: str | None
    user: str | None
    whole: bool
    """Whether the messages are the entire history."""

    @property
    def system(self) -> Any:
        return self.format.api.system(self.body)

    @property
    def tools(self) -> Any:
        return self.format.api.tools(self.body)

    @property
    def all_tools(self) -> list[Any]:
        """The lists of tools, with those that a client sends as an item among its messages."""
        return [*filter(None, [self.tools, *(message.get("tools") for message in self.messages)])]


def asked(request: Request, format: Format, body: Json, policy: Policy, tenant: str) -> Ask:
    _check_names(request)
    session, user, history = (_header(request, name) for name in ("Session", "User", "History"))
    if user is not None and session is None:
        raise ContextModeError("X-Context-User needs X-Context-Session: without one, nothing is stored.")
    if history not in (None, "full", "new"):
        raise ContextModeError(f"X-Context-History must be 'full' or 'new', not {described(history)}.")
    if history == "new" and session is None:
        raise ContextModeError("X-Context-History: new needs X-Context-Session, to say what they follow.")
    model = format.api.model(body, request.scope["path"])
    return Ask(
        format=format,
        body=body,
        messages=_messages(format, body, required=history != "new"),
        model=model,
        policy=_policy(request, format.api, body, model, policy),
        tenant=tenant,
        session=session,
        user=user,
        whole=history != "new",
    )


def _check_names(request: Request) -> None:
    """A misspelt header would be dropped, and the caller would believe that its session is kept."""
    known = [f"X-Context-{name}" for name in _OWN_HEADERS]
    for name in request.headers:
        if name.startswith("x-context-") and name.title() not in known:
            raise ContextModeError(f"Unknown header {described(name)}. Choose from {', '.join(known)}.")


def _policy(request: Request, api: Api, body: Json, model: Any, policy: Policy) -> Policy:
    budget = _header(request, "Budget")
    if budget is not None and not (budget.isdecimal() and len(budget) < 10):
        raise ContextModeError(f"X-Context-Budget must be a number of tokens, not {described(budget)}.")
    if not isinstance(model, str | None) or len(model or "") > _LONGEST_MODEL:
        raise ContextModeError(f"model must be a model's name, not {described(model)}.")
    return policy.replace(
        budget=None if budget is None else int(budget),
        mode=_header(request, "Mode"),
        model=policy.model or model,
        context_window=min(filter(None, (policy.context_window, api.window(body))), default=None),
        reply_tokens=api.reply_tokens(body),
    )


def _messages(format: Format, body: Json, *, required: bool) -> list[Any]:
    field, messages = format.api.messages_field, format.api.messages(body)
    if not isinstance(messages, list):
        raise InvalidMessage(f"{field} must be a list of messages, not {described(messages)}.")
    if required and not messages:
        raise InvalidMessage(f"{field} is empty. Give at least the user's message.")
    for index, message in enumerate(messages):
        if not isinstance(message, dict):
            raise InvalidMessage(f"{field}[{index}] must be an object, not {described(message)}.")
    return messages


def _header(request: Request, name: str) -> str | None:
    value = request.headers.get(f"X-Context-{name}")
    try:
        return value and value.encode("latin-1").decode()
    except UnicodeDecodeError:
        raise ContextModeError(f"X-Context-{name} must be UTF-8.") from None
