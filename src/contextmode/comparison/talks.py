"""A conversation from a file, and the prompt at any point of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.engine import prompt_for
from contextmode.formats import format_named
from contextmode.formats.fields import own_fields
from contextmode.formats.files import Conversation, read_conversations
from contextmode.formats.view import Format
from contextmode.policy import Policy
from contextmode.records import ROOT, Message, Record
from contextmode.state.fold import Fold, message_record
from contextmode.text.counting import counter_for


@dataclass(frozen=True, eq=False)
class Talk:
    name: str
    format: Format
    records: Sequence[Record]
    system: Sequence[Message]
    inline: Sequence[tuple[int, Message]]
    """The system messages among the others, each with how many others came before it."""
    tools: Sequence[Any] | None
    model: str | None


def read_talks(data: bytes, name: str) -> list[Talk]:
    """A file's conversations. Where there are several, they are named `name#1`, `name#2` and so on."""
    found = read_conversations(data, name)
    return [_talk(f"{name}#{n}" if len(found) > 1 else name, each) for n, each in enumerate(found, 1)]


def _talk(name: str, conversation: Conversation) -> Talk:
    format = format_named(conversation.format)
    records: list[Record] = []
    inline = []
    for message, created_at, priority in map(own_fields, conversation.messages):
        parent = records[-1].id if records else ROOT
        record = message_record(format, message, parent, created_at=created_at, priority=priority)
        if record.role == "system":
            inline.append((len(records), message))
        else:
            records.append(record)
    system = format.parse({"role": "system", "content": conversation.system}) if conversation.system else []
    return Talk(name, format, records, system, inline, conversation.tools, conversation.model)


def calls_in(records: Sequence[Record]) -> list[int]:
    """The lengths at which a model was asked to reply, or is waiting to be."""
    roles = [*(record.role for record in records), "assistant"]
    return [at for at in range(1, len(roles)) if roles[at] == "assistant" != roles[at - 1]]


class Player:
    """One fold that moves along a talk. A move costs only the messages that it passes."""

    def __init__(self, talk: Talk, policy: Policy) -> None:
        self.talk = talk
        self.fold = Fold(talk.format, counter_for(policy), policy)

    def seek(self, at: int) -> Fold:
        self.fold.truncate(at)
        for record in self.talk.records[len(self.fold.entries) : at]:
            self.fold.add(record)
        return self.fold

    def prompt(self, policy: Policy, knowledge: Any = None) -> Prompt:
        """What `fit` returns for the messages so far."""
        talk, at = self.talk, len(self.fold.entries)
        inline = [(before + n, message) for n, (before, message) in enumerate(talk.inline) if before <= at]
        return prompt_for(
            self.fold, policy, system=talk.system, inline=inline, tools=talk.tools, knowledge=knowledge
        )
