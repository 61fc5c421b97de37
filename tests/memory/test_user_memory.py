import time
from datetime import UTC, datetime, timedelta

import pytest

from contextmode import ContextModeError, Policy, Slot, Store

ALLERGY, PHONE = "I'm allergic to peanuts.", "415-555-0134"


@pytest.fixture
def store():
    with Store(budget=1500) as store:
        yield store


def talk(store, id, *said, user="ann", reply="Noted."):
    chat = store.session(id, user=user)
    for text in said:
        chat.add([{"role": "user", "content": text}, {"role": "assistant", "content": reply}])
    return chat


def next_prompt(store, id="new", user="ann"):
    chat = store.session(id, user=user)
    chat.add("What should I cook tonight?")
    return "\n".join(message["content"] for message in chat.prompt().messages)


def texts(memory):
    return [entry.text for entry in memory.entries()]


def source_of(memory, words):
    return next(entry.source for entry in memory.entries() if words in entry.text)


def test_entries_have_their_sources_and_dates_in_time_order(store):
    march = datetime(2025, 3, 1, tzinfo=UTC)
    talk(store, "later", "My name is Ann.", "thanks", "What is the capital of France?")
    said = store.session("earlier", user="ann").add(
        {"role": "user", "content": ALLERGY, "created_at": march.isoformat()}
    )
    talk(store, "other", "I'm diabetic.", user="bob")
    store.memory("ann").remember("plan", "Gold")

    entries = store.memory("ann").entries()
    assert [(each.by, each.session, each.key, each.text) for each in entries] == [
        ("user", "earlier", None, ALLERGY),
        ("user", "later", None, "My name is Ann."),
        ("rules", "later", "name", "Ann"),
        ("application", None, "plan", "Gold"),
    ]
    assert (entries[0].source, entries[0].created_at) == (said.id, march)


def test_words_keep_the_question_that_they_answer_and_what_changed_them(store):
    talk(store, "one", "Plan a dinner.", reply="Are you vegetarian?")
    talk(store, "one", "yes", "I drive a Civic.", f"My phone is {PHONE}.")
    talk(store, "two", "sold the Civic, got a Tacoma", "My phone is 415-555-9999.")
    memory = store.memory("ann")

    assert [each.question for each in memory.entries() if each.text == "yes"] == ["Are you vegetarian?"]
    assert {"I drive a Civic.", "sold the Civic, got a Tacoma"} <= set(texts(memory))
    assert f"My phone is {PHONE} [replaced]." in texts(memory)
    assert [each.text for each in memory.entries() if each.key == "phone"] == ["415-555-9999"]


def test_what_has_expired_is_not_listed(store):
    memory = store.memory("ann")
    store.session("one", user="ann").add(ALLERGY, expires_at=timedelta(seconds=-1))
    memory.remember("trial", "running", expires_at=timedelta(seconds=-1))
    memory.remember("coupon", "SPRING", expires_at=timedelta(days=1))

    assert texts(memory) == ["SPRING"]


def test_what_is_added_shows_in_the_next_prompt_of_any_session(store):
    talk(store, "open", "Hello there.")
    next_prompt(store, "open")
    store.memory("ann").remember("diet", "no shellfish")

    assert "diet: no shellfish" in next_prompt(store, "open")
    assert "diet: no shellfish" in next_prompt(store, "new")
    assert "shellfish" not in next_prompt(store, "his", user="bob")


def test_an_added_value_replaces_that_of_any_session_each_time():
    store = Store(policy=Policy(budget=1500, slots=(Slot("tier", values=("Basic", "Pro")),)))
    chat, memory = talk(store, "one", "I'm on Basic."), store.memory("ann")
    memory.remember("tier", "Pro")
    for seat in ("window", "middle"):
        chat.remember("seat", seat)
        memory.remember("seat", "aisle")

        assert {item.line for item in chat.slots()} == {"tier: Pro", "seat: aisle"}
        assert [each.text for each in memory.entries() if each.key] == ["Pro", "aisle"]
        assert seat not in next_prompt(store, "one") + next_prompt(store, f"after {seat}")


