"""`serve --workers`: whichever worker a request reaches, they behave as one proxy."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from proxies import Proxy, as_command, assistant, long_talk, session, user
from typer.testing import CliRunner
from upstream import Upstream, eventually

from contextmode import ContextModeError
from contextmode.cli import app

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the workers are found through /proc")

TOOLS = [{"type": "function", "function": {"name": "mcp__recall_history", "parameters": {"type": "object"}}}]


def workers_of(parent):
    children = Path(f"/proc/{parent}/task/{parent}/children").read_text().split()
    return [int(pid) for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()]


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def one_for_each(proxy):
    """A connection that is made while one worker is stopped belongs to the other."""
    for stopped in workers_of(proxy.process.pid):
        os.kill(stopped, signal.SIGSTOP)
        try:
            client = Proxy(proxy.url)
            client.get("/health")
        finally:
            os.kill(stopped, signal.SIGCONT)
        yield client


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder = tmp_path_factory.mktemp("workers")
    flags = "--workers", 2, "--budget", 1000, "--db", folder / "chats.db", "--mcp"
    with (
        Upstream().running() as upstream,
        as_command(folder / "log", "--upstream", f"{upstream.url}/v1", *flags) as proxy,
    ):
        yield proxy, upstream, folder / "log"


@pytest.fixture
def pair(running):
    one, other = one_for_each(running[0])
    yield one, other, running[1]
    one.close(), other.close()


def recalled(proxy, id, query):
    call = {"name": "recall_history", "arguments": {"conversation": id, "query": query}}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
    return proxy.post("/mcp", json=message, headers={"Accept": "application/json, text/event-stream"}).text


@pytest.mark.parametrize("headers", [{}, session("recalled")])
def test_a_conversations_id_holds_on_every_worker(pair, headers):
    (one, other, upstream), ids = pair, set()
    history = long_talk("A heron stood on the roof.", turns=60)
    for proxy in (one, other, one):
        proxy.ask(history, tools=TOOLS, headers=headers)
        ids.add(re.search(r'conversation=\\"(\w+)', upstream.seen[-1].body.decode())[1])
        history += [assistant(f"You said: {history[-1]['content']}"), user("Thanks.")]
    [id] = ids
    assert "on the roof" in recalled(other, id, "heron")


def test_a_retry_a_reference_and_an_overflow_are_known_to_the_other_worker(pair):
    one, other, upstream = pair
    one.ask("Hello", headers=session("s", new=True))
    other.ask("Hello", headers=session("s", new=True) | {"x-stainless-retry-count": "1"})
    other.ask("More", headers=session("s", new=True))
    assert len(upstream.seen[-1].json["messages"]) == 3
    assert '"s"' in one.get("/inspect/api/sessions").text

    item = one.ask("Hello", format="responses").json()["output"][-1]["id"]
    referring = other.ask(
        [user("Hello"), {"type": "item_reference", "id": item}, user("More")], format="responses"
    )
    assert referring.status_code == 200 and "x-context-uncounted" not in referring.headers

    upstream.window, before = 150, len(upstream.seen)
    try:
        assert [proxy.ask(long_talk(), model="small").status_code for proxy in (one, other)] == [200, 200]
    finally:
        upstream.window = 10**9
    assert len(upstream.seen) - before == 3


def test_any_worker_reports_the_metrics_of_all(pair):
    one, other, _ = pair
    for proxy in (one, other):
        proxy.get("/v1/models")
    line = 'contextmode_requests_total{{route="other",status="200",worker="{}"}} 1.0'
    eventually(lambda: all(line.format(worker) in one.get("/metrics").text for worker in "01"))


def test_a_worker_that_dies_is_replaced_and_none_outlives_the_parent(running):
    proxy, _, log = running
    first, second = workers_of(proxy.process.pid)
    os.kill(first, signal.SIGKILL)
    eventually(lambda: "worker_died" in log.read_text())
    os.kill(second, signal.SIGSTOP)
    try:
        with Proxy(proxy.url) as client:
            assert client.ask("Hello", headers=session("after")).status_code == 200
    finally:
        os.kill(second, signal.SIGCONT)
    workers = workers_of(proxy.process.pid)
    proxy.process.kill()
    eventually(lambda: not any(map(is_running, workers)))


def test_workers_need_a_store_that_they_can_share(upstream):
    error = CliRunner().invoke(app, ["serve", "--upstream", upstream.url, "--workers", "2"]).exception
    assert isinstance(error, ContextModeError) and "--db" in str(error)


def test_what_stops_the_workers_from_starting_is_told_once(upstream, tmp_path):
    (tmp_path / "notes").write_text("notes " * 100)
    flags = ["--upstream", upstream.url, "--port=0", "--workers=2", "--db", tmp_path / "notes"]
    done = subprocess.run(
        [sys.executable, "-m", "contextmode", "serve", *flags], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1) and "not a database" in done.stderr
