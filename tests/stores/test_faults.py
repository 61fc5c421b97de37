"""What goes wrong in production, through the public `Store`."""

import asyncio
import multiprocessing
import os
import pwd
import random
import resource
import shutil
import signal
import sqlite3
import tempfile
import time
import traceback
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
import servers

from contextmode import InvalidMessage, Knowledge, Store, StoreError
from contextmode.stores import open_backend
from contextmode.stores.failures import driver_failure

FORK = multiprocessing.get_context("fork")


def texts(chat):
    return [record.content for record in chat.records()]


def in_children(work, *arguments):
    children = [FORK.Process(target=work, args=(argument,)) for argument in arguments]
    for child in children:
        child.start()
    for child in children:
        child.join()
    assert [child.exitcode for child in children] == [0] * len(children)


def test_a_killed_writer_loses_no_acknowledged_message(location):
    def writer(chat, round, acknowledgements):
        for number in range(100_000):
            chat.add(f"{round} {number}")
            os.write(acknowledgements, b".")

    chance = random.Random(0)
    with Store(location) as store:
        for round in range(200):
            chat = store.session(f"chat-{round // 10}")
            before = texts(chat)
            reading, writing = os.pipe()
            child = FORK.Process(target=writer, args=(chat, round, writing))
            child.start()
            os.close(writing)
            with open(reading, "rb") as pipe:
                first = pipe.read(1)
                time.sleep(chance.uniform(0, 0.003))
                child.kill()
                child.join()
                acknowledged = len(first + pipe.read())
            expected = before + [f"{round} {number}" for number in range(acknowledged + 1)]
            assert acknowledged
            # The message under way may be stored, and a server may store it after the writer's death.
            assert texts(chat) in (expected[:-1], expected)
            chat.add("next")


def test_four_processes_write_to_one_session(location):
    with Store(location) as store:
        chat = store.session("shared")
        chat.add("0")
        in_children(lambda name: [chat.add(f"{name}{number}") for number in range(25)], *"abcd")
        by_writer = sorted(texts(chat)[1:], key=lambda text: text[0])
        assert by_writer == [f"{name}{number}" for name in "abcd" for number in range(25)]


def test_tasks_write_to_one_session(location):
    async def write(store, name):
        for number in range(10):
            await store.session("shared").aadd(f"{name}{number}")

    async def together(store):
        await asyncio.gather(*(write(store, name) for name in "abcd"))

    with Store(location) as store:
        asyncio.run(together(store))
        by_writer = sorted(texts(store.session("shared")), key=lambda text: text[0])
        assert by_writer == [f"{name}{number}" for name in "abcd" for number in range(10)]


@pytest.mark.parametrize("kind", ["postgres", "redis", "cluster"])
def test_the_server_restarts(request, kind):
    url = request.getfixturevalue(f"{kind}_url")
    nodes = servers.cluster() if kind == "cluster" else [getattr(servers, kind)()]
    with Store(url) as store:
        chat = store.session("chat")
        chat.add("before")
        for node in nodes:
            node.stop()
        try:
            with pytest.raises(StoreError, match="Check the URL and the server") as error:
                chat.add("meanwhile")
        finally:
            for node in nodes:
                node.start()
            servers.wait_until(lambda: kind != "cluster" or all(n.serves_every_slot() for n in nodes), kind)
        assert servers.PASSWORD not in str(error.value)
        chat.add("after")
        assert texts(chat) == ["before", "after"]


def test_knowledge_can_be_changed_at_once_after_a_restart(postgres_url):
    with Knowledge(postgres_url) as knowledge:
        knowledge.add_texts({"a.md": "Returns take 30 days."})
        servers.postgres().stop()
        servers.postgres().start()
        knowledge.remove("a.md")
        assert not knowledge.sources()


