import asyncio
import json

import httpx2
import pytest
from anthropic import Anthropic
from openai import OpenAI
from talks import contents, said

from contextmode import InvalidMessage, Store


def chunk(finish=None, **delta):
    choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
    return {"id": "c", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o", "choices": choices}


def call(index, arguments, id=None, name=None):
    return chunk(tool_calls=[{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}])


def usage(prompt, completion):
    return chunk() | {"choices": [], "usage": {"prompt_tokens": prompt, "completion_tokens": completion}}


def block(index, start, *deltas):
    return [
        {"type": "content_block_start", "index": index, "content_block": start},
        *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
        {"type": "content_block_stop", "index": index},
    ]


def client_for(kind, events):
    body = "".join(f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in events)
    reply = httpx2.Response(200, text=body, headers={"content-type": "text/event-stream"})
    return kind(api_key="none", http_client=httpx2.Client(transport=httpx2.MockTransport(lambda _: reply)))


def opened(format="chat"):
    chat = Store(budget=500).session("a", format=format)
    chat.add("Hello")
    chat.prompt()
    return chat


def last(chat):
    return chat.records()[-1]


TEXT = [chunk(role="assistant", content=""), chunk(content="Hel"), chunk(content="lo"), chunk("stop")]
CLAUDE = [
    {
        "type": "message_start",
        "message": {
            "role": "assistant",
            "model": "claude-sonnet-4-5",
            "content": [],
            "usage": {"input_tokens": 10, "cache_read_input_tokens": 90, "output_tokens": 1},
        },
    },
    *block(
        0,
        {"type": "thinking", "thinking": "", "signature": ""},
        {"type": "thinking_delta", "thinking": "Look "},
        {"type": "thinking_delta", "thinking": "it up"},
        {"type": "signature_delta", "signature": "c2ln"},
    ),
    *block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "One moment."}),
    *block(
        2,
        {"type": "tool_use", "id": "t1", "name": "track", "input": {}},
        {"type": "input_json_delta", "partial_json": '{"order": '},
        {"type": "input_json_delta", "partial_json": '"A-1"}'},
    ),
    {"type": "message_delta", "delta": {"stop_reason": "tool_use"}, "usage": {"output_tokens": 25}},
    {"type": "message_stop"},
]
REASONING = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"}
PART = {"type": "output_text", "text": "Hello", "annotations": []}
ITEM = {"type": "message", "id": "m_1", "role": "assistant", "status": "completed", "content": [PART]}
RESPONSES = [
    {"type": "response.created", "response": {"model": "gpt-5", "output": []}},
    {"type": "response.output_item.done", "output_index": 0, "item": REASONING},
    {"type": "response.output_item.added", "output_index": 1, "item": ITEM | {"content": []}},
    {"type": "response.output_text.delta", "output_index": 1, "content_index": 0, "delta": "Hel"},
    {"type": "response.output_text.delta", "output_index": 1, "content_index": 0, "delta": "lo"},
    {"type": "response.output_item.done", "output_index": 1, "item": ITEM},
    {
        "type": "response.completed",
        "response": {"output": [REASONING, ITEM], "usage": {"input_tokens": 12, "output_tokens": 30}},
    },
]


def test_a_stream_is_relayed_unchanged_and_stored_when_it_ends():
    chat = opened()
    relay = chat.record(iter(TEXT))
    assert next(relay) is TEXT[0] and contents(chat) == ["Hello"]
    assert list(relay) == TEXT[1:]
    assert (last(chat).message, last(chat).metadata) == (said("assistant", "Hello"), {})


def test_both_of_the_openai_sdks_streams_are_recorded():
    chat, request = opened(), {"model": "gpt-4o", "messages": []}
    list(chat.record(client_for(OpenAI, TEXT).chat.completions.create(**request, stream=True)))
    with client_for(OpenAI, TEXT).chat.completions.stream(**request) as stream:
        list(chat.record(stream))
    assert [record.message for record in chat.records()[1:]] == [said("assistant", "Hello")] * 2


@pytest.mark.parametrize("second", [1, 0], ids=["numbered", "all under one index"])
def test_calls_and_reasoning_are_put_together(second):
    chat = opened()
    thoughts = [chunk(reasoning_content="Two "), chunk(reasoning_content="orders")]
    calls = [call(0, '{"n"', "c1", "track"), call(0, ":1}"), call(second, '{"n":2}', "c2", "track")]
    list(chat.record([*thoughts, *calls, chunk("tool_calls")]))
    assert last(chat).message["reasoning_content"] == "Two orders"
    assert last(chat).message["tool_calls"] == [
        {"type": "function", "id": f"c{n}", "function": {"name": "track", "arguments": f'{{"n":{n}}}'}}
        for n in (1, 2)
    ]


def test_the_last_usage_that_says_something_is_recorded():
    chat = opened()
    list(chat.record([usage(0, 0), *TEXT, usage(11, 1), usage(11, 2), usage(0, 0)]))
    assert (chat.usage().input_tokens, chat.usage().output_tokens, chat.usage().unreported) == (11, 2, 0)


