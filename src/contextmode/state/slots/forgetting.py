"""What a request to forget, or an expiry, reaches: items, values said in passing, and whole messages."""

import re
from collections.abc import Iterable, Iterator

from contextmode.state.slots.echoes import echoes, mentions
from contextmode.state.slots.items import INSTRUCTION, UNKEYED, Forgetting
from contextmode.state.slots.ledger import Moment, Version
from contextmode.state.slots.masks import Mask
from contextmode.state.slots.notebook import Notebook, topic
from contextmode.text.entities import entities
from contextmode.text.statements import bare_key, has, is_all, lowered, name_of, sole_value, squashed, without

EVERYTHING = "*"
SEARCHED = 2000
"""How many of the latest messages are searched for a value or a topic that no item holds."""

_LONGEST_SEARCHED = 20_000
_MOST_TURNS = 5
_CONTACT = ("address", "phone", "email")
_PERSONAL = (*_CONTACT, "id")
# A password or a key has no shape but this: a long word with digits and letters, or a long number.
_TOKEN = re.compile(r"(?<![\w-])(?=[\w-]{0,200}\d)[\w-]{8,200}+(?![\w-])", re.ASCII)


def forget_key(notebook: Notebook, key: str, moment: Moment, values: Iterable[str] = ()) -> None:
    """Every version of a key, and what the conversation gave for it in passing."""
    if key == EVERYTHING:
        forget_everything(notebook, moment, moment.at)
        return
    names = [name_of(key) if key else "", *_group(notebook, bare_key(key))]
    found = [*values, *(value for name in names for value in _in_passing(notebook, name, moment.at))]
    _forget(notebook, moment, key, [version for name in names for version in _history(notebook, name)], found)


def forget_everything(notebook: Notebook, moment: Moment, before: int) -> None:
    forget_messages(notebook, range(before), moment, EVERYTHING)


def forget_named(notebook: Notebook, words: str, moment: Moment) -> bool:
    """Whatever "forget …" names: a value, a key or a topic. False if it names nothing to forget."""
    given = [each.value for each in entities(words) if each.kind in _PERSONAL]
    held = [version for version in notebook.ledger.open() if squashed(version.item.value) == squashed(words)]
    name, low = name_of(words), lowered(words)
    if given or held:
        _forget(notebook, moment, "", held, given)
    elif _group(notebook, bare_key(words)):
        forget_key(notebook, bare_key(words), moment)
    elif has("former", low):
        old = [
            version for version in _history(notebook, name_of(without("former", low))) if not version.active
        ]
        _forget(notebook, moment, "", old, [])
    elif _history(notebook, name) or _is_attribute(low, name):
        forget_key(notebook, name, moment)
        if not notebook.masks.forgettings[-1].values:  # It may have been given in words that no rule read.
            forget_messages(notebook, _turns_about(notebook, words), moment)
    elif has("mine", low) and not is_all("not_key", low):
        forget_topic(notebook, words, moment)
    else:
        return False
    return True


def forget_held(notebook: Notebook, words: str, moment: Moment) -> None:
    """What "delete my …" names, if it is known of the user. An order or an account is the application's."""
    name, low = name_of(words), bare_key(words)
    known = _history(notebook, name) or _is_attribute(lowered(words), name) or _group(notebook, low)
    if known and not is_all("on_record", low):
        forget_named(notebook, words, moment)


def forget_topic(notebook: Notebook, words: str, moment: Moment) -> None:
    """The turns in which the user spoke of something."""
    forget_messages(notebook, _turns_about(notebook, words), moment)
    if _history(notebook, name_of(words)) or _is_attribute(lowered(words), name_of(words)):
        forget_key(notebook, name_of(words), moment)


def forget_recent(notebook: Notebook, moment: Moment, *, several: bool) -> None:
    """The turn before this one; or with `several`, the run of turns before it that stated something."""
    utterances = notebook.talk.utterances
    first = len(utterances) - 2
    if first < 0:
        return
    earliest = max(len(utterances) - 1 - _MOST_TURNS, 0)
    if first > 0 and has("acknowledging", lowered(utterances[first].words)):
        first -= 1
    while several and first > earliest and (utterances[first - 1].stated or utterances[first - 1].pull):
        first -= 1
    forget_messages(notebook, range(utterances[first].position, utterances[-1].position), moment)


def forget_messages(notebook: Notebook, positions: Iterable[int], moment: Moment, key: str = "") -> None:
    """Mask messages whole, and what they gave wherever it is repeated."""
    fresh = {position: moment.at for position in positions if position not in notebook.masks.whole}
    if not fresh and not key:
        return
    notebook.masks.whole |= fresh
    versions = [
        version
        for version in notebook.ledger.versions
        if key == EVERYTHING or (version.item.position in fresh and version.item.by != "application")
    ]
    views = [notebook.talk.said[position].view for position in list(fresh)[-SEARCHED:]]
    texts = [view.text[:_LONGEST_SEARCHED] for view in views if view.role == "user"]
    given = [each.value for text in texts for each in entities(text) if each.kind in _PERSONAL]
    given += [
        token
        for text in texts
        if has("credential", lowered(text))
        for token in _TOKEN.findall(text)
        if not entities(token)
    ]
    _forget(notebook, moment, key, versions, given)


