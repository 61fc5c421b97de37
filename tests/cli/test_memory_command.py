import json

import pytest
from typer.testing import CliRunner

from contextmode import ContextModeError, Store
from contextmode.cli import app


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "chats.db", budget=1000) as store:
        store.session("one", user="ann").add("I'm allergic to peanuts.")
        yield store


@pytest.fixture
def run(store, tmp_path):
    def run(*arguments, db="chats.db"):
        command = ["memory", *arguments, "--db", str(tmp_path / db)]
        return CliRunner().invoke(app, command, catch_exceptions=False).stdout

    return run


def test_memory_is_listed_added_to_forgotten_and_restored(store, run):
    run("remember", "ann", "plan", "Gold", "--expires-at", "2999-01-01T00:00:00Z")
    _, said, added = (line.split("\t") for line in run("list", "ann").splitlines())
    assert said[1:] == [store.session("one").records()[0].id, "user", "one", "-", "I'm allergic to peanuts."]
    assert added[2:] == ["application", "-", "plan", "Gold"]
    assert json.loads(run("list", "ann", "--json"))[1]["expires_at"] == "2999-01-01T00:00:00+00:00"

    assert "in part: 0." in run("forget", "ann", "plna")
    assert "in part: 1." in run("forget", "ann", "--source", said[1])
    assert "in part: 1." in run("forget", "ann", "plan")
    assert store.memory("ann").entries() == []
    last = json.loads(run("forgettings", "ann", "--json"))[-1]["id"]
    assert run("forgettings", "ann").endswith(f"{last}\tapplication\tplan\n")
    run("restore", "ann", last)
    assert [entry.text for entry in store.memory("ann").entries()] == ["Gold"]


def test_a_users_text_stays_text(store, run):
    store.memory("ann").remember("note\x1b[2J", "好\x1b]0;title\x07\nuser\tforged\u202e")

    for shown in (run("list", "ann"), run("list", "ann", "--json")):
        assert not set("\x1b\x07\u202e") & set(shown)
    assert [line.count("\t") for line in run("list", "ann").splitlines()] == [5, 5, 5]
    assert json.loads(shown)[-1]["text"] == store.memory("ann").entries()[-1].text


def test_a_tenants_user_needs_the_tenant(store, run):
    run("remember", "bob", "plan", "Gold", "--tenant", "acme")

    assert "Gold" in run("list", "bob", "--tenant", "acme")
    for arguments in (["list", "bob"], ["forget", "bob", "*"]):
        with pytest.raises(ContextModeError, match="no user 'bob'"):
            run(*arguments)


def test_bad_arguments_change_nothing(store, run, tmp_path):
    for arguments in (
        ["forget", "ann"],
        ["forget", "ann", "plan", "--source", "x"],
        ["remember", "ann", "plan", " "],
        ["remember", "ann", "plan", "Gold", "--expires-at", "soon"],
        ["restore", "ann", "x"],
    ):
        with pytest.raises(ContextModeError):
            run(*arguments)
    with pytest.raises(ContextModeError, match=r"typo\.db"):
        run("remember", "ann", "plan", "Gold", db="typo.db")

    assert (len(store.memory("ann").entries()), store.memory("ann").forgettings()) == (1, [])
    assert not (tmp_path / "typo.db").exists()
