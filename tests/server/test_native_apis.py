"""Gemini's and Ollama's own APIs, through the proxy."""

import json

import ollama
import pytest
from google import genai
from proxies import KEY, assistant, long_talk, remark, session, user
from starlette.responses import StreamingResponse
from upstream import eventually

WAYS = {"stateless": {}, "stored": session("s"), "only new messages": session("s", new=True)}
LINES = ["My order number is A-1009.", *(remark(n) if n % 3 else f"Look up {n}" for n in range(1, 16))]
LINES += ["What was my order number?"]
RESULT = json.dumps({"rows": [{"name": f"item {number}", "stock": number} for number in range(8)]})
GEMINI = "/v1beta/models/gemini-3-flash-preview"


def contents(messages):
    roles = {"user": "user", "assistant": "model"}
    return [{"role": roles[each["role"]], "parts": [{"text": each["content"]}]} for each in messages]


def gemini_client(url, headers, streamed):
    client = genai.Client(api_key=KEY, http_options={"base_url": url, "headers": headers})

    def step(history):
        request = {"model": "gemini-3-flash-preview", "contents": history}
        request["config"] = {"system_instruction": "Be brief."}
        models = client.models
        chunks = (
            models.generate_content_stream(**request) if streamed else [models.generate_content(**request)]
        )
        reply = [chunk.candidates[0].content for chunk in chunks]
        result = {
            "role": "user",
            "parts": [{"function_response": {"name": "find", "response": {"a": RESULT}}}],
        }
        return reply, result if any(each.parts[-1].function_call for each in reply) else None

    return step, lambda line: contents([user(line)])[0]


def ollama_client(url, headers, streamed):
    client = ollama.Client(url, headers=headers)

    def step(history):
        response = client.chat(
            "qwen3:8b", [{"role": "system", "content": "Be brief."}, *history], stream=streamed
        )
        pieces = [chunk.message for chunk in (response if streamed else [response])]
        calls = [call for piece in pieces for call in piece.tool_calls or ()]
        reply = assistant("".join(piece.content for piece in pieces)) | {"tool_calls": calls}
        return [reply], {"role": "tool", "content": RESULT} if calls else None

    return step, user


@pytest.mark.parametrize(("way", "streamed"), [*((way, True) for way in WAYS), ("stored", False)])
@pytest.mark.parametrize("client", [gemini_client, ollama_client])
def test_an_official_client_holds_a_long_conversation(start, upstream, client, way, streamed):
    proxy = start("", budget=500)
    (step, said), history = client(proxy.url, WAYS[way], streamed), []
    for line in LINES:
        new = said(line)
        while new:
            history.append(new)
            reply, new = step([new] if way == "only new messages" else history)
            history += reply
    last = upstream.seen[-1].body.decode()
    assert "A-1009" in last and "Be brief." in last and "Here is thought 2," not in last
    assert proxy.stored("s")[-1:] == ([] if way == "stateless" else [f"You said: {LINES[-1]}"])
    if way != "stateless":  # A reply that comes back in chunks is the one that was stored.
        assert len(proxy.stored("s")) == 2 * len(upstream.seen)
    assert 'contextmode_tokens_total{kind="output"}' in proxy.get("/metrics").text


REQUESTS = {
    "gemini as events": (
        f"{GEMINI}:streamGenerateContent?alt=sse",
        {"contents": contents([user('Hi "{\\')])},
    ),
    "gemini as an array": (f"{GEMINI}:streamGenerateContent", {"contents": contents([user('Hi "{\\')])}),
    "vertex": (
        "/v1/projects/p/locations/global/publishers/google/models/gemini-3-pro:streamGenerateContent?alt=sse",
        {"contents": contents([user('Hi "{\\')])},
    ),
    "ollama": ("/api/chat", {"model": "qwen3:8b", "messages": [user('Hi "{\\')]}),
}


@pytest.mark.parametrize("name", REQUESTS)
def test_a_stream_is_relayed_as_it_arrives_and_stored(start, upstream, name):
    proxy, (path, body), upstream.hold = start(""), REQUESTS[name], "within"
    sent = json.dumps(body, indent=1).encode()
    with proxy.stream("POST", path, content=sent, headers=session("s")) as response:
        chunks = response.iter_bytes()
        assert b"You " in next(chunks)
        upstream.hold = None
        list(chunks)
    assert (upstream.seen[0].target, upstream.seen[0].body) == (path, sent)
    assert proxy.stored("s") == ['Hi "{\\', 'You said: Hi "{\\']


def test_an_array_that_comes_a_byte_at_a_time_and_breaks_ends_with_an_error(start, upstream):
    first = {"candidates": [{"content": {"role": "model", "parts": [{"text": 'a "}\\'}]}}]}

    async def pieces():
        for character in f'[{json.dumps(first)},{{"cand':
            yield character
        raise ConnectionError

    proxy, (path, body) = start(""), REQUESTS["gemini as an array"]
    upstream.script.append(StreamingResponse(pieces(), media_type="application/json"))
    relayed, last = proxy.post(path, json=body, headers=session("s")).json()
    assert (relayed, last["error"]["status"]) == (first, "UNAVAILABLE")
    eventually(lambda: proxy.stored("s")[-1:] == ['a "}\\'])


def test_geminis_overflow_is_retried_and_our_own_is_in_its_words(start, upstream):
    proxy, upstream.window = start("", budget=4000), 400
    client = genai.Client(api_key=KEY, http_options={"base_url": proxy.url})
    reply = client.models.generate_content(model="gemini-3-pro", contents=contents(long_talk()))
    assert (reply.text, len(upstream.seen)) == ("You said: And then?", 2)
    with pytest.raises(genai.errors.ClientError, match=r"INVALID_ARGUMENT.*exceeds the maximum number"):
        client.models.generate_content(model="gemini-3-pro", contents=remark(0) * 400)


def test_ollamas_num_ctx_sets_the_budget_and_without_one_nothing_is_refused(start, upstream):
    proxy, body = start("", budget=None), {"model": "qwen3:8b", "messages": long_talk()}
    sized = proxy.post("/api/chat", json=body | {"options": {"num_ctx": 1024, "num_predict": 100}})
    assert 700 < int(sized.headers["x-context-budget"]) < 924
    assert len(upstream.seen[0].json["messages"]) < len(long_talk())
    assert proxy.post("/api/chat", json=body).headers["x-context-unfitted"] == "unknown-window"
    assert upstream.seen[1].json == body


def test_ollama_loads_a_model_takes_a_result_with_no_call_and_gets_errors_in_its_shape(start, upstream):
    client = ollama.Client(start("").url)
    with pytest.raises(ollama.ResponseError, match=r"^This model's maximum context length is 400"):
        client.chat("qwen3:8b", [user(remark(0) * 40)])
    proxy, lone = start(""), [user("Hi"), assistant("<call/>"), {"role": "tool", "content": "ok"}]
    assert proxy.post("/api/chat", json={"model": "qwen3:8b"}).json()["done_reason"] == "load"
    proxy.post("/api/chat", json={"model": "qwen3:8b", "messages": lone})
    assert upstream.seen[-1].json["messages"] == lone
