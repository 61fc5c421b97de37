import asyncio
import json
import re
from itertools import pairwise

import pytest

pytest.importorskip("langchain_anthropic", reason="needs the `integrations` dependency group")

import httpx2
import providers
from agent_runs import BUDGET, QUESTION, STEPS, SYSTEM, calls, report
from anthropic import Anthropic
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage, convert_to_openai_messages
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver

from contextmode.integrations.langchain import ContextModeMiddleware


class Scripted(GenericFakeChatModel):
    seen: list

    def bind_tools(self, tools, **options):
        return self

    def _generate(self, messages, *arguments, **options):
        self.seen.append(messages)
        return super()._generate(messages, *arguments, **options)


def scripted(steps=(), answer="A heron."):
    replies = [AIMessage("", tool_calls=[{"id": id, "name": name, "args": args}]) for id, name, args in steps]
    return Scripted(messages=iter([*replies, AIMessage(answer)]), seen=[])


@tool("report", response_format="content_and_artifact")
def report_tool(number: int):
    """Read a warehouse report."""
    return report(number), {"rows": number}


def agent_with(model, *middleware, **options):
    return create_agent(model, [report_tool], system_prompt=SYSTEM, middleware=middleware, **options)


def sent_for(history, **options):
    model = scripted()
    agent_with(model, ContextModeMiddleware(**options)).invoke({"messages": history})
    return model.seen[0][1:]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_long_tool_run_stays_valid_and_within_budget(is_async):
    model, prompts = scripted(calls()), []
    agent = agent_with(model, ContextModeMiddleware(budget=BUDGET, on_prompt=prompts.append))
    state = (
        asyncio.run(agent.ainvoke({"messages": QUESTION}))
        if is_async
        else agent.invoke({"messages": QUESTION})
    )

    assert len(model.seen[-1]) < len(state["messages"]) == 2 * STEPS + 2
    assert max(prompt.tokens for prompt in prompts) <= BUDGET < prompts[-1].full_tokens
    for request in model.seen:
        providers.check("chat", convert_to_openai_messages(request), extra=["name"])
        assert request[0].text == SYSTEM
        assert QUESTION in request[1].text


def test_the_saved_history_stays_whole_and_untouched_messages_are_the_originals():
    model, thread = scripted(calls()), {"configurable": {"thread_id": "1"}}
    agent = agent_with(model, ContextModeMiddleware(budget=BUDGET), checkpointer=InMemorySaver())
    history = agent.invoke({"messages": QUESTION}, thread)["messages"]

    saved = agent.get_state(thread).values["messages"]
    assert [m.content for m in saved if isinstance(m, ToolMessage)] == [report(n) for n in range(STEPS)]
    assert saved[0].content == QUESTION
    assert model.seen[-1][-1] is history[-2]


def test_a_shortened_result_keeps_its_id_artifact_and_status():
    call = AIMessage("", tool_calls=[{"id": "c", "name": "report", "args": {"number": 1}}])
    result = ToolMessage(report(1) * 20, tool_call_id="c", id="m-3", artifact={"rows": 1}, status="error")

    sent = sent_for([HumanMessage(QUESTION), call, result], budget=500)[-1]

    assert len(sent.content) < len(result.content) == len(report(1)) * 20
    assert (sent.id, sent.artifact, sent.status) == ("m-3", {"rows": 1}, "error")


def test_shortened_arguments_change_in_the_call_and_in_the_block_that_repeats_it():
    arguments = {"path": "a.txt", "text": report(1) * 20}
    block = {
        "type": "function_call",
        "id": "fc_1",
        "call_id": "c",
        "name": "write",
        "arguments": json.dumps(arguments),
    }
    call = AIMessage([block], tool_calls=[{"id": "c", "name": "write", "args": arguments}])

    sent = sent_for([HumanMessage(QUESTION), call, ToolMessage("Done.", tool_call_id="c")], budget=500)[1]

    assert len(sent.tool_calls[0]["args"]["text"]) < 2500
    assert json.loads(sent.content[0]["arguments"]) == sent.tool_calls[0]["args"]
    assert sent.content[0]["id"] == "fc_1"


def test_an_image_in_any_providers_shape_is_passed_on_as_it_came():
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/shelf.png"}}
    talk = [m for n in range(10) for m in (HumanMessage(report(n)), AIMessage("Noted."))]

    sent = sent_for([*talk, HumanMessage(["Where was the heron?", image])], budget=2500)

    assert len(sent) < len(talk)
    assert sent[-1].content[-1] == image


