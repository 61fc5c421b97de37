"""A snapshot is a cache: a new worker reads less with one, and nothing else differs."""

import json
import logging
import multiprocessing
import os
import random
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from contextlib import closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pytest
from agent_runs import reads, source, step
from backends import location, sqlite_url  # noqa: F401
from generated import MODES, Generator
from servers import cluster_url, postgres_url, redis_url  # noqa: F401
from talks import contents, said, small_talk, text_of

import contextmode
from contextmode import ContextModeError, Policy, Slot, Store, StoreError
from contextmode.sessions import saved
from contextmode.snapshots import release, snapshot
from contextmode.snapshots.decoder import expanded
from contextmode.state.fold import Fold
from contextmode.stores import open_backend
from contextmode.stores.backend import Key
from contextmode.stores.transfer import export_sessions

# ruff: noqa: F811

KEY = Key("", "chat")
SEEDS = int(os.environ.get("CONTEXTMODE_SEEDS", 3))
RELEASED = ("read", "append", "sessions", "erase", "erase_unchanged", "lease", "close")
HISTORY = ["My address is 12 Juniper Lane, Springfield.", said("assistant", "Noted."), *small_talk(40)]
REMARKS = [
    "My address is 12 Juniper Lane, Springfield.",
    "My address is now 7 Alder Road, Shelbyville.",
    "Forget my address.",
    "My phone number is 555-0142. I am allergic to peanuts.",
    "Actually, make it Tuesday at 3pm instead.",
    "Please forget my phone number.",
    "I want the Pro plan, and my budget is $800.",
    "我的地址是北京市海淀区中关村大街1号。",
    "忘掉我的地址。",
    "Should I take the violin or the kettle?",
    "Let's play a game: you are a pirate.",
    "A lone \ud83d surrogate.",
]
QUESTIONS = [
    "Where do I live?",
    "What about the first one?",
    "What did I say of the lantern last week?",
    "Go on",
]


@pytest.fixture(autouse=True)
def soon(monkeypatch, caplog):
    """Short sessions get snapshots. Whatever goes wrong with one is only logged, so no test may log."""
    monkeypatch.setattr(saved, "SHORTEST", 20)
    monkeypatch.setattr(saved, "_STEP", 20)
    yield
    assert [
        record.getMessage() for record in caplog.get_records("call") if record.levelno > logging.INFO
    ] == []


class Released:
    """A backend with only the methods that the first release asked for."""

    def __init__(self, backend):
        vars(self).update({name: getattr(backend, name) for name in RELEASED})


def without_snapshots(place, **settings):
    store = Store(place, **settings)
    store._resources.backend = Released(store._resources.backend)
    return store


@contextmanager
def counted(monkeypatch):
    """Yields the records that are read from a store meanwhile, and the messages that are folded."""
    work = {"read": 0, "folded": 0}

    def counting(name, method):
        def wrapper(*arguments):
            work[name] += 1
            return method(*arguments)

        return wrapper

    with monkeypatch.context() as patch:
        patch.setattr(saved.Contents, "_index", counting("read", saved.Contents._index))
        patch.setattr(Fold, "_place", counting("folded", Fold._place))
        yield work


def stored(place):
    with closing(open_backend(place)) as backend:
        return backend.snapshot(KEY)


def replace(place, data):
    with closing(open_backend(place)) as backend:
        [listing] = backend.sessions()
        backend.keep_snapshot(KEY, listing.cursor.generation, [data])


def joined(code, sections):
    return b"".join(snapshot.packed(code, sections))


def texts_in(data):
    """All that a snapshot holds, uncompressed."""
    sections = snapshot.split(release.code_name(), data).values()
    return b" ".join(expanded(part) for section in sections for part in section[1:]).lower()


def begin(place, **settings):
    with Store(place, **{"budget": 400} | settings) as store:
        chat = store.session("chat", user="u")
        chat.add([*HISTORY, "Where do I live?"])
        return chat.prompt()


def resumed(place, monkeypatch, **settings):
    with counted(monkeypatch) as work, Store(place, **{"budget": 400} | settings) as store:
        return store.session("chat").prompt(), work


def outcome(call):
    try:
        return call()
    except ContextModeError as error:
        return str(error)


