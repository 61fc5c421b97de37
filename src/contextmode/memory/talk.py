"""The conversation as memory sees it: who said what when, and what can be read from each user message."""

import re
from array import array
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

from contextmode.formats.view import View
from contextmode.memory.values import CONTACT, Value, values_in
from contextmode.memory.voice import EDGE, own_words
from contextmode.records import Record
from contextmode.text import cues
from contextmode.text.classifier import probabilities
from contextmode.text.everyday import topical_terms
from contextmode.text.intents import has_question
from contextmode.text.normalise import lowered
from contextmode.text.sentences import sentences
from contextmode.text.subjects import attributes_in, mentions, subjects_in
from contextmode.text.terms import is_character

LONGEST_READ = 20_000
SHORT = 200
"""The bytes of a message that is about one thing."""
POSSIBLE_CHANGE = 0.3
_FICTION_TURNS = 8
_BORROWED = 0.6
"""What a sign counts for in quoted or pasted words. They may well be the user's own draft."""
_MOST_SENTENCES = 12
_CODE_WORD = re.compile(r"[A-Z][A-Z_]{3,40}")
_OPENS_FICTION = attrgetter("opens_fiction")
_NOTHING = frozenset[str]()  # Shared: each empty set would take 200 bytes.
_DIGITS = re.compile(r"\d+")


class Kinds(NamedTuple):
    """How likely some words are to be of each kind."""

    vital: float = 0
    """Health, a prohibition or a standing instruction."""
    personal: float = 0
    task: float = 0
    change: float = 0
    scripted: float = 0
    """Automated, or fiction."""

    @classmethod
    def of(cls, text: str) -> "Kinds":
        return cls(*probabilities("kinds", lowered(text)))

    @property
    def lasting(self) -> float:
        return max(self.vital, self.personal, self.task, self.change)


class Moment(NamedTuple):
    at: int
    turn: int
    time: datetime | None
    source: str


class Spoken(NamedTuple):
    record: Record
    view: View
    turn: int
    """How many user messages there have been, this one included."""
    time: datetime | None
    """The latest time that any message has given."""


