"""What a provider needs of a history after a cut: tools, summaries, pairs and signatures."""

import json

import providers
import pytest
from proxies import in_thread, session
from runs import TASK, requests_in, steps
from starlette.responses import JSONResponse
from talks import said, small_talk
from upstream import Upstream

from contextmode import Store, fit
from contextmode.formats.marks import as_long_lived

SCAN = {"type": "function", "name": "scan", "parameters": {"type": "object"}, "strict": False}
TOOLS = {"type": "additional_tools", "role": "developer", "tools": [SCAN]}
SUMMARY = {"type": "compaction", "content": "Aisle 1 has been counted. " * 60, "signature": "EuYB" * 20}
CLAUDE = {"format": "anthropic", "model": "claude-opus-5-5"}
CODE = {"type": "server_tool_use", "id": "s1", "name": "code_execution", "input": {"code": "scan()\n" * 40}}
RAN = {"type": "code_execution_result", "stdout": "4", "stderr": "", "return_code": 0, "content": []}
CODE_RESULT = {"type": "code_execution_tool_result", "tool_use_id": "s1", "content": RAN}


def prompts(history, format, budget, **options):
    """The prompt for each model call of a run, checked as its provider would."""
    binding = providers.Binding()
    for given, reply in requests_in(history):
        prompt = fit(given, format=format, budget=budget, **options)
        providers.check(format, prompt.messages, history=given)
        assert prompt.tokens <= budget
        if format == "responses":
            providers.check_reasoning(prompt.messages, given)
        elif options.get("model") == CLAUDE["model"]:
            binding.check(prompt.messages)
            binding.wrote(reply, prompt.messages)
        yield prompt


def call(id, name="scan", **fields):
    return {"type": "tool_use", "id": id, "name": name, "input": {}, **fields}


def result(id, content, **fields):
    return said("user", [{"type": "tool_result", "tool_use_id": id, "content": content, **fields}])


@pytest.mark.parametrize("headers", [{}, session("codex")], ids=["stateless", "stored"])
def test_a_coding_agents_tools_and_rules_open_every_request_through_the_proxy(headers):
    rules = said("developer", [{"type": "input_text", "text": "Never push."}])
    opening = [TOOLS, rules, {"type": "configuration_update", "reasoning": {"effort": "low"}}]
    history = [*opening, TASK, *steps("responses", 4), said("developer", "Pushing is allowed now.")]
    history += steps("responses", 16, first=4)
    with Upstream().running() as upstream, in_thread(upstream.url, budget=1500) as proxy:
        for given, _ in requests_in(history):
            response = proxy.ask(given, format="responses", headers=headers, instructions="Be brief.")
            assert response.status_code == 200, response.text
            sent = upstream.seen[-1].json
            assert (sent["instructions"], sent["input"][:3]) == ("Be brief.", opening)
    assert len(sent["input"]) < len(history) and history[12] in sent["input"]


@pytest.mark.parametrize(
    "opening",
    [
        [said("assistant", [SUMMARY]), TASK],
        [
            said("user", [SUMMARY]),
        ],
    ],
)
@pytest.mark.parametrize("chats", [False, True])
def test_a_signed_summary_stays_first_and_whole(opening, chats):
    rest = (
        [said("assistant", "Fine."), *small_talk(60), TASK] if chats else steps("anthropic", 20, thinks=True)
    )
    for prompt in prompts([*opening, *rest], budget=1500, **CLAUDE):
        assert prompt.messages[0]["content"][0] == SUMMARY
    assert prompt.full_tokens > 1500


def test_our_own_block_follows_a_summary_since_the_provider_reads_nothing_before_it():
    history = [TASK, *steps("anthropic", 30)]
    history[5]["content"].insert(0, SUMMARY)
    *_, last = prompts(history, "anthropic", 2500)
    text = json.dumps(last.messages)
    assert 0 < text.index('"compaction"') < text.index("<context>")


def test_a_request_for_compaction_goes_out_whole():
    history = [TASK, *steps("responses", 60), {"type": "compaction_trigger"}]
    assert fit(history, format="responses", budget=1000, model="gpt-4").messages == history


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize("drop", range(4, 28, 4))
def test_bound_thinking_is_valid_when_the_budget_drops_in_a_loop(stored, drop):
    history = [said("user", f"Count the crates, {stored} {drop}."), *steps("anthropic", 30, thinks=True)]
    chat, binding, thoughts = (
        Store(model=CLAUDE["model"]).session("a", format="anthropic"),
        providers.Binding(),
        0,
    )
    for step, (given, reply) in enumerate(requests_in(history)):
        budget = 4000 if step < drop else 3240
        chat.add(given[-2:])
        prompt = chat.prompt(budget=budget) if stored else fit(given, budget=budget, **CLAUDE)
        binding.check(prompt.messages)
        binding.wrote(reply, prompt.messages)
        thoughts += step > drop and any(map(providers.thinking, prompt.messages))
    assert thoughts