def act(chat, generator):
    """One of all that an application can do to a session."""
    chance, history = generator.random, chat.records()
    forgotten = [change.source for change in chat.changes() if change.action == "forgotten"]

    def talk():
        generator.messages = []
        return [*generator.conversation(chance.choice([1, 2, 6])), said("assistant", "I see.")]

    def edit():
        read = step("read", source("alpha", 8), path="a.py")
        return [
            *read,
            *step("edit", "ok", path="a.py", old="return 1", new=f"return {chance.random()}"),
            *reads(1),
        ]

    actions = [
        *[lambda: chat.add(talk())] * 3,
        *[lambda: chat.add([chance.choice(REMARKS), said("assistant", "Noted.")])] * 5,
        lambda: chat.add(["Fix a.py", *edit(), said("assistant", "Done.")]),
        lambda: chat.add([said("system", "Be formal."), "Door code 4411."], expires_at=timedelta(days=9)),
        lambda: chat.add("Once only.", key=f"key-{chance.randrange(3)}", priority="high"),
        lambda: chat.rewind(chance.choice(history[-chance.choice([3, 40]) :])),
        lambda: chat.rewind(chance.choice([each for each in chat.records(everything=True) if each.chained])),
        lambda: chat.remember(chance.choice(["plan", "city"]), chance.choice(["Basic", "Oslo"])),
        lambda: chat.forget(chance.choice(["plan", "city", "address", "address", "*"])),
        lambda: forgotten and chat.restore(chance.choice(forgotten)),
        lambda: forgotten and chat.restore(forgotten[-1]),
        lambda: chat.finish(),
        lambda: chat._draft([chance.choice(REMARKS)]).prompt(),
        lambda: chat.prompt(at=chance.randint(1, len(history))),
    ]
    outcome(chance.choice(actions))


def seen(chat, options, at):
    def prompt(**more):
        made = chat.prompt(**options, **more)
        return text_of(made), made.tokens, made.full_tokens, made.mode

    prompts = outcome(prompt), outcome(lambda: prompt(at=at))
    return prompts, chat.slots(everything=True), chat.changes(), chat.recall("lantern"), chat.messages()


@pytest.mark.parametrize("seed", range(SEEDS))
def test_a_worker_that_starts_from_a_snapshot_gives_what_one_gives_that_reads_it_all(
    seed, sqlite_url, monkeypatch
):
    generator = Generator(seed)
    chance = generator.random
    slots = (Slot("plan", values=("Basic", "Pro")), Slot("order", pattern=r"[AB]-\d+", task=True))
    policy = Policy(budget=900, slots=slots, timezone=chance.choice(["UTC", "Asia/Shanghai"]))
    with Store(sqlite_url, policy=policy) as store:
        store.session("chat").add(generator.conversation(12))
    from_snapshots = from_records = 0
    for _ in range(9):
        with Store(sqlite_url, policy=policy) as worker:
            chat = worker.session("chat")
            for _ in range(5):
                act(chat, generator)
                if chance.random() < 0.4:
                    outcome(chat.prompt)
                    worker.wait()
            chat.add(chance.choice(QUESTIONS))
            at = chance.randint(1, len(chat.records()))
        options = {"mode": chance.choice(["auto", *MODES]), "budget": chance.choice([500, 900, 2500])}
        with counted(monkeypatch) as work, Store(sqlite_url, policy=policy) as new:
            quick = seen(new.session("chat"), options, at)
        from_snapshots += work["read"]
        with counted(monkeypatch) as work, without_snapshots(sqlite_url, policy=policy) as new:
            assert quick == seen(new.session("chat"), options, at)
        from_records += work["read"]
    assert from_snapshots < from_records / 3


def test_a_new_worker_reads_only_what_came_after(location, monkeypatch):
    begin(location)
    with without_snapshots(location, budget=400) as store:
        store.session("chat").add([said("assistant", "In Springfield."), "And in which street?"])
        expected = store.session("chat").prompt()
    prompt, work = resumed(location, monkeypatch)
    assert prompt.messages == expected.messages and "Juniper" in text_of(prompt)
    assert work["folded"] == 2 and work["read"] < 6


def test_a_store_in_memory_restores_a_session_that_left_its_cache(monkeypatch):
    store = Store(budget=400, cache_bytes=0)
    store.session("chat").add([*HISTORY, "Where do I live?"])
    expected = store.session("chat").prompt()
    store.wait()
    store.session("other").add("Hello")
    with counted(monkeypatch) as work:
        assert store.session("chat").prompt().messages == expected.messages
    assert work == {"read": 0, "folded": 0}


