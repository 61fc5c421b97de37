"""A bare value in answer to the assistant's "what is your …?"."""

import re
from dataclasses import replace

from contextmode.memory.facts import fact
from contextmode.memory.hearing import LONGEST_PINNED, Hearing
from contextmode.memory.items import CONTACT
from contextmode.memory.notebook import topic
from contextmode.memory.statements import cue, figures, has, is_stated, name_of, without
from contextmode.text.intents import is_pleasantry
from contextmode.text.normalise import lowered

_FIGURE = re.compile(r"[\d@]").search


def answer(now: Hearing) -> None:
    words = now.utterance.words
    may_answer = len(words) <= LONGEST_PINNED and (_FIGURE(words) or _is_name(words))
    for asked in now.put_to_user("questions") if may_answer else ():
        if given := _value_for(name_of(asked.key), words):
            start = words.find(given)
            fact(now, replace(asked, value=given, words=words, sentence=words, start=0, value_start=start))
            now.utterance.stated = True
            return


def _is_name(words: str) -> bool:
    shaped = cue("en" if words.isascii() else "zh", "bare_name").match(words)
    return bool(shaped) and not has("not_name", lowered(words)) and not is_pleasantry(words)


def _value_for(name: str, words: str) -> str | None:
    low = lowered(words)
    if name == "name":
        return words.rstrip(".。") if _is_name(words) else None
    found = [
        each for each in figures(words) if is_stated(low, each.start, each.end) and each.role != "denied"
    ]
    if name in CONTACT:
        found = [each for each in found if each.kind == name and not has("third_party", low)]
    else:
        found = [
            each for each in found if not topic(without("amendment", low[: each.start] + low[each.end :]))
        ]
    return found[0].text if len(found) == 1 else None
