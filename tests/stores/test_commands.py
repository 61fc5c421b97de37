"""`contextmode sessions`, and the file of format 1 that every later version must open."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import get_args

import pytest

import contextmode
from contextmode.cli import main
from contextmode.records import Kind
from contextmode.sessions.pruning import prune
from contextmode.stores import open_backend
from contextmode.stores.export import read_export
from contextmode.stores.transfer import import_sessions


@pytest.fixture
def old(tmp_path):
    """A copy of a file that the first release wrote. Never make the original again."""
    return shutil.copy(Path(__file__).with_name("format-1.db"), tmp_path / "old.db")


@pytest.fixture
def run(monkeypatch, capsys):
    def run(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["contextmode", "sessions", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        out, err = capsys.readouterr()
        assert stop.value.code == code, err
        return err if code else out

    return run


def test_a_file_of_format_1_opens(old):
    with contextmode.Store(old, budget=2000) as store:
        chat = store.session("ticket-42")
        log = chat.records(everything=True)
        assert {record.kind for record in log} == set(get_args(Kind))
        assert "Never mind." in {record.content for record in log} - {r.content for r in chat.records()}
        assert chat.add("again", key="k1").content == "My order A-1009 arrived broken. 我叫王小明 \0\ud800"
        assert ("plan", "Pro") in [(item.key, item.value) for item in chat.slots()]
        assert chat.prompt().messages[0]["content"] == "You are a support agent."


def test_export_and_import_move_everything_and_can_be_repeated(run, old, location, tmp_path):
    file = tmp_path / "all.jsonl"
    file.write_bytes(run("export", "--db", old).encode())
    assert "imported: 1" in run("import", file, "--db", location)
    assert "Already there: 1" in run("import", file, "--db", location)
    assert run("export", "--db", location).encode() == file.read_bytes()
    with contextmode.Store(old) as source, contextmode.Store(location) as target:
        logs = [store.session("ticket-42").records(everything=True) for store in (source, target)]
        assert logs[0] == logs[1]
        source.session("ticket-42").add("One more thing.")
    file.write_bytes(run("export", "--db", old).encode())
    run("import", file, "--db", location)
    assert "One more thing." in run("show", "ticket-42", "--db", location)


def move(run, source, target, file):
    file.write_bytes(run("export", "--db", source).encode())
    return run("import", file, "--db", target)


def test_a_replay_keeps_the_users_memory_after_a_move(run, location, tmp_path):
    with contextmode.Store(tmp_path / "old.db", budget=500) as store:
        store.session("march", user="u").add("My address is 12 Juniper Lane, Springfield.")
        april = store.session("april", user="u")
        april.add("Please send the replacement to my home.")
        sent = april.prompt().messages
    move(run, tmp_path / "old.db", location, tmp_path / "all.jsonl")
    with contextmode.Store(location, budget=500) as store:
        assert "Juniper" in str(sent)
        assert store.session("april").prompt(at=1).messages == sent


def test_a_later_export_brings_a_rewind_and_an_earlier_does_not_undo_it(run, location, tmp_path):
    with contextmode.Store(tmp_path / "old.db") as source, contextmode.Store(location) as target:
        question = source.session("chat").add("Hello")
        source.session("chat").add({"role": "assistant", "content": "Hi"})
        move(run, tmp_path / "old.db", location, tmp_path / "first.jsonl")
        source.session("chat").rewind(question.id)
        assert "imported: 1" in move(run, tmp_path / "old.db", location, tmp_path / "second.jsonl")
        assert "Already there: 1" in run("import", tmp_path / "first.jsonl", "--db", location)
        assert [record.content for record in target.session("chat").records()] == ["Hello"]


def test_a_trial_prompt_in_the_new_store_does_not_block_a_later_import(run, sqlite_url, tmp_path):
    policy, places = contextmode.Policy(budget=500), (tmp_path / "old.db", sqlite_url, tmp_path / "all.jsonl")
    with contextmode.Store(places[0], policy=policy) as old, contextmode.Store(sqlite_url) as new:
        source, target = old.session("chat"), new.session("chat")
        question = source.add("Hello")
        move(run, *places)
        target.prompt(policy=policy)
        assert "Already there: 1" in move(run, *places)
        sent = source.prompt(context="It is Monday.")
        source.add({"role": "assistant", "content": "Hi"})
        source.remember("plan", "Pro")
        assert "imported: 1" in move(run, *places)
        assert "Already there: 1" in move(run, *places)
        assert (target.records(), target.slots()) == (source.records(), source.slots())
        assert target.prompt(at=1).messages == sent.messages
        ids = [record.id for record in target.records(everything=True)]
        assert len(ids) == len(set(ids))

        source.rewind(question.id)
        target.prompt(budget=400)  # Later than the rewind, but no reason to keep the old head.
        move(run, *places)
        assert target.records() == [question]
        target.add("Said in the new store")
        source.add("Said in the old one")
    places[2].write_text(run("export", "--db", places[0]))
    assert "different session" in run("import", places[2], "--db", sqlite_url, code=2)


def test_newer_knowledge_stops_an_import_before_any_session_is_written(run, old, sqlite_url, tmp_path):
    for place in (old, sqlite_url):
        with contextmode.Knowledge(place) as knowledge:
            knowledge.add_texts(DOCUMENTS)
    with closing(sqlite3.connect(sqlite_url)) as connection, connection:
        connection.execute("UPDATE contextmode_versions SET version = 99")
    before = Path(sqlite_url).read_bytes()
    (tmp_path / "all.jsonl").write_bytes(run("export", "--db", old).encode())
    assert "newer" in run("import", tmp_path / "all.jsonl", "--db", sqlite_url, code=2)
    assert Path(sqlite_url).read_bytes() == before


@pytest.mark.parametrize("by_proxy", [False, True])
@pytest.mark.parametrize("wish", ["Forget my address.", "忘掉我的地址"])
def test_a_request_to_forget_outlasts_its_pruned_session(sqlite_url, wish, by_proxy):
    with contextmode.Store(sqlite_url, budget=500) as store:
        march, april = store.session("march", user="u"), store.session("april", user="u")
        march.add("My address is 12 Juniper Lane, Springfield.")
        if by_proxy:
            april._draft([wish], whole=True).commit()
        else:
            april.add(wish)
        march.add({"role": "assistant", "content": "Anything else?"})
        with closing(open_backend(sqlite_url)) as backend:
            assert prune(backend, store.sessions()[0].updated_at) == 1
        may = store.session("may", user="u")
        may.add("Please send the replacement to my address.")
        assert "Juniper" not in str(may.prompt().messages)


@pytest.mark.parametrize("age", ["52560000m", "99999999w"])
def test_a_long_age_is_understood(run, old, age):
    assert "erased: 0" in run("prune", "--older-than", age, "--db", old)


DOCUMENTS = {"help/a.md": "# Returns\n\nWithin 30 days.\n\n# 运费\n\n包邮 \0\ud800", "empty.md": ""}


def test_knowledge_moves_with_the_whole_store_where_it_can_be_held(run, old, location, tmp_path):
    with contextmode.Knowledge(old) as knowledge:
        knowledge.add_texts(DOCUMENTS)
        expected = knowledge.sources(), knowledge.search("returns"), knowledge.search("运费")
    assert "help/a.md" not in run("export", "--db", old, "ticket-42") + run(
        "export", "--db", old, "--tenant", ""
    )
    file = tmp_path / "all.jsonl"
    file.write_bytes(run("export", "--db", old).encode())
    told = run("import", file, "--db", location)
    assert "Sessions imported: 1" in told
    if location.startswith("redis"):
        assert "Sources left out: 2" in told
        return
    with contextmode.Knowledge(location, create=False) as moved:
        assert (moved.sources(), moved.search("returns"), moved.search("运费")) == expected
    assert run("export", "--db", location).encode() == file.read_bytes()


@pytest.mark.parametrize("place", ["sqlite_url", "postgres_url"])
def test_a_database_with_knowledge_alone_can_be_moved(run, request, place, tmp_path):
    url, file, new = request.getfixturevalue(place), tmp_path / "all.jsonl", tmp_path / "new.db"
    assert "There is no store" in run("export", "--db", url, code=2)
    with contextmode.Knowledge(url) as knowledge:
        knowledge.add_texts(DOCUMENTS)
        expected = knowledge.sources(), knowledge.search("运费")
    file.write_bytes(run("export", "--db", url).encode())
    assert "Sources imported: 2" in run("import", file, "--db", new)
    with contextmode.Knowledge(new, create=False) as moved:
        assert (moved.sources(), moved.search("运费")) == expected
    assert "There is no store" in run("export", "--db", url, "ticket-42", code=2)


@pytest.mark.parametrize("passages", [None, [1], [{"text": "a"}], [{"text": "a", "headings": [1]}]])
def test_a_bad_document_names_its_line(run, tmp_path, sqlite_url, passages):
    lines = [{"contextmode_export": 1}, {"source": "a.md", "passages": passages}, {"end": True}]
    (tmp_path / "bad.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert "line 2:" in run("import", tmp_path / "bad.jsonl", "--db", sqlite_url, code=2)
    assert not Path(sqlite_url).exists()


@pytest.mark.parametrize("bad", [None, "{", "[]", '{"id": 1}', '{"id": "a", "parent": "b", "kind": "usage"}'])
def test_a_bad_export_names_the_line_and_creates_nothing(run, old, tmp_path, bad):
    lines = run("export", "--db", old).splitlines()
    lines[4:] = [bad, *lines[5:]] if bad else [lines[4]]
    (tmp_path / "bad.jsonl").write_bytes("\n".join(lines).encode())
    assert "line 5:" in run("import", tmp_path / "bad.jsonl", "--db", tmp_path / "new.db", code=2)
    assert not (tmp_path / "new.db").exists()


@pytest.mark.parametrize("value", [None, -1, "", "\ud800", "0001-01-01T00:00+12:00", [[]], {"a": {}}])
def test_any_value_in_any_field_of_an_export_is_stored_or_refused(run, old, value):
    lines = [json.loads(line) for line in run("export", "--db", old).splitlines()]
    for changed, name in [(line, name) for line in lines for name in line]:
        file = [json.dumps({**line, name: value} if line is changed else line).encode() for line in lines]
        with closing(open_backend()) as backend:
            with suppress(contextmode.InvalidMessage):
                import_sessions(backend, partial(read_export, file, "file"))
            assert len(list(backend.sessions())) <= 1


def test_a_conversation_becomes_a_session_and_is_shown_as_text(run, tmp_path, sqlite_url):
    file = tmp_path / "talk.json"
    talk = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "\x1b[2J[b]hi\n#2  user"}]
    file.write_text(json.dumps(talk))
    run("import", file, "--db", sqlite_url, "--user", "u-7")
    assert "Already there: 1" in run("import", file, "--db", sqlite_url, "--user", "u-7")
    assert run("list", "--db", sqlite_url).endswith("u-7\ttalk\n")
    assert run("show", "talk", "--db", sqlite_url).endswith("    \\u001b[2J[b]hi\n    #2  user\n")


def test_one_clash_stops_the_whole_import(run, tmp_path, sqlite_url):
    with contextmode.Store(sqlite_url) as store:
        store.session("talk-2").add("something else")
        (tmp_path / "talk.json").write_text(json.dumps([[{"role": "user", "content": "hi"}]] * 2))
        assert "different session" in run("import", tmp_path / "talk.json", "--db", sqlite_url, code=2)
        assert [session.id for session in store.sessions()] == ["talk-2"]


@pytest.mark.parametrize("command", ["list", "show a", "export", "erase a", "prune --older-than 1d"])
def test_a_mistyped_path_creates_no_database(run, sqlite_url, command):
    assert "There is no store" in run(*command.split(), "--db", sqlite_url, code=2)
    assert not Path(sqlite_url).exists()


def test_erase_and_prune(run, sqlite_url):
    with contextmode.Store(sqlite_url) as store:
        for name in "abc":
            store.session(name).add("hi")
    assert "erased: 1" in run("erase", "a", "--db", sqlite_url)
    assert "no session 'a'" in run("erase", "a", "--db", sqlite_url, code=2)
    assert "30d" in run("prune", "--older-than", "soon", "--db", sqlite_url, code=2)
    assert "erased: 0" in run("prune", "--older-than", "1d", "--db", sqlite_url)
    assert "erased: 2" in run("prune", "--older-than", "0m", "--db", sqlite_url)
