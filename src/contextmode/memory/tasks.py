"""Statements that open a task, constrain it, confirm a step of it or end it."""

from collections.abc import Sequence
from dataclasses import replace

from contextmode.memory import matching
from contextmode.memory.hearing import LONGEST_PINNED, SHORT, Hearing
from contextmode.memory.items import CONFIRMED, CONSTRAINT, PROGRESS
from contextmode.memory.statements import (
    Statement,
    Value,
    has,
    is_all,
    is_supposed,
    name_of,
    names,
    satisfies,
    sole_value,
    values,
    without,
)
from contextmode.text.normalise import lowered
from contextmode.text.sentences import sentences
from contextmode.text.terms import terms

ROLE_KINDS = ("date", "time", "place", "count", "amount", "color", "size")

_LONGEST_ANSWER = 140
_LONGEST_PICK = 60


def request(now: Hearing, said: Statement) -> None:
    if now.chats:
        return
    low, goal = lowered(said.words), now.goal
    goes_on = goal and now.in_task and (not has("opening", low) or has("amending", now.low) or now.gap == 0)
    replaces = goal and has("replacing", now.low) and has("opening", low) and _is_other(low, goal.item.value)
    now.engage(1.0)
    if replaces and goal and goal.item.position < now.utterance.position:
        now.notebook.finish(now.talk.task, now.moment)
    elif goes_on:
        return
    if has("pointing_back", low) and said.start <= _LONGEST_ANSWER:  # "The test fails. Fix it."
        words = now.utterance.words
        said = replace(said, words=words[: said.start + len(said.words)])
    if replaces or _subject(lowered(said.words)):
        now.begin(said.words, now.utterance.position)


def constraint(now: Hearing, said: Statement) -> None:
    # English commas also part adjectives, while a Chinese sentence runs on through many clauses.
    words = said.sentence if said.sentence.isascii() else said.words
    low = lowered(said.words)
    if has("remark", low):
        return
    firm = has("binding", low) or (has("firm", low) and (now.goal or values(words)))
    if now.in_task or (not now.chats and (firm or now.moment.turn == 1)):
        now.engage(0.8)
        if not any(said.words in version.item.value for version in now.ledger.current(CONSTRAINT)[-1:]):
            now.pin("task", CONSTRAINT, words)


def progress(now: Hearing, said: Statement) -> None:
    if now.in_task:
        now.engage(0.6)
        now.pin("task", PROGRESS, said.words)


def bound(now: Hearing, said: Statement) -> None:
    """Tie "cheaper" to the value that it is measured against: the one just offered, or the last stated."""
    name = name_of(said.key)
    versions = sorted(now.ledger.open(), key=lambda version: version.task == now.talk.task)
    stated = [
        each.item.value
        for each in versions
        if each.name == name or (each.generic and _dimension(each.typed) == name)
    ]
    if now.in_task or (stated and not now.chats):
        now.engage(0.8)
        offered = [each.text for each in values(now.reply[:SHORT]) if _dimension(each) == name]
        limits = [] if sole_value(said.words) else offered if len(offered) == 1 else stated[-1:]
        now.pin("task", CONSTRAINT, said.words + "".join(f" (relative to {limit})" for limit in limits))


def accept(now: Hearing) -> None:
    """Keep what the assistant offered, now that the user has said yes to it."""
    if not (now.in_task or has("picking", now.low)) or not now.reply:
        return
    last = sentences(now.reply[-2 * SHORT :])[-3:]
    asked = [each for each in last if has("offering", lowered(each))]
    picks = has("picking", now.low) and (now.in_task or (asked and len(now.low) <= _LONGEST_PICK))
    instead = has("refusing", lowered(now.reply[:SHORT]))
    if not (picks or ((asked or instead) and now.gap <= 1 and now.in_task)):
        return
    concrete = [each for each in (last if len(now.reply) <= SHORT else asked) if values(each) or names(each)]
    offer = " ".join(concrete or (asked if picks else []))
    if not offer and not (picks and len(now.reply) <= LONGEST_PINNED and now.in_task):
        return
    now.utterance.offer = now.utterance.position - 1
    now.engage(0.6)
    now.pin("task", CONFIRMED, offer or now.reply)
    given = values(offer)
    for each in given:
        # Dates and places have too many spellings to tell a new one from the old.
        comparable = each.kind in ("time", "count") or (instead and each.kind == "amount")
        if comparable and _stands_alone(each, given):
            for old in matching.by_role(now.notebook, each, now.speaker, explicit=False):
                if old.generic and old.typed and not satisfies(each, old.typed):
                    now.succeed(old, each.text, each)


def restart(now: Hearing, _: Statement) -> None:
    now.notebook.finish(None, now.moment)


def finish(now: Hearing, said: Statement) -> None:
    if said.key:
        task = matching.task_named(now.notebook, said.key)
    else:
        task = now.talk.task if now.in_task or has("whole_task", now.low) else None
    if task is not None:
        now.notebook.finish(task, now.moment)
        now.utterance.pull = 0


def cancel(now: Hearing, said: Statement) -> None:
    # "Cancel my order" asks for something. It does not withdraw what was asked.
    goal = now.goal.item.value if now.goal else ""
    if has("cancelling", lowered(said.words)) and has("on_record", lowered(said.key or goal)):
        request(now, said)
    else:
        finish(now, said)


def file_values(now: Hearing) -> None:
    """Keep the values of a turn that belongs to a task. After "no" or "actually", they replace their like."""
    if len(now.low) > SHORT or not now.in_task:
        return
    if not (now.gap == 0 or now.utterance.pull or _answers(now)):
        return
    found = [
        each
        for each in now.values
        if each.kind in ROLE_KINDS and each.role != "denied" and not now.is_taken(each)
    ]
    # In a longer message, a date or a price outside the request is background.
    pinned = [
        version.item.value for version in now.ledger.open() if version.item.position == now.utterance.position
    ]
    for each in (each for each in found if not is_supposed(now.low, each.start)):
        sure = now.corrects and _stands_alone(each, found)
        old = matching.by_role(now.notebook, each, now.speaker, explicit=False) if sure else []
        # A price that is merely mentioned is no new budget.
        if old and (old[0].generic or each.kind != "amount" or each.role in ("most", "budgeted")):
            now.succeed(old[0], each.text, each)
        elif len(now.low) <= _LONGEST_ANSWER or any(each.text in words for words in pinned):
            now.file(each, now.utterance)


def _dimension(value: Value | None) -> str:
    if value and value.unit and is_all("distance", value.unit):
        return "distance"
    return {"amount": "budget", "date": "time"}.get(value.kind, value.kind) if value else ""


def _answers(now: Hearing) -> bool:
    return now.gap == 1 and (now.corrects or bool(now.goal and has("asked_later", now.reply.rstrip())))


def _stands_alone(value: Value, among: Sequence[Value]) -> bool:
    return (
        sum((each.kind, each.unit, each.role) == (value.kind, value.unit, value.role) for each in among) == 1
    )


def _subject(low: str) -> set[str]:
    """What a request is for, without the words of requesting."""
    return set(terms(without("requesting", low)))


def _is_other(low: str, goal: str) -> bool:
    """Whether a request is for another thing, rather than for the same with other values."""
    return _subject(low).isdisjoint(_subject(lowered(goal))) and not values(low)