def test_a_stream_without_usage_is_counted_locally():
    chat = opened()
    tokens = chat.prompt().tokens
    list(chat.record(TEXT))
    assert (chat.usage().input_tokens, chat.usage().unreported) == (tokens, 1)


def test_bare_text_is_a_stream_too():
    chat = opened()
    assert "".join(chat.record(iter(["Hel", "lo"]))) == last(chat).content == "Hello"
    assert last(chat).metadata == {}


def test_a_broken_stream_leaves_a_marked_reply_without_half_a_call():
    def broken():
        yield from [chunk(content="Let me"), call(0, '{"n"', "c1", "track")]
        raise ConnectionError

    chat = opened()
    with pytest.raises(ConnectionError):
        list(chat.record(broken()))
    assert (last(chat).message, last(chat).metadata) == (said("assistant", "Let me"), {"interrupted": True})


def test_leaving_the_loop_stores_what_came_and_closes_the_source():
    chat, source = opened(), (each for each in TEXT[1:])
    for _ in chat.record(source):
        break
    assert (last(chat).content, last(chat).metadata) == ("Hel", {"interrupted": True})
    assert list(source) == []


def test_a_stream_that_said_nothing_stores_no_message():
    chat = opened()
    list(chat.record([TEXT[0], {"error": {"message": "overloaded"}}, {"choices": "odd"}, None]))
    assert contents(chat) == ["Hello"]


def test_a_stream_of_another_format_is_not_lost_in_silence():
    with pytest.raises(InvalidMessage, match="chat format"):
        list(opened().record(CLAUDE))


def test_a_stream_that_breaks_after_its_retry_was_answered_stays_out_of_the_history():
    chat = opened()
    stalled = chat.record(TEXT[1:])
    next(stalled)
    list(chat.record(TEXT))
    chat.add("Thanks")
    stalled.close()
    assert contents(chat) == ["Hello", "Hello", "Thanks"]
    assert "Hel" in [record.content for record in chat.records(everything=True)]


def test_a_reply_that_ends_after_an_erasure_is_dropped():
    store = Store()
    chat = store.session("a")
    chat.add("Hello")
    relay = chat.record(TEXT)
    store.erase("a")
    list(relay)
    assert store.sessions() == []


@pytest.mark.parametrize("way", ["end", "break", "cancel"])
def test_an_async_stream_is_stored_before_the_next_message(way):
    chat = opened()

    async def source():
        for each in TEXT[1:]:
            yield each
            await asyncio.sleep(60 if way == "cancel" else 0)

    async def read():
        async for _ in chat.record(source()):
            if way == "break":
                break
            if way == "cancel":
                asyncio.current_task().cancel()

    async def turn():
        await asyncio.gather(read(), return_exceptions=True)
        await chat.aadd("Next")

    asyncio.run(turn())
    assert contents(chat) == ["Hello", "Hello" if way == "end" else "Hel", "Next"]
    assert ("interrupted" in chat.records()[1].metadata) == (way != "end")


def test_an_anthropic_stream_keeps_thinking_text_and_calls():
    chat = opened("anthropic")
    with client_for(Anthropic, CLAUDE).messages.stream(model="m", max_tokens=9, messages=[]) as stream:
        list(chat.record(stream))
    assert last(chat).message["content"] == [
        {"type": "thinking", "thinking": "Look it up", "signature": "c2ln"},
        {"type": "text", "text": "One moment."},
        {"type": "tool_use", "id": "t1", "name": "track", "input": {"order": "A-1"}},
    ]
    used = chat.usage()
    assert (used.input_tokens, used.cached_tokens, used.output_tokens) == (100, 90, 25)


def test_a_responses_stream_keeps_its_items():
    chat = opened("responses")
    list(chat.record(client_for(OpenAI, RESPONSES).responses.create(model="gpt-5", input="x", stream=True)))
    assert [record.message for record in chat.records()[1:]] == [REASONING, ITEM]
    assert chat.usage(by="model")["gpt-5"].output_tokens == 30


@pytest.mark.parametrize(("format", "events"), [("anthropic", CLAUDE), ("responses", RESPONSES)])
def test_wherever_a_stream_is_cut_what_is_stored_can_be_sent_back(format, events):
    for length in range(len(events)):
        chat = opened(format)
        list(chat.record(events[:length]))
        stored = chat.records()[1:]
        assert all(record.metadata == {"interrupted": True} for record in stored)
        assert not stored or stored[-1].content
        assert '"signature": ""' not in json.dumps([record.message for record in stored])


def test_a_streamed_thinking_block_is_stored_without_its_progress_count():
    deltas = [{"thinking": "Hm.", "estimated_tokens": 50}, {"signature": "sig"}]
    events = block(0, {"type": "thinking", "thinking": ""}, *deltas)
    events += [*block(1, {"type": "text", "text": "Yes."}), {"type": "message_stop"}]
    chat = opened("anthropic")
    list(chat.record(events))
    assert chat.messages()[-1]["content"][0] == {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
