"""Ids, addresses, amounts and dates from messages that have left the window."""

from collections.abc import Iterator
from itertools import chain

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock, keeping_order
from contextmode.text.sentences import bounds

# What identifies something comes before what only describes it, and the user's words before the assistant's.
_USERS = [("user", kind) for kind in ("id", "address", "phone", "email", "amount")]
_ASSISTANTS = [("assistant", "id")]
_USERS_MINOR = [("user", "date"), ("user", "url")]
_ASSISTANTS_MINOR = [("assistant", kind) for kind in ("address", "phone", "email", "amount", "date")]


def lines(front: FrontBlock, _: int) -> Iterator[Line]:
    if front.is_work and not front.is_small:  # The user's messages stand whole.
        return iter(())
    if front.overflowing:
        return chain(_entities(front, _USERS), _entities(front, _ASSISTANTS))
    if front.shares.get("calls") and front.fold.calls_before(front.cut.start):
        ranks = [_USERS, _USERS_MINOR]  # Stubs hold the assistant's values.
    else:
        ranks = [_USERS, _ASSISTANTS, _USERS_MINOR, _ASSISTANTS_MINOR][: 4 if front.borrows else 2]
    return chain.from_iterable(_entities(front, kinds) for kinds in ranks)


def _entities(front: FrontBlock, kinds: list[tuple[str, str]]) -> Iterator[Line]:
    fold, at, mentions = front.fold, front.cut.at, front.fold.mentions
    ranked = []
    for role, kind in kinds:
        for position, entity in mentions.before(front.cut.start, role, kind):
            if front.gone(position):
                last_use = mentions.last_use(entity, at)
                priority = fold.memory.priority(position) if role == "user" else "low"
                ranked.append((keeping_order(_idle(front, last_use), priority, last_use), position, entity))
    for _, position, entity in sorted(ranked, key=lambda row: row[:2]):
        if not front.shown(entity.value):
            text = fold.entries[position].view.text
            start, end = bounds(text, entity.start, entity.end)
            line = front.quoter.sentence("entities", position, text[start : end + 1].strip())
            if entity.value in line.words and f"{entity.value} [" not in line.words:
                yield line


def _idle(front: FrontBlock, position: int) -> bool:
    then, now = front.fold.entries[position], front.fold.entries[front.cut.at - 1]
    policy = front.request.policy
    return now.turn - then.turn >= policy.idle_turns or now.time - then.time >= 60 * policy.idle_minutes
