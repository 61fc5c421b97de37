"""The block that the manual shows is what this run gets."""

from pathlib import Path

from agent_runs import step
from generated import SYSTEM, text_of
from talks import said

from contextmode import fit

SOURCE = "from decimal import Decimal\n\n\ndef refund(paid, fee):\n    return round(paid - fee, 2)\n"
TODOS = [
    {"content": "Use Decimal in refund()", "status": "completed"},
    {"content": "Round half up", "status": "in_progress"},
    {"content": "Retry the refund of order 1182", "status": "pending"},
]
TESTS = "FAILED tests/test_pay.py::test_half_cent - assert 2.66 == 2.67\n1 failed, 41 passed in 0.52s"


def test_the_manual_shows_a_real_block():
    old, new = "round(paid - fee, 2)", '(paid - fee).quantize(Decimal("0.01"))'
    messages = [
        SYSTEM,
        "Refunds are a cent short. Fix it, and do not change the tests.",
        *step("read_file", SOURCE, path="shop/pay.py"),
        said("assistant", "Adding 0.005 before round() does not work for negative amounts."),
        "Then use Decimal. No new dependencies.",
        *step("edit_file", "Edited.", path="shop/pay.py", old=old, new=new),
        *step("create_refund", {"id": "re_3Nx81Kq2", "status": "failed"}, order="1182"),
        *step("write_todos", "Saved.", todos=TODOS),
        *step("shell", TESTS, command="pytest -q"),
        *step("shell", "a line of the change log\n" * 450, command="git log"),
        *step("shell", "a line of the change log\n" * 450, command="git log"),
        *step("shell", "a line of the change log\n" * 450, command="git log"),
        *step("shell", "M shop/pay.py", command="git status -s"),
        *step("shell", "main", command="git branch"),
    ]
    shown = text_of(fit(messages, budget=8000).messages[1])
    assert f"````text\n{shown}\n````" in (Path(__file__).parents[2] / "docs/agents.md").read_text(), shown
