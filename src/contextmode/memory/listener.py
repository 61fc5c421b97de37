"""What a user's message does to the slots. Each act of the cue tables has its row here."""

from collections.abc import Callable

from contextmode.memory import amendments, answers, facts, forget_requests, tasks
from contextmode.memory.hearing import LONGEST_PINNED, Hearing
from contextmode.memory.matching import RECENT_TURNS
from contextmode.memory.notebook import Notebook
from contextmode.memory.statements import Statement, has, holds, needs_met, own_words, statements
from contextmode.memory.talk import NEVER, Utterance
from contextmode.text.normalise import lowered

MOST_STATEMENTS = 24

_SOON = 4

Act = Callable[[Hearing, Statement], object]


# What ends a task is done first, then what opens one, so that the rest falls into the right one.
_ENDINGS: dict[str, Act] = {
    "forget": forget_requests.forget,
    "forget_held": forget_requests.forget_held,
    "forget_topic": forget_requests.forget_topic,
    "forget_last": forget_requests.forget_last,
    "forget_several": forget_requests.forget_several,
    "forget_all": forget_requests.forget_all,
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
    "move": facts.move,
    "respell": facts.respell,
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
    if needs_met("asking", low) and has("asking", low) and not now.chats:
        utterance.pull = 0.4
    found = statements(words)[:MOST_STATEMENTS]
    erases = needs_met("erasing", low) and holds("erasing", low)
    if notebook.masks.values and not erases:
        notebook.masks.lift(words, position)
    if all(each.act == "confirm" for each in found):
        answers.answer(now)
    amends = amendments.may_amend(now, used)
    if found or notebook.policy.slots or now.gap <= RECENT_TURNS or amends:
        _act(now, found, amends=amends)
    if erases:
        forget_requests.forget_implied(now)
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


def _act(now: Hearing, found: list[Statement], *, amends: bool) -> None:
    before, task = len(now.ledger.events), now.talk.task
    for each in sorted(found, key=lambda each: (each.act not in _ENDINGS, each.act != "request")):
        _ACTS[each.act](now, each)
        if each.act in _ENDINGS and now.talk.task != task:
            now.utterance.engaged = NEVER
    facts.declared(now)
    if not any(each.act in _ENDINGS for each in found) or now.gap == 0:
        if amends:
            amendments.amend(now)
        tasks.file_values(now)
    now.utterance.task = now.talk.task
    now.utterance.stated |= len(now.ledger.events) > before
