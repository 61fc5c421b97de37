"""Prompts that differ from the history, as each provider sees them."""

import json
import random
from copy import deepcopy

import providers
import pytest
from conversions import converted
from replays import SETUPS, replayed

from contextmode import Policy, fit
from contextmode.formats import format_named

MARK = {"cache_control": {"type": "ephemeral"}}


def agent_log(seed, turns=4):
    rng, log = random.Random(seed), [{"role": "system", "content": "You run a warehouse."}]
    for turn in range(turns):
        log.append({"role": "user", "content": f"Audit aisle {turn}, as we did for crate CR-{turn}001."})
        for step in range(rng.randint(0, 6)):
            ids = [f"call_{turn}_{step}_{n}" for n in range(rng.choice([1, 1, 3]))]
            function = {
                "name": "scan",
                "arguments": json.dumps({"note": "careful " * rng.choice([1, 1, 150])}),
            }
            calls = [{"id": id, "type": "function", "function": function} for id in ids]
            log.append({"role": "assistant", "content": rng.choice([None, "Scanning."]), "tool_calls": calls})
            for id in ids:
                crates = [
                    {"crate": f"CR-{rng.randrange(9999)}", "state": "sealed"}
                    for _ in range(rng.choice([0, 5, 90]))
                ]
                log.append({"role": "tool", "tool_call_id": id, "content": json.dumps(crates)})
        log.append({"role": "assistant", "content": f"Aisle {turn} is in order."})
    return log


@pytest.mark.parametrize("setup", SETUPS)
@pytest.mark.parametrize("budget", [700, 1500, 9000])
def test_every_step_of_a_run_is_valid(setup, budget):
    verdicts = {verdict for seed in range(3) for _, verdict in replayed(setup, agent_log(seed), budget)}
    assert verdicts == {"valid"}


def test_the_strict_provider_refuses_what_a_provider_would():
    for format in ("chat", "anthropic", "responses"):
        _, messages = converted(format, agent_log(0)[1:])
        providers.check(format, messages)
        first_result = [providers.role_of(message) for message in messages].index("tool")
        for broken in (messages[:first_result], messages[1:], [messages[0] | {"priority": "high"}]):
            with pytest.raises(providers.Refused):
                providers.check(format, broken)


def chat(format, **options):
    talk = [("user", "My locker code is 4471."), ("assistant", "Noted.")]
    talk += [(role, f"Shelf {n} was dusted. " * 12) for n in range(30) for role in ("user", "assistant")]
    messages = [
        {"role": role, "content": text} for role, text in [*talk, ("user", "What is my locker code?")]
    ]
    return fit(messages, format=format, **{"budget": 1500, "context": "Lockers are open."} | options).messages


@pytest.mark.parametrize(
    ("format", "model", "key"),
    [
        ("anthropic", "claude-sonnet-4-5", "cache_control"),
        ("chat", "anthropic/claude-sonnet-4.5", "cache_control"),
        ("chat", "gpt-5.6", "prompt_cache_breakpoint"),
    ],
)
def test_a_mark_stands_just_before_what_changes_each_turn(format, model, key):
    messages = chat(format, model=model)
    providers.check(format, messages, extra=[key])
    assert key in messages[-2]["content"][-1]
    assert providers.marks(messages) == 1


def test_a_responses_breakpoint_goes_on_the_last_input_before_the_turn():
    messages = chat("responses", model="gpt-6-sol")
    assert messages[-3]["content"][-1]["prompt_cache_breakpoint"] == {"mode": "explicit"}


def test_no_mark_is_added_where_none_is_needed_or_wanted():
    assert not providers.marks(chat("chat", model="gpt-4o"))
    assert not providers.marks(chat("anthropic", policy=Policy(cache_marks=False)))


def test_marks_on_the_system_prompt_and_tools_count_towards_the_limit():
    system = [{"type": "text", "text": f"Rule {n}."} | MARK for n in range(3)]
    tools = [{"name": "scan", "input_schema": {"type": "object"}} | MARK]
    assert not providers.marks(chat("anthropic", system=system, tools=tools))


