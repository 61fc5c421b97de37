"""Corrections in no particular grammar: a short message gives a new figure, or rejects an old value.

A figure replaces an earlier one of its kind if the best evidence that there is points to exactly one.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import islice
from string import ascii_lowercase
from typing import NamedTuple

from contextmode.memory.facts import fact
from contextmode.memory.hearing import LONGEST_PINNED, SHORT, Hearing
from contextmode.memory.items import CONSTRAINT, CONTACT, GOAL, INSTRUCTION, NOTE, UNKEYED
from contextmode.memory.ledger import Version
from contextmode.memory.matching import RECENT_TURNS, fits
from contextmode.memory.notebook import topic
from contextmode.memory.statements import (
    Value,
    clause_around,
    figures,
    has,
    is_all,
    is_stated,
    name_of,
    needs_met,
    spellings,
    statements,
    without,
)
from contextmode.memory.talk import Utterance
from contextmode.text.normalise import lowered, squashed

_TERSE = 130
"""In a longer message, a word of change and a figure seldom belong together."""
_REREAD_TURNS = 20
_MOST_REREAD = 3
_EXACT_LOOKING = re.compile(r"@|//|\d[-. ]?\d[-. ]?\d|\d\.\d|\d号|\d [a-z]+ [a-z]").search
_NEXT_WORD = re.compile(r" [a-z]+|[\u4e00-\u9fff]{2}")


class Earlier(NamedTuple):
    figure: Value
    position: int
    utterance: Utterance | None
    """Where its subject is to be read, if no key gives it."""
    version: Version | None
    """None if no rule made an item of it."""


def may_amend(now: Hearing, mentioned: list[Version]) -> bool:
    """A cheap test, since every message is put to it."""
    low = now.low
    if len(low) > SHORT or not (mentioned or needs_met("amending", low)):
        return False
    if any(each.name not in UNKEYED and not each.generic for each in mentioned):
        cued = True
    elif mentioned or _EXACT_LOOKING(low):
        cued = has("changing", low)
    else:
        cued = now.revises or has("rejecting", low)
    return cued and not has("adding", low) and not now.chats


def amend(now: Hearing) -> None:
    named = (word in now.low for version in now.ledger.open() for word in _key_words(version))
    if len(now.low) <= _TERSE or any(named):
        _replace_figures(now)
    if any(not each.generic and each.name != GOAL for each in now.ledger.open()):
        _restate(now)
        _retract(now)


def _restate(now: Hearing) -> None:
    """ "Name is Michael" needs no "my" once there is a name to replace."""
    for said in statements(now.utterance.words, "restatements") if not has("technical", now.low) else ():
        held = now.ledger.current(name_of(said.key))
        stated = is_stated(now.low, said.start, said.value_start) and not figures(said.value)
        names_attribute = is_all("known_key", lowered(said.key)) or has("updating", lowered(said.words))
        if (
            stated
            and names_attribute
            and held
            and all(_may_replace(now, each) and not each.generic for each in held)
        ):
            fact(now, said)


def _retract(now: Hearing) -> None:
    """ "I sold the Civic" rejects a value that is no figure. Its successor is kept in the user's words."""
    for said in statements(now.utterance.words, "retractions"):
        found = [each for each in now.ledger.open() if _is_rejected(now, each, lowered(said.old))]
        meant = is_stated(now.low, said.start, said.start + len(said.words))
        if len(found) == 1 and meant and not has("third_party", lowered(said.words)):
            now.succeed(found[0], now.utterance.words[:LONGEST_PINNED], None)


def _is_rejected(now: Hearing, version: Version, words: str) -> bool:
    held = lowered(version.item.value)
    if not _may_replace(now, version) or version.item.by != "rules":
        return False
    if version.name in (CONSTRAINT, NOTE, INSTRUCTION):
        return bool(topic(words)) and topic(words) <= topic(held) and not has("negating", held)
    return version.name not in UNKEYED and not version.generic and squashed(held) == squashed(words)


def _may_replace(now: Hearing, version: Version) -> bool:
    """A declared slot takes only its own values, which are looked for elsewhere."""
    item = version.item
    declared = version.lasting and item.by == "rules"
    return item.position < now.utterance.position and item.speaker in (now.speaker, None) and not declared


