"""Conversations from files, and the prompt at any point of one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from contextmode.compose.prompt import Prompt
from contextmode.compose.system import System
from contextmode.engine import prompt_for
from contextmode.entries import message_record
from contextmode.formats import format_named
from contextmode.formats.fields import own_fields
from contextmode.formats.files import Conversation, read_conversations
from contextmode.formats.format import Format
from contextmode.formats.size import REQUEST_TOKENS, tools_tokens
from contextmode.policy import Policy
from contextmode.records import ROOT, Message, Record
from contextmode.state.fold import Fold
from contextmode.text.counting import counter_for


@dataclass(frozen=True, eq=False)
class Transcript:
    """A conversation from a file, with its messages as records."""

    name: str
    format: Format
    records: Sequence[Record]
    system: Sequence[Message]
    inline: Sequence[tuple[int, Message]]
    """The system messages among the others, each with how many others came before it."""
    tools: Sequence[Any] | None
    model: str | None
    title: str | None = None
    from_agent: bool = False


def read_transcripts(data: bytes, name: str) -> list[Transcript]:
    """A file's conversations. Where there are several, they are named `name#1`, `name#2` and so on."""
    found = read_conversations(data, name)
    return [_transcript(f"{name}#{n}" if len(found) > 1 else name, each) for n, each in enumerate(found, 1)]


def _transcript(name: str, conversation: Conversation) -> Transcript:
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
    given = conversation.tools, conversation.model, conversation.title, conversation.from_agent
    return Transcript(name, format, records, system, inline, *given)


def calls_in(records: Sequence[Record]) -> list[int]:
    """The lengths at which a model was asked to reply, or is waiting to be."""
    roles = [*(record.role for record in records), "assistant"]
    return [at for at in range(1, len(roles)) if roles[at] == "assistant" != roles[at - 1]]


class Player:
    """One fold that moves along a transcript. A move costs only the messages that it passes."""

    def __init__(self, transcript: Transcript, policy: Policy) -> None:
        self.transcript = transcript
        self.fold = Fold(transcript.format, counter_for(policy), policy)

    def seek(self, at: int) -> Fold:
        self.fold.truncate(at)
        for record in self.transcript.records[len(self.fold.entries) : at]:
            self.fold.add(record)
        return self.fold

    def prompt(self, policy: Policy, knowledge: Any = None) -> Prompt:
        """What `fit` returns for the messages so far."""
        system, tools = self.transcript.system, self.transcript.tools
        return prompt_for(
            self.fold, policy, system=system, inline=self._inline(), tools=tools, knowledge=knowledge
        )

    def full_tokens(self, model: str | None) -> int:
        """The size of a request with all of the messages so far."""
        system = System(self.fold, model, self.transcript.system, self._inline())
        self.fold.weigh_system(system.weights())
        tools = tools_tokens(self.transcript.tools or (), self.fold.counter)
        return REQUEST_TOKENS + system.tokens + tools + self.fold.totals[-1]

    def _inline(self) -> list[tuple[int, Message]]:
        """The system messages so far, each with its index among all of the messages."""
        at, inline = len(self.fold.entries), enumerate(self.transcript.inline)
        return [(before + n, message) for n, (before, message) in inline if before <= at]