def test_bound_thinking_is_valid_through_the_proxy_when_reported_usage_rises():
    history, binding = [TASK, *steps("anthropic", 30, thinks=True)], providers.Binding()
    budgets, counted = set(), 0
    with Upstream().running() as upstream, in_thread(upstream.url, budget=3000) as proxy:
        for step, (given, reply) in enumerate(requests_in(history)):
            usage = {"input_tokens": int(counted * (1.2 if step > 17 else 0.5)), "output_tokens": 9}
            upstream.script.append(JSONResponse(said("assistant", "Yes.", usage=usage)))
            headers = proxy.ask(given, **CLAUDE).headers
            counted = int(headers["x-context-tokens-after"])
            budgets.add(headers["x-context-budget"])
            binding.check(upstream.seen[-1].json["messages"])
            binding.wrote(reply, upstream.seen[-1].json["messages"])
    assert len(budgets) > 1


@pytest.mark.parametrize("budget", range(700, 1900, 150))
def test_a_server_tools_result_in_the_next_reply_stays_with_its_call(budget):
    split = [said("assistant", [CODE, call("a")]), result("a", "Sealed. " * 60)]
    split += [said("assistant", [CODE_RESULT, call("b")]), result("b", "Sealed.")]
    history = [TASK, *steps("anthropic", 6), *split, *steps("anthropic", 8, first=6)]
    assert "code_execution" not in json.dumps([*prompts(history, "anthropic", 700)][-1].messages)
    assert len([*prompts(history, "anthropic", budget)]) == 17


def test_running_code_keeps_its_call_and_gets_its_results_whole():
    caller = {"caller": {"type": "code_execution_20260120", "tool_id": "s1"}}
    rows = json.dumps([{"crate": n} for n in range(3000)])
    history = [
        TASK,
        *steps("anthropic", 20),
        said("assistant", [CODE, call("p0", **caller)]),
        result("p0", rows),
    ]
    for n in range(1, 5):
        history += [said("assistant", [call(f"p{n}", **caller)]), result(f"p{n}", rows)]
    *_, last = prompts(history, "anthropic", 1500)
    assert providers.unmarked(last.messages[-10:]) == providers.unmarked(history[-10:])


def test_a_program_keeps_its_code_while_it_makes_calls():
    program = {"type": "program", "id": "p", "call_id": "p1", "code": "scan();\n" * 50, "fingerprint": "f"}
    calls = [
        item | {"caller": {"type": "program", "caller_id": "p1"}} for item in steps("responses", 4, first=20)
    ]
    *_, last = prompts([TASK, *steps("responses", 20), program, *calls], "responses", 1200)
    assert last.messages[-9:] == [program, *calls]


def test_a_citation_follows_its_document_or_goes_with_it():
    def document(title):
        source = {"type": "text", "media_type": "text/plain", "data": "Crates are sealed."}
        return said("user", [{"type": "document", "title": title, "source": source}])

    def cited(index, title):
        place = {"type": "char_location", "start_char_index": 0, "end_char_index": 6, "cited_text": "Crates"}
        citation = place | {"document_index": index, "document_title": title}
        return {"type": "text", "text": f"See {title}.", "citations": [citation]}

    history = [document("old"), said("assistant", "Read."), *small_talk(60), document("new")]
    history += [said("assistant", [cited(0, "old"), cited(1, "new")]), TASK]
    *_, last = prompts(history, "anthropic", 700)
    assert providers.unmarked(last.messages)[-2][1] == [{"type": "text", "text": "See old."}, cited(0, "new")]


@pytest.mark.parametrize(
    ("format", "history"),
    [
        ("anthropic", [result("held", "Sealed.")]),
        ("responses", [{"type": "function_call_output", "call_id": "held", "output": "Sealed."}]),
        ("responses", [TASK, {"type": "function_call_output", "name": "alarm", "output": "It rang."}]),
        (
            "responses",
            [
                {"type": "item_reference", "id": "apc_1"},
                {"type": "apply_patch_call_output", "call_id": "held", "status": "completed"},
            ],
        ),
    ],
)
def test_a_result_whose_call_the_provider_holds_is_not_repaired(format, history):
    assert fit(history, format=format, budget=500).messages == history


@pytest.mark.parametrize("format", ["anthropic", "responses"])
def test_the_late_result_of_a_background_call_brings_its_call_back(format):
    if format == "anthropic":
        begun = [said("assistant", [call("slow")]), result("slow", "Begun.", status="running")]
        late = [said("assistant", "Waiting."), result("slow", "Finished.")]
    else:
        begun = [
            {"type": "function_call", "call_id": "slow", "name": "scan", "arguments": "{}", "async": True}
        ]
        begun += [said("assistant", "Begun."), said("user", "Go on.")]
        late = [{"type": "function_call_output", "call_id": "slow", "output": "Finished."}]
    history = [TASK, *begun, *steps(format, 20), *late]
    assert fit(history, format=format, budget=10**5).messages == history
    *_, last = prompts(history, format, 1000)
    assert "Finished." in json.dumps(last.messages[-1])


