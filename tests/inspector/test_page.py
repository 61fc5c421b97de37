"""The page in headless Chromium, on files."""

import json
import re
import shutil
from pathlib import Path

import httpx
import pytest
from agent_runs import source, step
from pages import MARKUP, expect, inspecting, tab
from typer.testing import CliRunner

import contextmode
from contextmode import Knowledge, Policy
from contextmode.cli import app
from contextmode.comparison.transcripts import read_transcripts
from contextmode.inspector.catalogues import Files

EXAMPLES = Path(__file__).parents[2] / "examples"
ENGLISH, CHINESE = (json.loads((EXAMPLES / f"support_{code}.json").read_bytes()) for code in ("en", "zh"))
TOOLS = [{"type": "function", "function": {"name": name}} for name in ("read", "edit", "open_ticket")]
RUN = [
    {"role": "user", "content": "Raise the limit to 21 500, and tidy the rest."},
    *step("read", "LIMIT = 100  # The most rows.\n\n" + source("rows", 3), path="limits.py"),
    *step("edit", "Done.", path="limits.py", old_string="LIMIT = 100", new_string="LIMIT = 21_500"),
    *step("lookup", {"ticket_id": "TK-88120", "notes": "Nothing much to report here. " * 400}, team="data"),
    *(message for n in range(26) for message in step("read", source(f"m{n}", 20), path=f"lib/m{n}.py")),
]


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
    expect(page.locator("#answer")).to_contain_text("Not in the prompt")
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


def test_another_hosts_name_is_refused(url):
    response = httpx.get(f"{url}api/sessions", headers={"Host": "rebound.example"}, trust_env=False)

    assert response.is_client_error and "support_en" not in response.text


def asked(page, words):
    page.get_by_label("Why was this left out?").fill(words)
    return expect(page.locator("#answer > p"))


@pytest.mark.parametrize(
    ("words", "told"), [("猫毛", "A budget of about"), ("很有用的线索", "Only the whole history")]
)
def test_why_gives_about_the_smallest_budget_and_is_readable_at_800_pixels(page, url, words, told):
    page.set_viewport_size({"width": 800, "height": 700})
    page.goto(f"{url}#session=support_zh.json&budget=300")
    asked(page, words).to_contain_text(told)
    budget = int(re.sub(r"\D", "", page.inner_text("#remedy")))

    def has(budget):
        return words in str(contextmode.fit(CHINESE, budget=budget).messages)

    assert has(budget) and not has(int(0.9 * budget))
    expect(page.locator("#answer .row").first).to_be_in_viewport(ratio=1)
    page.get_by_role("button", name="Try it").click()
    expect(page.locator("#answer > p")).to_contain_text("In the prompt")


def test_clearing_the_question_while_it_is_answered_leaves_the_new_view(page, url):
    page.goto(f"{url}#session=support_en.json&q=earring")
    expect(page.locator("#answer")).to_be_visible()
    budget_line = page.locator("#chart .limit").get_attribute("d")
    page.route("**/api/why?*", lambda route: None)  # It is never answered.
    with page.expect_request("**/api/why?*"):
        page.get_by_label("Budget in tokens").fill("1500")
        page.keyboard.press("Enter")
    page.get_by_label("Why was this left out?").clear()

    shows(page, 87, budget=1500)
    expect(page.locator("#chart .limit")).not_to_have_attribute("d", budget_line)
    expect(page.locator('[aria-busy="true"]')).to_have_count(0)
    expect(page.locator("#answer")).to_be_hidden()


def test_a_link_holds_the_whole_view_and_back_goes_to_the_turn_before(page, url):
    page.goto(url)
    shows(page, 87)
    page.keyboard.press("[")
    shows(page, 85)
    page.go_back()
    shows(page, 87)
    page.go_forward()
    tab(page, "JSON")
    page.get_by_label("Why was this left out?").press_sequentially("cat")
    page.wait_for_url("**q=cat*")
    link = page.url
    page.go_back()  # All of the typing is one step.
    expect(page.get_by_label("Why was this left out?")).to_be_empty()

    page.goto("about:blank")
    page.goto(link)
    expect(page.locator("#answer")).to_contain_text("the cat thought")
    expect(page.locator("#view > pre")).to_contain_text(ENGLISH[85]["content"])
    expect(page.get_by_label("Number of the turn")).to_have_value("43")


