import pytest

pytest.importorskip("pydantic_ai", reason="needs the `integrations` dependency group")

from agent_runs import BUDGET, QUESTION, STEPS, SYSTEM, calls, report
from pydantic_ai import Agent, ImageUrl, ModelRetry
from pydantic_ai.messages import (
    ModelRequest,
    ModelResponse,
    SystemPromptPart,
    TextPart,
    ThinkingPart,
    ToolCallPart,
    ToolReturnPart,
    UserPromptPart,
)
from pydantic_ai.models.function import FunctionModel

from contextmode.integrations.pydantic_ai import ContextModeCapability


class Scripted:
    def __init__(self, steps=(), name="gpt-4o"):
        self.seen, self.steps = [], iter(steps)
        self.model = FunctionModel(self.answer, model_name=name)

    def answer(self, messages, info):
        self.seen.append([part for message in messages for part in message.parts])
        self.instructions = info.instructions
        thought = ThinkingPart("One more.", signature=f"signature-{len(self.seen)}")
        step = next(self.steps, None)
        return ModelResponse(
            [thought, ToolCallPart(step[1], step[2], step[0]) if step else TextPart("A heron.")]
        )

    def run(self, question=QUESTION, history=None, tool=report, **options):
        capability = ContextModeCapability(**{"budget": BUDGET} | options)
        agent = Agent(
            self.model,
            system_prompt=SYSTEM,
            instructions="Be brief.",
            tools=[tool],
            capabilities=[capability],
        )
        return agent.run_sync(question, message_history=history)


def of(kind, parts):
    return [part for part in parts if isinstance(part, kind)]


def test_a_long_tool_run_stays_valid_and_within_budget():
    scripted, prompts = Scripted(calls()), []
    scripted.run(on_prompt=prompts.append)

    assert max(prompt.tokens for prompt in prompts) <= BUDGET < prompts[-1].full_tokens
    assert len(of(ToolReturnPart, scripted.seen[-1])) < STEPS
    assert scripted.instructions == "Be brief."
    for parts in scripted.seen:
        assert parts[0].content == SYSTEM
        assert QUESTION in parts[1].content
        called, answered = of(ToolCallPart, parts), of(ToolReturnPart, parts)
        assert [part.tool_call_id for part in called] == [part.tool_call_id for part in answered]


def test_the_history_stays_whole_and_untouched_parts_are_the_originals():
    scripted = Scripted(calls())
    parts = [part for message in scripted.run().all_messages() for part in message.parts]

    assert [part.content for part in of(ToolReturnPart, parts)] == [report(n) for n in range(STEPS)]
    assert of(UserPromptPart, parts)[0].content == QUESTION
    assert scripted.seen[-1][-1] is of(ToolReturnPart, parts)[-1]


def test_the_system_prompt_outlasts_the_first_message_and_an_image_is_passed_on():
    history = [
        ModelRequest([SystemPromptPart(SYSTEM), UserPromptPart("Hello.")]),
        ModelResponse([TextPart("Hi.")]),
    ]
    for number in range(12):
        history += [ModelRequest([UserPromptPart(report(number))]), ModelResponse([TextPart("Noted.")])]
    scripted, image = Scripted(), ImageUrl("https://example.com/shelf.png")
    scripted.run(["Where was the heron?", image], history, budget=2500)

    parts = scripted.seen[0]
    assert of(SystemPromptPart, parts) == parts[:1] == history[0].parts[:1]
    assert len(parts) < len(history)
    assert parts[-1].content[-1] is image


def test_a_huge_result_is_shortened_as_json_and_a_retry_stays_with_its_call():
    def report(number: int) -> dict:
        if not number:
            raise ModelRetry("Reports start at 1.")
        return {"report_id": "R-20418", "rows": [f"shelf {shelf} is in order" for shelf in range(5000)]}

    scripted = Scripted(calls()[:2])
    scripted.run(tool=report)

    assert "Reports start at 1." in str(scripted.seen[1][-1].content)
    assert scripted.seen[-1][-1].content.startswith('{"report_id":"R-20418","rows":["shelf 0')
    assert len(scripted.seen[-1][-1].content) < 6 * BUDGET


def test_a_model_that_binds_thinking_gets_none_from_before_a_compaction():
    scripted = Scripted(calls(), name="claude-opus-5-5")
    scripted.run(budget=3000)

    counts = [len(of(ToolReturnPart, parts)) for parts in scripted.seen]
    compacted = next(step for step, count in enumerate(counts) if count < step)
    assert not of(ThinkingPart, scripted.seen[compacted])
    assert of(ThinkingPart, scripted.seen[compacted - 1])


def test_the_recall_tool_brings_back_a_result_that_was_left_out():
    scripted = Scripted(calls(recall="#5"))
    scripted.run(recall=True)

    assert "heron" not in str(scripted.seen[-2])
    assert "found a heron" in scripted.seen[-1][-1].content


def test_context_is_asked_for_at_each_request():
    scripted = Scripted(calls()[:2])
    scripted.run(budget=9000, context=lambda run: {"terminal": f"{run.run_step} checks passed"})
    assert "3 checks passed" in of(ToolReturnPart, scripted.seen[-1])[-1].content
