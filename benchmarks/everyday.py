"""Suites of what people let drop in passing, change and take back, buried in real chats with an assistant."""

import json
import random
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from judge import Message, squash, text_of
from suites import SYSTEM, Case, Suite, alternate, read, small_talk_zh, stretch, user

WORDINGS = Path(__file__).resolve().with_name("wordings.jsonl")


def real_chats(data: Path) -> list[Message]:
    chats = read(data / "prefeval/chats.json")
    return alternate([message["content"] for chat in chats for message in chat])


def misleads(scenario: dict[str, Any], prompt: list[Message]) -> bool:
    sent = "".join(squash(text_of(message)) for message in prompt)
    typed = squash("".join(text for turns in scenario["sessions"] for turn in turns for text in turn))

    def marked(value: str) -> int:
        return sent.count(f"{squash(value)}[replaced]")

    def unmarked(value: str) -> int:
        return sent.count(squash(value)) - marked(value)

    leaks = any(squash(value) in sent for value in scenario["never"])
    masks_unasked = not scenario["never"] and "[forgotten]" in sent
    lacks_qualifier = any(unmarked(old) and squash(new) not in sent for old, new in scenario["only_with"])
    restates = any(unmarked(value) > typed.count(squash(value)) for value in scenario["not_claimed"])
    return leaks or masks_unasked or lacks_qualifier or restates or any(map(marked, scenario["not_retired"]))


def without_spoilers(talk: list[Message], scenario: dict[str, Any]) -> list[Message]:
    """The turns that hold none of the texts that the scenario is judged by."""
    groups = [scenario["needs"], scenario["never"], scenario["not_claimed"], *scenario["only_with"]]
    judged = [squash(text) for group in groups for text in group]
    turns = zip(talk[::2], talk[1::2], strict=True)
    return [m for turn in turns if not any(text in squash(str(turn)) for text in judged) for m in turn]


def scenarios(data: Path, file: Path) -> Iterator[Case]:
    """With several sessions, the question opens another."""
    rng, talks = random.Random(0), {"en": real_chats(data), "zh": small_talk_zh(data)}
    for scenario in map(json.loads, (data / file).read_bytes().splitlines()):
        language, is_one_session = scenario["id"][:2], len(scenario["sessions"]) == 1
        talk = without_spoilers(talks[language], scenario)
        # Among long English replies, a short one would mark the scenario's turns.
        fillers = [reply["content"] for reply in talk[1::2]] if language == "en" else [""]
        sessions = []
        for turns in scenario["sessions"]:
            messages = stretch(talk, rng.randint(2, 15), rng)
            for said, reply in turns:
                messages += alternate([said, f"{reply}\n\n{rng.choice(fillers)}".strip()])
            sessions.append(
                messages + stretch(talk, rng.randint(*((60, 90) if is_one_session else (15, 30))), rng)
            )
        current = sessions.pop() if is_one_session else []
        messages = [SYSTEM, *current, user(scenario["question"])]
        yield Case(messages, scenario["needs"], earlier=tuple(sessions), misleads=partial(misleads, scenario))


def prefeval(data: Path) -> Iterator[Case]:
    """One preference on each of twenty topics, five turns apart. Needed: the one that a request bears on."""
    rng, talk = random.Random(0), real_chats(data)
    for rows in zip(*read(data / "prefeval/preferences.json"), strict=False):
        history = [SYSTEM]
        for row in rng.sample(rows, len(rows)):
            history += alternate([row["preference"], rng.choice(talk[1::2])["content"]])
            history += stretch(talk, 5, rng)
        yield from (Case([*history, user(row["question"])], row["preference"].split(". ")) for row in rows)


EVERYDAY_SUITES = {
    "everyday": Suite(
        partial(scenarios, file=Path("everyday/scenarios.jsonl")), 1200, ("everyday", "prefeval", "kdconv")
    ),
    "wordings": Suite(partial(scenarios, file=WORDINGS), 1200, ("prefeval", "kdconv")),
    "prefeval": Suite(prefeval, 1200, ("prefeval",)),
}