def test_back_from_a_session_that_is_not_there_brings_the_whole_view_back(page, url):
    page.goto(url)
    expect(page.locator("#chart svg")).to_be_visible()
    page.goto(f"{url}#session=gone.json")
    expect(page.locator("#error")).to_contain_text("no such session")
    page.go_back()

    shows(page, 87)
    expect(page.locator("#chart svg")).to_be_visible()
    expect(page.locator("#error")).to_be_hidden()


@pytest.fixture(scope="module")
def run():
    return Files(
        read_transcripts(json.dumps({"messages": RUN, "tools": TOOLS}).encode(), "run"), Policy(budget=2000)
    )


def test_a_results_life_links_to_the_steps_at_which_it_changed(page, show, run):
    page.goto(show(run))
    expect(page.locator("#chart svg text")).to_contain_text(["step", "10", "20"])
    page.get_by_label("Number of the step").fill("4")
    page.keyboard.press("Enter")
    expect(page.locator("#turn-name")).to_have_text("of 30, in turn 1")
    page.get_by_role("button", name="Show the life of message 7").click()
    expect(page.locator("#life .stage").last).to_contain_text("30")
    expect(page.locator("#life .stage").first).to_contain_text("shortened 4")

    stub = page.locator("#life .stage", has_text="stub").first
    stub.click()
    expect(page.locator("#transcript .followed")).to_have_attribute("data-tone", "stub")
    number = int(page.get_by_label("Number of the step").input_value())
    before, then = (
        str(contextmode.fit(RUN[: 2 * n - 1], tools=TOOLS, budget=2000).messages)
        for n in (number - 1, number)
    )
    assert "#7 lookup(team=data)" in then and "#7 lookup(team=data)" not in before


def test_why_answers_for_a_tool_a_handle_and_a_number(page, show, run):
    page.goto(show(run))
    expect(page.locator("#tools summary")).to_have_text(["read", "edit", "open_ticket"])

    asked(page, "open_ticket").to_contain_text("In the prompt: in the tools.")
    asked(page, "1500").to_contain_text("Not in the prompt, and no message has these words.")
    asked(page, "21,500").to_contain_text("In the prompt")
    asked(page, "#17").to_contain_text(
        re.compile(r"Message #17 is (left out|only a stub)\. .*brings in all of it")
    )
    expect(page.locator("#answer .row").first).to_contain_text("def m4_0()")


def test_the_workspace_shows_files_as_they_are_with_their_sources(page, show, run):
    page.goto(f"{show(run)}#view=workspace")
    expect(page.locator(".group", has_text="Files changed")).to_contain_text("limits.py")
    page.locator(".file", has_text="limits.py").get_by_role("button", name="Go to message 5").click()

    expect(page.locator(".file", has_text="limits.py")).to_contain_text("changed")
    expect(page.locator("#transcript .followed")).to_contain_text("edit (tool)")


def test_the_users_words_and_the_documents_have_views_of_their_own(page, show):
    knowledge = Knowledge.from_texts(
        {"orders.md": "# Receipts\nYour order number is on what you pay for the kit."}
    )
    files = Files(read_transcripts(json.dumps(ENGLISH).encode(), "talk"), Policy(budget=700), knowledge)
    page.goto(show(files))
    page.locator(".entry", has_text="orders.md").get_by_role("button", name="source").click()
    expect(page.locator("#document-0")).to_contain_text("orders.md › Receipts")
    expect(page.locator("#document-0")).to_be_focused()

    tab(page, "User’s words")
    expect(page.locator(".group", has_text="Bearing on this turn")).to_contain_text("I paid $429.00")
    expect(page.locator("#view")).not_to_contain_text("assistant:")
    expect(page.locator("#tabs").get_by_role("button", name="Workspace")).to_be_hidden()