def test_a_key_is_forgotten_in_every_session_and_can_be_restored(store):
    talk(store, "one", f"My phone is {PHONE}.", ALLERGY)
    talk(store, "two", "Call me back.", reply=f"I will call {PHONE}.")
    memory = store.memory("ann")
    id = memory.forget("phone")

    assert PHONE not in "".join([*texts(memory), *(next_prompt(store, id) for id in ("one", "two", "new"))])
    assert ALLERGY in texts(memory)
    assert [(each.id, each.key, each.by) for each in memory.forgettings()] == [(id, "phone", "application")]
    memory.restore(id)
    assert PHONE in texts(memory)
    assert PHONE in next_prompt(store, "two")
    assert memory.forgettings() == []


def test_everything_is_forgotten_and_memory_then_starts_again(store):
    talk(store, "one", "My name is Ann.", ALLERGY)
    memory = store.memory("ann")
    memory.remember("plan", "Gold")
    memory.forget("*")

    assert memory.entries() == []
    shown = next_prompt(store, "one") + next_prompt(store)
    assert not any(word in shown for word in ("Ann", "peanuts", "Gold"))
    memory.remember("plan", "Silver")
    assert "plan: Silver" in next_prompt(store)


def test_a_quotation_is_forgotten_by_its_source_with_its_reply_and_its_values(store):
    talk(store, "one", f"My phone is {PHONE}. {ALLERGY}", reply="No peanuts, then.")
    talk(store, "one", "I drive a Civic.")
    talk(store, "same opening", f"My phone is {PHONE}. {ALLERGY}")
    talk(store, "two", "Call me back.", reply=f"I will call {PHONE}.")
    memory = store.memory("ann")
    id = memory.forget(source=source_of(memory, "peanuts"))

    shown = "".join([*texts(memory), *(next_prompt(store, id) for id in ("one", "same opening", "two"))])
    assert "peanuts" not in shown
    assert PHONE not in shown
    assert "I drive a Civic." in texts(memory)
    assert [each.id for each in memory.forgettings()] == [id]
    memory.restore(id)
    assert "No peanuts, then." in next_prompt(store, "one")


@pytest.mark.parametrize("kept", [1, 2, 4])
def test_a_rewind_does_not_bring_a_forgotten_quotation_back(store, kept):
    chat = talk(store, "one", ALLERGY, "I drive a Civic.", "I have a dog.", reply="No peanuts.")
    memory = store.memory("ann")
    memory.forget(source=source_of(memory, "peanuts"))
    chat.rewind(chat.records()[kept - 1])

    assert ALLERGY not in next_prompt(store, "one") + next_prompt(store)
    assert next_prompt(store, "one").count("No peanuts.") == (kept == 4)


def test_a_fact_that_is_forgotten_by_its_source_does_not_uncover_an_older_value(store):
    talk(store, "one", "Hello there.").remember("plan", "Basic")
    memory = store.memory("ann")
    memory.remember("plan", "Gold")
    memory.forget(source=source_of(memory, "Gold"))

    assert [each for each in memory.entries() if each.key] == []


def test_a_request_in_a_conversation_reaches_what_was_added_and_can_be_undone(store):
    memory = store.memory("ann")
    memory.remember("phone", PHONE)
    talk(store, "one", "Please forget my phone number.")

    assert PHONE not in "".join(texts(memory)) + next_prompt(store)
    [asked] = memory.forgettings()
    assert (asked.by, asked.key) == ("user", "phone")
    memory.restore(asked.id)
    assert PHONE in next_prompt(store)


def test_tenants_are_apart(store):
    other = store.for_tenant("other")
    store.memory("ann").remember("plan", "Gold")
    other.memory("ann").remember("plan", "Basic")
    assert "Gold" not in next_prompt(other)
    other.memory("ann").forget("*")

    assert (texts(store.memory("ann")), texts(other.memory("ann"))) == (["Gold"], [])


