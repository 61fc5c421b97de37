"""An unmodified client is steered from the policy: rules by tool, and the first messages."""

import providers
import pytest
from agent_runs import reads, step
from generated import SYSTEM, whole_text
from talks import said

from contextmode import BudgetTooSmall, ContextModeError, Policy, fit


def page(number):
    return step(
        "browser_look", f"Page {number} shows ticket T-90{number}1.\n" + "a plain row\n" * 20, tab=number
    )


def prompt(messages, budget=8000, **settings):
    made = fit([SYSTEM, *messages], policy=Policy(budget=budget, **settings))
    providers.check("chat", made.messages)
    return made


@pytest.mark.parametrize("budget", [3000, 8000])
@pytest.mark.parametrize(("rule", "kept"), [(None, []), ("always", [1, 2]), ("latest", [2]), ("never", [])])
def test_a_rule_says_which_of_a_tool_s_results_stay_whole(rule, kept, budget):
    rules = {"browser_*": rule} if rule else {}
    text = whole_text(prompt(["Look.", *page(1), *page(2), *reads(60)], budget, keep_results=rules))
    assert [number for number in (1, 2) if page(number)[1]["content"] in text] == kept
    assert ("T-9011" in text) == (rule in (None, "always"))


def test_a_result_that_is_never_kept_is_seen_once_and_leaves_at_the_next_compaction():
    messages, texts = ["Look.", *reads(12), *page(1)], []
    for _ in range(12):
        texts.append(whole_text(prompt(messages, 3000, keep_results={"browser_look": "never"})))
        messages += reads(1)
    assert "T-9011" in texts[0]
    assert "T-9011" not in texts[-1]
    asked = [*messages, said("assistant", "Done."), "Which ticket did page 1 show earlier?"]
    assert "Page 1 shows" in whole_text(prompt(asked, 3000))
    assert "Page 1 shows" not in whole_text(prompt(asked, 3000, keep_results={"browser_look": "never"}))


def test_a_tool_s_own_name_outranks_a_pattern(tmp_path):
    (tmp_path / "policy.toml").write_text(
        'budget = 8000\n[keep_results]\n"*" = "never"\nbrowser_look = "always"'
    )
    text = whole_text(fit(["Look.", *page(1), *reads(60)], policy=Policy.load(tmp_path / "policy.toml")))
    assert page(1)[1]["content"] in text
    assert "# Files" not in text


def test_results_that_are_always_kept_never_stop_a_conversation():
    pages = [message for number in range(300) for message in page(number)]
    assert prompt(["Look.", *pages], 2000, keep_results={"*": "always"}).tokens <= 2000


@pytest.mark.parametrize("mode", ["auto", "window", "summary"])
@pytest.mark.parametrize("first", [1, 2, 3, 4])
def test_the_first_messages_are_sent_whole_with_the_results_of_their_calls(first, mode):
    opening = [said("user", "An example. " * 30), *page(1), said("assistant", "An answer. " * 30)]
    later = [m for number in range(60) for m in (f"Question {number}? " * 9, said("assistant", "So. " * 30))]
    made = prompt([*opening, *later, "And now?"], 1500, keep_first=first, mode=mode)
    sent = 3 if first == 2 else first
    assert made.origins[1 : sent + 1] == [*range(1, sent + 1)]
    assert made.messages[1]["content"].endswith(opening[0]["content"])
    assert made.messages[2 : sent + 1] == opening[1:sent]


def test_first_messages_that_do_not_fit_are_named_in_the_error():
    with pytest.raises(BudgetTooSmall, match="keep_first"):
        prompt(["word " * 900, said("assistant", "OK."), "Go.", *reads(9)], 600, keep_first=1)


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        ({"keep_results": {"read": "newest"}}, "keep_results.read must be 'always', 'latest' or 'never'"),
        ({"keep_results": {"read": True}}, "keep_results.read must be"),
        ({"keep_results": {"budget": 2000}}, "put it above every"),
        ({"keep_results": {"": "never"}}, "a tool's name"),
        ({"keep_results": ["read"]}, "a table"),
        ({"keep_first": -1}, "whole number of at least 0"),
        ({"keep_first": "2"}, "not the text '2'"),
        ({"output_as_user": "("}, "not a valid regular expression"),
        ({"output_as_user": 1}, "true, false or a regular expression"),
    ],
)
def test_a_bad_value_gets_a_clear_error(settings, error):
    with pytest.raises(ContextModeError, match=error):
        Policy(**settings)
