import json
import random

import providers
import pytest
from conversions import converted

from contextmode import Policy, fit
from contextmode.formats.repair import NO_REPLY, NO_RESULT

FORMATS = ["chat", "anthropic", "responses"]
ASK = {"role": "user", "content": "Where are my orders?"}
EMPTY = {"role": "assistant", "content": ""}
AGAIN = {"role": "user", "content": "Hello?"}


def calls(*ids, arguments="{}"):
    made = [
        {"id": id, "type": "function", "function": {"name": "track", "arguments": arguments}} for id in ids
    ]
    return {"role": "assistant", "content": None, "tool_calls": made}


def result(id, text="In Leeds."):
    return {"role": "tool", "tool_call_id": id, "content": text}


def mended(format, messages):
    prompt = fit(messages, format=format, policy=Policy(budget=10_000, cache_marks=False))
    runs = [EMPTY, EMPTY] if format == "anthropic" else []  # Its API joins a run of replies itself.
    providers.check(format, prompt.messages, history=[*messages, *runs])
    return prompt


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("log", "note", "kept", "gone"),
    [
        (
            [ASK, calls("a"), result("a"), result("b", "Stray.")],
            "a result with no call",
            "In Leeds.",
            "Stray.",
        ),
        ([ASK, calls("a"), result("a"), result("a", "Twice.")], "a second result", "In Leeds.", "Twice."),
        ([ASK, calls("a", "b"), result("b")], "a placeholder was added", NO_RESULT, "Called"),
        ([ASK, calls("a", "b"), AGAIN], "became a note", "[Called track; no result came.]", NO_RESULT),
        ([ASK, EMPTY, AGAIN], "left out", "Where are my orders?", "assistant"),
        ([ASK, calls("a"), result("a"), EMPTY, AGAIN], "an empty reply became a note", NO_REPLY, NO_RESULT),
    ],
)
def test_a_broken_history_is_repaired_and_the_repair_is_explained(format, log, note, kept, gone):
    prompt = mended(format, converted(format, log)[1])
    assert note in prompt.explain()
    assert kept in json.dumps(prompt.messages)
    assert gone not in json.dumps(prompt.messages)


@pytest.mark.parametrize("format", FORMATS)
def test_an_id_that_is_used_again_is_paired_by_position(format):
    _, messages = converted(format, [ASK, calls("a"), result("a"), calls("a", "a"), result("a"), result("a")])
    assert mended(format, messages).messages == messages


@pytest.mark.parametrize(
    ("given", "sent"),
    [("", {}), ('{"order": "A-', {"invalid_json": '{"order": "A-'}), ("NaN", {"invalid_json": "NaN"})],
)
def test_arguments_become_valid_json(given, sent):
    prompt = mended("chat", [ASK, calls("a", arguments=given), result("a")])
    assert json.loads(prompt.messages[1]["tool_calls"][0]["function"]["arguments"]) == sent


def test_anthropics_results_are_gathered_into_one_message_in_front_of_its_text():
    _, (ask, reply, results) = converted("anthropic", [ASK, calls("a", "b"), result("a"), result("b")])
    first, second = results["content"]
    words, blank = {"type": "text", "text": "Hurry."}, {"type": "text", "text": " "}
    split = [{"role": "user", "content": [words, blank, first]}, {"role": "user", "content": [second]}]

    assert mended("anthropic", [ask, reply, *split]).messages[2:] == [
        {"role": "user", "content": [first, second, words]}
    ]


@pytest.mark.parametrize(
    "call",
    [
        {"type": "custom_tool_call", "name": "sql", "input": "SELECT 1"},
        {"type": "shell_call", "action": {"commands": ["ls"]}},
        {
            "type": "apply_patch_call",
            "status": "completed",
            "operation": {"type": "delete_file", "path": "a"},
        },
        {"type": "computer_call", "id": "cu", "status": "completed", "pending_safety_checks": []},
    ],
)
def test_each_kind_of_responses_call_gets_a_placeholder_of_its_own_kind(call):
    assert (
        mended("responses", [ASK, call | {"call_id": "a"}]).messages[-1]["type"] == f"{call['type']}_output"
    )


@pytest.mark.parametrize("format", FORMATS)
def test_a_history_with_messages_lost_or_doubled_at_random_becomes_valid(format):
    said = {"role": "assistant", "content": "Both are in Leeds."}
    _, whole = converted(
        format, [ASK, calls("a", "b"), result("a"), result("b"), calls("c"), result("c"), said] * 2
    )
    for seed in range(150):
        rng = random.Random(seed)
        messages = [ASK, *(m for m in whole[1:] for _ in range(rng.choice([0, 1, 1, 1, 2]))), AGAIN]
        assert "Hello?" in json.dumps(mended(format, messages).messages[-1])