def expire(notebook: Notebook, moment: Moment) -> None:
    """Forget what the log's time has overtaken."""
    for version in notebook.ledger.due(moment.time) if moment.time else ():
        if any(other.same == version.same and other is not version for other in notebook.rivals(version)):
            notebook.ledger.note(
                version, "forgotten", moment
            )  # The value was set again, so it needs no mask.
        else:
            _forget(notebook, moment, "", [version], [])


def _forget(notebook: Notebook, moment: Moment, key: str, versions: list[Version], given: list[str]) -> None:
    letters = {squashed(value) for value in given}
    versions = [*versions, *(each for each in notebook.ledger.open() if _holds_any(each, letters))]
    values = dict.fromkeys(given)
    masks, name = notebook.masks.values, name_of(key)
    for value in values:
        masks += [Mask(moment.at, echo, name, range(0)) for echo in echoes(value, name, sole_value(value))]
    for version in dict.fromkeys(versions):
        item = version.item
        if version.events[-1].happening != "forgotten":
            notebook.ledger.note(version, "forgotten", moment)
        # A date or a place that only filled a role in a masked message means other things elsewhere.
        if not (item.position in notebook.masks.whole and (version.generic or version.name in UNKEYED)):
            values[item.value] = None
            said = range(item.position, item.position + 2)
            masks += [Mask(moment.at, e, version.name, said) for e in version.echoes]
    notebook.masks.forgettings.append(
        Forgetting(at=moment.at, time=moment.time, key=key, values=tuple(values))
    )


def _group(notebook: Notebook, key: str) -> list[str]:
    """The names that "contact details" or "personal information" stands for."""
    if is_all("personal", key):
        facts = (version.name for version in notebook.ledger.versions if version.task is None)
        return [name for name in dict.fromkeys((*_CONTACT, *facts)) if name != INSTRUCTION]
    return list(_CONTACT) if is_all("contact", key) else []


def _holds_any(version: Version, given: set[str]) -> bool:
    held = squashed(version.item.value)
    return any(
        part == held or (len(part) > 6 and part in held and version.name not in UNKEYED) for part in given
    )


def _history(notebook: Notebook, name: str) -> list[Version]:
    """Those of the speaker who asks, and those that belong to nobody."""
    utterances = notebook.talk.utterances
    speaker = notebook.talk.said[utterances[-1].position].view.name if utterances else None
    return [version for version in notebook.ledger.named(name) if version.item.speaker in (speaker, None)]


def _in_passing(notebook: Notebook, name: str, at: int) -> Iterator[str]:
    """Entities that the conversation gave for a key, though no rule made an item of them."""
    kind = name if name in _PERSONAL else "id" if name == "order" else None
    if kind is None:
        return
    others = {squashed(version.item.value) for version in notebook.ledger.open() if version.name != name}
    for _, view, _, _ in notebook.talk.said[max(at - SEARCHED, 0) : at]:
        for text in (
            view.text,
            *(call.arguments for call in view.calls),
            *(each.text for each in view.results),
        ):
            floor = 0
            for entity in entities(text[:_LONGEST_SEARCHED]):
                before, floor = lowered(text[max(entity.start - 40, floor) : entity.start]), entity.end
                wanted = entity.kind == kind and squashed(entity.value) not in others
                if wanted and _is_theirs(before, name, view.role):
                    yield entity.value


def _is_theirs(before: str, name: str, role: str) -> bool:
    if has("someone_elses", before):
        return False
    if role == "user" and name != "order":
        return True
    return mentions(before, name) and (role != "assistant" or '"' in before or has("addressing", before))


def _is_attribute(low: str, name: str) -> bool:
    mine = is_all("known_key", low) and (has("mine", low) or name in _PERSONAL)
    return mine or is_all("secret", bare_key(low))


def _turns_about(notebook: Notebook, words: str) -> list[int]:
    wanted, utterances = topic(words), notebook.talk.utterances
    return [
        position
        for number in range(max(len(utterances) - SEARCHED // 2, 0), len(utterances) - 1)
        if _is_about(utterances[number].words, words, wanted)
        for position in range(utterances[number].position, utterances[number + 1].position)
    ]


def _is_about(text: str, words: str, wanted: set[str]) -> bool:
    if not wanted:
        return squashed(words).lstrip("我的") in squashed(text)
    return len(wanted & topic(text)) * 3 >= len(wanted) * 2
