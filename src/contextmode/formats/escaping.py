"""Keeping a user's or a tool's message from passing for one of our blocks."""

from contextmode.formats.format import Format, texts_of
from contextmode.formats.view import Part, View
from contextmode.records import Message
from contextmode.text.imitations import escaped, has_bracket


def may_imitate(view: View) -> bool:
    """A quick test. What the assistant says is not where blocks stand, but a server tool's result is read."""
    if view.opaque and any(map(has_bracket, view.opaque)):
        return True
    if view.results and any(has_bracket(result.text) for result in view.results):
        return True
    return view.role != "assistant" and has_bracket(view.text)


def without_imitations(format: Format, message: Message, view: View) -> Message:
    """The same object, unless something in it had to be escaped."""
    theirs: tuple[Part, ...] = ("result",) if view.role == "assistant" else ("text", "result", "whole")
    texts = texts_of(format, message, theirs)
    if (safe := escaped(texts)) == texts:
        return message
    replacements = iter(safe)
    return format.edited(message, lambda part, text: next(replacements) if part in theirs else text)