def test_a_postgresql_process_that_hangs_is_given_up(postgres_url):
    serving = "SELECT pid FROM pg_stat_activity WHERE application_name = 'contextmode' AND datname = '{}'"
    with Store(f"{postgres_url}?socket_timeout=1.5&sslmode=disable") as store:
        chat = store.session("chat")
        chat.add("before")
        processes = [
            pid for (pid,) in servers.postgres().run(serving.format(postgres_url.rpartition("/")[2]))
        ]
        for process in processes:
            os.kill(process, signal.SIGSTOP)
        try:
            with pytest.raises(StoreError, match=r"no answer in 1.5 seconds.*socket_timeout"):
                chat.add("meanwhile")
            chat.add("after")  # On a new connection.
        finally:
            for process in processes:
                os.kill(process, signal.SIGCONT)
        assert texts(chat) == ["before", "after"]
    with pytest.raises(StoreError, match="number of seconds"):
        Store(f"{postgres_url}?socket_timeout=soon")


def test_postgresql_behind_pgbouncer_in_transaction_mode(postgres_url):
    bouncer = servers.PgBouncer(postgres_url)
    with Store(bouncer.url) as one, Store(bouncer.url) as other, Knowledge(bouncer.url) as knowledge:
        for number in range(12):  # The driver would prepare a statement at its sixth use.
            for store in (one, other):
                store.session("chat").add(str(number))
            knowledge.add_texts({f"{number}.md": "Returns take 30 days."})
            assert knowledge.search("How long do returns take?")
        assert len(texts(one.session("chat"))) == 24 and other.erase("chat") == 1
    bouncer.stop()


def test_no_statement_stays_prepared_on_a_connection(postgres_url):
    """What PgBouncer needs, for machines that lack it."""
    with Store(postgres_url) as store:
        for number in range(12):
            store.session("chat").add(str(number))
        assert store._resources.backend._database.query("SELECT name FROM pg_prepared_statements") == []


