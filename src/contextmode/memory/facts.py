"""Statements that give a value, or correct one."""

from dataclasses import replace
from difflib import get_close_matches

from contextmode.memory import matching, tasks
from contextmode.memory.declared import allowed, declared_values
from contextmode.memory.hearing import LONGEST_PINNED, Hearing
from contextmode.memory.items import CONSTRAINT, GOAL, INSTRUCTION, NOTE, UNKEYED, SlotName
from contextmode.memory.statements import (
    EXACT_KINDS,
    Statement,
    Value,
    fact_of,
    has,
    is_all,
    is_locality,
    is_only,
    name_of,
    sole_value,
    values,
)
from contextmode.policy import Slot
from contextmode.text.normalise import lowered

_LEAD = 30


def fact(now: Hearing, said: Statement, *, changes: bool = False) -> bool:
    name = name_of(said.key)
    if slot := next((slot for slot in now.notebook.policy.slots if name_of(slot.name) == name), None):
        if value := allowed(slot, said.value):
            _fill(now, slot, value)
        return True
    found = fact_of(said, now.utterance.words, changes=changes)
    if found and name == GOAL:
        tasks.request(now, replace(said, words=found[1]))
    elif found:
        slot_name: SlotName = "task" if is_all("task_key", found[0]) else "facts"
        item = now.notebook.item(slot_name, *found, now.utterance.position)
        version = now.notebook.version(replace(item, priority="high") if name == "name" else item)
        around = now.utterance.words[max(said.start - _LEAD, 0) : said.start] + said.sentence
        now.put(version, matching.by_key(now.notebook, version, around, changes=changes))
        now.taken.append(said.words)
    return bool(found)


def fact_name(now: Hearing, said: Statement) -> None:
    """ "I'm Dana" gives a name only by its capital, and is too weak to replace one."""
    known = now.speaker or now.ledger.current("name")
    if said.value.istitle() and not known and not has("not_name", lowered(said.value)):
        fact(now, said)


def declared(now: Hearing) -> None:
    for slot in now.notebook.policy.slots:
        found = declared_values(slot, now.utterance.words)
        if len(found) > 1:  # "From Basic to Pro" names the old value too.
            held = {version.item.value for version in now.ledger.current(name_of(slot.name))}
            found = [value for value in found if value not in held]
        if len(found) == 1:
            _fill(now, slot, found[0])


def note(now: Hearing, said: Statement) -> None:
    now.pin("facts", NOTE, said.words)


def standing(now: Hearing, said: Statement) -> None:
    """An instruction for every answer. Only one about the language replaces another."""
    if now.chats:
        return
    if now.in_task and not has("lasting", lowered(said.sentence)):
        tasks.constraint(now, said)
        return
    item = now.notebook.item("facts", INSTRUCTION, said.sentence, now.utterance.position)
    tongues = [each for each in values(said.sentence) if each.kind == "language" and each.role != "denied"]
    version = now.notebook.version(replace(item, priority="high"), tongues[0] if len(tongues) == 1 else None)
    now.notebook.put(
        version, now.moment, [old for old in now.notebook.rivals(version) if old.typed and version.typed]
    )
    now.taken += [each.text for each in values(said.sentence) if each.kind not in EXACT_KINDS]


def confirm(now: Hearing, said: Statement) -> None:
    if now.utterance.offer is not None or has("objecting", now.low):
        return
    if [offer for offer in now.put_to_user("offers") if fact(now, offer)]:
        now.utterance.offer = now.utterance.position - 1
    else:
        tasks.accept(now)


def change(now: Hearing, said: Statement) -> None:
    """ "Change X to Y", where X is an attribute, an old value, or the thing that is being arranged."""
    held = now.ledger.current(name_of(said.key))
    named = held or is_all("known_key", lowered(said.key)) or has("mine", lowered(said.words))
    typed = sole_value(said.value)
    named = named or (typed is not None and has("setting", lowered(said.words)))
    if not held and typed and typed.kind == "count" and _correct(now, typed, said, explicit=True):
        return
    if named and not any(version.generic for version in held) and fact(now, said, changes=True):
        return
    old = held[0] if len(held) == 1 and held[0].generic else matching.by_value(now.notebook, said.key)
    if old:
        now.succeed(old, said.value, typed)
        now.taken.append(said.words)
    else:
        switch(now, said)


