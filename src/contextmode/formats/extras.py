"""Text that rides beside a message's words: annotations, citations and fields that we do not know."""

from collections.abc import Callable
from typing import Any

from contextmode.formats.content import THINKING, compact

_NOTES = frozenset({"annotations", "citations", "logprobs"})
"""They quote the text or point into it, so they can only stay whole or go."""
_FRAME = frozenset({"type", "role", "id", "name", "status", "phase", "detail", "format", "execution"})
_ELSEWHERE = frozenset({"arguments", "tools", "tool", "data", "file_data", "base64", "images", "caller"})
"""What a format's own edit reaches, the application's schemas, and payloads."""
_SEALED = ("signature", "encrypted", "fingerprint")


def masked_extras(value: Any, mask: Callable[[str], str], *, reworded: bool) -> Any:
    """A message with `mask` applied to all its other text. `reworded`: its own words have been changed."""
    if isinstance(value, str):
        return value if value.startswith("data:") else mask(value)
    if isinstance(value, list):
        return [masked_extras(item, mask, reworded=reworded) for item in value]
    if not isinstance(value, dict) or value.get("type") in (*THINKING, "compaction", "reasoning"):
        return value
    masked = {}
    for key, item in value.items():
        if key in _NOTES and item and isinstance(item, list):
            if not reworded and mask(text := compact(item)) == text:
                masked[key] = item
            elif value.get("type") == "output_text":  # It must have the field.
                masked[key] = []
        else:
            masked[key] = item if _is_fixed(key) else masked_extras(item, mask, reworded=reworded)
    return masked


def _is_fixed(key: str) -> bool:
    is_id = key.endswith(("_id", "Id", "_type", "Type"))
    return is_id or key in _FRAME or key in _ELSEWHERE or any(word in key.lower() for word in _SEALED)
