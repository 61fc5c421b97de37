"""Slots set by the application, a user's memory across sessions, erasure, and what must never cross."""

import random
import re
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from talks import contents, dated, said, small_talk, text_of

from contextmode import ContextModeError, Store, StoreError
from contextmode.policy import MODES

NOTED = said("assistant", "Noted.")
ADDRESS = "My address is 12 Juniper Lane, Springfield."


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path / "chats.db", budget=600) as store:
        yield store


def asked(store, id, question, user="u", **options):
    chat = store.session(id, user=user)
    chat.add(question)
    return text_of(chat.prompt(**options))


def on_disk(tmp_path):
    return b"".join(path.read_bytes() for path in tmp_path.iterdir())


def test_what_the_application_remembers_rides_along(store):
    chat = store.session("a")
    assert [chat.remember("plan", plan) for plan in ("Basic", "Pro", "Pro")] == [1, 2, 2]
    chat.add([*small_talk(20), "What now?"])
    assert "plan: Pro" in text_of(chat.prompt()) and "Basic" not in text_of(chat.prompt())
    plans = [(item.value, item.status) for item in chat.slots(everything=True) if item.key == "plan"]
    assert plans == [("Basic", "stale"), ("Pro", "active")]


def test_finishing_the_task_keeps_the_facts(store):
    chat = store.session("a")
    chat.remember("budget", 800, task=True)
    chat.remember("name", "Ada")
    chat.finish()
    assert [item.key for item in chat.slots()] == ["name"]
    assert [(change.action, change.key) for change in chat.changes(since=2)] == [("finished", "budget")]


def test_a_write_with_an_old_version_is_refused(store, tmp_path):
    one, other = store.session("a"), Store(tmp_path / "chats.db").session("a")
    version = one.remember("status", "open", version=0)
    other.remember("status", "paid", version=version)
    with pytest.raises(StoreError, match="version 2, not 1"):
        one.remember("status", "cancelled", version=version)
    assert [item.value for item in one.slots()] == ["paid"]


def test_each_agent_has_its_own_prompt_budget_and_slots(store):
    chat = store.session("a", system="You greet.")
    chat.remember("card", "Visa-9921")
    chat.remember("parcel", "P-5512")
    chat.add([*small_talk(20), "Where is it?"])
    first = chat.prompt()
    shipping = chat.agent("shipping", system="You ship.", budget=300, reads=["parcel"], writes=["parcel"])
    prompt = shipping.prompt()
    assert prompt.messages[0] == said("system", "You ship.") and prompt.tokens <= 300
    assert "P-5512" in text_of(prompt) and "9921" not in text_of(prompt)
    assert {each.key for each in (*shipping.slots(everything=True), *shipping.changes())} == {"parcel"}
    for write in (lambda: shipping.remember("card", "x"), lambda: shipping.forget("*"), shipping.finish):
        with pytest.raises(ContextModeError, match="may not write"):
            write()
    assert [item.key for item in shipping.agent("helper", reads=["card", "parcel"]).slots()] == ["parcel"]
    assert chat.prompt() == first
    assert shipping.prompt(at=41) == prompt


@pytest.mark.parametrize("mode", ["auto", "layered"])
def test_a_new_session_knows_the_users_facts_with_their_dates(store, mode):
    store.session("march", user="u").add(dated([said("user", ADDRESS), NOTED]))
    prompt = asked(store, "april", "Hello", mode=mode)
    assert "12 Juniper Lane" in prompt and "2026-03-02" in prompt
    assert "Juniper" not in asked(store, "may", "Hello", mode="hybrid")


@pytest.mark.parametrize(
    ("told", "question", "answer"),
    [
        ("The wine we liked in Porto was Quinta do Vale.", "Which wine did we like in Porto?", "Quinta"),
        ("上周在苏州吃的那家餐厅叫松鹤楼。", "我在苏州吃的餐厅叫什么？", "松鹤楼"),
    ],
)
def test_earlier_sessions_are_searched(store, told, question, answer):
    store.session("old", user="u").add(["Go on.", said("assistant", told)])
    assert answer in asked(store, "new", question)
    assert answer not in asked(store, "newer", "How do volcanoes form?")


def test_the_newest_version_wins_across_sessions(store):
    for id, employer in (("first", "Acme"), ("second", "Globex")):
        store.session(id, user="u").add([f"I work at {employer}.", NOTED])
    prompt = asked(store, "third", "Where do I work? Is it at Acme or not?").replace("Acme or not", "")
    assert "Globex" in prompt and not re.search(r"Acme(?! \[replaced\])", prompt)


def test_an_expired_fact_stays_out_of_later_sessions(store):
    store.session("old", user="u").remember("voucher", "SPRING-77", expires_at=timedelta(minutes=1))
    assert "SPRING-77" in asked(store, "new", "Hello")
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    assert "SPRING-77" not in asked(store, "newer", said("user", "Hello", created_at=later))


@pytest.mark.parametrize(
    "forget", [lambda chat: chat.add("Please forget my address."), lambda chat: chat.forget("address")]
)
@pytest.mark.parametrize("asked_in", ["origin", "echo", "third"])
def test_forgetting_reaches_all_of_a_users_sessions_and_nobody_elses(store, forget, asked_in):
    store.session("neighbour", user="v").add([ADDRESS, NOTED])
    store.session("origin", user="u").add([ADDRESS, NOTED])
    store.session("echo", user="u").add(
        ["Ship it", said("assistant", "It goes to 12 Juniper Lane, Springfield.")]
    )
    forget(store.session(asked_in, user="u"))
    for id in ("origin", "echo", "third", "new"):
        assert "Juniper" not in asked(store, id, "What is my address?")
        assert "Juniper" not in store.session(id).recall("address ship goes")
    assert "Juniper" in asked(store, "neighbour", "What is my address?", user="v")


