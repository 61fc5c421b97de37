"""From what a caller hands over to the records that it adds to a log."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from contextmode.entries import message_record
from contextmode.errors import InvalidMessage
from contextmode.fitting import MOST_MESSAGES
from contextmode.formats.fields import own_fields
from contextmode.formats.format import Format
from contextmode.formats.marks import marks_in, unmarked
from contextmode.formats.streams import StreamedReply
from contextmode.formats.usage import Tokens, reported
from contextmode.records import Message, Priority, Record, record_id, with_shared_names
from contextmode.sessions.log import RETRY_KEY, Branch, Log
from contextmode.sessions.scope import Scope, now
from contextmode.sessions.system_messages import Places, system_of

INTERRUPTED = "interrupted"
"""In the metadata of a reply that was cut off."""


class Parsed(NamedTuple):
    message: Message
    created_at: datetime | None = None
    priority: Priority | None = None
    marked: Message | None = None
    """The message with the cache marks that were taken off it."""
    is_stored: bool = False


class Report(NamedTuple):
    """What a whole response says beside its messages."""

    start: int
    """The index of its first message."""
    model: str | None = None
    tokens: Tokens | None = None


@dataclass
class Incoming:
    """Checked messages, with what a whole response says beside them."""

    format: Format
    messages: list[Parsed] = field(default_factory=list)
    system: list[Message] = field(default_factory=list)
    """The system messages in front of the others."""
    places: Places = field(default_factory=dict)
    reports: list[Report] = field(default_factory=list)
    key: str | None = None
    priority: Priority | None = None
    expires_at: datetime | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    arrived: datetime = field(default_factory=now)

    @property
    def interrupted(self) -> bool:
        return INTERRUPTED in self.metadata

    def read(self, given: Any, known: Sequence[Record] = ()) -> None:
        """Take one message or a list. Those that repeat the `known` messages are not parsed again."""
        many = isinstance(given, list | tuple | Iterator)
        raws = list(given) if many else [given]
        if len(raws) > MOST_MESSAGES:
            raise InvalidMessage(f"There are {len(raws):,} messages, and the limit is {MOST_MESSAGES:,}.")
        for index, raw in enumerate(raws):
            position = len(self.messages)
            if position < len(known) and (stored := known[position].message) and stored == raw:
                self.messages.append(Parsed(stored, is_stored=True))
                continue
            try:
                self._parse(raw)
            except InvalidMessage as error:
                raise InvalidMessage(f"{f'messages[{index}]' if many else 'The message'}: {error}") from None

    def take_off_marks(self) -> None:
        """A request's cache marks are for that request. Stored, they would pile up past the limit."""
        for index, parsed in enumerate(self.messages):
            if not parsed.is_stored and marks_in(parsed.message):
                self.messages[index] = parsed._replace(
                    message=unmarked(parsed.message), marked=parsed.message
                )

    def read_stream(self, reply: StreamedReply) -> None:
        response = reply.response()
        self.read(response["messages"])
        self._note_response(response, 0)
        if not reply.finished:
            self.metadata = {INTERRUPTED: True}

    def _note_response(self, response: Any, start: int) -> None:
        report = self.format.api.report(response)
        model, tokens = report["model"], reported(report["usage"])
        if tokens or isinstance(model, str):
            self.reports.append(Report(start, model if isinstance(model, str) else None, tokens))

    def _parse(self, raw: Any) -> None:
        start = len(self.messages)
        for message in self.format.parse(raw):
            parsed = Parsed(*own_fields(message))
            if message.get("role") not in ("system", "developer"):
                self.messages.append(parsed)
            elif self.messages:
                self.places.setdefault(len(self.messages), []).append(parsed.message)
            else:
                self.system.append(parsed.message)
        self._note_response(raw, start)


def linked(scope: Scope, log: Log, incoming: Incoming, onto: Branch, *, resent: bool) -> Branch:
    """The branch that goes on from another with the incoming messages.

    `resent` messages that the log already has are found by their hash. Otherwise each is a new record,
    even where it repeats one that was rewound: its time and key are its own.
    """
    shared, rest = onto.shared, list(onto.rest)
    if shared + len(rest) + len(incoming.messages) > MOST_MESSAGES:
        raise InvalidMessage(f"A session holds at most {MOST_MESSAGES:,} messages. Start a new one.")
    for number, parsed in enumerate(incoming.messages, 1):
        follower = log.chain[shared] if resent and not rest and shared < len(log.chain) else None
        if follower and follower.message is parsed.message:
            shared += 1
            continue
        key = incoming.key if number == len(incoming.messages) else None
        record = _record(scope, incoming, parsed, log.head_of(Branch(shared, rest)), key)
        if follower and follower.id == record.id:
            shared += 1
        elif record.id not in log.by_id:
            rest.append(record)
        elif resent:
            rest.append(log.by_id[record.id])
        else:
            rest.append(replace(record, id=record_id(record.id, log.cursor.length)))
    return Branch(shared, rest)


def with_marks(log: Log, branch: Branch, incoming: Incoming) -> Branch:
    """A branch that ends on the incoming messages, as they were sent."""
    first = next((index for index, parsed in enumerate(incoming.messages) if parsed.marked), None)
    if first is None:
        return branch
    sent = incoming.messages[first:]
    shared = min(branch.shared, branch.shared + len(branch.rest) - len(sent))
    line = [*log.chain[shared : branch.shared], *branch.rest]
    for index, parsed in enumerate(sent, len(line) - len(sent)):
        line[index] = replace(line[index], message=parsed.marked) if parsed.marked else line[index]
    return Branch(shared, line)


def unstored(log: Log, branch: Branch) -> list[Record]:
    return [record for record in branch.rest if record.id not in log.by_id]


def forgettings_to_keep(scope: Scope, log: Log, branch: Branch) -> list[Record]:
    """The application's requests to forget or restore that a fork would leave behind, anchored anew."""
    head = log.head_of(branch)
    left = (record for message in log.chain[branch.shared :] for record in log.anchored(message.id))
    asked = (
        record
        for record in left
        if record.kind == "fact"
        and record.metadata["op"] in ("forget", "restore")
        and record.metadata["by"] == "application"
    )
    kept = []
    for record in asked:
        metadata = {**record.metadata, "request": record.metadata.get("request", record.id)}
        if (id := record_id(head, metadata)) not in log.by_id:
            kept.append(replace(record, id=id, parent=head, refs=(), metadata=metadata))
    return kept


def added_system(scope: Scope, log: Log, incoming: Incoming) -> tuple[list[Message], Places]:
    """The system prompt once the messages are added, and the system messages that stay among them."""
    standing = system_of(scope, log)
    new = [message for message in incoming.system if message not in standing]
    if not log.chain:
        return standing + new, incoming.places
    return standing, incoming.places | ({0: new} if new else {})


def _record(scope: Scope, incoming: Incoming, parsed: Parsed, parent: str, key: str | None) -> Record:
    return message_record(
        incoming.format,
        with_shared_names(parsed.message),
        parent,
        session=scope.key.session,
        created_at=parsed.created_at or incoming.arrived,
        expires_at=incoming.expires_at,
        priority=incoming.priority or parsed.priority,
        metadata={**incoming.metadata, RETRY_KEY: key} if key else incoming.metadata,
    )