def test_the_recall_tool_brings_back_a_result_that_was_left_out():
    model = scripted(calls(recall="#5"))
    agent_with(model, ContextModeMiddleware(budget=BUDGET, recall=True)).invoke({"messages": QUESTION})

    assert not any("heron" in message.text for message in model.seen[-2])
    assert "found a heron" in model.seen[-1][-1].text


class Claude:
    """Anthropic's API behind the real client. It thinks at every step, and refuses what the API would."""

    def __init__(self, model, steps):
        self.requests, self.steps, self.binding = [], iter(steps), providers.Binding()
        self.model = ChatAnthropic(
            model=model, api_key="none", max_tokens=4000, thinking={"type": "adaptive"}
        )
        http = httpx2.Client(transport=httpx2.MockTransport(self.answer))
        self.model.__dict__["_client"] = Anthropic(api_key="none", http_client=http, max_retries=0)

    def answer(self, request):
        body = json.loads(request.content)
        self.requests.append(body)
        thought = {
            "type": "thinking",
            "thinking": "One more.",
            "signature": f"signature-{len(self.requests)}",
        }
        step = next(self.steps, None)
        said = {"type": "text", "text": "A heron."}
        if step:
            said = {"type": "tool_use", "id": step[0], "name": step[1], "input": step[2]}
        reply = {"role": "assistant", "content": [thought, said]}
        self.binding.wrote(reply, body["messages"])
        usage = {"input_tokens": 1, "output_tokens": 1}
        frame = {"id": f"msg_{len(self.requests)}", "type": "message", "model": body["model"], "usage": usage}
        return httpx2.Response(200, json=frame | reply | {"stop_reason": "tool_use" if step else "end_turn"})


@pytest.mark.parametrize("model", ["claude-sonnet-4-6", "claude-opus-5-5"])
@pytest.mark.parametrize("order", [1, -1])
def test_claudes_wire_request_is_valid_across_a_compaction_in_mid_loop(model, order):
    claude = Claude(model, calls())
    middleware = [AnthropicPromptCachingMiddleware(ttl="1h"), ContextModeMiddleware(budget=5500)][::order]
    agent_with(claude.model, *middleware).invoke({"messages": QUESTION})

    lengths = [len(body["messages"]) for body in claude.requests]
    assert any(later <= earlier for earlier, later in pairwise(lengths))
    for step, body in enumerate(claude.requests):
        messages = body["messages"]
        providers.check("anthropic", messages, system=body["system"], tools=body["tools"])
        assert providers.marks([body["system"], body["tools"], body, messages]) == 3
        if model == "claude-opus-5-5":
            claude.binding.check(messages)
        elif step:
            assert providers.thinking(messages[1])
            assert providers.thinking(messages[-2])[0]["signature"] == f"signature-{step}"
    assert any(providers.thinking(m) for body in claude.requests[-3:] for m in body["messages"])


def test_behind_the_caching_middleware_a_fourth_mark_stands_before_what_is_recalled():
    claude = Claude("claude-sonnet-4-6", [])
    talk = [m for n in range(14) for m in (HumanMessage(report(n)), AIMessage("Noted."))]
    middleware = AnthropicPromptCachingMiddleware(ttl="1h"), ContextModeMiddleware(budget=3000)
    agent_with(claude.model, *middleware).invoke({"messages": [*talk, HumanMessage("Where was the heron?")]})

    body = claude.requests[0]
    assert body["messages"][-2]["content"][-1]["cache_control"] == body["cache_control"]
    assert providers.marks([body["system"], body["tools"], body, body["messages"]]) == 4
    assert talk[-1].content == "Noted."


def test_context_is_asked_for_at_each_request_and_stays_out_of_the_state():
    def editor(request):
        return {"terminal": f"{len(request.messages)} checks passed"}

    model = scripted(calls()[:2])
    state = agent_with(model, ContextModeMiddleware(budget=9000, context=editor)).invoke(
        {"messages": QUESTION}
    )
    assert all(f"{n} checks passed" in sent[-1].text for n, sent in zip((1, 3, 5), model.seen, strict=True))
    assert isinstance(model.seen[-1][-1], ToolMessage) and model.seen[-1][-1].artifact == {"rows": 1}
    assert "checks passed" not in str(state["messages"])


@pytest.mark.parametrize("recall", [False, True])
def test_handles_are_shown_only_with_the_recall_tool(recall):
    model = scripted(calls())
    agent_with(model, ContextModeMiddleware(budget=BUDGET, recall=recall)).invoke({"messages": QUESTION})
    assert bool(re.search(r"#\d", str(model.seen[-1]))) == recall
