"""Whether a user's message asks to forget, and what it names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import takewhile
from typing import Literal

from contextmode.memory.talk import Kinds, Said, Talk
from contextmode.memory.value_variants import rewritten
from contextmode.memory.values import CONTACT, SECRETS, fits, values_in
from contextmode.text import cues
from contextmode.text.classifier import LABELS, probabilities
from contextmode.text.everyday import topical_terms
from contextmode.text.normalise import lowered
from contextmode.text.requests import asks_to_erase
from contextmode.text.sentences import PHRASE_END, sentences, spans
from contextmode.text.subjects import EVERYTHING, mentions, name_of
from contextmode.text.terms import terms

THRESHOLD, _SURE, _REGRETTED = 0.5, 0.8, 0.15
"""How likely a request must be: any, one in a part of the message, and one that regrets having told."""
_LONGEST, _NEAR = 300, 40  # Characters.

Extent = Literal["named", "last", "several", "all"]


@dataclass(frozen=True)
class Target:
    """What is to be forgotten, in a form that any of the user's sessions can look for."""

    extent: Extent = "named"
    keys: tuple[str, ...] = ()
    """The names of attributes or items."""
    subjects: tuple[str, ...] = ()
    topics: tuple[str, ...] = ()
    """Other things that it names, each in the user's words."""
    values: tuple[str, ...] = ()
    whose: str = ""
    """"mine", "theirs", or nothing if it does not say."""
    words: str = ""
    """All that may hint at what is meant, for when nothing that it names is found."""
    is_reason: bool = False
    """Whether it is the reason for a topic that is meant, and not the topic."""
    is_regretted: bool = False
    """Whether the user wishes that they had not told it."""


def requested(said: Said, talk: Talk) -> Target | None:
    if not asks_to_erase(said.own):
        return None
    text, scores = _judged(said.own)
    extent: Extent = max(("named", "last", "several", "all"), key=scores.__getitem__)
    if scores["request"] < _threshold(text) or _is_complaint(text) or _is_narrated(said.own):
        return None
    target = _target(text, extent)
    if not _is_known(target) and (figures := _figures_meant(text, talk.previous(said))):
        return Target(values=figures)
    if target.keys or target.values:
        return target
    if _takes_back_a_secret(text, talk.previous(said)) and extent != "all":
        return Target("last")
    # A character may well say "forget everything". A real detail is named as such.
    if talk.fiction(said.position) or not _is_plain(text, target, talk.previous(said)):
        return None
    return target


def target_of_key(key: str, values: tuple[str, ...] = ()) -> Target:
    """What the application means by a key."""
    if key == EVERYTHING:
        return Target("all")
    names = [name_of(key), *_groups(lowered(key))] if key else []
    return Target(keys=tuple(names), values=values, whose="mine")


def is_anothers(low: str, start: int, end: int) -> bool:
    """Whether what a span names is someone else's. The nearest possessive decides, and may open the span."""
    before = low[max(0, start - _NEAR) : max(start, low.find(" ", start, end) + 1)]
    return cues.found("voice", "someone_elses", cues.pattern("voice", "first_person").split(before)[-1])


def _is_complaint(text: str) -> bool:
    asking = [each for each in _clauses(text) if asks_to_erase(each)]
    return bool(asking) and all(_is_shown(each, "complaining") for each in asking)


def _is_narrated(own: str) -> bool:
    """Whether a story's telling leads up to it, so that it is a character who speaks."""
    before = " ".join(takewhile(lambda each: not asks_to_erase(each), sentences(own[:_LONGEST])))
    if not before or cues.found("voice", "first_person", before) or _is_shown(own, "memory"):
        return False
    is_staged = _is_shown(before, "staging") and cues.found("voice", "first_person", own)
    return is_staged or Kinds.of(before).scripted >= THRESHOLD


