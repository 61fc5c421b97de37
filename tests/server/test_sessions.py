"""Stored conversations through the proxy: retries, isolation, failures and several workers."""

import asyncio
import json
import re
import sqlite3
from contextlib import closing, contextmanager

import httpx
import pytest
from proxies import CHAT, KEY, as_command, assistant, body, events, long_talk, remark, session, user
from servers import postgres_url  # noqa: F401
from upstream import error, eventually

from contextmode import Policy

NEW = session("s", new=True)
OTHER = {"Authorization": "Bearer sk-second-secret"}
HELLO = ["Hello", "You said: Hello"]


@contextmanager
def failing(db):
    """Every table is out of reach for a while."""

    def rename(renamed):
        with closing(sqlite3.connect(db)) as connection:
            for (name,) in connection.execute(
                "select name from sqlite_master where type = 'table'"
            ).fetchall():
                if not name.startswith("sqlite_"):
                    connection.execute(f"alter table {name} rename to {renamed(name)}")

    rename(lambda name: f"gone_{name}")
    yield
    rename(lambda name: name.removeprefix("gone_"))


def test_without_a_session_nothing_is_stored_and_no_content_crosses(proxy, upstream):
    for code in ("A-1009", "B-2210"):
        talk = long_talk(question="What was my order number?")
        talk[2] = user(f"My order number is {code}.")
        proxy.ask(talk)
        assert set(re.findall(r"[AB]-\d+", upstream.seen[-1].body.decode())) == {code}
    assert list(proxy.service.store._resources.backend.sessions(None)) == []


def test_a_resent_history_is_stored_once_and_an_edit_forks(proxy):
    for question in ("Red?", "Red?", "Blue?"):
        proxy.ask([user("Hello"), assistant("Hi"), user(question)], headers=session("s"))
    assert proxy.stored("s") == ["Hello", "Hi", "Blue?", "You said: Blue?"]


def test_a_retry_is_stored_once_but_saying_the_same_again_is_no_retry(proxy):
    for headers in ({}, {"x-stainless-retry-count": "1"}):
        proxy.ask("Hello", headers=NEW | headers)
    assert proxy.stored("s") == HELLO
    proxy.ask("Hello", headers=NEW)
    assert proxy.stored("s") == HELLO * 2


def test_the_same_words_after_a_failed_call_are_not_taken_for_the_earlier_ones(proxy, upstream):
    proxy.ask("Hello", headers=NEW)
    upstream.script.append(error(500, "Try again."))
    for count in "01":
        proxy.ask("Hello", headers=NEW | {"x-stainless-retry-count": count})
    assert proxy.stored("s") == HELLO * 2


def test_an_interrupted_reply_is_kept_until_a_retry_takes_its_place(proxy, upstream):
    upstream.hold = "within"
    with proxy.stream("POST", CHAT, content=body("Hello", stream=True), headers=NEW) as response:
        next(line for line in response.iter_lines() if "You" in line)
    eventually(lambda: proxy.stored("s") == ["Hello", "You "])
    upstream.hold = None
    proxy.ask("Hello", stream=True, headers=NEW)
    assert proxy.stored("s") == HELLO


def test_nothing_is_stored_or_told_when_the_upstream_refuses_the_key(start):
    proxy = start(tenant="shop")
    response = proxy.ask("Hello", system="x", headers=session("s", User="u") | {"Authorization": "Bearer no"})
    assert response.status_code == 401 and not [name for name in response.headers if "context" in name]
    assert proxy.service.store.for_tenant("shop").sessions() == []


@pytest.mark.parametrize("tenant", [None, "shop"])
def test_a_session_is_its_keys_unless_a_tenant_is_configured(start, upstream, tenant):
    proxy = start(tenant=tenant)
    proxy.ask("My name is Ada.", headers=session("s", new=True, User="u"))
    for name in "st":
        proxy.ask("What is my name?", headers=session(name, new=True, User="u") | OTHER)
        assert (b"Ada" in upstream.seen[-1].body) == bool(tenant)


def test_a_users_memory_reaches_their_other_sessions_only(proxy, upstream):
    proxy.ask("My name is Ada.", headers=session("first", User="u"))
    for name in "uv":
        proxy.ask("What is my name?", headers=session(f"of {name}", User=name))
        assert (b"Ada" in upstream.seen[-1].body) == (name == "u")


