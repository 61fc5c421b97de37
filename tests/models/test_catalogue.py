import pytest

from contextmode import ContextModeError, Policy
from contextmode.models.catalogue import Prices, context_window, prices
from contextmode.text.model_names import binds_thinking


@pytest.mark.parametrize(
    ("model", "window"),
    [
        ("gpt-4o", 128_000),
        ("openai/gpt-4o-2024-08-06", 128_000),
        ("openai:gpt-4o", 128_000),
        ("us.anthropic.claude-haiku-4-5-20251001-v1:0", 200_000),
        ("qwen3-max", 262_144),
    ],
)
def test_a_window_is_found_by_name_whatever_the_gateway(model, window):
    assert context_window(Policy(model=model)) == window


def test_an_unknown_model_needs_a_window_from_the_policy():
    assert context_window(Policy(model="house-model", context_window=9000)) == 9000
    with pytest.raises(ContextModeError, match=r"'house-model' is not known.*context_window"):
        context_window(Policy(model="house-model"))


def test_the_policys_prices_override_the_list():
    assert prices(Policy(model="gpt-4o", prices={"output": 8})) == Prices(2.5, 8, 1.25, 2.5)
    assert prices(Policy(prices={"input": 1})) == Prices(1, 0, 1, 1)
    assert prices(Policy(model="house-model")) is None


def test_claude_binds_thinking_from_the_releases_that_introduced_it():
    assert all(map(binds_thinking, ["claude-opus-5-5", "anthropic/claude-sonnet-5.5", "claude-fable-5-1"]))
    assert not any(map(binds_thinking, ["claude-opus-5", "claude-opus-5-20260601", "claude-opus-4-8", None]))
