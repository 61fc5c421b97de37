"""A system message in mid-conversation stays at its place, in `fit` and in a session."""

import providers
import pytest
from runs import TASK, requests_in, steps
from talks import said, small_talk

from contextmode import BudgetTooSmall, Store, fit

RULES, DATE = said("system", "Be brief."), said("system", "The date is now 4 May.")
BOUND = {"format": "anthropic", "model": "claude-opus-5-5"}
ADDITION = {"type": "tool_addition", "tool": {"type": "tool_reference", "name": "weigh"}}


@pytest.mark.parametrize("format", ["chat", "responses"])
@pytest.mark.parametrize("later", [1, 30])
def test_a_late_one_leaves_the_first_message_alone(format, later):
    history = [RULES, *small_talk(30), DATE, *small_talk(later, first=30), TASK]
    prompt = fit(history, budget=600, format=format)
    providers.check(format, prompt.messages, history=history)
    assert prompt.messages[0] == RULES and DATE in prompt.messages and prompt.tokens <= 600
    origins = [origin for origin in prompt.origins if origin is not None]
    assert origins == sorted(origins) and len(origins) < len(history)


def test_a_late_one_does_not_move_the_cut():
    history = [RULES, TASK, *steps("chat", 40)]
    before = fit(history, budget=4000).messages
    assert fit([*history, DATE], budget=4000).messages == [*before, DATE]


@pytest.mark.parametrize(
    "message",
    [
        DATE,
        {"role": "system", "content": [ADDITION]},
        {"role": "system", "output_config": {"effort": "low"}},
        {"role": "system", "content": [], "output_config": {"effort": "low"}},
    ],
)
def test_claudes_stay_in_the_list_at_every_step(message):
    history, binding = [TASK, message, *steps("anthropic", 25, thinks=True)], providers.Binding()
    for given, reply in requests_in(history):
        prompt = fit(given, system="Be brief.", budget=2000, **BOUND)
        providers.check("anthropic", prompt.messages, history=given)
        binding.check(prompt.messages)
        binding.wrote(reply, prompt.messages)
        assert (
            prompt.system == "Be brief."
            and providers.unmarked(prompt.messages)[1] == providers.unmarked([message])[0]
        )
        assert prompt.messages == given or prompt.full_tokens > 2000


def test_one_for_its_own_turn_goes_with_that_turn():
    history = [TASK]
    for n in range(60):
        history += [
            *steps("anthropic", 1, first=n),
            said("system", f"{n} done.", clear_at="next_user_message"),
        ]
    prompt = fit(history, budget=2000, **BOUND)
    providers.check("anthropic", prompt.messages, history=history)
    assert prompt.messages[-1] == history[-1] and history[3] not in prompt.messages
    assert "it was for its own turn" in prompt.explain()


def test_one_that_is_repeated_on_every_turn_does_not_fill_the_budget():
    history = [m for n in range(200) for m in (DATE, *small_talk(1, first=n))]
    assert DATE in fit([RULES, *history, TASK], budget=500).messages


def test_too_many_different_ones_are_named_in_the_error():
    history = [m for n in range(200) for m in (*small_talk(1, first=n), said("system", f"Rule {n} holds."))]
    with pytest.raises(BudgetTooSmall, match="later system messages"):
        fit([*history, TASK], budget=500)


def test_one_where_claude_refuses_it_moves_behind_the_next_user_message():
    hello, hi = said("user", "Hello"), said("assistant", "Hi")
    assert fit([hello, hi, DATE, TASK], budget=500, **BOUND).messages == [hello, hi, TASK, DATE]


def test_for_a_claude_that_takes_none_it_joins_the_system_prompt():
    prompt = fit([TASK, DATE], budget=500, format="anthropic", model="claude-sonnet-4-5")
    assert (prompt.system, prompt.messages) == (DATE["content"], [TASK])


@pytest.mark.parametrize("format", ["chat", "anthropic", "responses"])
def test_a_session_and_fit_agree_at_every_step(format, tmp_path):
    history = [TASK, *steps(format, 3), DATE, *steps(format, 12, first=3)]
    chat = Store(tmp_path / "a.db", budget=1200).session("a", format=format, system="Be brief.")
    for message in history:
        chat.add(message)
    cold = Store(tmp_path / "a.db", budget=1200).session("a")
    expected = fit(history, system="Be brief.", budget=1200, format=format)
    assert (cold.prompt().messages, cold.prompt().system) == (expected.messages, expected.system)
    assert len(cold.records()) == len(history) - 1


def test_in_a_session_it_belongs_to_its_branch_and_not_to_earlier_prompts():
    chat = Store(budget=500).session("a", system="Be brief.")
    first = chat.add(TASK)
    chat.prompt()
    chat.add([DATE, said("assistant", "Four."), said("system", "Use French."), "Again"])
    assert [message["role"] for message in chat.prompt().messages].count("system") == 3
    assert chat.prompt(at=1).messages == [RULES, TASK]
    chat.rewind(first.id)
    assert chat.prompt().messages == [RULES, TASK, DATE]


def test_adding_one_again_with_its_key_stores_nothing():
    chat = Store(budget=500).session("a")
    chat.add(TASK)
    assert chat.add(DATE, key="k") == chat.add(DATE, key="k")
    assert chat.prompt().messages == [TASK, DATE]
