"""A user's memory as a list: what their sessions offer to a new one, each thing with its source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from contextmode.memory.across_sessions import Offer, Remembered, Told, current_facts, memory_for, offer_of
from contextmode.memory.items import Item
from contextmode.memory.lasting import POSSIBLE
from contextmode.memory.quotations import says_nothing
from contextmode.memory.talk import Talk
from contextmode.records import Record
from contextmode.sessions.scope import Scope, now
from contextmode.sessions.user import fold_of, is_memory, logs_of

_NEW_SESSION = Offer("", (), (), {})


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """A fact, or some of the user's own words."""

    text: str
    """A fact's value, or the quotation. Forgotten values are masked and replaced ones marked."""
    key: str | None = None
    by: str
    """`user` for a quotation. For a fact, `application`, `model` or `rules`."""
    speaker: str | None = None
    """The name on the message, where several people share a conversation."""
    question: str | None = None
    """What the assistant had asked, where the words are a bare answer."""
    session: str | None
    """None if it was added outside any conversation."""
    source: str
    """The id of the record that it came from."""
    created_at: datetime | None
    expires_at: datetime | None = None


class _Origin(NamedTuple):
    session: str | None
    messages: Sequence[Record]


def entries_of(scope: Scope) -> list[Entry]:
    offers: list[Offer] = []
    told, origins = [], {}
    for listing, log in logs_of(scope):
        fold, id = fold_of(scope, log), listing.key.session
        offers.append(offer_of(id, fold.memory, fold.history.index))
        told += [each for each in offers[-1].told if _lasts(each, fold.memory.talk)]
        origins[id] = _Origin(None if is_memory(listing) else id, list(log.chain))
    time = now().timestamp()
    words = memory_for(_NEW_SESSION, offers, told, time, None, ()).messages
    quoted = {(each.session, each.position): each for each in _with_qualifiers(words)}
    entries = [_quotation(quoted[place], origins[place[0]]) for place in sorted(quoted)]
    current, _ = current_facts(_NEW_SESSION, offers, time)
    entries += [_fact(item, origins[id]) for id, item in reversed(current) if not says_nothing(item.value)]
    return sorted(entries, key=lambda each: each.created_at.timestamp() if each.created_at else 0)


def _lasts(told: Told, talk: Talk) -> bool:
    """A prompt with room to spare quotes whatever was said. That makes no memory of a "thanks"."""
    kinds = talk.said[talk.turns(told.said.position + 1) - 1].kinds
    is_answer = any(each.speaker == "assistant" for each in told.said.beside)
    return is_answer or max(told.said.score, kinds.vital, kinds.personal, kinds.change) >= POSSIBLE


def _with_qualifiers(words: Sequence[Remembered]) -> Iterator[Remembered]:
    """What changes or frames some words is listed too. The words come last, as they are the more whole."""
    yield from (other for each in words for other in each.beside if other.speaker != "assistant")
    yield from words


def _quotation(said: Remembered, origin: _Origin) -> Entry:
    record = origin.messages[said.position]
    return Entry(
        text=said.text,
        by="user",
        speaker=None if said.speaker == "user" else said.speaker,
        question=next((each.text for each in said.beside if each.speaker == "assistant"), None),
        session=origin.session,
        source=record.id,
        created_at=record.created_at,
        expires_at=record.expires_at,
    )


def _fact(item: Item, origin: _Origin) -> Entry:
    return Entry(
        text=item.value,
        key=item.key,
        by=item.by,
        speaker=item.speaker,
        session=origin.session,
        source=item.source,
        created_at=item.created_at,
        expires_at=item.expires_at,
    )
