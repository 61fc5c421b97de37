"""The current value wins: through `fit`, over generated conversations, in every mode."""

import json
import random
import re

import pytest
from slot_talks import Heard, messages_of
from talks import said, small_talk

import contextmode
from contextmode.policy import MODES

# How to give a value, to correct it and to forget it, and three values.
ATTRIBUTES = [
    (
        "My address is {}",
        "I've moved to {}",
        "Forget my address",
        ["12 Oak Street", "5 Elm Road", "9 Ash Lane"],
    ),
    ("I work at {}", "I now work at {}", "Forget where I work", ["Acme", "Globex", "Initech"]),
    ("My budget is ${}", "Change my budget to ${}", "Please forget my budget", ["4100", "5200", "6300"]),
    ("我的电话是{}", "电话改成{}", "忘掉我的电话", ["13800138000", "13900139111", "13700137222"]),
    (
        "我的邮箱是{}",
        "我的新邮箱是{}",
        "把我的邮箱忘了吧",
        ["ab@example.com", "cd@example.org", "ef@example.net"],
    ),
]
QUESTIONS = [
    "What is my address, and where do I work?",
    "我的电话和邮箱是什么？",
    "OK, go ahead",
    "Recap my budget",
]


def echoed(text, value, number, rng):
    """A turn whose reply repeats the value, at times after passing it to a tool."""
    turn = [said("user", text)]
    if rng.random() < 0.4:
        function = {"name": "save", "arguments": json.dumps({"value": value})}
        call = {"id": f"c{number}", "type": "function", "function": function}
        turn += [said("assistant", None, tool_calls=[call])]
        turn += [said("tool", json.dumps({"saved": value}), tool_call_id=call["id"])]
    return [*turn, said("assistant", f"Noted: {value}.")]


def generated(rng):
    """Messages, each replaced value with its current one, and the forgotten values."""
    threads, replaced, forgotten = [], {}, []
    for give, correct, forget, values in rng.sample(ATTRIBUTES, 3):
        values = rng.sample(values, rng.randint(1, 3))
        threads.append([((correct if n else give).format(value), value) for n, value in enumerate(values)])
        if rng.random() < 0.4:
            threads[-1].append((forget, "done"))
            forgotten += values
        else:
            replaced |= dict.fromkeys(values[:-1], values[-1])
    messages = []
    while threads := [thread for thread in threads if thread]:
        messages += echoed(*rng.choice(threads).pop(0), len(messages), rng)
        messages += small_talk(rng.choice([0, 1, 6]), len(messages))
    return [*messages, said("user", rng.choice(QUESTIONS))], replaced, forgotten


def parts(prompt):
    """The quoted blocks, and the rest."""
    text = "\n".join(f"{each['content']} {each.get('tool_calls', '')}" for each in prompt.messages)
    block = re.compile("<context>.*?</context>", re.DOTALL)
    return "\n".join(block.findall(text)), block.sub("", text)


@pytest.mark.parametrize("seed", range(25))
def test_replaced_values_are_marked_and_forgotten_ones_masked(seed):
    messages, replaced, forgotten = generated(random.Random(seed))
    for mode in MODES:
        for budget in (10_000,) if mode == "full" else (150, 300, 600, 1200, 10_000):
            quoted, window = parts(contextmode.fit(messages, budget=budget, mode=mode))
            for value in forgotten:
                assert value not in quoted + window, (mode, budget)
            for old, current in replaced.items():
                if re.search(rf"{re.escape(old)}(?! \[replaced\])", quoted):
                    assert current in window, (mode, budget, old)


@pytest.mark.parametrize("seed", range(15))
def test_truncating_undoes_exactly(seed):
    rng = random.Random(seed)
    lines = [
        "Book a table on Friday",
        "Make it Sunday",
        "All done",
        "Forget what I just said",
        "I work at Acme",
    ]
    messages = generated(rng)[0] + messages_of(*rng.sample(lines, 5)) + generated(rng)[0]
    cut = rng.randrange(len(messages))
    forked, fresh = Heard(*messages), Heard(*messages[:cut])
    forked.slots.truncate(cut)
    forked.texts, forked.time = forked.texts[:cut], fresh.time
    rng.shuffle(lines)

    def state(heard):
        slots = heard.say(*lines).slots
        past = [(slots.items(at), slots.task_messages(at)) for at in range(0, heard.at, 7)]
        return past, slots.versions(heard.at), slots.changes(), slots.forgettings(), heard.quoted

    assert state(forked) == state(fresh)


@pytest.mark.parametrize(
    ("lines", "question", "shown", "old"),
    [
        (["我想买个笔记本，预算5000", "预算改成 8000"], "推荐哪一款？", ["8000"], ["5000"]),
        (["北京明天的天气", "那后天呢", "算了，换成上海"], "要带伞吗？", ["上海", "后天"], ["北京", "明天"]),
        (["Book a table on Thursday", "actually make it Friday"], "OK, go ahead", ["Friday"], ["Thursday"]),
        (
            ["I work at Acme", "I now work at Globex", "I joined Initech"],
            "Where do I work?",
            ["Initech"],
            ["Acme"],
        ),
    ],
)
@pytest.mark.parametrize("mode", ["auto", "structured", "hybrid"])
def test_the_current_value_is_in_the_prompt_thirty_turns_later(lines, question, shown, old, mode):
    messages = [*messages_of(*lines), *small_talk(30), said("user", question)]
    quoted, _ = parts(contextmode.fit(messages, budget=500, mode=mode))
    assert all(re.search(rf"{value}(?! \[replaced\])", quoted) for value in shown)
    assert all(quoted.count(value) == quoted.count(f"{value} [replaced]") for value in old)


def test_our_own_block_coming_back_in_the_history_multiplies_nothing():
    messages = [*messages_of("My order number is A-1009"), *small_talk(30), said("user", "Which order?")]
    block = contextmode.fit(messages, budget=400, mode="structured").messages[0]["content"]
    assert "order number: A-1009" in block
    assert Heard("Hello", block).lines == []
    assert Heard(*messages, block, block).lines == ["order number: A-1009"]


@pytest.mark.parametrize(
    "piece", ["a", "1", " ", "[", '"', "my ", "不", "\0\ud800", "，", "forget my address. "]
)
def test_hostile_sizes_are_read_marked_and_masked(piece):
    text = piece * (1_000_000 // len(piece))
    heard = Heard("My budget is 1111", "Make it 2222", "My name is Aaa", "Forget my name", text)
    assert heard.quote(9, text) == text
    assert heard.lines == ["budget: 2222"]
