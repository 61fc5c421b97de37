import asyncio

import pytest

pytest.importorskip("agents", reason="needs the `integrations` dependency group")

import providers
from agent_runs import BUDGET, QUESTION, STEPS, SYSTEM, calls, report
from agents import Agent, RunConfig, Runner, SQLiteSession, function_tool
from agents.run import CallModelData, ModelInputData
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseReasoningItem

from contextmode.integrations.openai_agents import ContextModeFilter


def scripted(steps):
    def reasoning(id):
        return ResponseReasoningItem(
            id=f"rs_{id}", type="reasoning", summary=[], encrypted_content="gAAA" * 20
        )

    replies = [
        [reasoning(id), function_call(name, args, call_id=id, item_id=f"fc_{id}")] for id, name, args in steps
    ]
    return ScriptedModel([*replies, [assistant_message("A heron.")]])


async def run(model, context_mode, question=QUESTION, streamed=False, **options):
    agent = Agent(
        "Auditor", instructions=SYSTEM, model=model, tools=[function_tool(report), context_mode.recall_tool]
    )
    options |= {
        "run_config": RunConfig(call_model_input_filter=context_mode, tracing_disabled=True),
        "max_turns": 20,
    }
    if not streamed:
        return await Runner.run(agent, question, **options)
    result = Runner.run_streamed(agent, question, **options)
    async for _ in result.stream_events():
        pass
    return result


def test_a_long_tool_run_stays_valid_and_within_budget():
    model, prompts = scripted(calls()), []
    history = asyncio.run(
        run(model, ContextModeFilter(budget=BUDGET, on_prompt=prompts.append))
    ).to_input_list()

    assert max(prompt.tokens for prompt in prompts) <= BUDGET < prompts[-1].full_tokens
    assert len(model.last_call.input) < 3 * STEPS
    for call in model.calls:
        providers.check("responses", call.input)
        providers.check_reasoning(call.input, history)
        assert call.system_instructions == SYSTEM
        assert QUESTION in call.input[0]["content"]


def test_the_session_keeps_the_whole_history():
    session = SQLiteSession("audit")
    asyncio.run(run(scripted(calls()), ContextModeFilter(budget=BUDGET), session=session))
    saved = asyncio.run(session.get_items())
    session.close()

    assert saved[0]["content"] == QUESTION
    assert [item["output"] for item in saved if "output" in item] == [report(n) for n in range(STEPS)]


@pytest.mark.parametrize("streamed", [False, True])
def test_the_recall_tool_brings_back_a_result_that_was_left_out(streamed):
    model = scripted(calls(recall="#7"))
    asyncio.run(run(model, ContextModeFilter(budget=BUDGET), streamed=streamed))

    assert "heron" not in str(model.calls[-2].input)
    assert "found a heron" in model.last_call.input[-1]["output"]


def test_runs_that_share_a_filter_recall_only_their_own_history():
    shared, names = ContextModeFilter(budget=BUDGET), ["Ada", "Bo", "Cy"]
    models = [scripted([*calls()[:2], ("call_recall", "recall_history", {"query": "#1"})]) for _ in names]

    async def together():
        await asyncio.gather(*(run(m, shared, f"I am {n}.") for m, n in zip(models, names, strict=True)))

    asyncio.run(together())
    assert [model.last_call.input[-1]["output"].split()[-1] for model in models] == ["Ada.", "Bo.", "Cy."]


def filtered(items):
    data = CallModelData(ModelInputData(items, None), Agent("Auditor"), None)
    return asyncio.run(ContextModeFilter(budget=BUDGET)(data)).input


def test_untouched_items_are_the_originals():
    items = [{"role": role, "content": report(n)} for n in range(9) for role in ("assistant", "user")][1:]

    sent = filtered(
        [*items, {"role": "assistant", "content": "Noted."}, {"role": "user", "content": "Thanks."}]
    )

    assert len(sent) < len(items)
    assert any(message is items[-1] for message in filtered(items[-3:]))


@pytest.mark.parametrize("kind", ["function_call_output", "apply_patch_call_output"])
@pytest.mark.parametrize(
    "before", [[], [{"role": "user", "content": "Go on."}], [{"type": "item_reference", "id": "fc_1"}]]
)
def test_items_that_continue_a_history_on_the_server_pass_through(before, kind):
    items = [*before, {"type": kind, "call_id": "call_1", "output": report(1)}]

    assert filtered(items) is items


def test_context_is_asked_for_at_each_request():
    def editor(data):
        return {"terminal": f"{len(data.model_data.input)} checks passed"}

    model = scripted(calls()[:2])
    asyncio.run(run(model, ContextModeFilter(budget=9000, context=editor)))
    providers.check("responses", model.last_call.input)
    assert "7 checks passed" in model.last_call.input[-1]["output"]