class Said:
    """A user's message. Each reading of it is made when first needed."""

    def __init__(self, position: int, text: str) -> None:
        self.position, self.text = position, text
        self.own = own_words(text)

    @property
    def is_plain(self) -> bool:
        """Whether all of it is its writer speaking."""
        return len(self.own) == len(self.text.strip())

    @cached_property
    def sentences(self) -> list[tuple[str, Kinds]]:
        return [(each, Kinds.of(each)) for each in self._sentences()]

    def _sentences(self) -> list[str]:
        """The first and the last of its own."""
        found = sentences(self.own)
        del found[_MOST_SENTENCES // 2 : -_MOST_SENTENCES // 2]
        return found

    @cached_property
    def changing(self) -> list[str]:
        """The sentences that may change something: all of a short message's."""
        if len(self.own.encode(errors="replace")) <= SHORT:
            return [self.own]
        return [each for each, kinds in self.sentences if kinds.change >= POSSIBLE_CHANGE]

    @cached_property
    def kinds(self) -> Kinds:
        """The strongest signs in the whole or in any sentence, since what lasts is often an aside."""
        parts = [kinds for _, kinds in self.sentences]
        if any(each.change >= POSSIBLE_CHANGE for each in parts):
            self.changing  # noqa: B018  # Cached while the sentences are at hand.
        del self.sentences  # They are seldom asked for again, and take more memory than the message.
        whole = parts[0] if len(parts) == 1 else Kinds.of(self.own)
        found = [whole, *parts]
        if not self.is_plain and len(self.text) <= EDGE:
            found.append(Kinds(*(_BORROWED * each for each in Kinds.of(self.text))))
        best = Kinds(*map(max, zip(*found, strict=True)))
        # Of several sentences, one often reads as a change by chance.
        return best._replace(change=(best.change + whole.change) / 2, scripted=whole.scripted)

    @cached_property
    def is_first_person(self) -> bool:
        return cues.found("voice", "first_person", self.own)

    @cached_property
    def only_asks(self) -> bool:
        return all(has_question(each) or cues.found("questions", "asks", each) for each in self._sentences())

    @cached_property
    def form(self) -> int:
        """The same for messages that differ only in their figures."""
        return crc32(_DIGITS.sub("0", self.own).encode(errors="replace"))

    @cached_property
    def opens_fiction(self) -> bool:
        return cues.found("voice", "fiction", self.own)

    @cached_property
    def values(self) -> list[Value]:
        return values_in(self.text[:LONGEST_READ])

    @cached_property
    def topic(self) -> frozenset[str]:
        return topic_of(self.own)

    @cached_property
    def subjects(self) -> frozenset[str]:
        return subjects_of(self.own)

    @property
    def is_private(self) -> bool:
        """Whether it gives a contact, a code or a private subject."""
        low = lowered(self.own)
        gives_value = bool(self.values and mentions(low, "attributes", "phrases"))
        return gives_value or bool(mentions(low, "subjects")) or any(v.kind in CONTACT for v in self.values)


class Talk:
    def __init__(self) -> None:
        self.messages: list[Spoken] = []
        self.said: list[Said] = []
        """The user's messages. That of turn n has the index n - 1."""
        self._turns = array("i")
        """Of each user's message, and 0 for any other, so that no more need be decoded."""

    def append(self, record: Record, view: View) -> None:
        turn, time = self.messages[-1][2:] if self.messages else (0, None)
        if record.created_at and (time is None or record.created_at > time):
            time = record.created_at
        if view.role == "user":
            turn += 1
            self.said.append(Said(len(self.messages), view.text))
        self._turns.append(turn if view.role == "user" else 0)
        self.messages.append(Spoken(record, view, turn, time))

    def truncate(self, length: int) -> None:
        del self.messages[length:], self._turns[length:]
        del self.said[self.turns(length) :]

    def turns(self, at: int) -> int:
        """How many of the first `at` messages are the user's."""
        return self.messages[min(at, len(self.messages)) - 1].turn if at > 0 and self.messages else 0

    def moment(self, at: int, source: str = "") -> Moment:
        if at <= 0 or not self.messages:
            return Moment(at, 0, None, source)
        message = self.messages[min(at, len(self.messages)) - 1]
        return Moment(at, message.turn, message.time, source or message.record.id)

    def said_at(self, position: int) -> Said | None:
        return self.said[turn - 1] if (turn := self._turns[position]) else None

    def is_scripted(self, said: Said) -> bool:
        """Whether a program or a character speaks. A program often dictates its answer, as a code."""
        reply = "".join(each.view.text[:99] for each in self.messages[said.position + 1 : said.position + 2])
        if _CODE_WORD.fullmatch(reply := reply.strip()) and reply in said.text:
            return True
        return said.kinds.scripted > min(0.8, max(0.15, 2 * said.kinds.lasting))

    def previous(self, said: Said) -> Said | None:
        turn = self.messages[said.position].turn
        return self.said[turn - 2] if turn > 1 else None

    def replies(self, said: Said, before: int) -> range:
        """The positions of what answers a user's message."""
        turn = self.messages[said.position].turn
        return range(
            said.position + 1, min(before, self.said[turn].position) if turn < len(self.said) else before
        )

    def fiction(self, position: int) -> Said | None:
        """The message that lately opened a story or a game, if any did."""
        turn = self.messages[position].turn
        recent = self.said[max(0, turn - _FICTION_TURNS) : turn]
        return next(filter(_OPENS_FICTION, reversed(recent)), None)


def subjects_of(text: str) -> frozenset[str]:
    low = lowered(text)
    return frozenset((*subjects_in(low), *(each.name for each in attributes_in(low)))) or _NOTHING


def topic_of(text: str) -> frozenset[str]:
    """The terms that say what some words are about."""
    return frozenset(term for term in topical_terms(text) if not is_character(term))