def _replace_figures(now: Hearing) -> None:
    given = figures(now.utterance.words) if needs_met("amending", now.low) else []
    fresh = [each for each in given if not now.is_taken(each) and _is_meant(now.low, each)]
    earlier = [*_held(now), *_unfiled(now, given)] if fresh else []
    quoted = [old for old in earlier if any(each.same == old.figure.same for each in given)]
    for new in fresh:
        if any(new.same == old.figure.same for old in quoted):
            continue
        like = [old for old in earlier if _is_like(new, old.figure)]
        like = [old for old in like if old.figure.role == new.role in ("from", "to")] or like
        floor = max((each.end for each in given if each.end <= new.start), default=0)
        found = next(filter(None, _suspects(now, new, like, quoted, now.low[floor : new.start])), [])
        if len(found) == 1:
            earlier.remove(found[0])
            _replace(now, found[0], new)


def _suspects(
    now: Hearing, new: Value, like: list[Earlier], quoted: list[Earlier], lead: str
) -> Iterator[list[Earlier]]:
    """The figures that each kind of evidence points to, the best kind first."""
    before = clause_around(now.low, new.start, new.end)[0]
    subject = _subject(now.low, new)
    yield [old for old in like if _names(before, old) and subject <= _key_terms(old)]  # "Budget 6500."
    if len(now.low) > _TERSE or not has("changing", now.low):
        return
    # "My budget was wrong, it is 6500", but not "my budget is fine, tickets are 650 now".
    yield [old for old in like if _names(min(lead, before, key=len) if subject else lead, old)]
    if new.kind == "number":  # Unless it is named, 8000 does not correct 2.
        like = [old for old in like if abs(len(old.figure.same) - len(new.same)) < 2]
    if now.revises or new.kind != "place":  # "8080 is taken, go with 3001."
        yield [old for old in like if old in quoted]
    if not subject and new.kind in CONTACT and has("reaching", now.low):  # "Use b@example.org from now on."
        yield [old for old in like if (old.version.name == new.kind if old.version else _age(now, old) == 1)]
    if not subject or new.kind in CONTACT:
        yield [old for old in like if _names(now.low[: None if now.revises else new.start], old)]
    if has("mistaken", now.low):
        yield [old for old in like if _is_typo(old.figure, new)]
    if not has("opening", now.low):  # A request for something else brings its own figures.
        yield from _unnamed_suspects(now, new, like, bare=not subject)


def _unnamed_suspects(
    now: Hearing, new: Value, like: list[Earlier], *, bare: bool
) -> Iterator[list[Earlier]]:
    if now.revises or new.kind == "url":  # "The meeting got pushed to Thursday."
        about = topic(without("requesting", without("changing", now.low))) | {_stem(new)}
        yield [old for old in like if about & _subject_of(old)]
    if now.revises and bare and new.kind == "language":
        yield like
    if now.revises:
        # A day or a count says by its kind what it is about, and a number or a price does not.
        reach = RECENT_TURNS if bare else 1 if new.kind in ("date", "time", "count", "size") else 0
        like = [old for old in like if not old.version or old.version.task in (None, now.talk.task)]
        yield [old for old in like if _age(now, old) <= (reach if old.version else min(reach, 1))]


def _held(now: Hearing) -> Iterator[Earlier]:
    for version in now.ledger.open():
        item = version.item
        if not _may_replace(now, version) or (version.name in UNKEYED and not version.typed):
            continue
        found = [version.typed] if version.typed else figures(item.value[:SHORT])
        if len(found) == 1:
            source = now.talk.utterance_at(item.position) if version.generic else None
            yield Earlier(found[0], item.position, source, version)


def _unfiled(now: Hearing, given: list[Value]) -> Iterator[Earlier]:
    """The figures of the latest turns that are in no item, or only in one that quotes their sentence."""
    about = topic(now.low) if now.revises or "//" in now.low else set()
    about |= {lowered(each.text) for each in given}
    related = (
        each
        for each in reversed(now.talk.utterances[-_REREAD_TURNS:-1])
        if each is now.previous or any(term in each.words.lower() for term in about)
        if len(each.words) <= SHORT and needs_met("amending", each.words.lower()) and now.may_reread(each)
    )
    for utterance in islice(related, _MOST_REREAD):
        words, position = utterance.words, utterance.position
        versions = [each for each in now.ledger.given_in(position) if each.typed or each.name not in UNKEYED]
        for figure in figures(words):
            telling = figure.kind != "place" and (now.revises or not figure.text.isdigit())
            if (
                telling
                and _is_meant(lowered(words), figure)
                and not any(figure.text in v.item.value for v in versions)
            ):
                yield Earlier(figure, position, utterance, None)


