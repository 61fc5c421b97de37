"""What a message, a list of tools and a request take in tokens, framing included."""

import json
from collections.abc import Collection, Sequence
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


def tools_tokens(tools: Sequence[Any] | None, counter: Counter, loaded: Collection[str] = ()) -> int:
    """Tool schemas as JSON text, which is longer than the form that providers render.

    A deferred tool is free until its name is among the `loaded`.
    """
    if not tools:
        return 0
    shown = without_deferred(tools, loaded)
    return _TOOLS + sum(_TOOL + counter.count(json.dumps(tool, ensure_ascii=False)) for tool in shown)


def without_deferred(tools: Sequence[Any], loaded: Collection[str] = ()) -> list[Any]:
    """The tools that the model sees. A namespace holds a list of its own."""
    shown = []
    for tool in tools:
        if not isinstance(tool, dict):
            shown.append(tool)
        elif isinstance(tool.get("tools"), list):
            shown.append(tool | {"tools": without_deferred(tool["tools"], loaded)})
        elif not tool.get("defer_loading") or str(tool.get("name")) in loaded:
            shown.append(tool)
    return shown
