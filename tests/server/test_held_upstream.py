"""Requests of which the provider holds a part, and conversations that the proxy cannot fit."""

import json

import pytest
from proxies import assistant, body, long_talk, remark, session, user
from starlette.responses import JSONResponse

RESULT = user([{"type": "tool_result", "tool_use_id": "toolu_1", "content": "ok"}])
OUTPUT = {"type": "apply_patch_call_output", "call_id": "call_1", "status": "completed"}
HELD, LONG = "history-held-upstream", long_talk()


@pytest.mark.parametrize(
    ("path", "fields", "reason"),
    [
        ("/v1/messages", {"messages": [RESULT], "thread": {"type": "continue"}}, HELD),
        ("/v1/responses", {"input": [OUTPUT], "previous_response_id": "resp_1"}, HELD),
        ("/v1beta/models/gemini-3-pro:generateContent", {"contents": [], "cachedContent": "c/1"}, HELD),
        ("/v1/messages", {"messages": LONG, "compaction": {"type": "summarize"}}, "compaction-request"),
        ("/v1/responses", {"input": [*LONG, {"type": "compaction_trigger"}]}, "compaction-request"),
        ("/model/nova/converse", {"messages": LONG}, "unknown-route"),
        ("/v1/responses/compact", {"input": LONG}, None),
        ("/v1/messages/count_tokens", {"messages": LONG}, None),
        ("/v1/embeddings", {"input": ["role"]}, None),
    ],
)
def test_what_is_not_fitted_goes_as_it_came_with_one_warning(start, upstream, caplog, path, fields, reason):
    upstream.script.append(JSONResponse({}))
    sent = json.dumps({"model": "m"} | fields, indent=1).encode()
    response = start("").post(path, content=sent)
    assert (response.status_code, upstream.seen[0].body) == (200, sent)
    assert response.headers.get("x-context-unfitted") == reason
    warnings = [json.loads(record.message) for record in caplog.records if record.levelname == "WARNING"]
    assert warnings == ([{"event": "unfitted", "reason": reason}] if reason else [])


def test_anthropics_route_is_fitted_under_any_base(start, upstream):
    response = start("").post("/anthropic/v1/messages", content=body(LONG))
    assert response.status_code == 200 and upstream.seen[0].target == "/anthropic/v1/messages"
    assert len(upstream.seen[0].json["messages"]) < len(LONG)


def test_our_cache_marks_live_as_long_as_the_requests_own(proxy, upstream):
    mark = {"type": "ephemeral", "ttl": "1h"}
    proxy.ask(LONG, format="anthropic", model="claude-sonnet-4-5", cache_control=mark)
    sent = json.dumps(upstream.seen[0].json["messages"])
    assert sent.count('"ephemeral"') == sent.count('"1h"') > 0


@pytest.mark.parametrize("headers", [{}, session("s")])
@pytest.mark.parametrize("streamed", [False, True])
def test_a_reference_counts_as_the_reply_that_it_stands_for(start, upstream, headers, streamed):
    proxy, items = start(budget=1500), []
    upstream.model = lambda _: (remark(0) * 10, None)
    for turn in range(1, 13):
        items.append(user(f"Tell me more, {turn}."))
        response = proxy.ask(items, format="responses", stream=streamed, headers=headers)
        assert response.status_code == 200 and "x-context-uncounted" not in response.headers
        if turn == 3:
            assert upstream.seen[-1].json["input"] == items
        items += [{"type": "item_reference", "id": f"{kind}_{turn}"} for kind in ("rs", "msg")]
    sent = upstream.seen[-1].json["input"]
    assert int(response.headers["x-context-tokens-before"]) > 11 * 180
    assert len(sent) < 25 and sent[-3:-1] == items[-5:-3]


def test_a_reference_to_a_reply_of_another_key_is_left_alone_and_reported(proxy, upstream, caplog):
    proxy.ask("Hi", format="responses")
    upstream.script.append(JSONResponse({}))
    items = [
        user("Hi"),
        assistant("Hello"),
        user("Patch it."),
        {"type": "item_reference", "id": "msg_1"},
        OUTPUT,
    ]
    response = proxy.ask(items, format="responses", headers={"Authorization": "Bearer sk-other"})
    assert (response.headers["x-context-uncounted"], upstream.seen[-1].json["input"]) == ("1", items)
    assert '"event": "uncounted_references", "count": 1' in caplog.text
