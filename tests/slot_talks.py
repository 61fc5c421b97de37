"""Conversations for the tests of slots, as lines. A line that starts with "A: " is the assistant's."""

from datetime import UTC, datetime, timedelta

from talks import said

from contextmode import Policy
from contextmode.formats import format_named
from contextmode.memory import Slots
from contextmode.records import Record

START = datetime(2026, 3, 2, 20, tzinfo=UTC)


def messages_of(*lines):
    """Each of the user's lines gets a reply: the next line if that is the assistant's, or else "OK."."""
    messages = []
    for line in lines:
        if isinstance(line, dict):
            messages.append(line)
        elif line.startswith("A: "):
            messages[-1] = said("assistant", line[3:])
        else:
            messages += [said("user", line), said("assistant", "OK.")]
    return messages


class Heard:
    """Slots that have read a conversation, in which each message comes a second after the last."""

    def __init__(self, *lines, **settings):
        self.slots = Slots(Policy(**settings))
        self.texts = []
        self.time = START
        self.say(*lines)

    def say(self, *lines, after=timedelta(seconds=1)):
        for message in messages_of(*lines):
            self.time += after
            after = timedelta(seconds=1)
            view = format_named("chat").view(message)
            record = Record(id=f"m{self.at}", parent="", kind="original", created_at=self.time)
            self.slots.observe(self.at, record, view)
            self.texts.append(view.text)
        return self

    def apply(self, op="set", *, source=None, expires_at=None, by="application", slot="facts", **fields):
        fields |= {"op": op, "by": by, "slot": slot}
        record = Record(id="f", parent="", kind="fact", expires_at=expires_at, metadata=fields)
        self.slots.apply(record, self.at, source)
        return self

    @property
    def at(self):
        return len(self.texts)

    @property
    def items(self):
        return self.slots.items(self.at)

    @property
    def lines(self):
        return [item.line for item in self.items]

    def values(self, status):
        return [item.value for item in self.slots.versions(self.at) if item.status == status]

    def quote(self, position, text=None):
        text = self.slots.masked(self.texts[position] if text is None else text, position)
        return self.slots.marked(text, position, self.at)

    @property
    def quoted(self):
        return "\n".join(map(self.quote, range(self.at)))
