import json
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from typer.testing import CliRunner

import contextmode
from contextmode.cli import app

EXAMPLE = Path(__file__).parents[2] / "examples" / "support_zh.json"


def run(*arguments, given=""):
    command = [sys.executable, "-m", "contextmode", "fit", *map(str, arguments)]
    return subprocess.run(command, input=given, capture_output=True, encoding="utf-8")


def test_it_prints_the_messages_and_explains_them_apart():
    done = run(EXAMPLE, "--budget", 700, "--ask", "我叫什么？", "--explain")
    messages = [*json.loads(EXAMPLE.read_text(encoding="utf-8")), "我叫什么？"]
    assert json.loads(done.stdout) == contextmode.fit(messages, budget=700).messages
    assert "left out" in done.stderr
    assert "of 700 tokens" in done.stderr


def test_a_message_stays_text_in_the_terminal():
    messages = [{"role": "user", "content": "[red]x[/red] \x1b[2J \x9b1m \ud800"}]
    done = run("-", "--policy", "support", "--explain", given=json.dumps(messages))
    assert json.loads(done.stdout) == messages
    assert not {"\x1b", "\x9b"} & {*done.stdout, *done.stderr}
    assert "[red]x" in done.stderr


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        (["missing.json", "--budget", 100], "", "missing.json: No such file"),
        (["-", "--budget", 100], '{"role": "user", "content": "a"}\n{"role": ', "line 2"),
        ([EXAMPLE, "--budget", 20], "", "Raise the budget"),
        ([EXAMPLE], "", "Give a budget"),
    ],
)
def test_bad_input_ends_with_code_2_and_its_cause(arguments, given, cause):
    done = run(*arguments, given=given)
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
    assert "Traceback" not in done.stderr


def test_a_database_serves_as_knowledge_but_not_as_the_conversation(tmp_path):
    db = tmp_path / "help.db"
    with contextmode.Knowledge(db) as knowledge:
        knowledge.add_texts({"shipping.md": "Norway takes five days."})
    asked = '[{"role": "user", "content": "Norway?"}]'
    assert "five days" in run("-", "--budget", 200, "--knowledge", db, given=asked).stdout
    assert "contextmode inspect" in run(db, "--budget", 200).stderr


@pytest.mark.parametrize("command", [["inspect", "a.json"], ["serve", "--upstream", "http://127.0.0.1/v1"]])
def test_a_command_without_its_extra_says_how_to_install_it(command):
    code = "import sys; sys.modules['starlette'] = None; import contextmode.cli as c; c.main()"
    done = subprocess.run([sys.executable, "-c", code, *command], capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[server]"' in done.stderr


def test_the_version():
    assert CliRunner().invoke(app, ["--version"]).stdout == f"contextmode {version('contextmode')}\n"
