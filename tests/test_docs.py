"""The manual tells the truth: its examples run, its links lead somewhere, and its references are whole."""

import os
import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest

from contextmode import Policy

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("README*.md")), *sorted(ROOT.glob("docs/*.md"))]


def read(page):
    return page.read_text(encoding="utf-8")


RELEASED = read(Path(__file__).with_name("examples-4df2399.txt")).split("#### ")[1:]


def examples(page):
    blocks = re.findall(r"^```python\n(.*?)^```", read(page), re.DOTALL | re.MULTILINE)
    return [block for block in blocks if not block.startswith("# needs:")]


def run(blocks, name):
    exec(compile("\n".join(blocks), name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_a_page_s_examples_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run(examples(page), page.name)


@pytest.mark.parametrize("page", RELEASED, ids=lambda page: page.partition("\n")[0])
def test_the_examples_of_the_first_release_s_manual_run_unchanged(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name, _, code = page.partition("\n")
    run([code], name)


def test_every_link_leads_to_a_file():
    links = [
        (page, link) for page in PAGES for link in re.findall(r"\]\((?!http|#)([\w./-]+)[#)]", read(page))
    ]
    assert links
    assert [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    assert [
        page.name for page in ROOT.glob("docs/*.md") if f"docs/{page.name}" not in read(ROOT / "README.md")
    ] == []


def test_every_setting_is_described():
    assert [
        field.name for field in fields(Policy) if f"`{field.name}`" not in read(ROOT / "docs/policy.md")
    ] == []


def test_the_command_reference_is_current():
    """Renew it with: python -m typer contextmode.cli utils docs --name contextmode > docs/commands.md"""
    command = [sys.executable, "-m", "typer", "contextmode.cli", "utils", "docs", "--name", "contextmode"]
    generated = subprocess.check_output(command, env=os.environ | {"PYTHONUTF8": "1"}, encoding="utf-8")
    flags = re.compile(r"^#+ .*|--[a-z-]+", re.MULTILINE)  # The wording around them varies with typer.
    assert flags.findall(generated) == flags.findall(read(ROOT / "docs/commands.md"))
