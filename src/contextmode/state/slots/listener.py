"""What a user's message does to the slots. Each act of the cue tables has its row here."""

from collections.abc import Callable

from contextmode.state.slots import facts, forgetting, tasks
from contextmode.state.slots.hearing import LONGEST_PINNED, Hearing
from contextmode.state.slots.ledger import Entry
from contextmode.state.slots.matching import RECENT_TURNS
from contextmode.state.slots.memory import Memory
from contextmode.state.slots.talk import NEVER, Turn
from contextmode.text.statements import Statement, has, lowered, own_words, split, statements

MOST_STATEMENTS = 24

_SOON = 4

Act = Callable[[Hearing, Statement], object]


def _forget_held(now: Hearing, said: Statement) -> None:
    for words in split("joining", lowered(said.key)):
        forgetting.forget_held(now.memory, words, now.moment)


def _forget(now: Hearing, said: Statement) -> None:
    named = [
        forgetting.forget_named(now.memory, words, now.moment)
        for words in split("joining", lowered(said.key))
    ]
    if not any(named):
        tasks.finish(now, said)  # "Forget the hotel".


# What ends a task is done first, then what opens one, so that the rest falls into the right one.
_ENDINGS: dict[str, Act] = {
    "forget": _forget,
    "forget_held": _forget_held,
    "forget_topic": lambda now, said: forgetting.forget_topic(now.memory, said.key, now.moment),
    "forget_last": lambda now, _: forgetting.forget_recent(now.memory, now.moment, several=False),
    "forget_several": lambda now, _: forgetting.forget_recent(now.memory, now.moment, several=True),
    "forget_all": lambda now, _: forgetting.forget_everything(now.memory, now.moment, now.turn.position),
    "restart": tasks.restart,
    "cancel": tasks.cancel,
    "finish": tasks.finish,
}
_ACTS: dict[str, Act] = _ENDINGS | {
    "request": tasks.request,
    "constraint": tasks.constraint,
    "progress": tasks.progress,
    "bound": tasks.bound,
    "fact": facts.fact,
    "fact_name": facts.fact_name,
    "note": facts.note,
    "standing": facts.standing,
    "confirm": facts.confirm,
    "change": facts.change,
    "change_name": facts.change_name,
    "swap": facts.swap,
    "switch": facts.switch,
    "ellipsis": facts.ellipsis,
}


def hear(memory: Memory, position: int, text: str) -> None:
    talk = memory.talk
    words = own_words(text)
    low = lowered(words)
    same_task = talk.turns and talk.turns[-1].task == talk.task
    turn = Turn(position, words, talk.task, talk.turns[-1].engaged if same_task else NEVER)
    talk.turns.append(turn)
    now = Hearing(memory, turn, low)
    used = memory.ledger.mentioned(low)
    for entry in used:
        memory.ledger.note(entry, "used", now.moment)
    if has("asking", low) and not now.chats:
        turn.pull = 0.4
    found = statements(words)[:MOST_STATEMENTS]
    if memory.masks.values and not any(each.act.startswith("forget") for each in found):
        memory.masks.lift(words, position)
    if found or used or memory.policy.slots or now.gap <= RECENT_TURNS:
        _act(now, found, used)
    if not turn.pull and _gives_details(now):
        turn.pull = 0.2
    if turn.pull:
        talk.pulling.append(len(talk.turns))


def _gives_details(now: Hearing) -> bool:
    """Whether a short message soon after a request gives a value, in whatever grammar."""
    if (
        not now.talk.pulling
        or now.moment.turn - now.talk.pulling[-1] > _SOON
        or len(now.low) > LONGEST_PINNED
    ):
        return False
    asked = any(turn.pull > 0.2 for turn in now.talk.turns[-_SOON - 1 : -1])
    return asked and not now.chats and bool(now.values)


def _act(now: Hearing, found: list[Statement], used: list[Entry]) -> None:
    before, task = len(now.ledger.events), now.talk.task
    for each in sorted(found, key=lambda each: (each.act not in _ENDINGS, each.act != "request")):
        _ACTS[each.act](now, each)
        if each.act in _ENDINGS and now.talk.task != task:
            now.turn.engaged = NEVER
    facts.declared(now)
    if not any(each.act in _ENDINGS for each in found) or now.gap == 0:
        facts.amend(now, used)
        tasks.file_values(now)
    now.turn.task = now.talk.task
    now.turn.stated = len(now.ledger.events) > before
