import pytest

pytest.importorskip("langgraph", reason="needs the `integrations` dependency group")

import providers
from agent_runs import BUDGET, QUESTION, STEPS, SYSTEM, calls, report
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, convert_to_openai_messages
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from contextmode import InvalidMessage
from contextmode.integrations.langgraph import fit_messages
from contextmode.models.unstored_summaries import workers


def prompt_for(messages, **options):
    prompts = []
    fit_messages(messages, budget=20_000, on_prompt=prompts.append, **options)
    return prompts[0]


def test_a_plain_node_sends_a_fitted_history_and_the_state_stays_whole():
    replies = [
        AIMessage("", tool_calls=[{"id": id, "name": name, "args": args}]) for id, name, args in calls()
    ]
    model, sent, prompts = GenericFakeChatModel(messages=iter([*replies, "A heron."])), [], []

    def think(state):
        history = [SystemMessage(SYSTEM), *state["messages"]]
        sent.append(fit_messages(history, budget=BUDGET, tools=[report], on_prompt=prompts.append))
        return {"messages": model.invoke(sent[-1])}

    graph = StateGraph(MessagesState).add_node(think).add_node(ToolNode([report]))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    state = graph.compile().invoke({"messages": QUESTION}, {"recursion_limit": 99})

    assert [message.text for message in state["messages"][2::2]] == [report(n) for n in range(STEPS)]
    assert max(prompt.tokens for prompt in prompts) <= BUDGET < prompts[-1].full_tokens
    assert len(sent[-1]) < len(state["messages"])
    for request in sent:
        providers.check("chat", convert_to_openai_messages(request), extra=["name"])
        assert request[0].text == SYSTEM and QUESTION in request[1].text


def test_a_history_that_fits_comes_back_as_it_was():
    history = [HumanMessage("Hi"), AIMessage("Hello"), SystemMessage("It is 4 May."), HumanMessage("Date?")]
    assert list(map(id, fit_messages(history, budget=500))) == list(map(id, history))
    assert (
        fit_messages([("user", "Hi"), {"role": "assistant", "content": "Hello"}], budget=500) == history[:2]
    )


@pytest.mark.parametrize(("model", "place"), [("gpt-5", -2), ("claude-opus-5", 1), ("qwen3-max", 1)])
def test_after_a_cut_a_late_system_message_stays_where_the_model_takes_it(model, place):
    talk = [kind(report(number)) for number in range(9) for kind in (HumanMessage, AIMessage)]
    late = SystemMessage("It is now 4 May.")
    sent = fit_messages([SystemMessage(SYSTEM), *talk, late, "Date?"], model=model, budget=BUDGET)
    assert len(sent) < len(talk) and sent[0].text == SYSTEM and sent[place] is late
    assert [message.text for message in sent if message.type == "system"] == [SYSTEM, late.text]


def test_a_chat_model_gives_its_name_and_its_bound_tools():
    anthropic = pytest.importorskip("langchain_anthropic")
    model = anthropic.ChatAnthropic(model="claude-sonnet-4-5", api_key="none")
    plain, bound = (prompt_for(["Hi"], model=each) for each in (model, model.bind_tools([report])))
    assert plain.estimated and bound.tokens > plain.tokens + 20


def test_an_image_is_priced_at_the_detail_that_it_asks_for():
    image = {"type": "image_url", "image_url": {"url": "https://example.com/a.png", "detail": "high"}}
    assert 3000 < prompt_for([HumanMessage([image])], model="gpt-5.4").tokens < 3100


@pytest.mark.parametrize("messages", ["Hi", {"messages": []}, HumanMessage("Hi"), [5], [("narrator", "Hi")]])
def test_what_is_no_list_of_messages_is_refused(messages):
    with pytest.raises(InvalidMessage):
        fit_messages(messages, budget=500)


def test_a_summariser_s_work_reaches_later_calls():
    def summarise(prompt):
        return "The user is planning walks along the river."

    history = []
    for day in range(30):
        history.append(HumanMessage(f"What should we see on day {day}, if we walk along the river?"))
        sent = fit_messages(history, budget=400, mode="summary", summariser=summarise)
        history.append(AIMessage(f"On day {day}, see the old bridge and the market."))
        assert workers.wait(10)
    assert "The user is planning walks along the river." in sent[0].text
