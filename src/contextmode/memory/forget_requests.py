"""Statements that ask to forget: which key, value or turns each one means."""

from contextmode.memory import tasks
from contextmode.memory.forgetting import (
    PERSONAL,
    SEARCHED,
    TOKEN,
    forget_everything,
    forget_key,
    forget_messages,
    forget_values,
    group_of,
    versions_of,
)
from contextmode.memory.hearing import SHORT, Hearing
from contextmode.memory.items import CONTACT, INSTRUCTION, NOTE, UNKEYED
from contextmode.memory.notebook import Notebook, topic
from contextmode.memory.statements import (
    Statement,
    bare_key,
    cue,
    has,
    is_all,
    is_supposed,
    name_of,
    spellings,
    split,
    statements,
    without,
)
from contextmode.text.entities import entities
from contextmode.text.languages import languages
from contextmode.text.normalise import lowered, squashed

_MOST_TURNS = 5
_FIELDS = ("health", "money")
"""Topics that are seldom told in the words by which they are named."""


def forget(now: Hearing, said: Statement) -> None:
    named = [_forget_named(now, words) for words in split("joining", lowered(said.key))]
    if not any(named):
        tasks.finish(now, said)  # "Forget the hotel".


def forget_held(now: Hearing, said: Statement) -> None:
    """What "delete my …" names, if it is known of the user. An order or an account is the application's."""
    for words in split("joining", lowered(said.key)):
        key = bare_key(words)
        if (_is_attribute(now, words) or group_of(now.notebook, key)) and not is_all("on_record", key):
            _forget_named(now, words)


def forget_topic(now: Hearing, said: Statement) -> None:
    before = now.previous
    untold = before and not before.stated and has("first_person", lowered(before.words))
    if not _forget_topic(now, lowered(said.key)) and untold:
        _forget_recent(now, several=False)  # It was told in other words, and most likely just now.


def forget_last(now: Hearing, _: Statement) -> None:
    _forget_recent(now, several=False)


def forget_several(now: Hearing, _: Statement) -> None:
    _forget_recent(now, several=True)


def forget_all(now: Hearing, _: Statement) -> None:
    forget_everything(now.notebook, now.moment, now.utterance.position)


def forget_implied(now: Hearing) -> None:
    """A word of forgetting in any grammar, unless something shows that the clause asks no such thing."""
    low = now.low
    if now.has_forgotten or len(low) > SHORT or now.chats or has("technical", low):
        return
    for said in statements(now.utterance.words, "wishes"):
        clause, verb = lowered(said.words), lowered(said.key)
        meant = not has("no_wish", clause) and not is_supposed(low, said.start + clause.index(verb))
        if meant and not now.has_forgotten:
            _forget_meant(now, clause, verb)


def _forget_meant(now: Hearing, clause: str, verb: str) -> None:
    """The facts that the clause names, or else the message; else its topic; else the message before."""
    regrets, of_memory, bare = has("regretting", now.low), has("of_memory", verb), has("pronoun_only", clause)
    if has("giving_up", clause) and not regrets:
        return
    personal = regrets or of_memory or has("owning", now.low)
    keys = _facts_named(now, clause, personal)
    if not keys and (bare or regrets):
        keys = _facts_named(now, now.low, personal)
    for key in keys:
        forget_key(now.notebook, key, now.moment)
    about = cue(languages(now.low)[0], "own_topic").search(now.low)
    if not keys and about and of_memory and (bare or has("hushing", verb)):
        _forget_topic(now, about["topic"])
    if not now.has_forgotten and has("first_person", clause) and any(has(field, clause) for field in _FIELDS):
        _forget_topic(now, clause)
    says_no_more = len(topic(without("amendment", now.low.replace(clause, " ")))) <= 1
    points_back = regrets or has("unlearning", verb) or (says_no_more and _has_just_confided(now))
    if bare and points_back and not now.has_forgotten:
        _forget_recent(now, several=False)


