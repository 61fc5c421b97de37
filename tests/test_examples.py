"""The programs in examples/, run with the official client against a fake provider."""

import json
import runpy
from io import StringIO
from pathlib import Path

import pytest
from proxies import KEY, in_thread, remark
from starlette.responses import JSONResponse
from upstream import Upstream

import contextmode

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def upstream():
    with Upstream().running() as running:
        yield running


@pytest.fixture
def run(upstream, tmp_path, monkeypatch, capsys):
    def run(program, *arguments, typed=(), url=upstream.url):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        monkeypatch.setenv("OPENAI_BASE_URL", f"{url}/v1")
        monkeypatch.setattr("sys.argv", [program, *arguments])
        monkeypatch.setattr("sys.stdin", StringIO("\n".join(typed)))
        runpy.run_path(str(EXAMPLES / program), run_name="__main__")
        return capsys.readouterr().out

    return run


def text(seen):
    return "\n".join(message["content"] or "" for message in seen.json["messages"])


def tokens(seen):
    return contextmode.fit(seen.json["messages"], tools=seen.json.get("tools"), budget=10**6).full_tokens


def calling(name, /, **arguments):
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": "call_1", "type": "function", "function": function}
    return JSONResponse({"choices": [{"message": {"role": "assistant", "tool_calls": [call]}}]})


def test_the_support_bot_quotes_the_faq_and_remembers_only_the_same_customer(run, upstream, tmp_path):
    printed = run("support_bot.py", "wang", "t1", typed=["我的地址是杭州市文三路88号", "退款多久能到账？"])
    assert "三个工作日" not in text(upstream.seen[0])
    assert "三个工作日内原路退回" in text(upstream.seen[1])
    assert "You said: 退款多久能到账？\n  参考：退款多久到账？" in printed

    run("support_bot.py", "wang", "t2", typed=["换的货请寄到我家", "忘掉我的地址", "我住在哪里？"])
    assert "文三路88号" in text(upstream.seen[2])
    assert "文三路" not in text(upstream.seen[4])

    run("support_bot.py", "li", "t3", typed=["我之前问过退款吗？"])
    assert "退款多久能到账" not in text(upstream.seen[5])

    with contextmode.Store(tmp_path / "support.db") as store:
        assert (store.usage().calls, store.usage().unreported) == (6, 0)


def test_the_agent_stays_within_its_budget_and_recalls_what_was_left_out(run, upstream, tmp_path):
    secret = "The spare key is kept under the blue flowerpot."
    for number in range(6):
        lines = [remark(100 * number + line) for line in range(80)]
        lines[40] = lines[40] if number else secret
        (tmp_path / f"{number}.txt").write_text("\n".join(lines))
    upstream.script += [calling("read_file", name=f"{number}.txt") for number in range(7)]
    upstream.script += [calling("recall_history", query="spare key")]

    assert run("agent.py", ".", "How do I get in?") == "You said: the result\n"

    *_, before, after = upstream.seen
    assert secret in text(upstream.seen[1])
    assert secret not in text(before)
    assert before.json["messages"][-1]["content"] == "Error: KeyError('6.txt')"
    assert secret in after.json["messages"][-1]["content"]
    assert all("How do I get in?" in text(seen) and tokens(seen) <= 4000 for seen in upstream.seen)


def test_a_program_that_only_changes_its_base_url_gets_fitted_prompts(run, upstream):
    typed = ["My order number is A-1009.", *map(remark, range(25)), "Which order was it?"]
    with in_thread(f"{upstream.url}/v1", budget=500) as proxy:
        printed = run("base_url.py", typed=typed, url=proxy.url)

    assert printed.splitlines() == [f"You said: {line}" for line in typed]
    assert max(map(tokens, upstream.seen)) <= 500
    assert "A-1009" in text(upstream.seen[-1])
    assert len(upstream.seen[-1].json["messages"]) < len(typed)
