import asyncio
import copy
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from openai.types.chat import ChatCompletion
from talks import contents, dated, kinds, said, small_talk, text_of

from contextmode import ContextModeError, InvalidMessage, Knowledge, Policy, Store, StoreError, fit
from contextmode.policy import MODES

TOOLS = [{"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "chats.db"


@pytest.fixture
def chat():
    with Store(budget=400) as store:
        yield store.session("ticket-42", system="You are a support agent.")


def test_a_conversation_goes_on_after_the_store_is_opened_again(path):
    with Store(path, budget=400) as store:
        store.session("a", system="Be brief.").add(["Hello", said("assistant", "Hi"), "My order is A-1009"])
    with Store(path, budget=400) as store:
        assert store.session("a").prompt().messages == [
            said("system", "Be brief."),
            said("user", "Hello"),
            said("assistant", "Hi"),
            said("user", "My order is A-1009"),
        ]


def test_add_takes_a_whole_response_and_its_message(chat):
    choice = {"index": 0, "finish_reason": "stop", "message": said("assistant", "Sorry about that.")}
    reply = ChatCompletion(id="c", created=1, model="gpt-4o", object="chat.completion", choices=[choice])
    chat.add(["It broke", reply, "Again", reply.choices[0].message])
    assert contents(chat) == ["It broke", "Sorry about that.", "Again", "Sorry about that."]


def test_a_record_keeps_what_it_was_given_and_gets_a_time(chat):
    before = datetime.now(UTC)
    record = chat.add("Hello", priority="high", expires_at="2099-01-01", metadata={"channel": "web"})
    assert (record.session, record.priority, record.metadata) == ("ticket-42", "high", {"channel": "web"})
    assert record.created_at >= before and record.expires_at.year == 2099
    assert chat.add(said("assistant", "Hi", created_at=86400)).created_at == datetime(1970, 1, 2, tzinfo=UTC)
    assert chat.records()[0] == record


def test_a_list_with_a_bad_message_stores_nothing(chat):
    with pytest.raises(InvalidMessage, match=r"messages\[1\].*role"):
        chat.add(["Fine", said("robot", "Beep")])
    assert contents(chat) == []


@pytest.mark.parametrize(
    "call",
    [
        lambda chat: chat.add([]),
        lambda chat: chat.add(None),
        lambda chat: chat.add("x", key=7),
        lambda chat: chat.add("x", priority="urgent"),
        lambda chat: chat.add("x", expires_at="soon"),
        lambda chat: chat.remember("code", "x", expires_at=3600),
        lambda chat: chat.add("x", metadata={"when": object()}),
        lambda chat: chat.prompt(),
        lambda chat: chat.prompt(at=3),
        lambda chat: chat.rewind("no such id"),
        lambda chat: chat.record("a whole reply"),
        lambda chat: chat.remember("", "x"),
        lambda chat: chat.remember("key", None),
        lambda chat: chat.changes(since=-1),
        lambda chat: chat.usage(by="day"),
        lambda chat: chat.agent("billing", reads="card"),
    ],
)
def test_a_bad_argument_is_refused_and_stores_nothing(chat, call):
    with pytest.raises(ContextModeError):
        call(chat)
    assert kinds(chat) == ["system"]


def test_a_value_given_to_forget_in_place_of_its_key_is_refused_with_the_key(chat):
    chat.remember("voucher", "SPRING-77")
    with pytest.raises(ContextModeError, match="Its key is 'voucher'"):
        chat.forget("SPRING-77")
    chat.remember("topic", "voucher")
    chat.forget("voucher")
    assert "SPRING-77" not in [item.value for item in chat.slots()]


def test_nothing_that_the_caller_holds_is_shared_with_the_store(chat):
    message = said("user", [{"type": "text", "text": "Hello"}])
    given = copy.deepcopy(message)
    record = chat.add(message)
    assert message == given
    for held in (
        message,
        record.message,
        chat.records()[0].message,
        chat.prompt().messages[1],
        chat.messages()[1],
    ):
        held["content"][0]["text"] = "Changed"
    assert chat.prompt().messages[1] == given


def test_odd_text_is_stored_and_returned(path):
    text = "NUL \x00, a lone \ud800 and <|endoftext|>"
    Store(path).session(text, user=text, system=text).add(text, key=text)
    prompt = Store(path, budget=200).session(text).prompt(context=text)
    assert prompt.messages[0] == said("system", text) and prompt.messages[1]["content"].endswith(text)


def test_a_key_is_stored_once_across_workers(path):
    one, other = Store(path).session("a"), Store(path).session("a")
    first = one.add("Charge my card", key="request-1")
    one.add(said("assistant", "Done"))
    assert other.add("Charge my card", key="request-1") == first
    other.add("Charge my card", key="request-2")
    assert contents(one) == ["Charge my card", "Done", "Charge my card"]


def test_threads_and_processes_writing_one_session_lose_nothing(path):
    script = (
        "import sys, contextmode; chat = contextmode.Store(sys.argv[1]).session('a')\n"
        "for n in range(30): chat.add(f'{sys.argv[2]} {n}'); chat.add(f'once {n}', key=str(n))"
    )
    chat = Store(path).session("a")
    workers = [subprocess.Popen([sys.executable, "-c", script, str(path), name]) for name in "pq"]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: [chat.add(f"{name} {n}") for n in range(30)], "st"))
    assert [worker.wait() for worker in workers] == [0, 0]
    for name in ("p", "q", "s", "t", "once"):
        assert [text for text in contents(chat) if text.split()[0] == name] == [
            f"{name} {n}" for n in range(30)
        ]


