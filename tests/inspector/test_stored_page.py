"""The page in headless Chromium, on stores and behind the proxy."""

import json
import sqlite3
from contextlib import closing

import pytest
from pages import MARKUP, expect, inspecting, tab
from proxies import KEY, PATHS, assistant, in_thread, long_talk, session, user
from typer.testing import CliRunner
from upstream import Upstream, eventually

from contextmode import ContextModeError, Store
from contextmode.cli import app
from contextmode.inspector.app import Sessions

MARK = {"cache_control": {"type": "ephemeral"}}
SCHEMA = {"type": "object", "properties": {}}


@pytest.fixture(scope="module")
def proxy():
    with Upstream().running() as upstream, in_thread(f"{upstream.url}/v1", budget=2000) as proxy:
        yield proxy


def find(page, words):
    page.keyboard.press("s")
    page.get_by_label("Search sessions").fill(words)
    page.locator("#found .row", has_text=words).click()


def enter(page, label, secret):
    page.get_by_label(label).fill(secret)
    page.keyboard.press("Enter")


@pytest.mark.parametrize("kind", ["sqlite", "postgres", "redis"])
def test_a_hit_opens_at_its_message_also_on_an_abandoned_branch(page, show, kind, request, tmp_path):
    location = tmp_path / "chats.db" if kind == "sqlite" else request.getfixturevalue(f"{kind}_url")
    with Store(location, budget=300) as store:
        chat = store.for_tenant("north/east").session("trip", user="ann")
        chat.add([user("Book a trip."), assistant("Where to?"), user("To Zanzibar, please.")])
        sent = chat.prompt(context="Flights are full.")
        chat.rewind(chat.records()[1])
        chat.add(long_talk("To Oslo instead.", 10))
        page.goto(show(Sessions(store, every_tenant=True)))
        expect(page.locator("#chart svg")).to_be_visible()

        find(page, "Zanzibar")
        expect(page.locator("#transcript .followed")).to_contain_text("To Zanzibar")
        expect(page.locator("#abandoned")).to_be_visible()
        expect(page.locator("#headline")).to_contain_text(f"{sent.tokens} of 300")
        expect(page.locator("#view")).to_contain_text("Flights are full.")

        page.get_by_label("Branch").select_option("")
        page.get_by_label("Why was this left out?").fill("zanzibar")
        expect(page.locator("#answer")).to_contain_text("only said on another branch")
        page.locator("#transcript").focus()
        find(page, "thought 3")
        expect(page.locator("#transcript .followed")).to_contain_text("thought 3")
        expect(page.get_by_label("Number of the turn")).to_have_value("5")
        page.click("#open-memory")
        expect(page.locator("#user")).to_have_value("ann")


def test_each_fact_says_who_set_it_and_links_only_to_its_own_source(page, show):
    store = Store(budget=500)
    store.session("earlier", user="ann").add([user("Hi"), assistant("Hi"), user("I'm allergic to peanuts.")])
    store.memory("ann").remember("tier", "Gold")
    chat = store.session("now", user="ann")
    chat.add([user("Hello"), assistant("Welcome.")])
    chat.remember("locker", "L-77")
    chat.add(long_talk(question="What should I cook?"))
    page.goto(f"{show(Sessions(store))}#session=now")

    locker, tier = (page.locator(".entry", has_text=text) for text in ("L-77", "Gold"))
    for entry in (locker, tier):
        expect(entry).to_contain_text("set by the application")
    expect(locker.get_by_role("button")).to_have_count(0)
    tier.get_by_role("button", name="memory").click()
    expect(page.locator("#entries .message", has_text="Gold")).to_contain_text("outside any conversation")
    page.locator("#entries .message", has_text="peanuts").get_by_role("button", name="earlier").click()
    expect(page.locator("#transcript .followed")).to_contain_text("peanuts")
    page.go_back()
    page.locator(".entry", has_text="peanuts").get_by_role("button", name="earlier").click()
    expect(page.locator("#transcript .followed")).to_contain_text("peanuts")
    page.go_back()
    tab(page, "Slots")
    expect(page.locator(".version", has_text="L-77")).to_contain_text("set by the application")
    expect(page.locator(".version", has_text="L-77").get_by_role("button")).to_have_count(0)


