"""The table of formats. All that is particular to a provider is in its folder here."""

from typing import Any

from contextmode.errors import ContextModeError
from contextmode.formats.anthropic.messages import Anthropic
from contextmode.formats.chat.messages import Chat
from contextmode.formats.format import Format
from contextmode.formats.gemini.messages import Gemini
from contextmode.formats.ollama.messages import Ollama
from contextmode.formats.responses.messages import Responses

FORMATS: dict[str, Format] = {
    "ollama": Ollama(),  # First, since the chat format would take its calls for malformed ones of its own.
    "chat": Chat(),
    "anthropic": Anthropic(),
    "responses": Responses(),
    "gemini": Gemini(),
}


def format_named(name: str) -> Format:
    if isinstance(name, str) and name in FORMATS:
        return FORMATS[name]
    raise ContextModeError(f"Unknown format {name!r}. Choose from {', '.join(FORMATS)}.")


def format_of(message: Any) -> Format | None:
    """The format that a message or response can only be in. Plain text is at home in several."""
    if not isinstance(message, dict):
        return None
    return next((format for format in FORMATS.values() if format.owns(message)), None)
