"""Long tool runs: what stays, what a stub keeps, and how the rest comes back."""

from itertools import pairwise

import providers
import pytest
from agent_runs import busywork, source, step
from generated import SYSTEM, text_of, whole_text
from talks import said

from contextmode import Policy, fit, recall, recall_tool


@pytest.mark.parametrize("budget", [150, 400, 2000])
def test_the_message_that_opened_the_turn_stays_and_the_prompt_ends_on_the_last_result(budget):
    prompt = fit([SYSTEM, "Audit every module.", *busywork(40)], budget=budget)
    providers.check("chat", prompt.messages)
    assert text_of(prompt.messages[1]).endswith("Audit every module.")
    assert prompt.origins[-1] == 81


def test_a_huge_last_result_is_shortened_inside_and_its_handle_pages_through_the_original():
    report = "".join(f"row {number} is in order\n" for number in range(20_000))
    messages = [SYSTEM, "Read the report.", *step("read", report, path="report.txt")]
    last = text_of(fit(messages, budget=1000).messages[-1])
    assert last.startswith("row 0 is")
    assert "row 19999 is" in last
    assert "#3" in last
    first, second = (recall(messages, "#3", page).partition("\n")[2] for page in (1, 2))
    assert report.startswith(first + second)
    assert "row 17777 is in order" in recall(messages, "row 17777")


def test_a_stub_keeps_the_tool_its_arguments_its_ids_with_their_keys_and_a_handle():
    profile = {"payment_id": "card_8841", "notes": "a long-standing customer " * 80}
    messages = [SYSTEM, "Refund me.", *step("get_user", profile, user_id="kim_204"), *busywork(40)]
    assert "#3 get_user(user_id=kim_204) → payment_id: card_8841" in whole_text(fit(messages, budget=1500))


def test_the_work_done_is_listed():
    messages = [SYSTEM, "Ship it.", *step("send_mail", "Sent.", to="the team"), *busywork(40)]
    assert "send_mail(to=the team) → Sent." in whole_text(fit(messages, budget=8000))


def test_a_file_that_calls_keep_naming_outlasts_a_compaction_in_its_latest_copy():
    messages = [SYSTEM, "Fix the app."]
    for word in ("old", "new"):
        messages += [*step("read", source(word), path="src/app.py"), *busywork(5)]
    messages += [said("assistant", "Read it."), said("user", "Go on."), *busywork(60)]
    prompt = fit(messages, budget=12_000)
    providers.check("chat", prompt.messages)
    assert source("new") in whole_text(prompt)
    assert "old_7" not in whole_text(prompt)


def test_an_older_copy_in_the_window_becomes_a_pointer_at_a_compaction():
    reads = [m for word in ("old", "new") for m in step("read", source(word), path="src/app.py")]
    messages = [SYSTEM, "Fix the app.", *busywork(42), *reads, *busywork(12)]
    policy = Policy(budget=8000, shares={"window": 0.86})
    texts = [whole_text(fit(messages[:end], policy=policy)) for end in range(88, len(messages) + 1, 2)]
    assert "old_7" in texts[0]
    assert any("[An older copy: see #89.]" in text and "old_7" not in text for text in texts)


def test_between_compactions_a_run_only_appends():
    messages = [SYSTEM, "Audit every module.", *busywork(300)]
    prompts = [fit(messages[:end], budget=16_000) for end in range(2, len(messages) + 1, 2)]
    breaks = [b for a, b in pairwise(prompts) if b.messages[: len(a.messages)] != a.messages]
    assert 0 < len(breaks) < 20
    assert all("changes at this turn: compaction" in prompt.explain() for prompt in breaks)


def test_a_large_tool_run_recalls_only_on_a_clear_reference():
    told = said("assistant", "The staging database is called heron-blue. Nobody knows why.")
    history = [SYSTEM, "Hello.", told, "Start.", *busywork(80), said("assistant", "Done.")]
    plain, pointed = "Now migrate the database.", "Which database did you mention earlier?"
    assert text_of(fit([*history, plain], budget=9000).messages[-1]) == plain
    assert "heron-blue" in str(fit([*history, pointed], budget=9000).messages)


def test_recall_masks_what_was_forgotten_and_advises_on_a_bad_query():
    messages = [
        "My phone is 415-555-0132.",
        said("assistant", "Noted: 415-555-0132."),
        "Forget my phone number.",
    ]
    assert "0132" not in recall(messages, "#2") + recall(messages, "phone noted")
    assert "no message #9" in recall(messages, "#9")
    assert "Nothing" in recall(messages, "zeppelin")
    assert "Give a handle" in recall(messages, "")
    assert "last page is 1" in recall(messages, "#1", page=2, policy=Policy(budget=500))


def test_the_recall_tool_has_each_format_s_shape():
    assert recall_tool()["function"]["parameters"] == recall_tool("anthropic")["input_schema"]
    assert recall_tool("responses")["name"] == "recall_history"


def test_long_results_at_a_small_budget_do_not_compact_at_every_step():
    steps = [m for number in range(20) for m in step("read", "word " * 570, page=number)]
    prompts = [fit([SYSTEM, "Read it all.", *steps[:end]], budget=3000) for end in range(12, 41, 2)]
    assert sum(bool(prompt.trace.cache_break) for prompt in prompts) <= len(prompts) // 2 + 1


@pytest.mark.parametrize("page", [1, "1", None])
def test_the_model_s_own_call_does_not_hide_what_it_asks_for(page):
    notes = "The hills change colour.\n" * 80 + "The spare key is under the flowerpot."
    messages = ["How do I get in?", *step("read", notes, title="notes"), *busywork(6)]
    asking = step("recall_history", "", query="spare key")[0]
    assert "flowerpot" in recall([*messages, asking], "spare key", page)