def _figures_meant(text: str, previous: Said | None) -> tuple[str, ...]:
    """In "don't keep that number", the code or long number that the message before gave."""
    asking = " ".join(filter(asks_to_erase, _clauses(text)))
    if not (previous and _is_shown(text, "figure")) or _is_shown(asking, "elsewhere"):
        return ()
    # A plain number may be a draft's, so it takes a further sign.
    is_meant = previous.is_private or _is_shown(text, "told", "memory", "regret", "remembering")
    return tuple(each.text for each in previous.values if fits(each, "") and (is_meant or each.kind == "id"))


def _takes_back_a_secret(text: str, previous: Said | None) -> bool:
    """Right after a password, "scrub that" means it, whatever else is said. A wrong guess costs little."""
    if not (previous and previous.values) or _is_telling([*filter(asks_to_erase, _clauses(text))]):
        return False
    return any(each.name in SECRETS for each in mentions(lowered(previous.own), "attributes"))


def _judged(own: str) -> tuple[str, dict[str, float]]:
    """A short message is judged whole, since a story or a draft around a sentence makes it no request.

    Beside other business of the user's own, a sentence may be sure enough by itself.
    """

    def scored(text: str) -> dict[str, float]:
        return dict(zip(LABELS["forgetting"], probabilities("forgetting", lowered(text)), strict=True))

    whole = scored(own) if len(own) <= _LONGEST else dict.fromkeys(LABELS["forgetting"], 0.0)
    for part in filter(asks_to_erase, sentences(own)) if whole["request"] < THRESHOLD else ():
        target, scores = _target(part, "named"), scored(part)
        if scores["request"] >= _SURE and (target.keys or target.subjects) and _is_of_memory(part):
            return part, scores
    return own, whole


def _threshold(text: str) -> float:
    asking = " ".join(filter(asks_to_erase, _clauses(text)))
    if _is_shown(asking, "from_memory") and mentions(lowered(asking), "attributes"):
        return 0
    if _is_shown(asking, "told") and _is_shown(text, "regret"):
        return _REGRETTED
    is_aside = len(sentences(text)) > 2 and not _is_shown(text, "told", "memory", "regret")
    return _SURE if is_aside else THRESHOLD


def _is_plain(text: str, target: Target, previous: Said | None) -> bool:
    """Whether a request that names no attribute is about memory, and not about a plan, a draft or a story."""
    asking = " ".join(each for each in _clauses(text) if asks_to_erase(each))
    remembers = cues.found("forgetting", "remembering", asking)
    if target.extent == "named":
        is_personal = bool(target.subjects) or (remembers and target.whose == "mine")
        return is_personal or _is_shown(text, "told", "memory", "regret")
    beside = [each for each in _clauses(text) if not asks_to_erase(each) and _topic(lowered(each))]
    if any(not (cues.found("voice", "first_person", each) or _is_shown(each, "regret")) for each in beside):
        return _is_shown(text, "memory", "regret")
    if _is_shown(text, "told", "memory", "regret"):
        return True
    # A bare "delete that" is about memory only where something private has just been said.
    return not beside and (remembers or bool(previous and previous.is_private))


def _is_of_memory(text: str) -> bool:
    return _is_shown(text, "remembering", "told", "memory")


def _is_shown(text: str, *signs: str) -> bool:
    return any(cues.found("forgetting", sign, text) for sign in signs)