@pytest.mark.parametrize("user", ["ann", "长" * 1000, "a/b\ud800"], ids=["plain", "longest", "odd"])
def test_added_memory_is_no_conversation_and_is_erased_with_its_user(store, user):
    memory = store.memory(user)
    assert (memory.entries(), memory.forgettings(), store.erase(user=user)) == ([], [], 0)
    memory.remember("plan", "Gold")
    assert (store.sessions(), store.usage(by="session")) == ([], {})
    assert "plan: Gold" in next_prompt(store, user=user)

    assert store.erase(user=user) == 2
    assert memory.entries() == []


def test_no_name_that_an_application_gave_a_session_is_taken(store):
    chat = talk(store, "memory:ann", ALLERGY, user="bob")
    store.memory("ann").remember("plan", "Gold")

    assert texts(store.memory("ann")) == ["Gold"]
    assert ([each.id for each in store.sessions()], chat.slots()) == (["memory:ann"], [])


def test_added_memory_is_pruned_only_with_its_users_last_session(store):
    for user in ("ann", "bob"):
        store.memory(user).remember("plan", "Gold")
        talk(store, f"old {user}", ALLERGY, user=user)
    time.sleep(0.2)
    since = datetime.now(UTC) - timedelta(seconds=0.1)
    talk(store, "recent", "Hello there.")

    assert store.prune(datetime.now(UTC) - since) == 3
    assert (texts(store.memory("ann")), texts(store.memory("bob"))) == (["Gold"], [])


def test_added_memory_is_never_too_old_to_count(store):
    store.memory("ann").remember("plan", "Gold")
    for number in range(201):
        store.session(str(number), user="ann").add("hi")

    assert "plan: Gold" in next_prompt(store)
    store.memory("ann").forget("plan")
    assert "Gold" not in next_prompt(store)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        (lambda memory: memory.remember("", "x"), "key must be text"),
        (lambda memory: memory.remember("*", "x"), "every key"),
        (lambda memory: memory.remember("plan", None), "A value is"),
        (lambda memory: memory.remember("plan", "x" * 10_001), "A value is"),
        (lambda memory: memory.remember("plan", "x", expires_at=30), "bare number"),
        (lambda memory: memory.forget(), "either a key"),
        (lambda memory: memory.forget("plan", source="x"), "either a key"),
        (lambda memory: memory.forget(7), "key must be text"),
        (lambda memory: memory.forget("Gold"), "Its key is 'plan'"),
        (lambda memory: memory.forget(ALLERGY), "as the source"),
        (lambda memory: memory.forget(source_of(memory, "peanuts")), "as the source"),
        (lambda memory: memory.forget(source="f" * 32), "No entry has"),
        (lambda memory: memory.restore("f" * 32), "No forgetting"),
        (lambda memory: memory.restore(None), "must be text"),
    ],
)
def test_a_bad_call_is_refused_and_changes_nothing(store, call, complaint):
    chat, memory = talk(store, "one", ALLERGY), store.memory("ann")
    memory.remember("plan", "Gold")
    before = memory.entries(), chat.records(everything=True)

    with pytest.raises(ContextModeError, match=complaint):
        call(memory)
    assert (memory.entries(), chat.records(everything=True)) == before
    assert memory.forgettings() == []


@pytest.mark.parametrize("user", [None, "", 7, "x" * 1001], ids=["none", "empty", "number", "long"])
def test_a_bad_user_is_refused(store, user):
    with pytest.raises(ContextModeError, match="user must be text"):
        store.memory(user)


@pytest.mark.parametrize("key", ["plan", "*"])
def test_a_forgotten_value_can_be_set_again(store, key):
    for holder in (store.memory("ann"), talk(store, "one", "Hello there.")):
        holder.remember("plan", "Gold tier")
        holder.forget(key)
        holder.remember("plan", "Gold tier")
        assert "Gold tier" in texts(store.memory("ann"))
        assert "plan: Gold tier" in next_prompt(store, "one")
        holder.forget(key)
        assert "Gold" not in next_prompt(store, "one") + next_prompt(store)
