"""A stub gives the outcome first, and what was done outlasts what was read."""

import pytest
from agent_runs import reads, step
from generated import SYSTEM, whole_text
from talks import said

from contextmode import fit

PYTEST = """platform linux -- Python 3.11.7, pytest-8.3.2, pluggy-1.5.0
tests/test_fee.py ..F
E       assert 1.01 == 1.0
FAILED tests/test_fee.py::test_rounding - assert 1.01 == 1.0
========= 1 failed, 41 passed in 0.52s ========="""
BUDGETS = pytest.mark.parametrize("budget", [2500, 8000])


def after(*steps, budget=8000, files=40):
    return whole_text(
        fit([SYSTEM, "Refund the order.", *(m for s in steps for m in s), *reads(files)], budget=budget)
    )


@BUDGETS
@pytest.mark.parametrize(
    ("result", "stub"),
    [
        ({"refund_id": "re_3Nx81Kq2", "status": "failed"}, "FAILED: status: failed; refund_id: re_3Nx81Kq2"),
        ({"refund_id": "re_3Nx81Kq2", "status": "pending"}, "status: pending; refund_id: re_3Nx81Kq2"),
        ({"error": {"message": "The card has expired."}}, "FAILED: error: The card has expired."),
        ({"ok": False, "reason": "over the limit"}, "FAILED: ok: false; reason: over the limit"),
        ({"error": None, "refund_id": "re_3Nx81Kq2"}, "refund_id: re_3Nx81Kq2"),
        ("Refund failed: the card has expired.", "FAILED: Refund failed: the card has expired."),
        ("退款失败：银行卡已过期", "FAILED: 退款失败：银行卡已过期"),
        ("Refunded with no errors.", "Refunded with no errors."),
        ("Traceback (most recent call last):\n  File \"a.py\"\nKeyError: 'card'", "FAILED: KeyError: 'card'"),
    ],
)
def test_a_stub_says_whether_the_call_failed_and_why(result, stub, budget):
    assert f"#3 refund(order=A-1009) → {stub}\n" in after(
        step("refund", result, order="A-1009"), budget=budget
    )


def test_a_lookup_that_finds_a_failure_has_not_failed():
    text = after(step("get_refund", {"status": "failed"}, order="A-1009"))
    assert "get_refund(order=A-1009) → status: failed" in text


def test_a_result_that_its_message_marks_as_an_error_has_failed():
    def pair(number, name, text, **fields):
        call = {"type": "tool_use", "id": f"t{number}", "name": name, "input": {"page": number}}
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "content": text, **fields}
        return [said("assistant", [call]), said("user", [result])]

    pages = [m for number in range(1, 40) for m in pair(number, "read", "word " * 200)]
    prompt = fit(
        ["Pay.", *pair(0, "pay", "Try later.", is_error=True), *pages], budget=3000, format="anthropic"
    )
    assert "pay(page=0) → FAILED: Try later." in str(prompt.messages)


def test_a_shell_s_exit_code_in_a_field_of_its_own_counts():
    run = {"stdout": "", "stderr": "no space left", "outcome": {"type": "exit", "exit_code": 2}}
    items = [
        {"type": "shell_call", "call_id": "s", "action": {"commands": ["./deploy"]}},
        {"type": "shell_call_output", "call_id": "s", "output": [run]},
    ]
    for number in range(40):
        items.append({"type": "function_call", "call_id": f"c{number}", "name": "read", "arguments": "{}"})
        items.append({"type": "function_call_output", "call_id": f"c{number}", "output": "word " * 200})
    assert "shell(./deploy) → FAILED: no space left" in str(
        fit(["Go.", *items], budget=3000, format="responses").messages
    )


@BUDGETS
@pytest.mark.parametrize("call", [{"command": "pytest -q | tail"}, {"command": "./ci.sh"}, {"suite": "all"}])
def test_the_latest_result_of_the_tests_stays(call, budget):
    text = after(step("run", PYTEST, **call), budget=budget)
    assert "→ FAILED: 1 failed, 41 passed in 0.52s" in text
    assert "test_rounding" in text


def test_a_later_run_replaces_it_and_a_later_edit_is_noted():
    runs = step("run", PYTEST, command="pytest"), step("run", "42 passed in 0.5s", command="pytest")
    assert "run(pytest) → 42 passed in 0.5s\n" in after(*runs)
    assert "FAILED" not in after(*runs)
    assert "42 passed in 0.5s (files have changed since)" in after(
        *runs, step("write", "ok", path="a.py", text="x")
    )


@BUDGETS
def test_side_effects_and_dead_ends_outlast_reads(budget):
    sent = step("send_email", "Sent.", to="the team")
    committed = step("run", "[main 4f2a9c1] Round fees", command="git commit -am 'Round fees'")
    tried = step("run", "1.0", command="python -c 'print(round(1.005, 2))'")
    remark = said(
        "assistant", "round() does NOT work, do not try it again.", tool_calls=reads(1)[0]["tool_calls"]
    )
    text = after(sent, committed, tried, [remark, reads(1)[1]], budget=budget, files=100)
    assert "send_email(to=the team) → Sent." in text
    assert "[main 4f2a9c1] Round fees" in text
    assert "round() does NOT work, do not try it again." in text
    assert "other3.py" not in text


def test_no_value_is_taken_from_code():
    code = 'a.ts:1: format({\na.ts:2:   hour: "2-digit",\na.ts:3: });\na.ts:9: const v = "1.2.3";\n'
    assert "grep(pattern=hour) → 4 lines" in after(step("grep", code, pattern="hour"), files=30)


def test_tests_that_are_left_running_get_their_result_from_the_poll():
    started = step(
        "run", "Wall time: 1 s\nProcess running with session ID 71\nOutput:\n", cmd="go test ./..."
    )
    polled = step(
        "poll", "Wall time: 9 s\nProcess exited with code 1\nOutput:\n--- FAIL: TestFee", session_id=71
    )
    assert "run(go test ./...) → still running" in after(started)
    assert "poll(go test ./...) → FAILED: --- FAIL: TestFee" in after(started, polled)
    assert "still running" not in after(started, polled)
