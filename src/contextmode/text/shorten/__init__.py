"""Shortening that follows the content, and leaves a marker with the handle of the original."""

from contextmode.text.counting import Counter
from contextmode.text.shorten.ids import key_values, loaded
from contextmode.text.shorten.lines import marker, shortened_text
from contextmode.text.shorten.room import Room
from contextmode.text.shorten.tree import shortened_json

__all__ = ["key_values", "shorten", "shorten_arguments"]


def shorten(text: str, tokens: int, counter: Counter, handle: str = "") -> str:
    """The text within `tokens`, or the bare marker where not even that fits."""
    room = Room(tokens, counter)
    if room.holds(text):
        return text
    value = loaded(text)
    as_json = None if value is None else shortened_json(value, room, handle)
    return as_json or shortened_text(text, room, handle) or marker(handle)


def shorten_arguments(json_text: str, tokens: int, counter: Counter, handle: str = "") -> str:
    """A call's arguments within `tokens`, as valid JSON: `{}` where nothing else fits."""
    room = Room(tokens, counter)
    if room.holds(json_text):
        return json_text
    value = loaded(json_text)
    return shortened_json({"arguments": json_text} if value is None else value, room, handle) or "{}"