def test_a_new_system_prompt_replaces_the_old_and_past_turns_keep_theirs():
    store = Store(budget=400)
    old = store.session("a", system="Be brief.")
    old.add(["Hello", said("assistant", "Hi")])
    store.session("a", system="Be thorough.").add("Go on")
    assert old.prompt().messages[0] == said("system", "Be thorough.")
    assert old.prompt(at=1).messages == [said("system", "Be brief."), said("user", "Hello")]
    assert store.session("a", system="").prompt().messages[0] == said("user", "Hello")


def test_opening_with_the_same_system_prompt_stores_nothing():
    store = Store()
    for _ in range(3):
        chat = store.session("a", system="Be brief.")
    assert kinds(chat) == ["system"]


def test_an_added_system_message_joins_the_system_prompt(chat):
    chat.add([said("developer", "Answer in French."), "Hello"])
    first, second = chat.prompt().messages
    assert "support agent" in first["content"] and "French" in first["content"]
    assert second == said("user", "Hello")


def test_rewind_forks_and_loses_nothing(chat):
    question = chat.add("Name a colour")
    red = chat.add(said("assistant", "Red"))
    chat.rewind(question.id)
    chat.add(said("assistant", "Blue"))
    assert contents(chat) == ["Name a colour", "Blue"]
    chat.rewind(red)
    assert contents(chat) == ["Name a colour", "Red"]
    chat.rewind(question.parent)
    chat.add("Name a colour", key="again")
    assert chat.prompt().messages == [
        said("system", "You are a support agent."),
        said("user", "Name a colour"),
    ]
    assert chat.add("Name a colour", key="again").id == chat.records()[0].id


def test_rewind_takes_back_later_facts_but_not_a_forgetting(chat):
    question = chat.add("My phone number is 415-555-0132.")
    chat.add(said("assistant", "Noted."))
    chat.remember("plan", "Pro")
    chat.forget("phone")
    chat.rewind(question.id)
    chat.add([said("assistant", "Got it."), "What next?"])
    assert chat.slots() == []
    assert "555-0132" not in text_of(chat.prompt())


def test_a_session_keeps_its_format():
    store = Store(budget=400)
    store.session("a", format="anthropic", system="Be brief.").add("Hello")
    prompt = store.session("a").prompt()
    assert (prompt.system, prompt.messages) == ("Be brief.", [said("user", "Hello")])
    with pytest.raises(ContextModeError, match="anthropic format"):
        store.session("a", format="chat")


@pytest.mark.parametrize("mode", [mode for mode in MODES if mode != "full"])
def test_a_session_and_fit_give_the_same_prompt(mode):
    opening = [said("user", "My budget is $900 and my order is A-1009."), said("assistant", "Noted.")]
    history = [said("system", "Be brief."), *dated([*opening, *small_talk(25), said("user", "Which order?")])]
    chat = Store(budget=350, mode=mode).session("a")
    for length, message in enumerate(history, 1):
        chat.add(message)
        if message["role"] == "user":
            stored, stateless = chat.prompt(), fit(history[:length], budget=350, mode=mode)
            assert (stored.messages, stored.tokens) == (stateless.messages, stateless.tokens)
    assert chat.messages() == history