def deferred(count):
    schema = {"description": "Weighs a crate of one kind. " * 20, "input_schema": {"type": "object"}}
    return [{"name": f"weigh{n}", "defer_loading": True, **schema} for n in range(count)]


def test_a_deferred_tool_is_free_until_it_is_loaded_and_then_stays_loaded():
    assert fit(["Hello"], tools=deferred(120), budget=100, format="anthropic").tokens < 30
    found = [
        said("assistant", [call("f", "find")]),
        result("f", [{"type": "tool_reference", "tool_name": "weigh7"}]),
    ]
    history = [TASK, *found, *steps("anthropic", 25, tool="weigh7", thinks=True)]
    *_, last = prompts(history, budget=1800, tools=deferred(120), **CLAUDE)
    assert '"tool_reference"' in json.dumps(last.messages)
    assert 150 < last.explain(data=True)["sections"]["tools"] < 400


def test_loaded_tools_that_are_not_in_use_give_way_when_there_are_many():
    history = [TASK]
    for n in range(40):
        tool = SCAN | {"name": f"weigh{n}", "description": "Weighs a crate. " * 20}
        history += [{"type": "tool_search_call", "call_id": f"t{n}", "arguments": {}}]
        history += [{"type": "tool_search_output", "call_id": f"t{n}", "tools": [tool]}]
        history += steps("responses", 1, first=n, tool="weigh0")
    *_, last = prompts(history, "responses", 3000)
    assert history[2] in last.messages and history[6] not in last.messages


NOISE = "".join(f"{n * 7919 % 65521:x}Qz" for n in range(8000))[:40_000]


@pytest.mark.parametrize(
    ("format", "reply"),
    [
        (
            "anthropic",
            said(
                "assistant", [{"type": "web_search_tool_result", "content": [{"encrypted_content": NOISE}]}]
            ),
        ),
        ("chat", said("assistant", "Yes.", extra_content={"google": {"thought_signature": NOISE}})),
        (
            "chat",
            said("assistant", "Yes.", reasoning_details=[{"type": "reasoning.encrypted", "data": NOISE}]),
        ),
    ],
)
def test_opaque_data_is_counted_by_its_length_at_any_depth(format, reply):
    assert 10_000 < fit([TASK, reply, TASK], format=format, budget=10**5).tokens < 10_100


def test_our_marks_live_as_long_as_the_requests_own():
    hour = {"type": "ephemeral", "ttl": "1h"}
    messages = fit([TASK, *steps("anthropic", 20)], budget=1000, **CLAUDE).messages
    with pytest.raises(providers.Refused, match="long-lived"):
        providers.check("anthropic", messages, cache_control=hour)
    providers.check("anthropic", as_long_lived(messages, hour), cache_control=hour)


def test_a_forgotten_value_leaves_annotations_and_unknown_fields_too():
    note = {
        "type": "url_citation",
        "url_citation": {"title": "Map of 14 Elm Street", "url": "https://a.example"},
    }
    chat = Store(budget=2000).session("a")
    chat.add("My address is 14 Elm Street.")
    chat.add(said("assistant", "Found it.", annotations=[note], trace={"query": "14 Elm Street"}))
    chat.forget("address")
    chat.add("Thanks")
    assert "Elm" not in json.dumps(chat.prompt().messages)


@pytest.mark.parametrize(
    ("messages", "problem"),
    [
        ([TASK, said("assistant", [CODE_RESULT])], "without its call"),
        ([TASK, said("assistant", [CODE]), TASK], "without its result"),
        ([said("assistant", [SUMMARY | {"content": "Shorter."}]), TASK], "signature"),
        ([TASK, said("assistant", [SUMMARY]), TASK], "not first"),
        ([TASK, said("assistant", "Yes."), said("system", "Be brief."), TASK], "system"),
    ],
)
def test_the_strict_provider_refuses_what_claude_would(messages, problem):
    with pytest.raises(providers.Refused, match=problem):
        providers.check("anthropic", messages, history=[said("assistant", [SUMMARY]), TASK])


def test_messages_between_agents_do_not_pile_up():
    def note(author, text):
        words = [{"type": "input_text", "text": text}]
        return {"type": "agent_message", "author": author, "recipient": "me", "content": words}

    history = [note("parent", "Count aisle 4."), TASK]
    for n in range(60):
        history += [*steps("responses", 1, first=n), note("child", f"Shelf {n} is done. " * 8)]
    sent = fit(history, format="responses", budget=1500).messages
    assert (sent[0], sent[-1]) == (history[0], history[-1])