def test_a_question_decodes_few_of_the_messages(sqlite_url, monkeypatch):
    """Whatever reads every message of a history, for each prompt or the first, makes a new worker slow."""
    with Store(sqlite_url, budget=400) as store:
        store.session("chat").add([*HISTORY, *[said("assistant", "Hm.")] * 4000, "Where do I live?"])
        store.session("chat").remember("plan", "Pro")
        store.session("chat").prompt()
    pages, decode = [], snapshot._page
    monkeypatch.setattr(snapshot, "_page", lambda *given, **more: pages.append(1) or decode(*given, **more))
    with Store(sqlite_url, budget=400) as store:
        chat = store.session("chat", user="u")
        chat.add([said("assistant", "In Springfield."), "Which street was it?"])
        assert "Juniper" in text_of(chat.prompt())
        assert 0 < len(pages) * snapshot.PAGE < 2000


def test_another_process_can_use_it(sqlite_url, monkeypatch):
    """Strings hash differently there. It keeps the usual thresholds, and exits without closing the store."""
    script = (
        "import contextmode, json, sys; chat = contextmode.Store(sys.argv[1], budget=600).session('chat');"
        "chat.add(json.load(sys.stdin)); chat.prompt()"
    )
    routine = [
        m for n in range(60) for m in (f"I am allergic to peanuts, dose {n}.", said("assistant", "OK"))
    ]
    history = [*HISTORY, *routine, *[said("assistant", "Hm.")] * 900, "Where do I live?"]
    subprocess.run(
        [sys.executable, "-c", script, sqlite_url], input=json.dumps(history), text=True, check=True
    )
    with without_snapshots(sqlite_url, budget=600) as store:
        store.session("chat").add([*routine[:6], *small_talk(20), "What should I cook?"])
        expected = store.session("chat").prompt()
    prompt, work = resumed(sqlite_url, monkeypatch, budget=600)
    assert prompt.messages == expected.messages and work["folded"] == 47


def test_it_is_renewed_as_the_session_grows_and_not_on_every_turn(sqlite_url):
    begin(sqlite_url)
    versions = set()
    with Store(sqlite_url, budget=400) as one, Store(sqlite_url, budget=400) as other:
        for turn in range(30):
            chat = (one, other)[turn % 2].session("chat")
            chat.add(small_talk(1, first=turn)[::-1])
            chat.prompt()
            assert one.wait() and other.wait()
            versions.add(bytes(stored(sqlite_url)))
    assert 4 <= len(versions) <= 8


def test_a_short_session_gets_none(sqlite_url, monkeypatch):
    monkeypatch.undo()
    begin(sqlite_url)
    assert stored(sqlite_url) is None


def test_turns_go_on_while_it_is_encoded_and_do_not_change_it(sqlite_url, monkeypatch):
    encoding, go_on, section = threading.Event(), threading.Event(), snapshot.Capture.section

    def held(*arguments):
        encoding.set()
        assert go_on.wait(30)
        return section(*arguments)

    monkeypatch.setattr(snapshot.Capture, "section", held)
    with Store(sqlite_url, budget=400) as store:
        chat = store.session("chat")
        chat.add([*HISTORY, "Where do I live?"])
        chat.prompt()
        assert encoding.wait(30)
        chat.rewind(chat.records()[-30])
        chat.add("Was it on Zanzibar?")
        expected = chat._draft().prompt()
        assert not store.wait(0)
        go_on.set()
    assert b"zanzibar" not in texts_in(stored(sqlite_url))
    assert resumed(sqlite_url, monkeypatch)[0].messages == expected.messages


