"""Requests to routes that are not fitted. They pass through, with a warning if one holds a conversation."""

from contextmode.errors import ContextModeError
from contextmode.formats import FORMATS
from contextmode.formats.streams import objects
from contextmode.server.forwarding import Call, pass_through

_FIELDS = {format.api.messages_field for format in FORMATS.values()}
_SIDE_ROUTES = tuple(ending for format in FORMATS.values() for ending in format.api.side_routes)


async def other_route(call: Call) -> None:
    may_be_chat = call.body and not call.request.scope["path"].endswith(_SIDE_ROUTES)
    # Most such bodies are uploads or texts to embed, which are not worth parsing.
    may_be_chat = may_be_chat and ("content-encoding" in call.request.headers or b'"role"' in call.body)
    is_chat = may_be_chat and await call.aside(lambda: _holds_messages(call), stored=False)
    await pass_through(call, "unknown-route" if is_chat else None)


def _holds_messages(call: Call) -> bool:
    try:
        body = call.service.parsed(call.request, call.body)
    except ContextModeError:
        return False
    return any("role" in message for field in _FIELDS for message in objects(body.get(field)))
