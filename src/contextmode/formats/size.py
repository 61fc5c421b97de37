"""What a message, a list of tools and a request take in tokens, framing included."""

import json
from collections.abc import Sequence
from typing import Any

from contextmode.formats.media import media_tokens
from contextmode.formats.view import View
from contextmode.text.counting import Counter

REQUEST_TOKENS = 3
"""What opens the reply."""

_MESSAGE, _NAME, _CALL, _SEAM, _TOOLS, _TOOL = 4, 1, 3, 2, 9, 3
_SEALED_CHARACTERS = 4
"""Base64 characters for a token of encrypted reasoning: three bytes, where English takes four."""


def message_tokens(view: View, counter: Counter, model: str | None = None) -> int:
    count, text = counter.count, view.text
    if view.calls:
        text += "".join(f" {call.name} {call.arguments}" for call in view.calls)
    tokens = _MESSAGE + count(text) + _CALL * len(view.calls) + _SEAM * view.seams
    if view.name:
        tokens += _NAME + count(view.name)
    for result in view.results:
        tokens += count(result.text)
    for piece in view.opaque:
        tokens += count(piece)
    for media in view.media:
        tokens += media_tokens(media, model)
    return tokens + view.sealed // _SEALED_CHARACTERS


def tools_tokens(tools: Sequence[Any] | None, counter: Counter) -> int:
    """Tool schemas as JSON text, which is longer than the form that providers render."""
    if not tools:
        return 0
    return _TOOLS + sum(_TOOL + counter.count(json.dumps(tool, ensure_ascii=False)) for tool in tools)
