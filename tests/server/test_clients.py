"""The official clients hold long streamed conversations with tools. The upstream refuses any bad prompt."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import anthropic
import openai
import pytest
from proxies import KEY, assistant, long_talk, remark, session, user

TURNS, BUDGET = 24, 600
SYSTEM = "You are the support agent of a shop."
SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}}
RESULT = json.dumps({"rows": [{"name": f"item {number}", "stock": number} for number in range(12)]})
WAYS = {"stateless": {}, "stored": session("s"), "only new messages": session("s", new=True)}


def chat_client(url, headers):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, default_headers=headers, max_retries=0)
    tools = [{"type": "function", "function": {"name": "find", "parameters": SCHEMA}}]

    def step(messages):
        messages = [{"role": "system", "content": SYSTEM}, *messages]
        with client.chat.completions.stream(model="gpt-4o", messages=messages, tools=tools) as stream:
            reply = stream.get_final_completion().choices[0].message
        if not reply.tool_calls:
            return [assistant(reply.content)], None
        call = reply.tool_calls[0].model_dump(exclude_none=True, exclude={"index"})
        result = {"role": "tool", "tool_call_id": call["id"], "content": RESULT}
        return [assistant(None) | {"tool_calls": [call]}], result

    return step


def anthropic_client(url, headers):
    client = anthropic.Anthropic(base_url=url, api_key=KEY, default_headers=headers, max_retries=0)
    options = {"model": "claude-test", "max_tokens": 2000, "system": SYSTEM}
    options |= {"tools": [{"name": "find", "input_schema": SCHEMA}], "thinking": {"type": "adaptive"}}

    def step(messages):
        with client.messages.stream(messages=messages, **options) as stream:
            blocks = stream.get_final_message().content
        if blocks[-1].type == "text":
            return [assistant(blocks)], None
        return [assistant(blocks)], user(
            [{"type": "tool_result", "tool_use_id": blocks[-1].id, "content": RESULT}]
        )

    return step


def responses_client(url, headers):
    client = openai.OpenAI(base_url=f"{url}/v1", api_key=KEY, default_headers=headers, max_retries=0)
    options = {"model": "gpt-4o", "instructions": SYSTEM, "stream": True}
    options["tools"] = [{"type": "function", "name": "find", "parameters": SCHEMA}]

    def step(items):
        output = list(client.responses.create(input=items, **options))[-1].response.output
        if output[-1].type == "message":
            return output, None
        return output, {"type": "function_call_output", "call_id": output[-1].call_id, "output": RESULT}

    return step


def line(turn):
    if turn in (1, TURNS - 1):
        return "My order number is A-1009." if turn == 1 else "What was my order number?"
    return remark(turn) if turn % 3 else f"Look up shelf {turn}"


def assert_fitted(proxy, upstream):
    last = upstream.seen[-1].body.decode()
    assert "A-1009" in last and SYSTEM in last and "You said: Here is thought 2," not in last
    assert len(upstream.seen) == TURNS + TURNS // 3
    assert 'status="400"' not in proxy.get("/metrics").text


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("client", [chat_client, anthropic_client, responses_client])
def test_a_python_client_holds_a_long_conversation(start, upstream, client, way):
    proxy = start("" if client is anthropic_client else "/v1", budget=BUDGET)
    step, history = client(proxy.url, WAYS[way]), []
    for turn in range(TURNS):
        new = user(line(turn))
        while new:
            history.append(new)
            reply, new = step([new] if way == "only new messages" else history)
            history += reply
    assert_fitted(proxy, upstream)
    assert len(proxy.stored("s")) == (0 if way == "stateless" else len(history))


def test_the_npm_client_holds_a_long_conversation(start, upstream):
    modules = os.environ.get("CONTEXTMODE_NODE_MODULES")
    if not (modules and shutil.which("node")):
        pytest.skip("It needs node, and CONTEXTMODE_NODE_MODULES as .ci/node prints it.")
    proxy = start(budget=BUDGET)
    talk = {"url": f"{proxy.url}/v1", "key": KEY, "system": SYSTEM, "result": RESULT, "schema": SCHEMA}
    done = subprocess.run(
        ["node", Path(__file__).with_name("client.cjs")],
        input=json.dumps(talk | {"lines": [line(turn) for turn in range(TURNS)]}),
        env=os.environ | {"NODE_PATH": modules},
        capture_output=True,
        text=True,
    )
    assert done.stdout.strip() == "You said: What was my order number?", done.stderr
    assert_fitted(proxy, upstream)


def test_a_budget_that_is_too_small_is_each_providers_overflow_error(proxy, upstream):
    messages = long_talk(question=remark(0) * 40)
    with pytest.raises(openai.BadRequestError, match="maximum context length is 400 tokens") as raised:
        chat_client(proxy.url, {})(messages)
    assert raised.value.code == "context_length_exceeded"
    with pytest.raises(anthropic.BadRequestError, match=r"prompt is too long: \d+ tokens > 400 maximum"):
        anthropic_client(proxy.url, {})(messages)
    assert upstream.seen == []
