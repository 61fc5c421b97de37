"""What every backend promises, on each kind of store."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
from backends import said, write

from contextmode import Record, StoreError
from contextmode.sessions.pruning import prune
from contextmode.stores import open_backend
from contextmode.stores.backend import Cursor, Key, Tail

KEY = Key("acme", "ticket-42")
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)
AWKWARD = [
    "",
    " ",
    "a\0b",
    "\ud800",
    "\ud83d\ude00",
    "😀",
    "王小明",
    "ａ",
    "a",
    "A",
    "{a}:b",
    "%s ? '; --",
    "\\u0000",
    random.Random(0).randbytes(10_000).hex(),
]


def names(listings):
    return [listing.key.session for listing in listings]


def test_a_session_that_was_never_written_is_empty(backend):
    assert backend.read(KEY, Cursor()) == Tail()
    assert not list(backend.sessions())


def test_a_reader_gets_only_what_is_new(backend):
    first = write(backend, KEY, said("one"), said("two"), user="u-7")
    second = write(backend, KEY, said("three"), user="u-7")
    assert backend.read(KEY, first) == Tail([said("three")], second, "three", "u-7")
    assert backend.read(KEY, second) == Tail([], second, "three", "u-7")


def test_every_field_of_a_record_comes_back(backend):
    records = [
        said(
            "My order A-1009 arrived broken",
            format="anthropic",
            session=KEY.session,
            created_at=datetime(2026, 3, 1, 9, 30, 0, 123456, timezone(timedelta(hours=8))),
            expires_at=datetime(2026, 3, 2),
            priority="high",
            refs=("b", "a"),
            metadata={"z": [1, 1.0, 2**70, None, True], "a": {"": {}}},
        ),
        Record(id="s", parent="", kind="summary", content="It broke."),
        Record(id="e", parent="", kind="original", message={}),
    ]
    write(backend, KEY, *records)
    assert repr(backend.read(KEY, Cursor()).records) == repr(records)  # Key order and number types too.


def test_any_text_comes_back(backend):
    records = [said(f"before {text} after") for text in [*AWKWARD, " " * 1_000_000]]
    write(backend, KEY, *records)
    assert backend.read(KEY, Cursor()).records == records


def test_any_names_are_kept_and_kept_apart(backend):
    keys = [Key(name, name) for name in AWKWARD] + [Key("a:b", "c"), Key("a", "b:c"), Key("ab", "")]
    for key in keys:
        write(backend, key, said(repr(key)), user=key.session)
    for key in keys:
        tail = backend.read(key, Cursor())
        assert (tail.records, tail.user) == ([said(repr(key))], key.session)
        assert [listing.key for listing in backend.sessions(key.tenant, key.session)] == [key]


def test_the_same_id_may_come_again(backend):
    write(backend, KEY, said("yes"))
    write(backend, KEY, said("yes"), said("yes"))
    assert backend.read(KEY, Cursor()).records == [said("yes")] * 3


def test_a_large_batch_is_one_append(backend):
    records = [said(str(number)) for number in range(10_000)]
    assert write(backend, KEY, *records).length == 10_000
    assert backend.read(KEY, Cursor()).records == records


def test_a_writer_that_is_behind_writes_nothing(backend):
    first = write(backend, KEY, said("one"))
    second = write(backend, KEY, said("two"))
    for stale in (Cursor(), first):
        assert backend.append(KEY, [said("late")], after=stale, head="late", user="u-9") is None
    assert backend.read(KEY, Cursor()) == Tail([said("one"), said("two")], second, "two", None)


def test_moving_the_head_alone_puts_other_writers_behind(backend):
    before = write(backend, KEY, said("one"), said("two"))
    backend.append(KEY, [], after=before, head="one", user=None)
    assert backend.append(KEY, [said("three")], after=before, head="three", user=None) is None
    assert backend.read(KEY, before).head == "one"


def test_a_batch_with_a_record_that_is_not_json_writes_nothing(backend):
    with pytest.raises(StoreError, match="only JSON values"):
        write(backend, KEY, said("one"), said("two", metadata={"at": object()}))
    assert backend.read(KEY, Cursor()) == Tail()


def test_threads_take_turns(backend):
    def writer(name):
        for number in range(10):
            while not write(backend, KEY, said(f"{name}{number}")):
                pass

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(writer, "abcd"))
    texts = [record.content for record in backend.read(KEY, Cursor()).records]
    assert sorted(texts, key=lambda text: text[0]) == [f"{n}{i}" for n in "abcd" for i in range(10)]


def test_an_erased_session_stays_erased(backend):
    other = Key("other", KEY.session)
    write(backend, other, said("mine"))
    old = write(backend, KEY, said("secret"), user="u-7")
    assert backend.erase(KEY)
    assert not backend.erase(KEY)
    assert backend.append(KEY, [said("summary of secret")], after=old, head="", user=None) is None
    assert backend.read(KEY, old) == Tail()
    assert not list(backend.sessions("acme", "u-7"))
    assert [listing.key for listing in backend.sessions()] == [other]


def test_a_name_used_again_is_a_new_generation(backend):
    old = write(backend, KEY, said("secret"))
    backend.erase(KEY)
    new = write(backend, KEY, said("public"))
    assert backend.read(KEY, old) == Tail([said("public")], new, "public", None)
    assert backend.append(KEY, [said("late")], after=old, head="", user=None) is None


def test_sessions_are_listed_by_tenant_and_user_with_the_latest_first(backend):
    for tenant, name, user in [("a", "1", "u"), ("a", "2", None), ("b", "3", "u"), ("a", "4", "u")]:
        write(backend, Key(tenant, name), said("hi"), user=user)
    write(backend, Key("a", "1"), said("again"), user="u")
    assert names(backend.sessions()) == ["1", "4", "3", "2"]
    assert names(backend.sessions("a")) == ["1", "4", "2"]
    assert names(backend.sessions("a", "u")) == ["1", "4"]
    assert names(backend.sessions("")) == []


def test_a_session_is_listed_under_its_latest_user(backend):
    write(backend, KEY, said("one"), user="old")
    cursor = write(backend, KEY, said("two"), user="new", updated_at=LONG_AGO)
    assert not list(backend.sessions("acme", "old"))
    [listing] = backend.sessions("acme", "new")
    assert (listing.key, listing.user, listing.cursor, listing.updated_at) == (KEY, "new", cursor, LONG_AGO)


def test_many_sessions_of_one_age_are_all_listed_and_pruned(backend, monkeypatch):
    for module in ("sql", "redis") if type(backend).__name__ == "RedisBackend" else ("sql",):
        monkeypatch.setattr(f"contextmode.stores.{module}._PAGE", 3)
    monkeypatch.setattr("contextmode.sessions.pruning._AT_ONCE", 40)
    for number in range(150):
        write(backend, Key("", f"{number:03}"), said("hi"), updated_at=LONG_AGO)
    assert sorted(names(backend.sessions())) == [f"{number:03}" for number in range(150)]
    assert prune(backend, datetime.now(UTC)) == 150


def test_prune_erases_old_sessions_of_one_tenant_or_all(backend):
    for tenant in "ab":
        write(backend, Key(tenant, "old"), said("hi"), updated_at=LONG_AGO)
        write(backend, Key(tenant, "new"), said("hi"))
    assert prune(backend, LONG_AGO) == 0
    assert names(backend.sessions("a", before=LONG_AGO + timedelta(microseconds=1))) == ["old"]
    assert prune(backend, datetime(2021, 1, 1), "a") == 1
    assert prune(backend, datetime(2021, 1, 1)) == 1
    assert names(backend.sessions()) == ["new", "new"]


def test_a_session_written_while_it_is_being_pruned_stays(backend):
    write(backend, KEY, said("one"), updated_at=LONG_AGO)
    listings = list(backend.sessions())
    write(backend, KEY, said("two"))
    assert backend.erase_unchanged(listings) == 0
    assert backend.read(KEY, Cursor()).cursor.length == 2


def test_one_worker_holds_a_lease_until_it_gives_it_back(backend):
    assert backend.lease(KEY, "summary", 60)
    assert not backend.lease(KEY, "summary", 60)
    assert backend.lease(KEY, "facts", 60)
    assert backend.lease(Key("other", KEY.session), "summary", 60)
    backend.lease(KEY, "summary", 0)
    assert backend.lease(KEY, "summary", 60)


def test_a_lease_runs_out(backend):
    assert backend.lease(KEY, "summary", 0.01)
    time.sleep(0.05)
    assert backend.lease(KEY, "summary", 60)


def test_workers_may_create_a_store_at_the_same_time(location):
    with ThreadPoolExecutor(6) as pool:
        workers = list(pool.map(open_backend, [location] * 6))
    write(workers[0], KEY, said("hi"))
    for worker in workers:
        assert worker.read(KEY, Cursor()).records == [said("hi")]
        worker.close()


def test_a_place_without_a_store_is_left_alone_unless_one_is_wanted(location):
    for _ in range(2):
        with pytest.raises(StoreError, match="There is no store at"):
            open_backend(location, create=False)


def test_text_that_a_message_holds_is_stored_once(tmp_path):
    parts = [f"part {number} " * 2000 for number in range(3)]
    message = {"role": "user", "content": [{"type": "text", "text": part} for part in parts]}
    record = said("\n".join(parts), message=message)
    backend = open_backend(tmp_path / "chats.db")
    write(backend, KEY, record)
    assert backend.read(KEY, Cursor()).records == [record]
    backend.close()
    assert (tmp_path / "chats.db").read_bytes().count(b"part ") < 1.01 * json.dumps(message).count("part ")


def test_a_long_log_is_read_whole_from_any_place(backend):
    key = Key("", "long")
    records = [said(f"{n} \n\0 \ud83d 字") for n in range(2100)]
    cursor = write(backend, key, *records)
    for length in (0, 1, 1080, 2079, 2080, 2100):
        assert backend.read(key, Cursor(cursor.generation, length)).records == records[length:]


def test_a_long_log_that_is_erased_while_it_is_read_is_gone(monkeypatch):
    backend, key = open_backend(), Key("", "long")
    write(backend, key, *(said(str(n)) for n in range(2100)))
    monkeypatch.setattr(
        "contextmode.stores.sqlite.decode", lambda *_, erased=[]: erased or erased.append(backend.erase(key))
    )
    assert backend.read(key, Cursor()).cursor == Cursor()