def test_a_mark_in_front_of_the_callers_long_lived_one_is_long_lived_too():
    hour = {"cache_control": {"type": "ephemeral", "ttl": "1h"}}
    _, messages = converted("anthropic", agent_log(0)[1:])
    messages[-1]["content"][-1] |= hour
    before = deepcopy(messages)

    sent = format_named("anthropic").finished(messages, fresh=0, stable=1, policy=Policy())

    assert sent[0]["content"][0]["cache_control"] == hour["cache_control"]
    assert sent[1:] == before[1:]
    assert messages == before


def test_a_result_in_many_blocks_is_shortened_as_one_and_keeps_its_mark_and_status():
    _, messages = converted("anthropic", agent_log(0)[1:4], thinks=lambda first: True)
    blocks = [{"type": "text", "text": f"Crate {n} is sealed."} for n in range(2000)]
    messages[2]["content"][0] |= {"content": blocks, "is_error": True} | MARK

    prompt = fit(messages, budget=900, format="anthropic")

    result = prompt.messages[2]["content"][0]
    assert "cut #3" in result["content"][0]["text"]
    assert (result["is_error"], result["cache_control"]) == (True, MARK["cache_control"])


def test_a_shells_output_is_shortened_in_its_own_shape():
    run = {"stdout": "compiled a module\n" * 5000, "stderr": "", "outcome": {"type": "exit", "exit_code": 0}}
    items = [
        {"role": "user", "content": "Build it."},
        {"type": "shell_call", "call_id": "a", "action": {"commands": ["make"]}},
        {"type": "shell_call_output", "call_id": "a", "output": [run]},
    ]
    sent = fit(items, budget=300, format="responses").messages
    providers.check("responses", sent)
    assert "lines cut #3" in sent[-1]["output"][0]["stdout"]


@pytest.mark.parametrize("format", ["chat", "anthropic", "responses"])
def test_an_edit_that_knows_nothing_of_json_leaves_valid_arguments(format):
    function = {"name": "dial", "arguments": '{"phone": 4471}'}
    call = {"role": "assistant", "tool_calls": [{"id": "a", "type": "function", "function": function}]}
    shape, message = format_named(format), converted(format, [call])[1][-1]

    [masked] = shape.view(shape.edited(message, lambda _, text: text.replace("4471", "[forgotten]"))).calls

    assert "[forgotten]" in json.loads(masked.arguments)["invalid_json"]


LONG = "Crate after crate was found sealed.\n" * 3000


@pytest.mark.parametrize(
    ("format", "reply"),
    [
        (
            "responses",
            [
                {
                    "type": "mcp_call",
                    "id": "m",
                    "name": "scan",
                    "server_label": "s",
                    "arguments": "{}",
                    "output": LONG,
                }
            ],
        ),
        (
            "responses",
            [
                {
                    "type": "apply_patch_call",
                    "call_id": "a",
                    "status": "completed",
                    "operation": {"type": "create_file", "path": "a", "diff": LONG},
                },
                {"type": "apply_patch_call_output", "call_id": "a", "status": "completed"},
            ],
        ),
        (
            "anthropic",
            [
                {
                    "role": "assistant",
                    "content": [{"type": "tool_use", "id": "a", "name": "scan", "input": {}}],
                },
                {
                    "role": "user",
                    "content": [
                        {
                            "type": "tool_result",
                            "tool_use_id": "a",
                            "content": [
                                {
                                    "type": "document",
                                    "source": {"type": "text", "media_type": "text/plain", "data": LONG},
                                }
                            ],
                        }
                    ],
                },
            ],
        ),
    ],
)
def test_long_text_in_any_kind_of_block_is_shortened_inside(format, reply):
    sent = fit(["Audit aisle 1.", *reply], budget=400, format=format).messages
    providers.check(format, sent)
    assert "lines cut #" in json.dumps(sent)