def _forget_named(now: Hearing, words: str) -> bool:
    """Whatever "forget …" names: a value, a key or a topic. False if it names nothing to forget."""
    notebook, moment = now.notebook, now.moment
    words = without("told", words).strip() or words
    given = [each.value for each in entities(words) if each.kind in PERSONAL]
    held = [each for each in now.ledger.open() if squashed(each.item.value) == squashed(words)]
    if given or held:
        forget_values(notebook, moment, "", held, given)
        if any(each.name == NOTE for each in held):  # The rest of its message says more of the same.
            _forget_topic(now, words)
    elif group_of(notebook, bare_key(words)):
        forget_key(notebook, bare_key(words), moment)
    elif has("former", words):
        versions = versions_of(notebook, name_of(without("former", words)))
        forget_values(notebook, moment, "", [each for each in versions if not each.active], [])
    elif _is_attribute(now, words):
        forget_key(notebook, name_of(words), moment)
        if not notebook.masks.forgettings[-1].values:  # It may have been given in words that no rule read.
            forget_messages(notebook, _turns_about(notebook, words), moment)
    elif has("mine", words) and not is_all("not_key", words):
        _forget_topic(now, words)
    else:
        return False
    return True


def _forget_topic(now: Hearing, words: str) -> bool:
    positions, is_key = _turns_about(now.notebook, words), _is_attribute(now, words)
    forget_messages(now.notebook, positions, now.moment)
    if is_key:
        forget_key(now.notebook, name_of(words), now.moment)
    return is_key or bool(positions)


def _forget_recent(now: Hearing, *, several: bool) -> None:
    """The turn before this one; or with `several`, the run of turns before it that stated something."""
    utterances = now.talk.utterances
    first = len(utterances) - 2
    if first < 0:
        return
    earliest = max(len(utterances) - 1 - _MOST_TURNS, 0)
    if first > 0 and has("acknowledging", lowered(utterances[first].words)):
        first -= 1
    while several and first > earliest and (utterances[first - 1].stated or utterances[first - 1].pull):
        first -= 1
    forget_messages(now.notebook, range(utterances[first].position, now.utterance.position), now.moment)


def _facts_named(now: Hearing, low: str, personal: bool) -> list[str]:
    """The facts that the words speak of: "my email", but not "spam in my email". A secret needs no "my"."""
    facts = (each.name for each in now.ledger.open() if each.task is None and each.name not in UNKEYED)
    found = []
    for name in dict.fromkeys((*facts, *CONTACT)):
        word = max((word for word in spellings(name) if word in low), key=len, default="")
        meant = word and (personal or has("secret", word)) and not is_all("on_record", name)
        if meant and not has("inside", low.replace(word, "@")):
            found.append(name)
    return found


def _has_just_confided(now: Hearing) -> bool:
    """Whether the user's previous message gave a fact about them, or a credential."""
    if not (before := now.previous):
        return False
    facts = any(
        each.task is None and each.name != INSTRUCTION for each in now.ledger.given_in(before.position)
    )
    return facts or bool(has("credential", lowered(before.words)) and TOKEN.search(before.words))


def _is_attribute(now: Hearing, low: str) -> bool:
    name = name_of(low)
    mine = is_all("known_key", low) and (has("mine", low) or name in PERSONAL)
    return mine or is_all("secret", bare_key(low)) or bool(versions_of(now.notebook, name))


def _turns_about(notebook: Notebook, words: str) -> list[int]:
    wanted, utterances = topic(words), notebook.talk.utterances
    fields = [field for field in _FIELDS if has(field, words) or has(f"{field}_detail", words)]
    return [
        position
        for number in range(max(len(utterances) - SEARCHED // 2, 0), len(utterances) - 1)
        if _is_about(utterances[number].words, words, wanted)
        or any(_discloses(lowered(utterances[number].words), field) for field in fields)
        for position in range(utterances[number].position, utterances[number + 1].position)
    ]


def _discloses(low: str, field: str) -> bool:
    return has(f"{field}_detail", low) and has("first_person", low)


def _is_about(text: str, words: str, wanted: set[str]) -> bool:
    if not wanted:
        return squashed(words).lstrip("我的") in squashed(text)
    return len(wanted & topic(text)) * 3 >= len(wanted) * 2
