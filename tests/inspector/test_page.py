"""The page in headless Chromium, served by the real command."""

import json
import os
import re
import shutil
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest
import uvicorn
from starlette.applications import Starlette
from starlette.routing import Mount
from typer.testing import CliRunner

import contextmode
from contextmode.cli import app
from contextmode.inspector.app import Sessions, inspector_app

EXAMPLES = Path(__file__).parents[2] / "examples"
ENGLISH = json.loads((EXAMPLES / "support_en.json").read_text(encoding="utf-8"))
MARKUP = (
    '</script><img src=x onerror="window.ran=1"><b id="planted">bold</b> &amp; </context> [a](javascript:1)'
)
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def inspecting(*arguments, token=""):
    code = "from contextmode.cli import main; main()"
    command = [sys.executable, "-c", code, "inspect", *map(str, arguments), "--no-open"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"CONTEXTMODE_TOKEN": token}
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("talks")
    shutil.copytree(EXAMPLES, folder, dirs_exist_ok=True)
    hostile = [
        {"role": "user", "name": "<i>eve</i>", "content": f"My order is Z-4242. {MARKUP}"},
        *ENGLISH[6:-1],
    ]
    hostile.append({"role": "user", "content": f"What about order Z-4242? {MARKUP}"})
    (folder / "z<img src=x>.json").write_text(json.dumps(hostile), encoding="utf-8")
    return folder


@pytest.fixture(scope="module")
def url(folder):
    with inspecting(folder, "--budget", 600) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program and find_spec("playwright")):
        stop = pytest.fail if os.environ.get("CONTEXTMODE_REQUIRE_SERVERS") == "1" else pytest.skip
        stop("it needs playwright, and chromium on PATH (see .ci/browser)")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def page(browser):
    """A script's error, a breach of the security policy or an outside request fails the test."""
    page, faults = browser.new_page(viewport={"width": 1300, "height": 850}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
    page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(r.url))
    yield page
    page.close()
    assert not faults


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect(locator)


def shows(page, at, **settings):
    """The page ends up with the prompt that `fit` builds for the English example."""
    prompt = contextmode.fit(ENGLISH[: at + 1], **{"budget": 600} | settings)
    expect(page.locator("#headline")).to_contain_text(
        f"{prompt.tokens:,} of {prompt.budget:,} tokens; the full history takes {prompt.full_tokens:,}"
    )
    expect(page.locator("#view .message").last).to_contain_text(ENGLISH[at]["content"])


def test_a_turn_is_chosen_on_the_chart_by_keyboard_and_by_address(page, url):
    page.goto(url)
    shows(page, 87)
    page.locator("#chart svg").click(position={"x": 45, "y": 40})
    shows(page, 1)
    page.keyboard.press("]")
    shows(page, 3)
    page.get_by_role("slider", name="Turn").press("ArrowRight")
    shows(page, 5)
    page.reload()
    shows(page, 5)


def test_the_slider_and_the_picker_run_the_builder(page, url):
    page.goto(url)
    shows(page, 87)
    page.get_by_role("slider", name="Budget").press("ArrowRight")
    shows(page, 87, budget=700)
    expect(page.locator("#headline")).to_contain_text("preview, not stored")
    page.get_by_label("Mode", exact=True).select_option("window")
    shows(page, 87, budget=700, mode="window")
    page.get_by_label("Mode", exact=True).select_option("full")
    expect(page.locator("#headline")).to_contain_text("No prompt fits")
    page.get_by_role("button", name="Reset").click()
    shows(page, 87)


def test_a_quoted_line_and_a_slot_lead_to_their_sources(page, url):
    page.goto(url)
    page.locator(".entry", has_text="A-1009").first.get_by_role("button").click()
    source = page.locator("#transcript .followed")
    expect(source).to_contain_text("A-1009")
    expect(source).to_be_in_viewport()
    expect(source).to_be_focused()

    page.get_by_role("button", name="Slots").click()
    page.locator(".version", has_text="Juniper").first.get_by_role("button").press("Enter")
    expect(source).to_contain_text("Change my address to 1170 Juniper Avenue")
    expect(source).to_be_in_viewport()


def test_the_search_box_says_why_something_was_left_out(page, url):
    page.goto(f"{url}#session=support_en.json&mode=window")
    shows(page, 87, mode="window")
    page.keyboard.press("/")
    page.keyboard.type("earring do")
    expect(page.locator("#answer")).to_contain_text("not in the prompt")
    page.locator("#answer").get_by_role("button", name="outside the window").first.click()
    expect(page.locator("#transcript .followed")).to_contain_text("Would an earring do?")


def test_left_out_messages_open_on_a_click(page, url):
    page.goto(f"{url}#session=support_en.json&mode=window&at=41")
    page.get_by_role("button", name="messages left out").click()
    expect(page.locator('#transcript [data-position="10"]')).to_contain_text(ENGLISH[11]["content"])


