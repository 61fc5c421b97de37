"""The block that opens a prompt: what stands from the messages that have left the window."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import chain, islice
from typing import NamedTuple

from contextmode.compose.blocks import Block, Line, Quoter
from contextmode.compose.request import Request
from contextmode.compose.stubs import stubs
from contextmode.records import Priority
from contextmode.state.entry import handle
from contextmode.state.fold import Fold
from contextmode.state.slots import Item
from contextmode.state.slots.items import UNKEYED
from contextmode.text.quoting import without_blocks
from contextmode.text.shorten import shorten
from contextmode.text.terms import folded
from contextmode.text.times import has_relative_date

_PRIORITIES = {"high": 0, "normal": 1, "low": 2}
_MOST_PINNED = 100
_FRAME, _EXCERPT, _ROOMY = 12, 60, 1000  # Tokens.
# What identifies something comes before what only describes it, and the user's words before the assistant's.
_USERS = [("user", kind) for kind in ("id", "address", "phone", "email", "amount")]
_ASSISTANTS = [("assistant", "id")]
_USERS_MINOR = [("user", "date"), ("user", "url")]
_ASSISTANTS_MINOR = [("assistant", kind) for kind in ("address", "phone", "email", "amount", "date")]


class Cut(NamedTuple):
    """What the block stands for: the messages before `start` but those `kept`, as of length `at`."""

    start: int
    at: int
    kept: frozenset[int] = frozenset()
    shown: str = ""
    """Text that the window shows, whose values need no repeating."""
    all_slots: bool = False
    """Whether to list even the slots that are plain to see in the window."""
    pressed: bool = False
    """Whether recall needs the room, so that a goal that has gone idle gives way."""


def keeping_order(idle: bool, priority: Priority, last_use: int) -> tuple[bool, int, int]:
    """Sorts last what gives way first: the idle, then low priority, then the least recently referenced."""
    return idle, _PRIORITIES[priority], -last_use


def _holds(text: str, value: str) -> bool:
    """Whether the value stands in the text on its own: "A-10" is not in "A-1009"."""
    start = text.find(value)
    while start >= 0:
        around = text[start - 1 : start] + text[start + len(value) : start + len(value) + 1]
        if not any(char.isascii() and char.isalnum() for char in around):
            return True
        start = text.find(value, start + 1)
    return False


class Standing:
    def __init__(self, fold: Fold, request: Request, cut: Cut) -> None:
        self._fold = fold
        self._request = request
        self._cut = cut
        self._quoter = Quoter(fold, cut.at, request.policy.timezone)
        self._block = Block(fold.counter)
        self._text, self._lines_read = folded(cut.shown), 0

    def block(self, shares: Mapping[str, int], room: int, *, borrow: bool) -> Block:
        """Each section takes its share, in the order in which they would last give way.

        With `borrow`, what is left then flows to all but the summary, which could take any amount.
        """
        cut, block = self._cut, self._block
        if shares.get("calls") and self._fold.calls_before(cut.start):  # Stubs hold the assistant's values.
            ranks = [_USERS, _USERS_MINOR]
        else:
            ranks = [_USERS, _ASSISTANTS, _USERS_MINOR, _ASSISTANTS_MINOR][: 4 if borrow else 2]
        sections: dict[str, Callable[[int], Iterable[Line]]] = {
            "task": lambda _: self._slots("task"),
            "facts": lambda _: self._slots("facts"),
            "memory": lambda _: self._memory(),
            "pinned": self._pinned,
            "entities": lambda _: chain.from_iterable(
                self._entities(kinds, spared=borrow) for kinds in ranks
            ),
            "calls": lambda tokens: stubs(self._quoter, block, cut.start, cut.kept, self._in_view(), tokens),
            "summary": self._summary,
        }
        for name, lines in sections.items():
            if share := shares.get(name):
                if borrow and name == "calls":  # An id that is missing stops an agent; the summary can wait.
                    share = max(share, room - block.tokens - shares.get("summary", 0) * (room > _ROOMY))
                block.fill(lines(share), min(room, block.tokens + share + (0 if block.lines else _FRAME)))
        for name in ("task", "facts", "memory", "pinned") if borrow else ():
            if shares.get(name):
                block.fill(sections[name](room - block.tokens), room)
        if borrow and shares.get("entities"):
            block.fill(chain(self._entities(_USERS), self._entities(_ASSISTANTS)), room)
        return block

    @cached_property
    def _items(self) -> list[Item]:
        return self._fold.slots.items(self._cut.at)

    def _in_view(self) -> str:
        return " ".join([self._cut.shown, *(line.words for line in self._block.lines)])

    def _gone(self, position: int) -> bool:
        return position < self._cut.start and position not in self._cut.kept and self._quoter.shows(position)

    def _shown(self, value: str) -> bool:
        for line in islice(self._block.lines, self._lines_read, None):
            self._text += f"\n{folded(line.words)}"
        self._lines_read = len(self._block.lines)
        return _holds(self._text, folded(value))

    def _slots(self, slot: str) -> Iterator[Line]:
        items = [
            (order, item)
            for order, item in enumerate(self._items)
            if item.slot == slot and self._request.may_read(item.key) and self._needed(item)
        ]
        for order, item in sorted(items, key=lambda p: keeping_order(p[1].idle, p[1].priority, p[0])):
            own_words = item.value if item.key in UNKEYED and not item.said_on else ""
            yield Line(slot, "-", item.line, order, item.position, source_words=own_words)

    def _needed(self, item: Item) -> bool:
        if item.by == "application":
            return item.position < self._cut.at - 1  # Later ones are in the turn's block.
        if self._cut.pressed and item.idle and item.slot == "task":
            return False
        shown = self._cut.all_slots or item.version > 1 or self._gone(item.position)
        return shown and self._quoter.shows(item.position)

    def _memory(self) -> Iterator[Line]:
        for order, fact in enumerate(self._request.memory.facts if self._request.memory else ()):
            day = self._quoter.day(fact.created_at)
            yield Line("memory", f"- ({day})" if day else "-", fact.text, order)

    def _pinned(self, tokens: int) -> Iterator[Line]:
        pinned = self._fold.pinned
        end = bisect_left(pinned, self._cut.start)
        for position in filter(self._gone, reversed(pinned[max(0, end - _MOST_PINNED) : end])):
            line = self._quoter.line("pinned", position)
            if not any(shown.position == position for shown in self._block.lines if shown.part == "pinned"):
                yield line
                if line not in self._block.lines and tokens > _EXCERPT:
                    yield line._replace(
                        words=shorten(line.words, tokens // 2, self._fold.counter, handle(position))
                    )

    def _entities(self, kinds: list[tuple[str, str]], *, spared: bool = False) -> Iterator[Line]:
        """With `spared`, not those that a slot holds, whose line may still find room."""
        slots = folded(" ".join(item.value for item in self._items)) if spared else ""
        fold, at, mentions = self._fold, self._cut.at, self._fold.mentions
        ranked = []
        for role, kind in kinds:
            for position, entity in mentions.before(self._cut.start, role, kind):
                if self._gone(position) and not _holds(slots, folded(entity.value)):
                    last_use = mentions.last_use(entity, at)
                    priority = fold.slots.priority(position) if role == "user" else "low"
                    ranked.append((keeping_order(self._idle(last_use), priority, last_use), position, entity))
        for _, position, entity in sorted(ranked, key=lambda row: row[:2]):
            words = self._quoter.safe(entity.phrase, position)
            is_current = entity.value in words and f"{entity.value} [" not in words
            if (is_current or words == entity.phrase) and not self._shown(entity.value):
                yield self._sentence("entities", position, words, entity.start / 1e6)

    def _idle(self, position: int) -> bool:
        then, now = self._fold.entries[position], self._fold.entries[self._cut.at - 1]
        policy = self._request.policy
        return now.turn - then.turn >= policy.idle_turns or now.time - then.time >= 60 * policy.idle_minutes

    def _summary(self, tokens: int) -> Iterator[Line]:
        if not self._cut.start:
            return
        fold, covered = self._fold, 0
        # A model's summary waits for the next compaction, and lapses when something in it may be forgotten.
        written = next((summary for summary in reversed(fold.summaries) if summary.at < self._cut.at), None)
        if written and written.at >= fold.slots.forgotten_at and all(map(self._quoter.shows, fold.expiring)):
            text = self._quoter.safe(without_blocks(written.text), written.covers - 1)
            most = tokens - _FRAME if written.covers >= self._cut.start else 2 * tokens // 3
            line = Line("summary", "-", shorten(text, most, fold.counter), -1, covers=written.covers)
            yield line
            covered = written.covers if line in self._block.lines else 0
        for sentence in fold.key_sentences.before(self._cut.start, fold.entries):
            if sentence.position >= covered and self._gone(sentence.position):
                words = self._quoter.safe(sentence.text, sentence.position)
                if words == sentence.text and not self._shown(words):
                    yield self._sentence("summary", sentence.position, words, sentence.place / 1e3)

    def _sentence(self, part: str, position: int, words: str, place: float) -> Line:
        line = self._quoter.line(part, position, words)
        if line.day and has_relative_date(words):
            line = line._replace(opening=f"{line.opening[:-1]} on {line.day}:")
        return line._replace(day=None, order=position + place)