def _replace(now: Hearing, old: Earlier, new: Value) -> None:
    version = old.version
    if version is None and old.utterance:
        if not old.utterance.stated:
            now.begin(old.utterance.words, old.utterance.position)
        version = now.file(old.figure, old.utterance)
    if version and version.name in UNKEYED:
        now.succeed(version, now.utterance.words[:LONGEST_PINNED], new)
    elif version:
        # What stands around a bare figure still holds: "8080 for the dev server".
        words = new.text if version.typed else version.item.value.replace(old.figure.text, new.text)
        now.succeed(version, words, new if version.typed else None)
        now.taken += [new.text, old.figure.text]


def _is_meant(low: str, figure: Value) -> bool:
    before, after = clause_around(low, figure.start, figure.end)
    if figure.role == "denied" or not is_stated(low, figure.start, figure.end) or has("past", before):
        return False
    counts_on = has("increment", before[-8:] + lowered(figure.text))  # "Two more people."
    return not counts_on and not has("third_party", f"{before} {after}")


def _is_like(new: Value, old: Value) -> bool:
    if {new.kind, old.kind} in ({"id"}, {"id", "number"}):
        return abs(len(new.same) - len(old.same)) < 3
    if (new.kind, old.kind) == ("number", "size"):
        return bool(old.same.strip(ascii_lowercase))
    return fits(new, old) and {new.role, old.role} != {"from", "to"}


def _is_typo(old: Value, new: Value) -> bool:
    return len(new.same) > 4 and SequenceMatcher(None, old.same[:40], new.same[:40]).ratio() > 0.7


def _names(low: str, old: Earlier) -> bool:
    """Whether the words name the figure's key, and not as someone else's."""
    version = old.version
    if not version or version.generic or has("someone_elses", f"{lowered(version.item.key)} "):
        return False
    if has("many", version.name.rpartition(" ")[2]) and not has("mistaken", low):
        return False  # One may well have two orders.
    mentions = [low.partition(word) for word in _key_words(version) if word in low]
    return any(
        not _is_qualified(clause_around(before, len(before), 0)[0]) and not _goes_on(after)
        for before, _, after in mentions
    )


def _key_words(version: Version) -> tuple[str, ...]:
    return () if version.generic else (lowered(version.item.key), *spellings(version.name))


def _key_terms(old: Earlier) -> set[str]:
    return topic(f"{old.version.item.key} {' '.join(spellings(old.version.name))}") if old.version else set()


def _is_qualified(before: str) -> bool:
    """Whether the words before a key make it another's. In Chinese any noun does: "隔壁房租"."""
    return has("someone_elses", before) or (not before[-2:].isascii() and _goes_on(before[-2:]))


def _goes_on(after: str) -> bool:
    """Whether a key only qualifies the next word, as in "the email regex"."""
    word = _NEXT_WORD.match(after)
    return bool(word and topic(without("amendment", word[0])))


def _subject(low: str, figure: Value) -> set[str]:
    """What the figure's clause is about, without the words of correcting."""
    before, after = clause_around(low, figure.start, figure.end)
    return topic(without("requesting", without("amendment", f"{before} {after}")))


def _subject_of(old: Earlier) -> set[str]:
    if old.utterance is None:  # An event is known by any word of its key: "my appointment".
        return _key_terms(old) if old.figure.kind in ("date", "time") else set()
    counted = topic(old.figure.text.lstrip("0123456789")) if old.figure.kind == "count" else set()
    clause = clause_around(lowered(old.utterance.words), old.figure.start, old.figure.end)
    return topic(" ".join(clause)) | counted | {_stem(old.figure)} - {""}


def _stem(figure: Value) -> str:
    """The "jdk" of "jdk17"."""
    letters = figure.same.rstrip("0123456789")
    return letters if figure.kind == "id" and len(figure.same) - len(letters) < 4 else ""


def _age(now: Hearing, old: Earlier) -> int:
    return now.moment.turn - now.talk.turn_of(old.position)