def test_when_the_store_fails_only_a_whole_history_is_served(start, upstream, tmp_path):
    proxy = start(db=tmp_path / "chats.db")
    proxy.ask("Hello", headers=NEW)
    with failing(tmp_path / "chats.db"):
        served = proxy.ask(long_talk(), headers=session("s"))
        assert (served.status_code, served.headers["x-context-store"]) == (200, "unavailable")
        assert int(served.headers["x-context-tokens-after"]) <= 400
        assert proxy.ask("More", headers=NEW).status_code == proxy.get("/health/store").status_code == 503
        assert proxy.get("/health").status_code == 200
    assert proxy.ask("More", headers=NEW).status_code == proxy.get("/health/store").status_code == 200
    assert proxy.stored("s") == [*HELLO, "More", "You said: More"]


def test_a_stream_that_could_not_be_stored_ends_in_an_error(start, upstream, tmp_path):
    proxy, upstream.hold = start(db=tmp_path / "chats.db"), "within"
    with proxy.stream("POST", CHAT, content=body("Hello", stream=True), headers=NEW) as response:
        with failing(tmp_path / "chats.db"):
            upstream.hold = None
            response.read()
        assert "error" in events(response)[-1] and "[DONE]" not in response.text


def test_200_conversations_at_once_show_no_crossed_content(start, upstream):
    proxy = start(budget=150)

    async def converse(number):
        headers = [{}, session(f"s{number}"), session(f"s{number}", new=True), NEW][number % 4]
        headers = headers | {"Authorization": f"Bearer {KEY}{number if number % 4 == 3 else ''}"}
        history = [user("Hello"), assistant("Hi")]
        async with httpx.AsyncClient(
            base_url=proxy.url, headers=headers, timeout=120, verify=False
        ) as client:
            for line in ("My order is Z-{}.", remark(1) * 5 + " Z-{}", "Where is Z-{}?"):
                history.append(user(line.format(1000 + number)))
                sent = history[-1:] if number % 4 > 1 else history
                response = await client.post(CHAT, content=body(sent, stream=True))
                said = "".join(event["choices"][0]["delta"].get("content", "") for event in events(response))
                assert said == f"You said: {history[-1]['content']}"
                history.append(assistant(said))

    async def everyone():
        await asyncio.gather(*map(converse, range(200)))

    asyncio.run(everyone())
    assert len(upstream.seen) == 600
    assert all(len(set(re.findall(rb"Z-\d+", seen.body))) == 1 for seen in upstream.seen)


def test_two_proxies_on_one_postgresql_serve_one_conversation_in_turns(upstream, postgres_url, tmp_path):  # noqa: F811
    arguments = "--upstream", f"{upstream.url}/v1", "--budget", 400, "--db", postgres_url
    lines = ["My order number is A-1009.", *map(remark, range(20)), "What was my order number?"]
    with as_command(tmp_path / "one", *arguments) as one, as_command(tmp_path / "two", *arguments) as two:
        for turn, line in enumerate(lines):
            headers = NEW | {"Idempotency-Key": str(turn)}
            for proxy in (
                (one, two) if turn == 5 else [(one, two)[turn % 2]]
            ):  # One turn is retried elsewhere.
                assert proxy.ask(line, stream=True, headers=headers).status_code == 200
            assert not turn or f"You said: {lines[turn - 1]}" in upstream.seen[-1].body.decode()
        assert b"A-1009" in upstream.seen[-1].body
        whole = one.post("/v1/fit", content=json.dumps({"messages": [], "budget": 9000}), headers=NEW).json()
    assert [each["content"] for each in whole["messages"]] == [
        text for line in lines for text in (line, f"You said: {line}")
    ]


def test_a_summary_that_is_ready_between_turns_waits_for_the_next_compaction(start, upstream):
    policy = Policy(budget=900, mode="summary", summariser=lambda _: "They spoke of the hills.")
    proxy, talk = start(policy=policy), long_talk()
    proxy.ask(talk, headers=session("s"))
    assert proxy.service.store.wait(30)
    sent = [upstream.seen[-1].json["messages"]]
    while sent[-1][: len(sent[0])] == sent[0]:
        talk += [assistant(f"You said: {talk[-1]['content']}"), user(remark(len(talk)))]
        proxy.ask(talk, headers=session("s"))
        sent.append(upstream.seen[-1].json["messages"])
    assert len(sent) > 2
    assert ["They spoke of the hills." in str(each) for each in sent] == [False] * (len(sent) - 1) + [True]


@pytest.mark.parametrize(
    ("headers", "remedy"),
    [
        ({"X-Context-Sesion": "s"}, "X-Context-Session"),
        ({"X-Context-User": "u"}, "needs X-Context-Session"),
        ({"X-Context-Session": "s", "X-Context-History": "all"}, "'full' or 'new'"),
    ],
)
def test_a_header_that_would_do_nothing_is_refused(proxy, upstream, headers, remedy):
    response = proxy.ask("Hello", headers=headers)
    assert response.status_code == 400 and remedy in response.json()["error"]["message"]
    assert not upstream.seen
