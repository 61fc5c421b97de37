"""What a model's name tells: its limits and its prices."""

from datetime import UTC, datetime

import pytest
from genai_prices import Usage, calc_price
from talks import response

from contextmode import ContextModeError, Policy, Store, fit


def budget(**settings):
    return fit(["Hi"], policy=Policy(**settings)).budget


def used(model, usage, **settings):
    chat = Store(policy=Policy(**settings)).session("a")
    chat.add(["Hello", response("Hi", model, **usage)])
    return chat.usage()


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-4o", 128_000),
        ("openai/gpt-4o-2024-08-06", 128_000),
        ("openai:gpt-4o", 128_000),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("qwen3-max", 262_144),
        ("qwen-max", 32_768),
        ("dashscope:qwen-max-2025-01-25", 32_768),
        ("qwen-turbo", 131_072),
        ("deepseek-ai/DeepSeek-V3", 65_536),
        ("glm-4-flash", 128_000),
        ("zai/GLM-4.6", 200_000),
    ],
)
def test_a_window_is_found_by_name_whatever_the_gateway(model, window):
    assert budget(model=model) == int(0.85 * window) - 4096


def test_an_unknown_model_needs_a_window_from_the_policy():
    assert budget(model="house-model", context_window=20_000) == 17_000 - 4096
    with pytest.raises(ContextModeError, match=r"'house-model' is not known.*context_window"):
        budget(model="house-model")


@pytest.mark.parametrize(
    "model", ["deepseek-r1:7b", "deepseek-r1:latest", "ollama/deepseek-r1", "DeepSeek-R1-Q4_K_M.gguf"]
)
def test_a_local_model_has_neither_the_window_nor_the_price_of_its_hosted_namesake(model):
    with pytest.raises(ContextModeError, match="local model"):
        budget(model=model)
    assert budget(model=model, budget=100_000) == 100_000
    assert (used(model, {"prompt_tokens": 1000}).cost, used(model, {"prompt_tokens": 1000}).unpriced) == (
        0,
        1,
    )


def test_a_budget_stays_within_an_input_limit_that_is_below_the_window():
    assert budget(model="gpt-5.1") == 0.85 * 272_000
    assert budget(model="gpt-5.1", allocation="strict") == 272_000


def test_a_budget_past_the_input_limit_is_lowered_with_a_warning(caplog):
    assert fit(["Hi"], policy=Policy.preset("agent", model="qwen-max")).budget == 32_768 - 4096
    assert "32,000 tokens goes past the input limit of 'qwen-max', which is 30,720" in caplog.text
    assert budget(model="gpt-5.1", budget=300_000) == 272_000
    assert budget(history_budget=3000, context_window=2048) == 2048 - 512


def test_a_budget_within_the_limit_or_the_policys_own_window_stands(caplog):
    assert budget(model="gpt-4", budget=8192) == 8192
    assert budget(model="claude-sonnet-4-5", budget=500_000, context_window=10**6) == 500_000
    assert not caplog.text


def test_a_long_reply_gets_all_the_room_that_it_asks_for():
    assert 7000 < budget(context_window=32_768, reply_tokens=24_000) <= 32_768 - 24_000
    assert budget(context_window=4096) == budget(context_window=4096, reply_tokens=9000) == 2457


@pytest.mark.parametrize(
    ("usage", "model", "billed"),
    [
        (
            {
                "input_tokens": 10,
                "cache_creation_input_tokens": 9000,
                "cache_creation": {"ephemeral_1h_input_tokens": 8000, "ephemeral_5m_input_tokens": 1000},
                "server_tool_use": {"web_search_requests": 2},
            },
            "claude-opus-5-5",
            Usage(input_tokens=9010, cache_write_tokens=9000, cache_write_1h_tokens=8000, web_searches=2),
        ),
        (
            {"input_tokens": 400_000, "output_tokens": 9},
            "gpt-5.5",
            Usage(input_tokens=400_000, output_tokens=9),
        ),
        *(
            (
                {
                    "prompt_tokens": 100,
                    "completion_tokens": said,
                    "completion_tokens_details": {"reasoning_tokens": 400},
                    "total_tokens": 1000,
                },
                model,
                Usage(input_tokens=100, output_tokens=900),
            )
            for model, said in [("grok-4", 500), ("o3", 900)]
        ),
        (
            {"prompt_tokens": 900, "prompt_tokens_details": {"audio_tokens": 800}},
            "gemini-2.5-flash",
            Usage(input_tokens=900, input_audio_tokens=800),
        ),
        (
            {"input_tokens": 900, "iterations": [{"type": "compaction", "input_tokens": 50_000}]},
            "claude-opus-5-5",
            Usage(input_tokens=50_900),
        ),
    ],
)
def test_a_call_costs_what_the_price_list_says(usage, model, billed):
    assert used(model, usage).cost == pytest.approx(float(calc_price(billed, model).total_price))


@pytest.mark.parametrize(("hour", "dollars"), [(9, 0.27), (20, 0.135)])
def test_a_call_is_priced_at_its_own_hour(monkeypatch, hour, dollars):
    monkeypatch.setattr("contextmode.sessions.scope.now", lambda: datetime(2025, 6, 2, hour, tzinfo=UTC))
    assert used("deepseek-chat", {"prompt_tokens": 10**6}).cost == pytest.approx(dollars)


def test_the_policys_prices_override_the_list():
    million = 10**6
    usage = {"input_tokens": million, "output_tokens": million, "cache_read_input_tokens": million}
    assert used("gpt-4o", usage, prices={"output": 8}).cost == pytest.approx(2.5 + 8 + 1.25)
    assert used("house-model", usage, prices={"input": 1}).cost == pytest.approx(2)
    assert used("house-model", usage).unpriced == 1


@pytest.mark.parametrize("model", ["gpt-4o", "claude-opus-5-5", "gemini-2.5-flash", "gpt-realtime"])
def test_parts_that_exceed_their_whole_are_priced_within_it(model):
    details = {"cached_tokens": 70, "cache_write_tokens": 500, "audio_tokens": 500}
    odd = used(model, {"prompt_tokens": 100, "prompt_tokens_details": details})
    assert 0 < odd.cost < used(model, {"prompt_tokens": 100}).cost
