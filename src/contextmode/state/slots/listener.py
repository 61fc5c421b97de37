"""What a user's message does to the slots. Each act of the cue tables has its row here."""

from collections.abc import Callable

from contextmode.state.slots import facts, forgetting, tasks
from contextmode.state.slots.hearing import LONGEST_PINNED, Hearing
from contextmode.state.slots.ledger import Version
from contextmode.state.slots.matching import RECENT_TURNS
from contextmode.state.slots.notebook import Notebook
from contextmode.state.slots.talk import NEVER, Utterance
from contextmode.text.statements import Statement, has, lowered, own_words, split, statements

MOST_STATEMENTS = 24

_SOON = 4

Act = Callable[[Hearing, Statement], object]


def _forget_held(now: Hearing, said: Statement) -> None:
    for words in split("joining", lowered(said.key)):
        forgetting.forget_held(now.notebook, words, now.moment)


def _forget(now: Hearing, said: Statement) -> None:
    named = [
        forgetting.forget_named(now.notebook, words, now.moment)
        for words in split("joining", lowered(said.key))
    ]
    if not any(named):
        tasks.finish(now, said)  # "Forget the hotel".


# What ends a task is done first, then what opens one, so that the rest falls into the right one.
_ENDINGS: dict[str, Act] = {
    "forget": _forget,
    "forget_held": _forget_held,
    "forget_topic": lambda now, said: forgetting.forget_topic(now.notebook, said.key, now.moment),
    "forget_last": lambda now, _: forgetting.forget_recent(now.notebook, now.moment, several=False),
    "forget_several": lambda now, _: forgetting.forget_recent(now.notebook, now.moment, several=True),
    "forget_all": lambda now, _: forgetting.forget_everything(
        now.notebook, now.moment, now.utterance.position
    ),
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


def hear(notebook: Notebook, position: int, text: str) -> None:
    talk = notebook.talk
    words = own_words(text)
    low = lowered(words)
    same_task = talk.utterances and talk.utterances[-1].task == talk.task
    utterance = Utterance(position, words, talk.task, talk.utterances[-1].engaged if same_task else NEVER)
    talk.utterances.append(utterance)
    now = Hearing(notebook, utterance, low)
    used = notebook.ledger.mentioned(low)
    for version in used:
        notebook.ledger.note(version, "used", now.moment)
    if has("asking", low) and not now.chats:
        utterance.pull = 0.4
    found = statements(words)[:MOST_STATEMENTS]
    if notebook.masks.values and not any(each.act.startswith("forget") for each in found):
        notebook.masks.lift(words, position)
    if found or used or notebook.policy.slots or now.gap <= RECENT_TURNS:
        _act(now, found, used)
    if not utterance.pull and _gives_details(now):
        utterance.pull = 0.2
    if utterance.pull:
        talk.pulling.append(len(talk.utterances))


def _gives_details(now: Hearing) -> bool:
    """Whether a short message soon after a request gives a value, in whatever grammar."""
    if (
        not now.talk.pulling
        or now.moment.turn - now.talk.pulling[-1] > _SOON
        or len(now.low) > LONGEST_PINNED
    ):
        return False
    asked = any(utterance.pull > 0.2 for utterance in now.talk.utterances[-_SOON - 1 : -1])
    return asked and not now.chats and bool(now.values)


def _act(now: Hearing, found: list[Statement], used: list[Version]) -> None:
    before, task = len(now.ledger.events), now.talk.task
    for each in sorted(found, key=lambda each: (each.act not in _ENDINGS, each.act != "request")):
        _ACTS[each.act](now, each)
        if each.act in _ENDINGS and now.talk.task != task:
            now.utterance.engaged = NEVER
    facts.declared(now)
    if not any(each.act in _ENDINGS for each in found) or now.gap == 0:
        facts.amend(now, used)
        tasks.file_values(now)
    now.utterance.task = now.talk.task
    now.utterance.stated = len(now.ledger.events) > before