def _target(text: str, extent: Extent) -> Target:
    clauses = [each for each in _clauses(text) if not cues.found("forgetting", "keeping", each)]
    asking = [index for index, each in enumerate(clauses) if asks_to_erase(each) or _is_listed(each)]
    own, leading = [clauses[index] for index in asking], clauses[: asking[-1] + 1] if asking else clauses
    # "I pasted my password. Wipe that": the clause that asks has only a pronoun.
    pointing = next((each for each in (own, leading) if _is_telling(each)), clauses)
    named, around = _named(pointing, extent), _named(clauses, extent)
    if extent == "all" and not _is_known(_named(own, extent)):
        return Target(extent)
    if not _is_known(named) and (
        around.keys or (around.subjects and not named.topics and pointing is clauses)
    ):
        named = around
    elif not _is_known(named) and extent != "named":
        named = Target(extent, topics=named.topics if pointing is not clauses else ())
    words = " ".join(map(_hints, leading if pointing is clauses else pointing))
    is_reason, is_regretted = _is_shown(" ".join(pointing), "reason"), _is_shown(text, "regret")
    return replace(named, words=words, is_reason=is_reason, is_regretted=is_regretted)


def _is_listed(clause: str) -> bool:
    """Whether it only names attributes, as after the comma in "forget my name, email and phone"."""
    low = lowered(clause)
    found = mentions(low, "attributes")
    rest = rewritten(low, [(start, end, " ") for _, start, end in found])
    return bool(found) and not re.search(r"[\w?]", cues.pattern("forgetting", "listing").sub("", rest))


def _is_known(target: Target) -> bool:
    return bool(target.keys or target.subjects or target.values)


def _is_telling(clauses: list[str]) -> bool:
    named = _named(clauses, "named")
    return _is_known(named) or bool(named.topics) or _is_shown(" ".join(clauses), "reason")


def _hints(clause: str) -> str:
    """The words that are not those of any request, everyday ones included."""
    unspaced, stems = _request_words("forgetting")
    pieces = re.findall(r"[^\W\d_]+", unspaced.sub(" ", lowered(clause).replace("'", "")))
    return " ".join(each for each in pieces if set(terms(each)) - stems)


def _named(clauses: list[str], extent: Extent) -> Target:
    keys, subjects, topics, values = [], [], [], []
    for piece in (piece for each in clauses for piece in _split("joining", each)):
        low = lowered(piece)
        groups, known = _groups(low), mentions(low, "attributes", "phrases")
        private = [each.name for each in mentions(low, "subjects")]
        keys += groups or [each.name for each in known]
        subjects += [] if groups or known else _narrowest(private)
        values += [each.text for each in values_in(piece) if each.kind in (*CONTACT, "id")]
        if not (groups or known or private) and (words := _topic(low)):
            topics.append(words)
    low = lowered(" ".join(clauses))
    theirs = any(is_anothers(low, start, end) for _, start, end in mentions(low, "attributes", "phrases")[:1])
    whose = "theirs" if theirs else "mine" if cues.found("voice", "first_person", low) else ""
    lists = [
        tuple(dict.fromkeys(each))
        for each in (keys, subjects, [] if keys and extent != "named" else topics, values)
    ]
    return Target("named", lists[0], lists[1], lists[2], lists[3], whose)


def _groups(low: str) -> list[str]:
    return [name for group in mentions(low, "groups") for name in group.name.split(", ")]


def _narrowest(subjects: list[str]) -> list[str]:
    """Of "my health, the diabetes", only the diabetes."""
    return [each for each in subjects if not any(other.startswith(f"{each}.") for other in subjects)]


def _topic(low: str) -> str:
    """The same without everyday words."""
    unspaced, _ = _request_words("everyday")
    return " ".join(each for each in unspaced.sub(" ", _hints(low)).split() if topical_terms(each))


@cache
def _request_words(table: str) -> tuple[re.Pattern[str], frozenset[str]]:
    words = cues.words(table, "words")
    unspaced = sorted((word for word in words if not word.isascii()), key=lambda word: (-len(word), word))
    return re.compile("|".join(unspaced)), frozenset(terms(" ".join(filter(str.isascii, words))))


def _clauses(text: str) -> Iterator[str]:
    for start, end in spans(text, PHRASE_END):
        yield from _split("turning", text[start:end])


def _split(cue: str, text: str) -> list[str]:
    return [piece for piece in cues.pattern("forgetting", cue).split(text) if piece.strip()]