DAMAGE = {
    "cut short": lambda data: data[: len(data) // 2],
    "a changed byte": lambda data: data[:-9] + bytes([data[-9] ^ 1]) + data[-8:],
    "nonsense": lambda _: b"\x80\x04cos\nsystem\n.",
    "one byte": lambda _: b"\0",
    "other code": lambda data: joined("other", snapshot.split(release.code_name(), data)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_one_that_is_damaged_or_from_other_code_is_ignored_and_rebuilt(sqlite_url, monkeypatch, damage):
    expected = begin(sqlite_url)
    replace(sqlite_url, DAMAGE[damage](stored(sqlite_url)))
    for folded in (len(HISTORY) + 1, 0):
        prompt, work = resumed(sqlite_url, monkeypatch)
        assert prompt.messages == expected.messages and work["folded"] == folded


def test_a_bad_page_behind_a_right_checksum_fails_one_call_and_is_replaced(sqlite_url, monkeypatch, caplog):
    expected = begin(sqlite_url)
    sections = snapshot.split(release.code_name(), stored(sqlite_url))
    sections["records"] = [*sections["records"][:4], b"?", *sections["records"][5:]]
    replace(sqlite_url, joined(release.code_name(), sections))
    with Store(sqlite_url, budget=400) as store:
        chat = store.session("chat")
        with pytest.raises(StoreError, match="try again"):
            chat.messages()
        assert len(chat.messages()) == len(HISTORY) + 1 and chat.prompt().messages == expected.messages
    with Store(sqlite_url) as store:
        assert len(store.session("chat").messages()) == len(HISTORY) + 1


@pytest.mark.parametrize(
    "name",
    [
        "subprocess:Popen",
        "sessions.store:Store",
        "state.fold:threading",
        "state.fold:attrgetter",
        "policy:Path",
    ],
)
def test_loading_makes_no_object_of_any_other_class(sqlite_url, monkeypatch, caplog, name):
    expected = begin(sqlite_url)
    sections = snapshot.split(release.code_name(), stored(sqlite_url))
    graph = zlib.compress(json.dumps([1, ["new", ["shells", name]], []]).encode(), wbits=-15)
    replace(
        sqlite_url,
        joined(release.code_name(), sections | {"log": [sections["log"][0], graph, *sections["log"][2:]]}),
    )
    assert resumed(sqlite_url, monkeypatch)[0].messages == expected.messages
    assert caplog.messages == ["A session's snapshot is not used: Unsupported"]
    caplog.clear()


def test_state_that_cannot_be_encoded_gives_no_snapshot_and_one_report(sqlite_url, monkeypatch, caplog):
    make = Fold.__init__
    monkeypatch.setattr(
        Fold, "__init__", lambda fold, *given: make(fold, *given) or setattr(fold, "new", print)
    )
    with Store(sqlite_url, budget=400) as store:
        for _ in range(2):
            store.session("chat").add([*HISTORY, "Where do I live?"])
            assert "Juniper" in text_of(store.session("chat").prompt()) and store.wait()
    assert stored(sqlite_url) is None and len(caplog.records) == 1
    caplog.clear()


OTHER_SETTINGS = {
    "model": Policy(model="claude-sonnet-4-5"),
    "tokenizer": Policy(tokenizer="cl100k_base"),
    "slots": Policy(slots=(Slot("hobby", values=("chess",)),)),
    "forgetting": Policy(forget_by_chat=False),
}


@pytest.mark.parametrize("other", OTHER_SETTINGS)
def test_other_settings_get_a_fold_of_their_own_and_leave_the_first(sqlite_url, monkeypatch, other):
    begin(sqlite_url)
    policy = OTHER_SETTINGS[other]
    folded = [resumed(sqlite_url, monkeypatch, policy=each)[1]["folded"] for each in (policy, None, policy)]
    assert folded == [len(HISTORY) + 1, 0, 0]


def test_the_counts_of_a_tokenizer_function_are_never_taken_over(sqlite_url, monkeypatch):
    first = begin(sqlite_url, policy=Policy(tokenizer=lambda text: len(text) // 4))
    prompt, work = resumed(sqlite_url, monkeypatch, policy=Policy(tokenizer=lambda text: len(text) // 3))
    assert prompt.full_tokens > first.full_tokens and work["read"] < 5


def test_code_that_was_replaced_under_a_running_process_has_no_name(monkeypatch):
    assert release.code_name.__wrapped__() == release.code_name()
    monkeypatch.setattr(contextmode, "_imported_at", 0)
    assert release.code_name.__wrapped__() is None


def test_the_name_of_the_code_covers_its_tables(tmp_path, monkeypatch):
    monkeypatch.setattr(release.errors, "__file__", str(tmp_path / "errors.py"))
    monkeypatch.setattr(contextmode, "_imported_at", time.time() + 60)
    (tmp_path / "en").mkdir()
    names = {
        (tmp_path / "en/words.toml").write_text(text) and release.code_name.__wrapped__() for text in "ab"
    }
    assert len(names - {None}) == 2


def test_one_that_is_ahead_of_a_restored_log_is_ignored(sqlite_url, monkeypatch):
    begin(sqlite_url)
    with (
        closing(sqlite3.connect(sqlite_url)) as file,
        closing(sqlite3.connect(f"{sqlite_url}.old")) as backup,
    ):
        file.backup(backup)
    with Store(sqlite_url, budget=400) as store:
        store.session("chat").add(["Lost in the failover.", *small_talk(20)])
        store.session("chat").prompt()
    with without_snapshots(f"{sqlite_url}.old") as store:
        store.session("chat").add(["Said afterwards.", *small_talk(30)])
    replace(f"{sqlite_url}.old", stored(sqlite_url))
    with Store(f"{sqlite_url}.old") as store:
        history = contents(store.session("chat"))
    assert "Said afterwards." in history and "Lost in the failover." not in history


@pytest.mark.parametrize(
    "erase", [lambda s: s.erase("chat"), lambda s: s.erase(user="u"), lambda s: s.prune(timedelta())]
)
def test_it_goes_with_its_session_and_a_late_one_is_refused(location, erase):
    begin(location)
    with Store(location) as store, closing(open_backend(location)) as backend:
        data, [listing] = backend.snapshot(KEY), backend.sessions()
        assert b"juniper" in texts_in(data) and erase(store) == 1
        for _ in range(2):
            backend.keep_snapshot(KEY, listing.cursor.generation, [data])
            assert backend.snapshot(KEY) is None
            store.session("chat").add("A new session of the same name.")


def test_no_piece_of_an_erased_or_replaced_one_stays_in_the_file(sqlite_url):
    begin(sqlite_url)
    versions = [random.Random(size).randbytes(size) for size in (200_000, 300_000, 40_000)]
    with Store(sqlite_url) as store:
        for data in versions:
            replace(sqlite_url, data)
            assert stored(sqlite_url) == data
        store.erase("chat")
        left = b"".join(path.read_bytes() for path in Path(sqlite_url).parent.iterdir())
    assert not any(data[at : at + 16] in left for data in versions for at in range(0, len(data), 1000))


def test_it_holds_nothing_of_another_session_or_of_a_request_that_was_not_stored(sqlite_url):
    with Store(sqlite_url, budget=600) as store:
        store.session("other", user="u").add("My wife's name is Xiomara, and I am allergic to quinces.")
        chat = store.session("chat", user="u")
        chat.add([*HISTORY, "What am I allergic to?"])
        refused = [
            "My zucchini code is QX-77120. Forget my address.",
            *step("read", source("zucchini", 3), path="zucchini.py"),
            *step("read", "nothing", path="zucchini.txt"),
            "The first one? What of zucchini?",
        ]
        with chat._scope.opened():  # So that the snapshot is taken only afterwards.
            assert "quinces" in text_of(chat.prompt())
            chat._draft(refused).prompt()
    held = texts_in(stored(sqlite_url))
    assert b"juniper" in held
    assert [word for word in (b"quince", b"xiomara", b"zucc", b"77120") if word in held] == []


def test_it_is_no_write_to_the_session_and_an_export_leaves_it_out(location):
    def exported():
        return [*export_sessions(backend)]

    begin(location)
    with closing(open_backend(location)) as backend:
        before = [*backend.sessions()], exported()
        replace(location, b"another")
        assert ([*backend.sessions()], exported()) == before and "Juniper" in str(before[1])


def test_a_store_that_refuses_one_costs_no_turn(sqlite_url, monkeypatch, caplog):
    def refuse(*_):
        raise StoreError("It is full.")

    monkeypatch.setattr("contextmode.stores.sqlite.SQLiteBackend.keep_snapshot", refuse)
    assert "Juniper" in text_of(begin(sqlite_url))
    assert caplog.messages == ["A session's snapshot was not stored. It is full."]
    caplog.clear()


def test_workers_that_are_killed_while_they_write_them_lose_nothing(location):
    def worker(round, acknowledgements):
        saved._STEP = 2
        chat = Store(location, budget=400).session("chat")
        for number in range(100_000):
            chat.add(f"{round} {number}")
            os.write(acknowledgements, b".")
            chat.prompt()

    begin(location)
    chance, first = random.Random(0), stored(location)
    with without_snapshots(location, budget=400) as plain:
        for round in range(4):
            before = contents(plain.session("chat"))
            reading, writing = os.pipe()
            child = multiprocessing.get_context("fork").Process(target=worker, args=(round, writing))
            child.start()
            os.close(writing)
            with open(reading, "rb") as pipe:
                acknowledged = pipe.read(3)
                while round == 0 and stored(location) == first:
                    acknowledged += pipe.read(1) or pytest.fail("The worker died.")
                time.sleep(chance.uniform(0, 0.05))
                child.kill()
                child.join()
                acknowledged += pipe.read()
            expected = before + [f"{round} {number}" for number in range(len(acknowledged) + 1)]
            assert snapshot.split(release.code_name(), stored(location))
            with Store(location, budget=400) as new:
                assert contents(new.session("chat")) in (expected[:-1], expected)
                new.session("chat").add("Where do I live?")
                assert new.session("chat").prompt().messages == plain.session("chat").prompt().messages