def test_a_request_to_forget_counts_before_it_is_stored(store):
    store.session("origin", user="u").add([ADDRESS, NOTED])
    assert "Juniper" not in text_of(store.session("new", user="u")._draft(["Forget my address."]).prompt())


def test_a_forgetting_outlives_its_session_and_a_new_value_is_kept(store):
    store.session("origin", user="u").add([ADDRESS, NOTED])
    store.session("asked", user="u").add("Forget my address.")
    store.erase("asked")
    assert "Juniper" not in asked(store, "new", "What is my address?")
    store.session("origin").add(["My address is 9 Harbour Road, Leith.", NOTED])
    assert "Harbour Road" in asked(store, "newer", "Hello")


def test_a_turn_with_memory_replays_after_the_memory_has_changed(store):
    old, new = store.session("old", user="u"), store.session("new", user="u")
    old.remember("plan", "Basic")
    new.add("Hello")
    sent = new.prompt()
    old.remember("plan", "Pro")
    assert "Basic" in text_of(sent) and new.prompt(at=1) == sent


def test_erasing_a_session_takes_its_text_out_of_the_file_and_of_other_sessions(store, tmp_path):
    store.session("old", user="u").add([ADDRESS, NOTED])
    assert "Juniper" in asked(store, "new", "What is my address?")
    store.session("old").forget("address")
    assert store.erase("old") == 1
    assert b"Juniper" not in on_disk(tmp_path)
    assert "Juniper" not in text_of(store.session("new").prompt(at=1))


def test_erasing_a_user_reaches_other_workers_caches(store, tmp_path):
    for id, user in (("a", "u"), ("b", "u"), ("c", "v")):
        asked(store, id, ADDRESS if user == "u" else "Hello", user=user)
    assert Store(tmp_path / "chats.db").erase(user="u") == 2
    assert b"Juniper" not in on_disk(tmp_path)
    assert [(each.id, each.user) for each in store.sessions()] == [("c", "v")]
    assert "Juniper" not in asked(store, "a", "What is my address?")


def test_erase_needs_to_be_told_what(store):
    with pytest.raises(ContextModeError, match="either"):
        store.erase()


def test_prune_erases_by_age_within_the_tenant(store):
    for view in (store, store.for_tenant("other")):
        view.session("a").add("Hello")
    assert [store.prune(timedelta(days=days)) for days in (1, 0)] == [0, 1]
    assert contents(store.for_tenant("other").session("a")) == ["Hello"]


def test_a_sessions_user_cannot_change(store):
    early = store.session("a", user="mallory")
    store.session("a", user="u").add(ADDRESS)
    for use in (
        lambda: store.session("a", user="mallory"),
        early.prompt,
        early.records,
        lambda: early.add("x"),
    ):
        with pytest.raises(ContextModeError, match="another user"):
            use()


@pytest.mark.parametrize("seed", range(4))
def test_no_conversation_sees_anothers_content(seed):
    chance = random.Random(seed)
    store = Store(cache_bytes=[2**28, 200_000][seed == 0])
    names = [(tenant, id) for tenant in ("", "t") for id in "abcd"]
    users = {name: chance.choice([None, "u", "v"]) for name in names}
    secrets = {name: f"ZX-{7000 + number}" for number, name in enumerate(names)}

    def talk(name):
        chance, (tenant, id) = random.Random(f"{seed}{name}"), name
        chat = store.for_tenant(tenant).session(id, user=users[name], system="The same for all.")
        chat.add(["Hello", NOTED])
        own = set()
        for turn in range(8):
            chat.add([f"My order number is {secrets[name]}.", NOTED, *small_talk(1, turn)])
            chat.add("What is my order number?")
            mode = chance.choice([mode for mode in MODES if mode != "full"])
            text = text_of(chat.prompt(budget=chance.randint(150, 900), mode=mode))
            remembers = users[name] and mode in ("auto", "layered")
            allowed = [n for n in names if remembers and (n[0], users[n]) == (tenant, users[name])]
            assert set(re.findall(r"ZX-\d+", text)) <= {secrets[each] for each in (name, *allowed)}
            own |= set(re.findall(r"ZX-\d+", chat.recall("order number")))
            chat.add(NOTED)
        assert own == {secrets[name]}

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(talk, names))


def test_a_message_that_only_gave_a_fact_is_not_quoted_beside_it():
    store = Store(budget=2000)
    store.session("march", user="u").add("My address is 12 Juniper Lane, Springfield.")
    april = store.session("april", user="u")
    april.add("What is my address?")
    assert str(april.prompt().messages).count("12 Juniper Lane") == 1


def earlier_sessions(store):
    for month, said_then in enumerate(["We rented a canoe.", "We rented a cabin.", "We rented a van."], 3):
        message = said("user", said_then) | {"created_at": f"2025-0{month}-10T10:00:00Z"}
        for repeat in range(5):
            store.session(f"{month}/{repeat}", user="u").add(message)


def test_a_question_about_a_time_searches_the_sessions_of_that_time():
    store = Store(budget=2000)
    earlier_sessions(store)
    chat = store.session("now", user="u")
    chat.add("What did we rent in March 2025?")
    assert "canoe" in text_of(chat.prompt())


def test_a_remark_that_only_shares_a_word_brings_nothing_from_other_sessions():
    store = Store(budget=2000)
    store.session("before", user="u").add([*small_talk(10), said("assistant", "The evening train is late.")])
    chat = store.session("now", user="u")
    chat.add("It is a lovely quiet evening on the farm.")
    assert chat.prompt().messages == [said("user", "It is a lovely quiet evening on the farm.")]
