"""What a request to forget, or an expiry, reaches: items, values said in passing, and whole messages."""

import re
from collections.abc import Iterable, Iterator

from contextmode.memory.items import CONTACT, INSTRUCTION, UNKEYED, Forgetting
from contextmode.memory.ledger import Moment, Version
from contextmode.memory.masks import Mask
from contextmode.memory.notebook import Notebook
from contextmode.memory.statements import bare_key, has, is_all, name_of, sole_value
from contextmode.memory.value_variants import echoes, mentions
from contextmode.text.entities import entities
from contextmode.text.normalise import lowered, squashed

EVERYTHING = "*"
SEARCHED = 2000
"""How many of the latest messages are searched for a value or a topic that no item holds."""

_LONGEST_SEARCHED = 20_000
PERSONAL = (*CONTACT, "id")
# A password or a key has no shape but this: a long word with digits and letters, or a long number.
TOKEN = re.compile(r"(?<![\w-])(?=[\w-]{0,200}\d)[\w-]{8,200}+(?![\w-])", re.ASCII)


def forget_key(notebook: Notebook, key: str, moment: Moment, values: Iterable[str] = ()) -> None:
    """Every version of a key, and what the conversation gave for it in passing."""
    if key == EVERYTHING:
        forget_everything(notebook, moment, moment.at)
        return
    names = [name_of(key) if key else "", *group_of(notebook, bare_key(key))]
    found = [*values, *(value for name in names for value in _in_passing(notebook, name, moment.at))]
    forget_values(
        notebook, moment, key, [version for name in names for version in versions_of(notebook, name)], found
    )


def forget_everything(notebook: Notebook, moment: Moment, before: int) -> None:
    forget_messages(notebook, range(before), moment, EVERYTHING)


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
    given = [each.value for text in texts for each in entities(text) if each.kind in PERSONAL]
    given += [
        token
        for text in texts
        if has("credential", lowered(text))
        for token in TOKEN.findall(text)
        if not entities(token)
    ]
    forget_values(notebook, moment, key, versions, given)


def expire(notebook: Notebook, moment: Moment) -> None:
    """Forget what the log's time has overtaken."""
    for version in notebook.ledger.due(moment.time) if moment.time else ():
        if any(other.same == version.same and other is not version for other in notebook.rivals(version)):
            # The value was set again, so it needs no mask.
            notebook.ledger.note(version, "forgotten", moment)
        else:
            forget_values(notebook, moment, "", [version], [])


def forget_values(
    notebook: Notebook, moment: Moment, key: str, versions: list[Version], given: list[str]
) -> None:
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
            masks += [Mask(moment.at, each, version.name, said) for each in version.echoes]
    notebook.masks.forgettings.append(
        Forgetting(at=moment.at, time=moment.time, key=key, values=tuple(values))
    )


def group_of(notebook: Notebook, key: str) -> list[str]:
    """The names that "contact details" or "personal information" stands for."""
    if is_all("personal", key):
        facts = (version.name for version in notebook.ledger.versions if version.task is None)
        return [name for name in dict.fromkeys((*CONTACT, *facts)) if name != INSTRUCTION]
    if is_all("banking", key):
        return [each.name for each in notebook.ledger.open() if has("banking", each.name)]
    return list(CONTACT) if is_all("contact", key) else []


def _holds_any(version: Version, given: set[str]) -> bool:
    held = squashed(version.item.value)
    return any(
        part == held or (len(part) > 6 and part in held and version.name not in UNKEYED) for part in given
    )


def versions_of(notebook: Notebook, name: str) -> list[Version]:
    """Those of the speaker who asks, and those that belong to nobody."""
    utterances = notebook.talk.utterances
    speaker = notebook.talk.said[utterances[-1].position].view.name if utterances else None
    found = notebook.ledger.named(name)
    if not found and name:  # "The password" is the server password, but "my phone" is not my sister's.
        qualified = (each for each in notebook.ledger.open() if each.name.endswith(f" {name}"))
        found = [each for each in qualified if not has("third_party", f"my {lowered(each.item.key)}")]
    return [version for version in found if version.item.speaker in (speaker, None)]


def _in_passing(notebook: Notebook, name: str, at: int) -> Iterator[str]:
    """Entities that the conversation gave for a key, though no rule made an item of them."""
    kind = name if name in PERSONAL else "id" if name == "order" else None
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
