"""The recall tool through the official MCP client: at the proxy, and over stdio."""

import asyncio
import json
import re
import sys
from itertools import pairwise

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from proxies import KEY, as_command, assistant, long_talk, session, user
from typer.testing import CliRunner
from upstream import error

from contextmode import Policy, Store
from contextmode.access import Access
from contextmode.cli import app
from contextmode.server.conversations import Conversations


def tool(name):
    return {"type": "function", "function": {"name": name, "parameters": {"type": "object"}}}


TOOLS = [tool("read_log"), tool("mcp__contextmode__recall_history")]
OPENING = [user("Read the log."), assistant("Which one?"), user("Today's.")]


def read(bird, id="call_1"):
    lines = [f"Shelf {shelf} was counted and found in order." for shelf in range(200)]
    lines[100] = f"Shelf 100 had a {bird} in it, as in order."
    call = {"id": id, "type": "function", "function": {"name": "read_log", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": "\n".join(lines)},
    ]


@pytest.fixture
def proxy(start):
    return start(budget=1000, mcp=True)


@pytest.fixture
def shown(upstream):
    """Sends a conversation, and gives the id that the model then sees."""

    def send(proxy, messages, tools=TOOLS, **options):
        assert proxy.ask(messages, tools=tools, **options).status_code == 200
        found = re.search(r'conversation=\\"(\w+)', upstream.seen[-1].body.decode())
        return found and found[1]

    return send


def calls(transport, *calls, **options):
    """The server's tools, and the text of each call. A failed call's starts with "Error"."""

    async def run():
        async with Client(transport, **options) as client:
            names = [tool.name for tool in (await client.list_tools()).tools]
            results = [await client.call_tool(*call) for call in calls]
        assert all(result.is_error == result.content[0].text.startswith("Error") for result in results)
        return names, [result.content[0].text for result in results]

    return asyncio.run(run())


def recall(proxy, id, query, pages=(1,), key=KEY, headers=None, **options):
    http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"} | (headers or {}), verify=False)
    asked = [("recall_history", {"conversation": id, "query": query, "page": page}) for page in pages]
    return "\n".join(
        calls(streamable_http_client(f"{proxy.url}/mcp", http_client=http), *asked, **options)[1]
    )


@pytest.mark.parametrize(("stored", "mode"), [(False, "auto"), (False, "legacy"), (True, "auto")])
def test_a_cut_result_comes_back_for_its_own_key_and_conversation_alone(proxy, upstream, shown, stored, mode):
    theirs = shown(proxy, OPENING + read("stork"), headers=session("b") if stored else None)
    history = OPENING + read("heron")
    ours = shown(proxy, history, headers=session("a") if stored else None)
    cut = upstream.seen[-1].json["messages"][-1]["content"]
    assert len(cut) < len(history[-1]["content"]) / 2
    handle = re.search(r"cut (#\d+)", cut)[1]

    pages = int(re.match(r"\[Page 1 of (\d+)", recall(proxy, ours, handle, mode=mode))[1])
    whole = re.sub(r"\n?\[Page \d+ of .*\n", "", recall(proxy, ours, handle, range(1, pages + 1)))
    assert whole == history[-1]["content"]
    assert "had a heron" in recall(proxy, ours, "heron")
    assert "No conversation has that id" in recall(proxy, ours, "heron", key="sk-second-secret")
    assert "Nothing in this conversation matches" in recall(proxy, theirs, "heron")
    assert "No conversation has that id" in recall(proxy, "a", "heron")


def test_the_id_lasts_so_that_the_cache_holds(proxy, upstream, shown):
    history = long_talk(turns=60)
    ids = {shown(proxy, history)}
    upstream.script.append(error(429, "Slow down."))
    assert proxy.ask(history, tools=TOOLS).status_code == 429
    for turn in range(3):
        ids.add(shown(proxy, history))
        history += [assistant("Good."), user(f"Thanks, {turn}.")]
    assert len(ids) == 1
    assert all(a.json["messages"][0] == b.json["messages"][0] for a, b in pairwise(upstream.seen[:3]))


def test_conversations_that_part_after_the_first_cut_get_their_own_ids(proxy, shown):
    shared = OPENING + read("crow")
    shown(proxy, shared)
    ours, theirs = (shown(proxy, shared + read(bird, "call_2")) for bird in ("heron", "stork"))
    assert "heron" in recall(proxy, ours, "heron") and "heron" not in recall(proxy, theirs, "heron")


def test_an_id_that_a_reply_gave_away_passes_only_to_a_history_that_has_it(proxy, upstream, shown):
    def repeat_the_id(_):
        return re.search(r'conversation=\\"(\w+)', upstream.seen[-1].body.decode())[1], None

    upstream.model, shared = repeat_the_id, OPENING + read("crow")
    known = shown(proxy, shared)
    assert shown(proxy, shared + read("heron", "call_2")) != known
    assert "heron" not in recall(proxy, known, "heron")
    known = shown(proxy, shared)
    assert shown(proxy, [*shared, assistant(known), user("Go on.")]) == known


def test_memory_is_bounded_and_the_least_recently_used_goes(proxy, shown):
    service = proxy.service
    service.conversations = Conversations(
        service.store, service.policy, None, service.tables, most_bytes=30_000
    )
    ids = [shown(proxy, OPENING + read(bird)) for bird in ("heron", "stork", "crane")]
    assert "No conversation" in recall(proxy, ids[0], "heron") and "crane" in recall(proxy, ids[2], "crane")
    assert shown(proxy, OPENING + [m for n in range(4) for m in read("crow", f"call_{n}")]) is None


def test_with_a_token_every_worker_knows_a_session_s_id_until_it_is_erased(start, shown, tmp_path):
    options = {"budget": 1000, "mcp": True, "db": tmp_path / "db", "access": Access(token="t0ken")}
    first, second, token = start(**options), start(**options), {"X-Context-Token": "t0ken"}
    id = shown(first, OPENING + read("heron"), headers=session("a"))
    assert "had a heron" in recall(second, id, "heron", headers=token)
    assert second.post("/mcp", json={}).status_code == 401
    first.delete("/context/sessions/a", headers=token)
    assert "heron" not in recall(second, id, "heron", headers=token)


def test_the_route_is_guarded_and_off_by_default(start, proxy, upstream, shown):
    for headers in ({"Host": "elsewhere.example"}, {"Origin": "https://elsewhere.example"}):
        assert proxy.post("/mcp", json={}, headers=headers).status_code == 403
    assert start(mcp=True, access=Access("0.0.0.0")).post("/mcp", json={}).status_code == 403
    assert proxy.get("/mcp").status_code == 405
    assert upstream.seen == []
    shared = start(budget=1000, mcp=True, tenant="team")
    assert "needs a token" in recall(shared, shown(shared, OPENING + read("heron")), "heron")
    start().post("/mcp", json={})
    assert upstream.seen[-1].target.endswith("/mcp")


def test_a_forgotten_value_stays_masked(proxy, shown):
    asked = [user("My phone number is 415-555-0134."), assistant("Noted."), user("Forget my phone number.")]
    answer = recall(proxy, shown(proxy, [*asked, assistant("Done."), *long_talk(turns=60)]), "#1")
    assert "phone number" in answer and "0134" not in answer


@pytest.mark.parametrize(
    ("options", "tools", "has_handles", "has_id"),
    [
        ({}, TOOLS[:1], False, False),
        ({}, TOOLS, True, False),
        ({"mcp": True}, None, False, False),
        ({"mcp": True}, TOOLS[:1], True, True),
        ({"mcp": True, "policy": Policy(budget=1000, handles=True)}, None, True, True),
        ({"mcp": True, "policy": Policy(budget=1000, handles=False)}, TOOLS, False, False),
    ],
)
def test_handles_are_shown_only_where_they_can_be_used(
    start, upstream, shown, options, tools, has_handles, has_id
):
    history = OPENING + [message for n in range(4) for message in read("crow", f"call_{n}")]
    assert bool(shown(start(budget=1000, **options), history, tools)) == has_id
    sent = upstream.seen[-1].body.decode()
    assert " cut" in sent and bool(re.search(r"#\d", sent)) == has_handles


def test_a_request_that_fits_goes_out_as_it_came(proxy, upstream, shown):
    assert shown(proxy, OPENING) is None
    assert upstream.seen[-1].json["messages"] == OPENING


def test_the_flag(upstream, shown, tmp_path):
    with as_command(tmp_path / "log", "--upstream", f"{upstream.url}/v1", "--budget", 1000, "--mcp") as proxy:
        id = shown(proxy, OPENING + read("heron"))
        assert "had a heron" in recall(proxy, id, "heron")
    assert not re.search(f"heron|{id}", (tmp_path / "log").read_text())


@pytest.fixture
def db(tmp_path):
    with Store(tmp_path / "db") as store:
        store.session("trip", user="kim").add("The ferry leaves from pier nine. \ud83d")
        store.session("tax", user="lee").add("The refund goes to the joint account.")
    return str(tmp_path / "db")


def test_the_command_serves_a_user_s_conversations_and_documents(db, tmp_path):
    (tmp_path / "ferries.md").write_text("# Ferries\n\nBicycles travel free on the ferry before noon.")
    arguments = ["mcp", "--db", db, "--user", "kim", "--knowledge", str(tmp_path / "ferries.md")]
    _, (listed, found, hidden, passages) = calls(
        StdioServerParameters(command=sys.executable, args=["-m", "contextmode", *arguments]),
        ("list_conversations", {}),
        ("recall_history", {"conversation": "trip", "query": "ferry"}),
        ("recall_history", {"conversation": "tax", "query": "refund"}),
        ("search_documents", {"question": "Do bicycles travel free?"}),
    )
    assert [each["id"] for each in json.loads(listed)["conversations"]] == ["trip"]
    assert "pier nine" in found and "There is no conversation" in hidden
    assert "before noon" in json.loads(passages)[0]["text"]


def test_the_command_serves_one_session(db):
    arguments = ["-m", "contextmode", "mcp", "--db", db, "--session", "tax"]
    server = StdioServerParameters(command=sys.executable, args=arguments)
    names, [found] = calls(server, ("recall_history", {"query": "#1"}))
    assert names == ["recall_history"] and "joint account" in found


def test_the_command_makes_no_store(tmp_path):
    assert "Give --db" in str(CliRunner().invoke(app, ["mcp"]).exception)
    assert CliRunner().invoke(app, ["mcp", "--db", str(tmp_path / "typo")]).exception
    assert not (tmp_path / "typo").exists()
