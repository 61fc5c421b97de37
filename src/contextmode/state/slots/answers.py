"""A bare value in answer to the assistant's "what is your …?"."""

from dataclasses import replace

from contextmode.state.slots.facts import fact
from contextmode.state.slots.hearing import LONGEST_PINNED, SHORT, Hearing
from contextmode.state.slots.items import CONTACT
from contextmode.state.slots.notebook import topic
from contextmode.text.intents import is_pleasantry
from contextmode.text.statements import (
    figures,
    has,
    is_stated,
    lowered,
    name_of,
    needs_met,
    statements,
    without,
)

_LONGEST_NAME = 24


def answer(now: Hearing) -> None:
    words = now.utterance.words
    may_answer = len(words) <= _LONGEST_NAME or (
        len(words) <= LONGEST_PINNED and needs_met("amending", now.low)
    )
    if not may_answer or not has("addressing", lowered(now.reply[-SHORT:])):
        return
    for asked in statements(now.reply[-SHORT:], "questions"):
        if given := _value_for(name_of(asked.key), words):
            start = words.find(given)
            fact(now, replace(asked, value=given, words=words, sentence=words, start=0, value_start=start))
            now.utterance.stated = True
            return


def _value_for(name: str, words: str) -> str | None:
    low = lowered(words)
    if name == "name":
        is_name = has("bare_name", words) and not has("not_name", low) and not is_pleasantry(words)
        return words.rstrip(".。") if is_name else None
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
