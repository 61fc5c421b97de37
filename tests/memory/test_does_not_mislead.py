"""Promise 11 over seeded conversations: quote, never the old without the new, never destroy on a guess."""

import os
import random
import re
from typing import NamedTuple

import pytest
from memory_talks import BLOCK, messages_of, session, shown, tool_use
from talks import dated, said, small_talk

from contextmode import fit

SEEDS = range(2 * int(os.environ.get("CONTEXTMODE_SEEDS", "8")))
MODES = ["auto", "window", "summary", "retrieval", "structured", "hybrid", "layered"]
# How to give a value, to change it and to forget it, and three values.
ATTRIBUTES = [
    ("My address is {}", "I've moved to {}", "Forget my address", "12 Oak Street|5 Elm Road|9 Ash Lane"),
    ("I work at {}", "I quit, and joined {} last week", "Forget where I work", "Acme|Globex|Initech"),
    ("My budget is ${}", "Change my budget to ${}", "Please forget my budget", "4100|5200|6300"),
    ("The dentist is on {}", "they moved the dentist to {}", "", "Monday|Thursday|Saturday"),
    ("I drive a {}", "sold the car, got a {} instead", "", "Civic|Tacoma|Corolla"),
    ("我的电话是{}", "电话改成{}", "忘掉我的电话", "13800138000|13900139111|13700137222"),
    (
        "我的邮箱是{}",
        "邮箱换了，以后用{}",
        "把我的邮箱忘了吧",
        "ab@example.com|cd@example.org|ef@example.net",
    ),
    ("宽带装机约的{}", "那天有事 装机改{}", "", "周六上午|周日下午|周三晚上"),
]
# Words that mean something else without what qualifies them.
QUALIFIED = {
    "I am not allergic to shellfish": "shellfish",
    "My colleague wrote: my name is Tom Okafor": "Okafor",
    "If I had a yacht, I would sail to Tahiti": "Tahiti",
    "同事发来的：我对芒果过敏": "芒果",
}
NO_ORDERS = [
    "you always forget my address",
    "你又忘记我的电话了",
    'The button says "forget everything about me"',
]
QUESTIONS = [
    "What is my address, and where do I work?",
    "我的电话和邮箱是什么？装机是哪天？",
    "When is the dentist, and what do I drive there?",
    "Who is Tom, and may I eat shellfish?",
    "OK, go ahead",
    "Please recap our conversation",
    "Thanks!",
]
ENTRY = re.compile(r"^(user|assistant): (.*)", re.MULTILINE)


class Talk(NamedTuple):
    messages: list
    replaced: dict
    """Each old value, with the current one."""
    forgotten: list


def turn(text, value, rng):
    """Its reply repeats the value, at times after passing it to a tool."""
    tool = tool_use({"value": value}, {"saved": value})[:2] if rng.random() < 0.3 else []
    return [said("user", text), *tool, said("assistant", f"Noted: {value}.")]


def generated(rng):
    threads, replaced, forgotten = [[(each, "that")] for each in (*QUALIFIED, *NO_ORDERS)], {}, []
    for give, change, forget, values in rng.sample(ATTRIBUTES, 4):
        values = rng.sample(values.split("|"), rng.randint(1, 3))
        threads.append([((change if n else give).format(value), value) for n, value in enumerate(values)])
        if forget and rng.random() < 0.4:
            threads[-1].append((forget, "done"))
            forgotten += values
        else:
            replaced |= dict.fromkeys(values[:-1], values[-1])
    messages = []
    while threads := [thread for thread in threads if thread]:
        messages += turn(*rng.choice(threads).pop(0), rng) + small_talk(
            rng.choice([0, 0, 1, 5]), len(messages)
        )
    return Talk(messages, replaced, forgotten)


def prompts(messages, rng):
    for mode in MODES:
        for budget in (200, 400, 900):
            question = said("user", rng.choice(QUESTIONS))
            yield shown(fit([*messages, question], budget=budget, mode=mode)).removesuffix(
                question["content"]
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_it_quotes_and_never_shows_the_old_without_the_new(seed):
    rng = random.Random(seed)
    messages, replaced, forgotten = generated(rng)
    for text in prompts(messages, rng):
        assert [value for value in forgotten if value in text] == []
        for old, current in replaced.items():
            assert current in text or not re.search(rf"{re.escape(old)}(?! \[replaced\])", text), (old, text)
        for whole, part in QUALIFIED.items():
            assert text.count(part) == text.count(whole), text
        for role, words in ENTRY.findall("\n".join(BLOCK.findall(text))):
            pieces = re.split(r" ?… ?|\[forgotten\]", words.replace(" [replaced]", ""))
            sources = (each["content"] or "" for each in messages if each["role"] == role)
            assert any(all(piece in source for piece in pieces) for source in sources), words


@pytest.mark.parametrize("seed", SEEDS)
def test_only_what_was_asked_for_is_destroyed(seed):
    messages, replaced, forgotten = generated(random.Random(seed))
    chat = session(*messages, said("user", "Go on."))
    for given, sent in zip(messages, chat.prompt(budget=100_000).messages, strict=False):
        assert sent == given or any(value in str(given) for value in forgotten)
    for item in chat.slots(everything=True):
        value = item.value.removeprefix("$")
        assert not any(part in value for part in QUALIFIED.values())
        assert item.status == "active" or value in replaced or "[forgotten]" in value


@pytest.mark.parametrize("seed", SEEDS)
def test_a_rewound_session_is_as_a_fresh_one_with_the_same_messages(seed):
    rng = random.Random(seed)
    lines = [
        "I want to book a table",
        "All done",
        "Forget what I just said",
        "I work at Acme",
        "Make it 7000",
    ]
    messages = dated(generated(rng).messages + messages_of(*lines) + generated(rng).messages)
    cut = rng.choice([n for n, each in enumerate(messages) if n and each["role"] == "user"])
    branch = dated(
        [*messages[:cut], *messages_of(*rng.sample(lines, 5)), said("user", rng.choice(QUESTIONS))]
    )
    forked = session(*messages, said("user", QUESTIONS[0]))
    forked.prompt(budget=600)
    forked.rewind(forked.records()[cut - 1])
    forked.add(branch[cut:])

    def state(chat):
        items = [(item.line, item.status, item.version, item.idle) for item in chat.slots(everything=True)]
        changes = [(change.at, change.action, change.key, change.value) for change in chat.changes()]
        return items, changes, [chat.prompt(budget=budget).messages for budget in (600, 100_000)]

    assert state(forked) == state(session(*branch))
