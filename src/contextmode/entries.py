"""A message as the fold holds it."""

from typing import Any, NamedTuple

from contextmode.formats.format import Format
from contextmode.formats.view import View
from contextmode.records import Message, Record, record_id


class Entry(NamedTuple):
    record: Record
    message: Message
    view: View
    tokens: int
    turn: int
    """Counted from 1. Whatever precedes the first user message is turn 0."""
    time: float
    """The latest time that the log had given by this message, in Unix seconds, or 0."""
    is_output: bool = False
    """Whether it is a tool's output that came as a user message. Its view then has the role of a tool."""

    @property
    def sent_view(self) -> View:
        """As the provider sees it."""
        return self.view._replace(role="user") if self.is_output else self.view

    @property
    def text(self) -> str:
        """All that can be searched and quoted."""
        return text_of(self.view)


def text_of(view: View) -> str:
    if not (view.calls or view.results):
        return view.text
    calls = (f"{call.name}({call.arguments})" for call in view.calls)
    return "\n".join(filter(None, (*(result.text for result in view.results), view.text, *calls)))


def message_record(format: Format, message: Message, parent: str, **fields: Any) -> Record:
    """The record that chains a parsed message to its parent."""
    view = format.view(message)
    return Record(
        id=record_id(parent, format.canonical(message)),
        parent=parent,
        kind="tool_result" if view.role == "tool" else "original",
        role=view.role,
        content=text_of(view),
        message=message,
        format=format.name,
        **fields,
    )


def handle(position: int) -> str:
    """How a prompt names a message, so that the recall tool can bring it back."""
    return f"#{position + 1}"
