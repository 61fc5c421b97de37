"""Providers' message shapes. Each is read into a neutral view, and written back in its own form."""

from contextmode.errors import ContextModeError
from contextmode.formats.anthropic import Anthropic
from contextmode.formats.chat import Chat
from contextmode.formats.responses import Responses
from contextmode.formats.view import Format

_FORMATS: dict[str, Format] = {"chat": Chat(), "anthropic": Anthropic(), "responses": Responses()}


def format_named(name: str) -> Format:
    if isinstance(name, str) and name in _FORMATS:
        return _FORMATS[name]
    raise ContextModeError(f"Unknown format {name!r}. Choose from {', '.join(_FORMATS)}.")
