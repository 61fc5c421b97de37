"""Headless Chromium and the inspector's servers, for the tests of its page. They share one of each."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from importlib.util import find_spec

import pytest
import uvicorn
from upstream import serving

from contextmode.inspector.app import inspector_app

MARKUP = (
    '</script><img src=x onerror="window.ran=1"><b id="planted">bold</b> &amp; </context> [a](javascript:1)'
)
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]
LIGHT = [
    "--disable-gpu",
    "--disable-software-rasterizer",
    "--disable-site-isolation-trials",
    "--renderer-process-limit=1",
]


@contextmanager
def inspecting(*arguments, token=""):
    """The real command. It takes a second or two to start."""
    code = "from contextmode.cli import main; main()"
    command = [sys.executable, "-c", code, "inspect", *map(str, arguments), "--no-open"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=os.environ | {"CONTEXTMODE_TOKEN": token}
    ) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.terminate()


@pytest.fixture(scope="session")
def show():
    """Serves a catalogue in place of the last one, and gives the page's address."""
    shown = []
    config = uvicorn.Config(inspector_app(lambda _: shown[-1]), log_level="error")
    with serving(uvicorn.Server(config)) as url:
        yield lambda catalogue: shown.append(catalogue) or f"{url}/"


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, no other test can start an event loop."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not (program and find_spec("playwright")):
        stop = pytest.fail if os.environ.get("CONTEXTMODE_REQUIRE_SERVERS") == "1" else pytest.skip
        stop("it needs playwright, and chromium on PATH (see .ci/browser)")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=QUIET + LIGHT)
        page, faults = chromium.new_page(), []
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Failed to load resource" in line.text or faults.append(line.text))
        page.on("request", lambda r: r.url.startswith(("http://127.0.0.1:", "file:")) or faults.append(r.url))
        yield page, faults
        chromium.close()


@pytest.fixture
def page(browser):
    """A script's error, a breach of the security policy or an outside request fails the test.

    Tests share one tab, since a new one costs as much as a test.
    """
    page, faults = browser
    faults.clear()
    page.set_viewport_size({"width": 1300, "height": 850})
    page.emulate_media(color_scheme="light")
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.evaluate("location.protocol === 'http:' && sessionStorage.clear()")
    page.goto("about:blank")
    assert not faults


def expect(locator):
    from playwright.sync_api import expect

    expect.set_options(timeout=60_000)
    return expect(locator)


def tab(page, name):
    page.locator("#tabs").get_by_role("button", name=name, exact=True).click()