def test_a_message_full_of_markup_stays_text(page, url):
    page.goto(url)
    page.get_by_role("button", name="support_en.json").click()
    page.get_by_label("Search sessions").fill("onerror")
    expect(page.locator("#found .row")).to_have_count(1)
    page.locator("#found").get_by_role("button", name="z<img src=x>.json").click()
    page.get_by_label("Why was this left out?").fill("<b id")

    for place, text in (("#transcript", MARKUP), ("#view", MARKUP), ("#answer", '<b id="planted">')):
        expect(page.locator(place)).to_contain_text(text)
    expect(page.locator("#transcript")).to_contain_text("<i>eve</i>")
    for view in ("Slots", "JSON", "Prompt"):
        page.get_by_role("button", name=view, exact=True).click()
        expect(page.locator('#planted, [src="x"], a')).to_have_count(0)
    assert page.evaluate("window.ran") is None


def test_chinese_fits_a_narrow_dark_screen(page, url):
    page.set_viewport_size({"width": 360, "height": 700})
    page.emulate_media(color_scheme="dark")
    page.goto(f"{url}#session=support_zh.json")
    expect(page.locator("#view")).to_contain_text("我的订单号是多少")
    expect(page.locator("#chart svg")).to_be_visible()

    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert (
        max(map(int, re.findall(r"\d+", page.evaluate("getComputedStyle(document.body).background"))[:3]))
        < 60
    )


def test_the_comparisons_page_draws_its_chart_from_one_file(page, folder, tmp_path):
    out = tmp_path / "report.html"
    CliRunner().invoke(app, ["compare", str(folder), "--budget", "600", "--sample", "2", "--html", str(out)])
    page.goto(out.as_uri())
    page.get_by_label("Conversation").select_option("z<img src=x>.json")

    expect(page.locator("#chart .series")).to_have_count(8)
    expect(page.locator(".chosen").first).to_be_visible()


def test_a_database_is_served_with_every_tenant(tmp_path):
    with contextmode.Store(tmp_path / "chats.db", budget=300, tenant="north/east") as store:
        store.session("s/1").add("Hello")
        store.session("s/1").prompt()
    with inspecting(tmp_path / "chats.db") as url, httpx.Client(base_url=url, trust_env=False) as client:
        (listed,) = client.get("api/sessions").json()["sessions"]
        turn = client.get("api/turn", params={"session": listed["id"], "at": 1}).json()

    assert (listed["name"], listed["tenant"], turn["budget"]) == ("s/1", "north/east", 300)


def test_a_users_memory_is_listed_added_to_and_forgotten_from(page, tmp_path):
    with contextmode.Store(tmp_path / "chats.db", budget=600, tenant="north/east") as store:
        store.session("one", user="ann").add("I'm allergic to peanuts.")
        store.memory("ann").remember("note", MARKUP)
        with inspecting(tmp_path / "chats.db") as url:
            page.goto(url)
            expect(page.locator("#title")).to_have_text("one")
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


def test_with_a_token_the_page_asks_for_it_before_it_shows_anything(page):
    with inspecting(EXAMPLES / "support_en.json", "--budget", 600, token="sesame") as url:
        page.goto(url)
        page.get_by_label("Token, if").fill("sesame")
        expect(page.locator("body")).not_to_contain_text("order number")
        page.keyboard.press("Enter")
        shows(page, 87)
        page.locator("#chart svg").wait_for()


def test_under_a_prefix_the_page_shows_the_sessions_of_the_key_that_is_entered(page):
    store = contextmode.Store(budget=300)
    store.for_tenant("Bearer sk-1").session("mine").add("Hello from the first key")
    inner = inspector_app(lambda r: Sessions(store.for_tenant(r.headers.get("authorization", "none"))))
    server = uvicorn.Server(uvicorn.Config(Starlette(routes=[Mount("/inspect", inner)]), log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        pool.submit(server.run, [listener])
        try:
            page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}/inspect/")
            expect(page.locator("#found")).to_contain_text("no sessions")
            page.get_by_role("button", name="API key").click()
            page.get_by_label("API key, if").fill("sk-1")
            page.keyboard.press("Enter")
            expect(page.locator("#view")).to_contain_text("Hello from the first key")
        finally:
            server.should_exit = True


def test_what_is_no_store_is_refused_and_left_as_it_was(tmp_path):
    with closing(sqlite3.connect(tmp_path / "other.db")) as connection:
        connection.execute("CREATE TABLE other (a)")
    before = (tmp_path / "other.db").read_bytes()
    for name in ("other.db", "missing.db"):
        result = CliRunner().invoke(app, ["inspect", str(tmp_path / name), "--no-open"])
        assert isinstance(result.exception, contextmode.ContextModeError) and name in str(result.exception)

    assert [file.read_bytes() for file in tmp_path.iterdir()] == [before]


def test_another_hosts_name_is_refused(url):
    response = httpx.get(f"{url}api/sessions", headers={"Host": "rebound.example"}, trust_env=False)

    assert response.is_client_error and "support_en" not in response.text
