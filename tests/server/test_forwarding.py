"""What goes up and what comes back: unchanged, wherever nothing had to change."""

import gzip
import http.client
import json
import socket
import zlib

import httpx
import pytest
import zstandard
from proxies import CHAT, KEY, PATHS, assistant, body, events, in_thread, long_talk, session, user
from starlette.responses import Response, StreamingResponse
from upstream import error, eventually

from contextmode import Knowledge, fit

SYSTEMS = {"chat": {}, "anthropic": {"system": "Be brief."}, "responses": {"instructions": "Be brief."}}
COMPRESS = {"gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstandard.compress}


def raw(proxy, method, target, headers=None):
    """httpx would tidy the path, and check the length."""
    connection = http.client.HTTPConnection(proxy.url.removeprefix("http://"), timeout=20)
    connection.request(method, target, headers={"Authorization": f"Bearer {KEY}"} | (headers or {}))
    status = connection.getresponse().status
    connection.close()
    return status


@pytest.mark.parametrize("headers", [{}, session("s")])
@pytest.mark.parametrize("format", PATHS)
def test_a_request_that_needs_no_change_goes_byte_for_byte(proxy, upstream, format, headers):
    opening = [] if format == "anthropic" else [{"role": "developer", "content": "Be kind."}]
    history = [*opening, user("Café?")]
    for messages in (history, [*history, assistant("You said: Café?"), user("Thé?")]):
        sent = body(messages, format=format, stream=True, top_p=0.5, **SYSTEMS[format])
        sent = sent.replace(", ", " ,\n\t").replace("0.5", "5.0e-1").encode()
        assert proxy.post(PATHS[format], content=sent, headers=headers).status_code == 200
        assert upstream.seen[-1].body == sent


def test_a_long_history_is_sent_as_fit_builds_it_with_the_other_fields_kept(proxy, upstream):
    talk = long_talk(question="A lone \ud800 surrogate, NUL \0 and 中文")
    response, prompt = proxy.ask(talk, seed=7, unknown={"a": [1]}), fit(talk, budget=400)
    assert upstream.seen[0].json == json.loads(body(prompt.messages, seed=7, unknown={"a": [1]}))
    reported = [response.headers[f"x-context-{name}"] for name in ("mode", "tokens-before", "tokens-after")]
    assert reported == [prompt.mode, str(prompt.full_tokens), str(prompt.tokens)]


def test_headers_override_budget_and_mode(proxy, upstream):
    proxy.ask(long_talk(), headers={"X-Context-Budget": "150", "X-Context-Mode": "window"})
    assert upstream.seen[0].json["messages"] == fit(long_talk(), budget=150, mode="window").messages


def test_a_request_without_a_session_finds_only_its_tenants_documents(start, upstream):
    knowledge = Knowledge()
    for tenant, days in (("acme", 30), ("other", 99)):
        knowledge.for_owner(tenant=tenant).add_texts(
            {tenant: f"A kettle may be returned within {days} days."}
        )
    start(knowledge=knowledge, tenant="acme").ask("Can a kettle be returned?")
    assert b"30 days" in upstream.seen[-1].body
    assert b"99 days" not in upstream.seen[-1].body


def test_configured_knowledge_is_searched(start, upstream):
    proxy = start(knowledge=Knowledge.from_texts({"returns.md": "A kettle may be returned within 30 days."}))
    for headers in ({}, session("s")):
        proxy.ask("Can a kettle be returned?", headers=headers)
        assert b"within 30 days" in upstream.seen[-1].body


@pytest.mark.parametrize("held", [{"previous_response_id": "resp_1"}, {"conversation": "conv_1"}])
def test_a_history_that_the_provider_holds_passes_through(proxy, upstream, held):
    proxy.ask(long_talk(), format="responses", headers=session("s"), **held)
    assert upstream.seen[0].body.decode() == body(long_talk(), format="responses", **held)
    assert proxy.stored("s") == []


@pytest.mark.parametrize("format", ["chat", "responses"])
def test_json_output_keeps_the_word_that_providers_insist_on(proxy, format):
    shape = {"type": "json_object"}
    asking = {"response_format": shape} if format == "chat" else {"text": {"format": shape}}
    talk = long_talk("From now on answer in JSON.")
    assert proxy.ask(talk, format=format, headers={"X-Context-Mode": "window"}, **asking).status_code == 200


@pytest.mark.parametrize("status", [401, 400, 429, 500, 307])
@pytest.mark.parametrize("path", [CHAT, "/v1/embeddings"])
def test_the_upstreams_answer_comes_back_as_it_was(proxy, upstream, path, status):
    headers = {"retry-after": "7", "x-ratelimit-remaining-tokens": "0", "location": f"{upstream.url}/moved"}
    upstream.script.append(Response(b"<not json>", status, headers))
    response = proxy.post(path, content=body(long_talk(), stream=True))
    assert (response.status_code, response.content, len(upstream.seen)) == (status, b"<not json>", 1)
    assert headers.items() <= dict(response.headers).items()


def test_the_key_is_forwarded_but_not_our_headers_nor_anothers_cookie(proxy, upstream):
    upstream.script.append(Response(headers={"set-cookie": "owner=first"}))
    assert proxy.get("/v1/models").headers["set-cookie"] == "owner=first"
    proxy.cookies.clear()
    local = {"Connection": "x-hop", "X-Hop": "1", "Proxy-Authorization": "Basic x", "TE": "trailers"}
    proxy.ask("Hello", headers=session("s", Token="t") | local | {"OpenAI-Project": "p"})
    headers = upstream.seen[-1].headers
    assert (headers["authorization"], headers["openai-project"]) == (f"Bearer {KEY}", "p")
    assert headers["host"] == upstream.url.removeprefix("http://")
    assert not [name for name in headers if name.startswith(("x-", "proxy", "te", "cookie"))]


@pytest.mark.parametrize(
    ("base", "path", "target"),
    [
        ("/v1/", "/v1/models?limit=2&q=a%2Fb", "/v1/models?limit=2&q=a%2Fb"),
        ("", "/v1/models", "/v1/models"),
        ("/v1", "/models/a%2Fb", "/v1/models/a%2Fb"),
        ("/v1beta/openai", "/v1/models", "/v1beta/openai/models"),
        ("/anthropic", "/v1/messages/count_tokens", "/anthropic/v1/messages/count_tokens"),
        ("/openai/v1?api-version=1", "/v1/models?a=b", "/openai/v1/models?api-version=1&a=b"),
    ],
)
def test_a_path_lands_where_the_client_would_have_sent_it(start, upstream, base, path, target):
    assert start(base).get(path).status_code == 200
    assert upstream.seen[0].target == target


def test_an_azure_deployment_is_fitted_too(start, upstream):
    path = "/openai/deployments/mine/chat/completions?api-version=1"
    start("").post(path, content=body(long_talk()))
    assert upstream.seen[0].target == path and len(upstream.seen[0].json["messages"]) < 40


def test_no_path_leaves_the_upstreams_base(proxy, upstream):
    for path in ("/v1/../a", "/v1/%2e%2e/a", "/v1/%252e%252e%252fa", "/v1/..\\a", "/v1/..;/a", "/.."):
        assert raw(proxy, "GET", path) == 400
    own = proxy.url.removeprefix("http://")
    for path in (f"//{own}/a", f"/@{own}/a", f"http://{own}/a"):
        raw(proxy, "GET", path)
    assert upstream.seen and all(seen.target.startswith("/v1/") for seen in upstream.seen)


@pytest.mark.parametrize("encoding", COMPRESS)
def test_compressed_bodies(proxy, upstream, encoding):
    def post(text):
        data = COMPRESS[encoding](text.encode())
        upstream.script.append(Response(gzip.compress(b"{}"), headers={"content-encoding": "gzip"}))
        return data, proxy.post(CHAT, content=data, headers={"Content-Encoding": encoding})

    data, response = post(body("Hello"))
    assert (upstream.seen[-1].body, response.json()) == (data, {})
    post(body(long_talk()))
    assert upstream.seen[-1].json["messages"] and "content-encoding" not in upstream.seen[-1].headers
    assert post(" " * 10**7)[1].status_code == 413
    assert proxy.post(CHAT, content=b"plain", headers={"Content-Encoding": encoding}).status_code == 400


def test_a_body_over_the_limit_is_refused_before_it_is_sent(proxy, upstream):
    assert raw(proxy, "POST", CHAT, {"Content-Length": str(10**10)}) == 413
    assert proxy.post(CHAT, content=iter([b" " * 10**5] * 11)).status_code == 413
    assert upstream.seen == []


@pytest.mark.parametrize("format", PATHS)
def test_a_malformed_request_gets_a_400_in_the_providers_shape(proxy, upstream, format):
    wrong = [{"messages": []}, {"messages": 3}, {"messages": [3]}, {"messages": [{"role": "king"}]}]
    wrong += [{"messages": "Hi", "model": 3}, {"messages": "Hi", "tools": 3}]
    bodies = [
        b"",
        b"{",
        b"[]",
        b"{}",
        b"\xff",
        b"[" * 10**5,
        *(body(format=format, **each) for each in wrong),
    ]
    requests = [(each, headers) for each in bodies for headers in ({}, session("s"))]
    headers = [{"X-Context-Budget": "-1"}, {"X-Context-Mode": "x"}, {"X-Context-History": "new"}, session("")]
    for content, given in [*requests, *((body("Hi", format=format), each) for each in headers)]:
        response = proxy.post(PATHS[format], content=content, headers=given)
        assert (response.status_code, response.json()["error"]["type"]) == (400, "invalid_request_error")
        assert ("type" in response.json()) == (format == "anthropic")
    assert upstream.seen == []


def test_an_upstream_that_is_down_is_a_502():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with in_thread(f"http://127.0.0.1:{closed.getsockname()[1]}") as proxy:
            assert proxy.ask("Hello").status_code == 502


@pytest.mark.parametrize("held", [{}, {"previous_response_id": "resp_1"}])
def test_chunks_arrive_at_once_and_hanging_up_ends_the_upstream_call(proxy, upstream, held):
    upstream.hold = "within"
    with proxy.stream(
        "POST", "/v1/responses", content=body("Hi", format="responses", stream=True, **held)
    ) as got:
        assert next(got.iter_lines()) == "event: response.created"
    eventually(lambda: upstream.hung_up == 1)


def test_hanging_up_before_any_answer_ends_the_upstream_call(proxy, upstream):
    upstream.hold = "before"
    connection = http.client.HTTPConnection(proxy.url.removeprefix("http://"))
    connection.request("POST", CHAT, body("Hello"), session("s"))
    eventually(lambda: upstream.seen)
    connection.close()
    eventually(lambda: upstream.hung_up == 1)
    assert proxy.stored("s") == []


def test_a_stream_is_relayed_byte_for_byte_however_it_is_cut(proxy, upstream):
    chunk = {"choices": [{"delta": {"content": "你好"}, "finish_reason": "stop"}]}
    data = (
        f": ping\r\n\r\ndata:{json.dumps(chunk, ensure_ascii=False)}\r\n\r\ndata: ?\n\ndata: [DONE]".encode()
    )
    upstream.script.append(
        StreamingResponse((bytes([byte]) for byte in data), media_type="text/event-stream")
    )
    assert proxy.ask("Hello", stream=True, headers=session("s")).content == data
    assert proxy.stored("s") == ["Hello", "你好"]


def test_a_reply_that_breaks_off_does_not_look_complete(proxy, upstream):
    def broken():
        yield 'data: {"choices": [{"delta": {"content": "Hal"}}]}\n\n'
        raise ConnectionAbortedError

    upstream.script += [StreamingResponse(broken(), media_type="text/event-stream") for _ in range(2)]
    assert events(proxy.ask("Hello", stream=True))[-1]["error"]["type"] == "server_error"
    with pytest.raises(httpx.RemoteProtocolError):
        proxy.get("/v1/files/1/content")


def test_the_usage_chunk_reaches_only_a_client_that_asked(proxy, upstream):
    assert all(event["choices"] for event in events(proxy.ask(long_talk(), stream=True)))
    assert upstream.seen[-1].json["stream_options"] == {"include_usage": True}
    assert events(proxy.ask(long_talk(), stream=True, stream_options={"include_usage": True}))[-1]["usage"]


def test_a_server_that_refuses_to_be_asked_for_usage_is_asked_once(proxy, upstream):
    upstream.script.append(error(422, "Extra inputs are not permitted: stream_options"))
    assert [proxy.ask(long_talk(), stream=True).status_code for _ in range(2)] == [200, 200]
    assert ["stream_options" in seen.json for seen in upstream.seen] == [True, False, False]


@pytest.mark.parametrize(("bypassed", "calls"), [("", 1), ("127.0.0.1", 0)])
def test_the_networks_own_proxy_is_used_unless_it_is_bypassed(upstream, monkeypatch, bypassed, calls):
    monkeypatch.setenv("http_proxy", upstream.url)
    monkeypatch.setenv("no_proxy", bypassed)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with in_thread(f"http://127.0.0.1:{closed.getsockname()[1]}/v1") as proxy:
            httpx.get(f"{proxy.url}/v1/models", trust_env=False)
    assert len(upstream.seen) == calls