def change_name(now: Hearing, said: Statement) -> None:
    """ "I joined Globex" is about work only if there is an employer to replace."""
    if said.value[:1].isupper() and now.ledger.current(name_of(said.key)):
        fact(now, said, changes=True)


def move(now: Hearing, said: Statement) -> None:
    """ "We moved to Leeds" gives a home, and "we moved to Postgres" does not."""
    if is_locality(said.value) or has("housing", lowered(said.sentence)):
        fact(now, said, changes=True)


def respell(now: Hearing, said: Statement) -> None:
    """ "It's spelled Catherine" corrects the one word of a fact that is much like it."""
    for old in reversed(now.ledger.open()):
        if old.name not in UNKEYED and (
            close := get_close_matches(said.value, old.item.value.split(), 1, 0.7)
        ):
            now.succeed(old, old.item.value.replace(close[0], said.value), None)
            return


def swap(now: Hearing, said: Statement) -> None:
    """ "Not A, B"."""
    typed, was = sole_value(said.value), sole_value(said.old)
    old = matching.by_value(now.notebook, said.old)
    if old is None and was and _reread(now, was):
        old = matching.by_value(now.notebook, said.old)
    if old and (typed or not old.generic):
        now.succeed(old, said.value, typed)
        now.taken.append(said.words)
    elif said.key:
        change(now, said)
    elif has("binding", lowered(said.words)):
        tasks.constraint(now, said)
    elif now.in_task and len(now.low) < LONGEST_PINNED // 2 and not typed:
        now.pin("task", CONSTRAINT, said.words)


def switch(now: Hearing, said: Statement) -> None:
    """ "Make it B". If nothing is sure to be the old value, the words are kept."""
    typed = sole_value(said.value)
    if (typed and _correct(now, typed, said, explicit=True)) or not now.in_task:
        return
    if any(each.kind in tasks.ROLE_KINDS for each in values(said.value)):
        now.engage(0.8)
    elif not has("remark", lowered(said.words)):
        now.engage(0.8)
        now.pin("task", CONSTRAINT, said.words)


def ellipsis(now: Hearing, said: Statement) -> None:
    """ "What about B?" asks the last question again with one value changed."""
    typed = sole_value(said.value)
    # A bare name after a question answers it: "Which restaurant?" "How about Cafe Jolie?"
    answers = typed and typed.kind == "place" and typed.start == 0 and has("inquiring", lowered(now.reply))
    if typed and is_only(typed, said.value) and not now.chats and not answers:
        _correct(now, typed, said, explicit=False)


def _fill(now: Hearing, slot: Slot, value: str) -> None:
    item = now.notebook.item("task" if slot.task else "facts", slot.name, value, now.utterance.position)
    version = now.notebook.version(replace(item, priority="high"))
    version.lasting = True
    now.put(version, now.notebook.rivals(version))
    now.taken.append(value)


def _correct(now: Hearing, typed: Value, said: Statement, *, explicit: bool) -> bool:
    found = []
    if explicit or now.in_task:
        found = matching.by_role(now.notebook, typed, now.speaker, explicit=explicit)
    if said.key and typed.kind not in EXACT_KINDS:  # "Change the font size to 14" is not about one's age.
        reports = has("reporting", lowered(said.words))  # Nor is "the Sony dropped to 4500" a new budget.
        found = [old for old in found if old.task is not None and (old.generic or not reports)]
    if (not found or now.gap > matching.RECENT_TURNS) and _reread(now, typed):
        found = matching.by_role(now.notebook, typed, now.speaker, explicit=False)
    for old in found:
        now.succeed(old, said.value, typed)
        now.taken.append(said.words)
    return bool(found)


def _reread(now: Hearing, typed: Value) -> bool:
    """Make a task of the previous message, which a correction shows to have been a request."""
    before = now.previous
    if not before or before.stated or len(before.words) > LONGEST_PINNED or not now.may_reread(before):
        return False
    found = [each for each in values(before.words) if each.kind in tasks.ROLE_KINDS]
    if sum(each.kind == typed.kind for each in found) != 1:
        return False
    now.begin(before.words, before.position)
    for each in found:
        now.file(each, before)
    return True