@pytest.mark.parametrize("seed", range(5))
def test_a_warm_worker_and_a_cold_one_agree_whatever_happened(path, seed):
    chance = random.Random(seed)
    workers = [Store(path, budget=300).session("a") for _ in range(2)]
    workers[0].add(small_talk(8))
    for step in range(40):
        chat = chance.choice(workers)
        chance.choice(
            [
                lambda: chat.add(small_talk(1, step)),  # noqa: B023
                lambda: chat.add(f"My budget is ${step + 100}."),  # noqa: B023
                lambda: chat.remember("plan", f"tier-{step}"),  # noqa: B023
                lambda: chat.forget("plan"),  # noqa: B023
                lambda: chat.rewind(chance.choice([r for r in chat.records(everything=True) if r.chained])),  # noqa: B023
                lambda: chat.prompt(at=chance.randint(1, len(chat.records()))),  # noqa: B023
            ]
        )()
        with Store(path, budget=300) as cold:
            assert chance.choice(workers).prompt().messages == cold.session("a").prompt().messages


def test_asking_twice_for_the_same_prompt_does_not_grow_the_log(chat):
    chat.add("Hello")
    first, log = chat.prompt(tools=TOOLS), kinds(chat)
    assert chat.prompt(tools=TOOLS) == first
    assert kinds(chat) == log
    noted = chat.records(everything=True)[-1].metadata
    assert (noted["budget"], noted["mode"], noted["sources"]) == (400, first.mode, [])


def test_tools_are_stored_once_however_many_turns_use_them(chat):
    for message in small_talk(5):
        chat.add(message)
        chat.prompt(tools=TOOLS)
    assert [record.role for record in chat.records(everything=True)].count("tools") == 1


def test_every_past_turn_replays_in_another_worker(path):
    knowledge = Knowledge.from_texts({"sailing.md": "Sailing lessons cost $40 and start at the north pier."})
    chat = Store(path, budget=350, knowledge=knowledge).session("a", system="Be brief.")
    prompts = {}
    for at, message in enumerate(small_talk(14), 1):
        chat.add(message)
        if message["role"] == "user":
            options = [{}, {"budget": 250, "mode": "summary"}, {"tools": TOOLS, "context": f"Queue: {at}"}]
            prompts[at] = chat.prompt(**options[at % 3])
            chat.remember("step", at)
    assert any(prompt.sources for prompt in prompts.values())
    later, log = Store(path, policy=Policy(budget=9000)).session("a"), kinds(chat)
    assert {at: later.prompt(at=at) for at in prompts} == prompts
    assert later.prompt(at=27, budget=200).tokens <= 200
    assert kinds(chat) == log


def test_context_is_for_one_turn_only(chat):
    chat.add("Where is my parcel?")
    assert "In Lyon" in text_of(chat.prompt(context="In Lyon"))
    chat.add([said("assistant", "On its way."), "Thanks"])
    assert "In Lyon" not in text_of(chat.prompt())


def test_explain_names_a_change_of_tools(chat):
    chat.add("Hello")
    chat.prompt()
    chat.add([said("assistant", "Hi"), "Track it"])
    assert [chat.prompt(tools=TOOLS).explain(data=True)["cache_break"] for _ in "12"] == [
        "a change of tools"
    ] * 2


def test_an_expired_message_leaves_later_prompts(chat):
    chat.add("The door code is 4471.", expires_at=timedelta(minutes=5))
    chat.add(said("assistant", "Noted."))
    chat.add(said("user", "Hello again", created_at=(datetime.now(UTC) + timedelta(hours=1)).isoformat()))
    assert "4471" not in text_of(chat.prompt())
    assert "4471" in contents(chat)[0]


def test_recall_finds_what_the_prompt_left_out(chat):
    chat.add(["The locker combination is tangerine.", said("assistant", "Noted."), *small_talk(20)])
    assert "tangerine" in chat.recall("locker combination")
    assert "tangerine" in chat.recall("#1")


def test_async_callers_get_the_same(chat):
    async def turn():
        await chat.aadd("Hello", key="1")
        return await chat.aprompt(budget=100)

    assert asyncio.run(turn()) == chat.prompt(budget=100)


def test_a_closed_store_says_so():
    with Store() as store:
        chat = store.session("a")
    with pytest.raises(StoreError, match="closed"):
        chat.add("Hello")


def test_a_policy_for_one_prompt_keeps_the_stores_size_unless_it_names_one():
    chat = Store(budget=700).session("a")
    chat.add("Hello")
    prompt = chat.prompt(policy=Policy(mode="window"))
    assert (prompt.budget, prompt.mode) == (700, "window")
    assert chat.agent("other", policy=Policy(mode="window")).prompt().budget == 700
    assert chat.prompt(policy=Policy(budget=300)).budget == 300
    assert chat.prompt(policy=Policy(model="gpt-4o")).budget > 100_000