def test_a_database_that_cannot_hold_chinese_says_so():
    servers.postgres().run("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    with Knowledge(f"{servers.postgres().url}/latin") as knowledge:
        knowledge.add_texts({"a.md": "Returns take 30 days."})
        with pytest.raises(StoreError, match="created with ENCODING 'UTF8'"):
            knowledge.add_texts({"b.md": "退货需要三十天。"})
        with pytest.raises(StoreError, match="created with ENCODING 'UTF8'"):
            knowledge.search("退货需要多久？")
        assert [*knowledge.sources()] == ["a.md"]


def test_redis_restarts_empty(redis_url):
    with Store(redis_url) as store:
        store.session("chat").add("lost")
        servers.redis().run("FLUSHALL")
        store.session("chat").add("kept")
    with closing(open_backend(redis_url, create=False)) as backend:
        assert [listing.key.session for listing in backend.sessions()] == ["chat"]


@contextmanager
def losing_writes(path):
    with closing(sqlite3.connect(path)) as live, closing(sqlite3.connect(":memory:")) as backup:
        live.backup(backup)
        yield
        backup.backup(live)


@pytest.mark.parametrize("others", range(4))
def test_a_retry_stores_what_a_failover_lost(sqlite_url, others):
    with Store(sqlite_url) as store, Store(sqlite_url) as other:
        chat = store.session("chat")
        chat.add("one")
        with losing_writes(sqlite_url):
            chat.add("two", key="k")
        meanwhile = [other.session("chat").add(f"other {number}").content for number in range(others)]
        chat.add("two", key="k")
        assert texts(chat) == texts(other.session("chat")) == ["one", *meanwhile, "two"]


@pytest.mark.parametrize("others", range(3))
def test_workers_agree_on_the_facts_after_a_failover(sqlite_url, others):
    with Store(sqlite_url) as store, Store(sqlite_url) as other:
        chat = store.session("chat")
        chat.add("one")
        with losing_writes(sqlite_url):
            chat.remember("plan", "Pro")
        for number in range(others):
            other.session("chat").remember(f"key{number}", "kept")
        assert [item.value for item in chat.slots()] == ["kept"] * others


def test_the_disk_is_full(sqlite_url):
    def work(_):
        chat = Store(sqlite_url).session("chat")
        chat.add("before")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, limits[1]))  # Writes past this size fail.
        with pytest.raises(StoreError, match="full"):
            chat.add("long " * 100_000)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        chat.add("after")
        assert texts(chat) == ["before", "after"]

    in_children(work, None)


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux limits another process's files")
def test_the_disk_of_postgresql_is_full(postgres_url):
    def limit_files(size):  # PostgreSQL treats a write past this size as it does a full disk.
        serving = "SELECT pid FROM pg_stat_activity WHERE application_name = 'contextmode' AND datname = '{}'"
        processes = servers.postgres().run(serving.format(postgres_url.rpartition("/")[2]))
        if os.geteuid() == 0:  # A container's root may not limit another user's process.
            os.setuid(pwd.getpwnam("nobody").pw_uid)
        for (process,) in processes:
            resource.prlimit(process, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    with Store(postgres_url) as store:
        chat = store.session("chat")
        chat.add("before")
        in_children(limit_files, 50_000)
        with pytest.raises(StoreError, match="free disk space"):
            chat.add(random.Random(0).randbytes(100_000).hex())
        in_children(limit_files, resource.RLIM_INFINITY)
        chat.add("after")
        assert texts(chat) == ["before", "after"]


def test_redis_is_full(redis_url):
    with Store(redis_url) as store:
        chat = store.session("chat")
        chat.add("before")
        store.session("other").add("Erasing this is how it gets room.")
        servers.redis().run("CONFIG", "SET", "maxmemory", 1)
        try:
            with pytest.raises(StoreError, match="raise the server's maxmemory"):
                chat.add("meanwhile")
            assert store.erase("other") == 1
        finally:
            servers.redis().run("CONFIG", "SET", "maxmemory", 0)
        chat.add("after")
        assert texts(chat) == ["before", "after"]


def test_the_file_is_read_only():
    def work(folder):
        Store(budget=100).session("warm").add("Imports come first: the next user may not read the code.")
        if os.geteuid() == 0:  # Root may write anything.
            shutil.chown(folder, 65534)
            os.setuid(65534)
        path = Path(folder, "chats.db")
        with Store(path) as store:
            store.session("chat").add("before")
        path.chmod(0o444)
        chat = Store(path).session("chat")
        with pytest.raises(StoreError, match="writable"):
            chat.add("meanwhile")
        for file in Path(folder).iterdir():
            file.chmod(0o644)
        chat.add("after")
        assert texts(chat) == ["before", "after"]

    with tempfile.TemporaryDirectory() as folder:
        in_children(work, folder)


def test_too_many_messages_are_refused_whole():
    with Store() as store:
        with pytest.raises(InvalidMessage, match="1,000,000"):
            store.session("chat").add([{"role": "user", "content": "hi"}] * 1_000_001)
        assert store.sessions() == []


def test_the_file_is_not_a_database(sqlite_url):
    Path(sqlite_url).write_text("notes " * 100)
    with pytest.raises(StoreError, match="not a database"):
        Store(sqlite_url)
    assert Path(sqlite_url).read_text() == "notes " * 100
    Path(sqlite_url).unlink()
    with Store(sqlite_url) as store:
        assert store.session("chat").add("hi").content == "hi"


def test_a_newer_file_is_refused_untouched(sqlite_url):
    Store(sqlite_url).close()
    with closing(sqlite3.connect(sqlite_url)) as connection, connection:
        connection.execute("UPDATE contextmode_versions SET version = 99")
    before = Path(sqlite_url).read_bytes()
    with pytest.raises(StoreError, match="newer"):
        Store(sqlite_url)
    assert Path(sqlite_url).read_bytes() == before


@pytest.mark.parametrize("has_documents", [False, True])
def test_knowledge_refuses_a_database_whose_sessions_are_newer(sqlite_url, postgres_url, has_documents):
    newer = "UPDATE contextmode_versions SET version = 99 WHERE component = 'sessions'"
    for url in (sqlite_url, postgres_url):
        Store(url).close()
        if has_documents:
            Knowledge(url).close()
    with closing(sqlite3.connect(sqlite_url)) as connection, connection:
        connection.execute(newer)
    servers.postgres().run(newer, postgres_url)
    before = Path(sqlite_url).read_bytes()
    for url in (sqlite_url, postgres_url):
        with pytest.raises(StoreError, match="newer"):
            Knowledge(url)
    assert Path(sqlite_url).read_bytes() == before


def test_a_newer_server_is_refused(postgres_url, redis_url):
    Store(postgres_url).close()
    servers.postgres().run("UPDATE contextmode_versions SET version = 99", postgres_url)
    servers.redis().run("SET", "contextmode:version:sessions", 99)
    for url in (postgres_url, redis_url):
        with pytest.raises(StoreError, match="newer"):
            Store(url)


@pytest.mark.parametrize("kind", ["postgres", "redis"])
@pytest.mark.parametrize("password", ["wrong-hunter2", "hunter2%zz", "[hunter2"])
def test_no_error_shows_a_password(request, kind, password):
    url = request.getfixturevalue(f"{kind}_url").replace(servers.PASSWORD, password)
    with pytest.raises(StoreError) as error:
        Store(url)
    assert "hunter2" not in "".join(traceback.format_exception(error.value))


@pytest.mark.parametrize("url", ["x://me:top@hunter2/a@db/chats", "x://db/chats?password=top@hunter2"])
def test_the_pieces_of_an_unescaped_password_are_masked(url):
    told = driver_failure(url, OSError("unknown host 'hunter2'"))
    assert told.startswith("The store x://db/chats failed: unknown host '***'.")


def test_a_user_name_with_an_at_sign_leaves_the_error_whole():
    told = driver_failure("x://db:5432/chats?user=me@corp&password=hunter2", OSError("port 5432 refused"))
    assert told.startswith("The store x://db:5432/chats failed: port 5432 refused.")


@pytest.mark.parametrize("opened", [Store, Knowledge])
@pytest.mark.parametrize(
    "place",
    [
        "host=db port=5432 user=me password=hunter2",
        "Server=db;Password=hunter2",
        '"postgresql://me:hunter2@db/chats"',
        "jdbc:postgresql://db/chats?password=hunter2",
        Path("postgresql://me:hunter2@db/chats"),
        "me:hunter2@db/chats",
        "localhost:6379",
        "10.0.0.7:5432/chats",
        "sqlite:chats.db",
        "file:chats.db?mode=ro",
    ],
)
def test_a_mistyped_url_does_not_become_a_file(opened, place, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match="not a URL") as error:
        opened(place)
    assert "hunter2" not in str(error.value)
    assert not [*tmp_path.iterdir()]


@pytest.mark.parametrize("name", ["./db:5432", "chats 12:30.db", "2026-05-20T09:30:00.db", "me@corp.db"])
def test_an_odd_name_is_still_a_file(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Store(name).close()
    assert Path(name).is_file()


def test_other_usual_set_ups_of_a_server(redis_url):
    servers.postgres().run("CREATE DATABASE unencoded ENCODING 'SQL_ASCII' TEMPLATE template0")
    urls = [
        f"{servers.postgres().url}/unencoded",
        f"{redis_url}/0?decode_responses=True&socket_timeout=5",
        redis_url.replace("redis", "valkey", 1),
    ]
    for number, url in enumerate(urls):
        with Store(url) as store, Store(url) as other:
            store.session(f"chat-{number}").add("你好")
            assert texts(other.session(f"chat-{number}")) == ["你好"]


def test_erased_text_is_gone_from_the_file_and_its_wal(tmp_path):
    chance = random.Random(7)
    with Store(tmp_path / "chats.db") as store:
        for _ in range(1000):  # Interleaved and of many sizes, so that deleting rows would move others.
            name = f"<{chance.randrange(30):02}>"
            store.session(name[1:3]).add(name * chance.choice([3, 30, 100, 300, chance.randrange(1, 1500)]))
        for number in chance.sample(range(30), 30):
            text = f"<{number:02}>".encode()
            assert any(text in file.read_bytes() for file in tmp_path.iterdir())
            store.erase(f"{number:02}")
            assert not any(text in file.read_bytes() for file in tmp_path.iterdir())