def test_a_users_memory_is_listed_added_to_and_forgotten_from(page, show):
    store = Store(budget=600, tenant="north/east")
    store.session("one", user="ann").add("I'm allergic to peanuts.")
    store.memory("ann").remember("note", MARKUP)
    page.goto(show(Sessions(store, every_tenant=True)))
    page.click("#open-memory")
    entries = page.locator("#entries .text")
    expect(entries).to_have_text(["I'm allergic to peanuts.", f"note: {MARKUP}"])
    page.fill("#fact-key", "plan")
    page.fill("#fact-value", " ")
    page.click("text=Remember")
    expect(page.locator("#memory-error")).to_contain_text("A value is")
    page.fill("#fact-value", "Gold")
    page.click("text=Remember")
    expect(entries).to_have_count(3)
    page.locator("#entries").get_by_role("button", name="Forget").first.click()
    expect(entries).to_have_count(2)
    assert [entry.text for entry in store.memory("ann").entries()] == [MARKUP, "Gold"]
    page.click("text=Undo")
    expect(entries).to_have_count(3)
    page.once("dialog", lambda question: question.accept())
    page.click("#forget-all")
    expect(page.locator("#entries")).to_contain_text("Nothing is remembered of ann.")


def test_the_command_asks_for_its_token_and_a_wrong_one_or_a_stop_is_said_plainly(page, tmp_path):
    with Store(tmp_path / "chats.db", budget=300, tenant="north/east") as store:
        store.session("s/1").add(long_talk("My secret.", 1))
        store.session("s/1").prompt()
    with inspecting(tmp_path / "chats.db", token="sesame") as url:
        page.goto(url)
        expect(page.locator("#refusal")).to_contain_text("needs its token")
        enter(page, "Token, if", "barley")
        expect(page.locator("#refusal")).to_contain_text("That token is wrong")
        expect(page.locator("body")).not_to_contain_text("My secret")
        enter(page, "Token, if", "sesame")
        expect(page.locator("#view")).to_contain_text("My secret")
        expect(page.locator("#headline")).to_contain_text("of 300 tokens")
        expect(page.locator("#chart svg")).to_be_visible()
    page.keyboard.press("[")

    expect(page.locator("#error")).to_contain_text("The server does not answer")
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)


def test_a_proxys_link_asks_for_the_api_key(page, proxy):
    proxy.ask("Hello from the first key", headers=session("mine"))
    page.goto(f"{proxy.url}/inspect/")
    expect(page.locator("#refusal")).to_contain_text("keeps sessions by API key")
    page.goto("about:blank")
    page.goto(f"{proxy.url}/inspect/#session=mine&view=json")
    expect(page.locator("#refusal")).to_contain_text("keeps sessions by API key")
    expect(page.locator("body")).not_to_contain_text("erased")
    enter(page, "API key, if", "sk-another")
    expect(page.locator("#refusal")).to_contain_text("Nothing was found under this API key")
    enter(page, "API key, if", KEY)

    expect(page.locator("#view > pre")).to_contain_text("Hello from the first key")


def blocks(text, **more):
    return [{"type": "text", "text": text, **more}]


FIRST_REQUESTS = {
    "chat": {
        "messages": [
            {"role": "system", "content": "Be brief."},
            {"role": "developer", "content": "Be kind."},
            user("Hi"),
        ],
        "tools": [{"type": "function", "function": {"name": "track", "parameters": SCHEMA}}],
    },
    "anthropic": {
        "system": blocks("Be brief.", **MARK),
        "messages": [user(blocks("Hi", **MARK))],
        "tools": [{"name": "track", "input_schema": SCHEMA}],
    },
    "responses": {"instructions": "Be brief.", "input": "Hi"},
}


@pytest.mark.parametrize("format", FIRST_REQUESTS)
def test_the_json_of_a_forwarded_request_is_what_was_sent(page, proxy, format):
    first, field = (
        {"model": "gpt-4o", **FIRST_REQUESTS[format]},
        "input" if format == "responses" else "messages",
    )
    opening = first[field][:-1] if format == "chat" else []
    reply = assistant(blocks("You said: Hi") if format == "chat" else "You said: Hi")  # Not as it was given.
    last = user(blocks("Well?", **MARK) if format == "anthropic" else "Well?")
    second = first | {field: [*opening, user("Hi"), reply, last]}
    for body, said in ((first, "You said: Hi"), (second, "You said: Well?")):
        proxy.post(PATHS[format], json=body, headers=session(format)).raise_for_status()
        eventually(lambda said=said: said in proxy.stored(format))
    page.goto(f"{proxy.url}/health")
    page.evaluate("key => sessionStorage.setItem('key', key)", KEY)

    for at, body in ((1, first), (3, second)):
        page.goto(f"{proxy.url}/inspect/#session={format}&view=json&at={at}")
        expect(page.locator("#transcript .message").last).to_contain_text("Well?" if at > 1 else "Hi")
        expect(page.locator("#headline")).to_contain_text("forwarded unchanged")
        assert json.loads(page.inner_text("#view > pre")) == body


def test_what_is_no_store_is_refused_and_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE other (a)")
    before = (tmp_path / "other.db").read_bytes()
    for name in ("other.db", "missing.db"):
        result = CliRunner().invoke(app, ["inspect", str(tmp_path / name), "--no-open"])
        assert isinstance(result.exception, ContextModeError) and name in str(result.exception)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]
