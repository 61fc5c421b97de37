"""The task, the user's words, answers, rules, skills and the plan stay word for word."""

import providers
import pytest
from agent_runs import reads, source, step
from generated import SYSTEM, text_of, whole_text
from talks import said

from contextmode import fit

TASK = "Move the exporter to cents.\n\n  - keep the CSV header\n  - no new dependency"
RULES = "".join(f"- Rule {number}: the ledger owns table {number}.\n" for number in range(20))
SKILL = "# Releasing\n\n1. Tag the commit.\n2. Wait for the build.\n"
OPEN = "Port the rounding to Decimal"


def after(*steps, budget=8000):
    messages = [SYSTEM, TASK, *(m for each in steps for m in each), *reads(45)]
    prompt = fit([*messages, said("assistant", "Read them."), "Go on.", *reads(3)], budget=budget)
    providers.check("chat", prompt.messages)
    return whole_text(prompt)


def turn(words):
    return [said("assistant", "Done."), said("user", words), *reads(1)]


@pytest.mark.parametrize("budget", [4000, 8000, 16_000])
def test_each_stays_word_for_word(budget):
    text = after(
        step("read_file", RULES, path="/repo/AGENTS.md"),
        step("load_skill", SKILL, name="release"),
        step("ask_user", "The second, but never on Fridays.", question="Hourly or nightly?"),
        step("todo", "ok", items=[{"title": OPEN, "state": "pending"}]),
        budget=budget,
    )
    for words in (TASK, RULES, SKILL, "The second, but never on Fridays.", "Hourly or nightly?", OPEN):
        assert words in text


def test_what_the_user_says_in_turning_down_a_call_stays():
    refusal = "The tool use was rejected. The user said:\nleave the tests alone"
    assert "leave the tests alone" in after(step("edit", refusal, path="a.py", old="x", new="y"))


def todos(status, **fields):
    return [{"content": "Read the code", "status": status, **fields}, {"content": OPEN, "status": "pending"}]


@pytest.mark.parametrize(
    "steps",
    [
        [
            step("TodoWrite", "ok", todos=todos("in_progress")),
            step("TodoWrite", "ok", todos=todos("completed")),
        ],
        [
            step(
                "track",
                "ok",
                work=[
                    {"step": "Read the code", "status": "completed"},
                    {"step": OPEN, "status": "in_progress"},
                ],
            )
        ],
        [
            step("todo_write", "ok", todos=todos("pending", id="a")),
            step("todo_write", "ok", merge=True, todos=[{"id": "a", "status": "completed"}]),
        ],
        [step("update_todo_list", "ok", todos=f"[completed] Read the code\n[ ] {OPEN}")],
        [
            step("TaskCreate", "Task #7 created", subject="Read the code"),
            step("TaskCreate", "Task #8 created", subject=OPEN),
            step("TaskUpdate", "ok", taskId="7", status="completed"),
        ],
    ],
)
def test_the_latest_state_of_a_task_list_stays(steps):
    plan = after(*steps).partition("# Plan\n")[2].partition("\n</context>")[0].split("\n")
    assert len(plan) == 2
    assert plan[0].startswith("- [completed]") and plan[0].endswith("Read the code")
    assert plan[1].endswith(OPEN) and "completed" not in plan[1]


def test_a_plan_in_prose_stays():
    assert f"```\n{SKILL}" in after(step("propose", "Approved.", plan=SKILL))


def test_a_list_of_other_things_with_a_status_is_no_plan():
    assert "# Plan" not in after(step("update_orders", "ok", orders=[{"name": "A-1", "status": "pending"}]))


def test_all_that_the_user_typed_stays():
    typed = [f"Also rename the helper number {number}, please." for number in range(30)]
    text = after(*map(turn, typed))
    assert all(f"user: {words}" in text for words in typed)


def test_under_pressure_the_middle_gives_way_first():
    log = "This fails:\n" + "".join(f"  at frame {number} (worker.js)\n" for number in range(2000)) + "Why?"
    typed = [f"Wish {number}: " + "make the report a little tidier, " * 6 for number in range(80)]
    text = after(*map(turn, typed), turn(log))
    assert TASK in text and "This fails:" in text and "Why?" in text and "Wish 79:" in text
    assert "frame 1000 " not in text and "Wish 40:" not in text


def test_rules_that_come_as_a_user_message_in_front_of_the_task_stay():
    messages = [RULES, "Fix the export.", *reads(40), said("assistant", "Done."), "Now add a test."]
    assert RULES in whole_text(fit(messages, budget=4000))


def test_nothing_is_summed_up_from_logs_or_from_a_remark_about_one_step():
    trace = "TypeError: cannot read the total\n    at sum (report.js:4)\n    at main (cli.js:9)"
    text = after(turn("create a branch refactor"), turn(trace))
    assert [
        line for line in text.split("\n") if line.startswith("# ") and line[2:6] in ("Task", "Fact", "Summ")
    ] == []
    assert text.count("at sum (report.js:4)") == 1 and trace in text


@pytest.mark.parametrize(
    "change", ["forget the port, use a unix socket", "forget all that, let's use Decimal"]
)
def test_a_change_of_plan_forgets_nothing_and_code_stays_verbatim(change):
    code = "PORT = 8080\n" + source("serve", 5)
    steps = (
        turn("Use port 8080"),
        turn(change),
        step("read", code, path="app.py"),
        step("edit", "ok", path="app.py", old="serve_4", new="stop"),
    )
    text = after(*steps, budget=16_000)
    assert "[forgotten]" not in text
    assert TASK in text and "PORT = 8080" in text and change in text


def test_a_value_that_the_user_asks_to_forget_is_masked_in_files_too():
    steps = (
        turn("My phone is 415-555-0132."),
        step("write", "ok", path="me.txt", text="phone: 415-555-0132\n"),
    )
    assert "0132" not in after(*steps, turn("Forget my phone number."), budget=16_000)


@pytest.mark.parametrize("budget", [1500, 8000, 9000, 12_000])
def test_no_user_message_follows_a_result_that_outlasts_a_compaction(budget):
    record = step("get_order", {"order_id": "A-1009", "notes": "word " * 300}, order_id="A-1009")
    messages = [SYSTEM, "Audit.", *record]
    for number in range(14):
        messages += [*reads(3), said("assistant", "Done."), said("user", f"Now part {number}.")]
        for history in (messages, [*messages, *reads(4)]):
            roles = [message["role"] for message in fit(history, budget=budget).messages]
            assert "tool user" not in " ".join(roles)
    assert "A-1009" in text_of(fit(messages, budget=budget).messages[1])
