import json

import pytest
from talks import response, said, small_talk
from typer.testing import CliRunner

from contextmode import Policy, Store
from contextmode.cli import app

PRICES = {"input": 1.0, "output": 4.0, "cache_read": 0.1, "cache_write": 1.25}


def turn(chat, *, scale=1.0, cached=0):
    chat.add("What about sailing, part 2?")
    prompt = chat.prompt()
    details = {"cached_tokens": cached}
    reported = round(prompt.tokens * scale)
    chat.add(response("Fine.", prompt_tokens=reported, completion_tokens=10, prompt_tokens_details=details))
    return prompt


def long_chat(turns, location=None, **settings):
    chat = Store(location, policy=Policy(**{"prices": PRICES, **settings})).session("a")
    chat.add(small_talk(turns))
    return chat


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 100, "completion_tokens": 5, "prompt_tokens_details": {"cached_tokens": 60}},
        {"prompt_tokens": 100, "completion_tokens": 5, "prompt_cache_hit_tokens": 60},
        {"input_tokens": 100, "output_tokens": 5, "input_tokens_details": {"cached_tokens": 60}},
        {"input_tokens": 40, "output_tokens": 5, "cache_read_input_tokens": 60},
    ],
)
def test_every_providers_usage_is_read(usage):
    chat = Store(policy=Policy(prices=PRICES)).session("a")
    chat.add(["Hello", response("Hi", **usage)])
    used = chat.usage()
    assert (used.calls, used.input_tokens, used.cached_tokens, used.output_tokens) == (1, 100, 60, 5)
    assert used.cost == pytest.approx((40 + 6 + 20) / 1e6)


def test_an_untouched_history_saves_nothing():
    chat = long_chat(60, budget=9000)
    turn(chat), turn(chat)
    assert chat.usage().cost > 0 and chat.usage().saving == 0


def test_the_whole_history_is_priced_with_its_cache():
    chat = long_chat(300, budget=300)
    first, second = turn(chat), turn(chat)
    used = chat.usage(by="turn")
    assert list(used) == [301, 302] and used[302].retrievals > 0
    added = second.full_tokens - first.full_tokens
    assert used[302].full_cost == pytest.approx((first.full_tokens * 0.1 + added * 1.25 + 40) / 1e6)
    assert used[302].cost == pytest.approx((second.tokens + 40) / 1e6)
    assert used[302].saving > 0


def test_a_smaller_prompt_that_misses_the_cache_is_a_loss(tmp_path):
    chat = long_chat(60, tmp_path / "chats.db", budget=1500, mode="window")
    for _ in range(6):
        turn(chat)
    assert chat.usage().input_tokens < chat.usage().full_tokens and chat.usage().saving < 0
    table = CliRunner().invoke(app, ["usage", "--db", str(tmp_path / "chats.db")]).stdout
    assert "LOST $" in table.splitlines()[2] and table.splitlines()[2].startswith("total")


def test_usage_by_session_and_model(tmp_path):
    store = Store(tmp_path / "chats.db")
    for id, model in (("a", "gpt-4o"), ("a", "home-made"), ("b\x1b[2J", "gpt-4o")):
        store.session(id).add(["Hello", response("Hi", model, prompt_tokens=1000, completion_tokens=0)])
    assert store.usage(by="session")["a"].calls == 2
    assert (store.usage(by="model")["gpt-4o"].cost, store.usage().unpriced) == (pytest.approx(0.005), 1)
    command = ["usage", "--db", str(tmp_path / "chats.db")]
    assert "\x1b" not in CliRunner().invoke(app, command).stdout
    report = json.loads(CliRunner().invoke(app, [*command, "a", "--json"]).stdout)
    assert [row["turn"] for row in report["rows"]] == [1, 2] and report["total"]["input_tokens"] == 2000


def test_each_response_of_a_list_counts_in_its_own_turn():
    chat = Store().session("a")
    chat.add(["One", response("1", prompt_tokens=10), "Two", response("2", prompt_tokens=20), "Three"])
    assert {turn: used.input_tokens for turn, used in chat.usage(by="turn").items()} == {1: 10, 2: 20}


def test_a_reply_without_a_prompt_or_usage_is_no_call():
    chat = Store().session("a")
    chat.add(["Hello", said("assistant", "Hi")])
    assert chat.usage().calls == 0


def test_reported_usage_only_lowers_an_estimated_budget_in_steps(tmp_path):
    settings = {"budget": 1000, "mode": "window", "model": "qwen-plus"}
    chat = long_chat(60, tmp_path / "chats.db", **settings)
    assert [turn(chat, scale=scale).budget for scale in (0.7, 1.2, 1.2, 0.5, 1)] == [
        1000,
        1000,
        810,
        810,
        810,
    ]
    assert Store(tmp_path / "chats.db", **settings).session("a").prompt().budget == 810


def test_an_exact_count_or_a_small_prompt_calibrates_nothing():
    for chat in (long_chat(60, budget=1000, mode="window"), long_chat(1, budget=1000, model="qwen-plus")):
        assert [turn(chat, scale=2).budget for _ in range(2)] == [1000, 1000]


@pytest.mark.parametrize(
    ("usage", "budget"),
    [
        ({"iterations": [{"type": "message", "input_tokens": size} for size in (500, 1500)]}, 1000),
        ({"iterations": [{"type": "message", "input_tokens": size} for size in (1050, 950)]}, 900),
        ({"server_tool_use": {"web_search_requests": 1}}, 1000),
        ({"input_tokens": 60_000}, 1000),
    ],
)
def test_only_the_first_step_of_a_providers_tool_loop_calibrates(usage, budget):
    chat = long_chat(60, budget=1000, mode="window", model="claude-opus-5")
    chat.add("What is in the news?")
    chat.prompt()
    chat.add(response("Rain.", **{"input_tokens": 2000} | usage))
    assert turn(chat).budget == budget
