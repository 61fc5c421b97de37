"""Real agents do 60 scripted steps through the proxy. The upstream refuses any request that is not valid."""

import json
import os
import shutil
import subprocess
from itertools import count, pairwise
from pathlib import Path

import pytest
from proxies import KEY

STEPS = 60
TASK = "Find out why the nightly export drops invoices from Lisbon, and fix it."
RULES = """# Working on the exporter

The service reads invoices from the ledger each night and writes one file for each office.

- Never edit the files under vendor/, and indent with tabs.
- Amounts are whole cents. Dates are local to the office.
- The tests run with `make check`, and take a minute.
- A commit's subject starts with the name of the package.
- Logs hold no customer names.
""" + "\n".join(f"- Module {n} is owned by the billing team and logs to channel {n}." for n in range(25))
DONE = "The export is fixed."


def script(upstream, call, last=None):
    steps = count(1)

    def model(_):
        step = next(steps)
        thought = f"Log {step - 1} shows nothing wrong with the export, so I will read log {step} next."
        return (thought, call(step)) if step < STEPS else (DONE, last)

    upstream.model = model


def log(step):
    return "\n".join(f"step {step} row {row} is fine" for row in range(40))


def run(upstream, folder, *command, **variables):
    """In an empty home. Whatever else the program tried to reach would come to the upstream, and be seen."""
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "OPENAI_API_KEY": KEY, "DO_NOT_TRACK": "1"}
    env |= {"HTTPS_PROXY": upstream.url, "HTTP_PROXY": upstream.url, "NO_PROXY": "127.0.0.1"}
    done = subprocess.run(
        command,
        cwd=folder,
        env=env | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert not upstream.refusals
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
    return done.stdout


def assert_whole(upstream, field):
    """Every request had the tools, the task and the rules, through at least three compactions."""
    assert not upstream.refusals
    assert [seen.method for seen in upstream.seen] == ["POST"] * STEPS
    bodies = [seen.json for seen in upstream.seen]

    def tools(body):
        return body.get("tools") or [item for item in body[field] if item.get("type") == "additional_tools"]

    for step, body in enumerate(bodies):
        sent = json.dumps(body)
        assert tools(body) and tools(body) == tools(bodies[0])
        assert TASK in sent and all(line in sent for line in RULES.splitlines())
        assert not step or f"step {step} row 39 is fine" in json.dumps(body[field][-1])
    compactions = sum(len(later[field]) < len(earlier[field]) for earlier, later in pairwise(bodies))
    print(f"{compactions} compactions")
    assert compactions >= 3


@pytest.fixture
def node_modules():
    modules = os.environ.get("CONTEXTMODE_NODE_MODULES")
    if not (modules and shutil.which("node")):
        pytest.skip("It needs node, and CONTEXTMODE_NODE_MODULES as .ci/node prints it.")
    return modules


def test_google_genai(start, upstream):
    from google import genai

    def read(step: int) -> str:
        """Read a log."""
        return log(step)

    script(upstream, lambda step: ("read", {"step": step}))
    client = genai.Client(api_key=KEY, http_options={"base_url": start("", budget=5000).url})
    config = {"system_instruction": RULES, "tools": [read]}
    config["automatic_function_calling"] = {"maximum_remote_calls": 100}
    chat = client.chats.create(model="gemini-3-flash-preview", config=config)
    parts = [chunk.candidates[0].content.parts[0] for chunk in chat.send_message_stream(TASK)]
    assert "".join(part.text or "" for part in parts).endswith(DONE)
    assert_whole(upstream, "contents")


def test_the_vercel_ai_sdk(start, upstream, node_modules, tmp_path):
    script(upstream, lambda step: ("read", {"step": step}))
    program, url = Path(__file__).with_name("vercel.cjs"), f"{start(budget=5000).url}/v1"
    assert DONE in run(upstream, tmp_path, "node", program, url, KEY, RULES, TASK, NODE_PATH=node_modules)
    assert_whole(upstream, "input")
    assert {"type": "item_reference", "id": f"msg_{STEPS - 1}"} in upstream.seen[-1].json["input"]


CODEX = """
model = "gpt-6-sol"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = { plugins = false, apps = false }
"""


def test_codex(start, upstream, node_modules, tmp_path):
    """This model's tools come as an item of the input, and it calls them from JavaScript."""
    script(
        upstream,
        lambda step: ("exec", f"for (let i = 0; i < 40; i++) text(`step {step} row ${{i}} is fine`);"),
    )
    upstream.accepts = lambda: {"history": upstream.seen[0].json["input"], "extra": ["id"]}
    (home := tmp_path / ".codex").mkdir()
    (home / "config.toml").write_text(CODEX)
    (tmp_path / "AGENTS.md").write_text(RULES)
    codex = Path(node_modules, ".bin", "codex")
    provider = f'name="Context Mode", base_url="{start(budget=18_000).url}/v1", env_key="OPENAI_API_KEY"'
    options = "-c", "model_provider=contextmode", "-c", f"model_providers.contextmode={{{provider}}}"
    assert DONE in run(upstream, tmp_path, codex, *options, "exec", "--skip-git-repo-check", TASK)
    assert_whole(upstream, "input")


def test_mini_swe_agent(start, upstream, tmp_path):
    if not (mini := os.environ.get("CONTEXTMODE_MINI")):
        pytest.skip("It needs CONTEXTMODE_MINI: the path of mini-swe-agent's `mini` command.")
    submit = "bash", {"command": "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"}
    script(upstream, lambda step: ("bash", {"command": f"seq -f 'step {step} row %g is fine' 0 39"}), submit)
    upstream.accepts = lambda: {"extra": ["provider_specific_fields"]}
    settings = {"MSWEA_CONFIGURED": "1", "MSWEA_COST_TRACKING": "ignore_errors"}
    settings |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "OPENAI_BASE_URL": f"{start(budget=6000).url}/v1"}
    options = "--yolo", "--exit-immediately", "--model=openai/gpt-4o", "--cost-limit=0", "--output=run.json"
    run(upstream, tmp_path, mini, *options, f"--task={TASK}\n{RULES}", **settings)
    assert json.loads((tmp_path / "run.json").read_text())["info"]["exit_status"] == "Submitted"
    assert_whole(upstream, "messages")
