"""The benchmark scripts, run as their users run them, on a small invented conversation."""

import json
import os
import re
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from agent_runs import busywork, source, step

ROOT = Path(__file__).parents[2]
judged = pytest.mark.skipif(not find_spec("rs_bpe"), reason="needs the benchmarks dependency group")


def run(script, *arguments):
    command = [sys.executable, ROOT / "benchmarks" / script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | {"TEST_KEY": "secret"})


@pytest.fixture
def data(tmp_path):
    texts = ["I adopted two parrots.", "Lovely!", "I moved to Lisbon.", "Nice."]
    texts += [f"Cloud number {number} drifts past the window." for number in range(100)]
    turns = [
        {"speaker": ("Ana", "Ben")[number % 2], "dia_id": f"D1:{number}", "text": text}
        for number, text in enumerate(texts)
    ]
    talk = {"speaker_a": "Ana", "session_1": turns, "session_1_date_time": "1:56 pm on 8 May, 2023"}
    asked = [
        {"question": "What did Ana adopt?", "answer": "two parrots", "evidence": ["D1:0"], "category": 1},
        {"question": "Where did Ana move?", "answer": "Lisbon", "evidence": ["D1:2"], "category": 1},
    ]
    (tmp_path / "locomo").mkdir()
    (tmp_path / "locomo/locomo10.json").write_text(json.dumps([{"conversation": talk, "qa": asked}]))
    return tmp_path


class Model(BaseHTTPRequestHandler):
    """It answers "a parrot" if it is shown one, and as a grader accepts only that for the parrots."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append(body)
        seen = json.dumps(body["messages"])
        if body["model"] == "grader":
            text = "**Yes**" if "two parrots" in seen and "a parrot" in seen else "No."
        else:
            text = "<think>Hm.</think>a parrot" if "parrots" in seen and "adopt?" in seen else "No idea."
        self.send_response(200 if self.headers["authorization"] == "Bearer secret" else 401)
        self.end_headers()
        self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with HTTPServer(("127.0.0.1", 0), Model) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@judged
@pytest.mark.parametrize(("mode", "held"), [("auto", "1.000"), ("window", "0.000")])
def test_held_is_measured_in_the_mode_asked_for(data, mode, held):
    done = run("held.py", "locomo", "--data", data, "--budget", 300, "--mode", mode)
    assert re.search(rf"cases +2  held {held} .* faults 0", done.stdout), done.stderr


@judged
def test_answers_are_scored_by_overlap_and_by_a_grader(data, model):
    done = run(
        *("answers.py", "--data", data, "--url", model.url, "--model", "reader", "--grader", "grader"),
        *("--key-variable", "TEST_KEY", "--budget", 300, "--using", "product", "full"),
    )
    assert done.stdout.count("questions    2  F1 0.333  right 0.500") == 2, done.stderr
    assert model.requests[-2]["messages"][1]["content"] == "[2023-05-08] I adopted two parrots."


@judged
def test_a_refusing_endpoint_gives_no_figure(data, model):
    done = run("answers.py", "--data", data, "--url", model.url, "--model", "reader")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith("The endpoint of 'reader' answered 401.")


def test_missing_data_is_named_before_anything_runs(data):
    done = run("", "sessions", "formats", "--data", data)
    assert (done.returncode, done.stdout) == (1, "")
    assert f"Missing or empty in {data}: tau, coding." in done.stderr


def test_one_command_runs_every_script_that_the_docs_name():
    docs = "".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
    named = set(re.findall(r"python benchmarks/(\w+\.py)", docs)) - {
        "answers.py",
        "estimates.py",
        "ratios.py",
    }  # They need models, or another tree.
    assert named <= set(re.findall(r"\w+\.py", (ROOT / "benchmarks/__main__.py").read_text()))


@judged
def test_the_agents_suites_report_what_is_held_and_misleading_and_the_bill(tmp_path):
    def edit(old, new):
        return step("edit", "Done.", path="fee.py", old_string=old, new_string=new)

    task = {"role": "user", "content": "Give every fee a name of its own."}
    first, second = "def the_long_named_fee_3():", "def the_long_named_fee_4():"
    log = [task, *step("read", source("the_long_named_fee", 9), path="fee.py")]
    log += [*edit(first, "def the_fee_for_late_parcels():"), *busywork(125), *edit(second, "def other():")]
    talk = [{"role": "assistant", "content": "```bash\nls\n```"}]
    talk += [{"role": "user", "content": f"<output>\n{source('listed', 200)}</output>"}]
    for folder, messages in (("agents", log), ("observed", [task, *talk * 12])):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "run.json").write_text(json.dumps(messages))
    lines = run("held.py", "edits", "standing", "observed", "--data", tmp_path).stdout.splitlines()
    assert [bool(re.search(r"held 1\.000.*faults 0$", line)) for line in lines] == [True] * 3
    assert re.search(r"misled 0\.000.*billed [1-9]", lines[0])
