"""The proxy's way into a session: nothing is stored until the upstream has accepted the request."""

import json

import pytest
from talks import contents, kinds, response, said, small_talk, text_of

from contextmode import Policy, Store, fit
from contextmode.formats import format_named

SYSTEM, HELLO, HI = said("system", "Be brief."), said("user", "Hello"), said("assistant", "Hi")


@pytest.fixture
def store():
    return Store(budget=300)


@pytest.fixture
def chat(store):
    return store.session("a", user="u", format="chat")


def request(chat, messages, reply, **options):
    draft = chat._draft(messages, **options)
    prompt = draft.prompt()
    draft.commit(response(reply))
    return prompt


def test_a_draft_stores_nothing_and_leaves_no_trace(store, chat):
    assert chat._draft([SYSTEM, "My secret is plums"], whole=True).prompt().messages[0] == SYSTEM
    assert store.sessions() == []
    chat.add("Hello")
    assert chat.prompt().messages == [HELLO]


def test_resent_history_is_stored_once_however_it_is_spelled(chat):
    request(chat, [SYSTEM, HELLO], "Hi", whole=True)
    respelled = said("assistant", [{"type": "text", "text": "Hi"}], refusal=None)
    request(chat, [SYSTEM, HELLO, respelled, said("user", "More")], "Sure", whole=True)
    assert contents(chat) == ["Hello", "Hi", "More", "Sure"]
    assert (kinds(chat).count("original"), kinds(chat).count("system")) == (4, 1)


def test_a_history_that_opens_a_session_is_read_once():
    counted, history = [], [*small_talk(40), HELLO]
    policy = Policy(budget=300, mode="window", tokenizer=lambda text: counted.append(text) or len(text) // 4)
    chat = Store(policy=policy).session("a")
    request(chat, history, "Hi", whole=True)
    request(chat, [*history, HI, "More"], "Sure", whole=True)
    assert counted.count(history[0]["content"]) == 1


def test_a_retry_stores_no_message_twice(chat):
    for _ in range(2):
        assert request(chat, [HELLO], "Hi", whole=True).messages == [HELLO]
    assert contents(chat) == ["Hello", "Hi"] and kinds(chat).count("original") == 2


def test_an_edit_forks_and_the_old_branch_is_found_again(chat):
    request(chat, [HELLO, HI, "Red?"], "Yes", whole=True)
    assert "Red" not in text_of(request(chat, [HELLO, HI, "Blue?"], "No", whole=True))
    request(chat, [HELLO, HI, "Red?", said("assistant", "Yes"), "Why?"], "So", whole=True)
    assert contents(chat) == ["Hello", "Hi", "Red?", "Yes", "Why?", "So"]
    assert kinds(chat).count("original") == 8


def test_a_keyed_retry_takes_the_place_of_an_interrupted_reply(chat):
    cut = format_named("chat").api.stream()
    cut.feed({"choices": [{"delta": {"content": "H"}}]})
    draft = chat._draft([HELLO], key="1")
    draft.prompt()
    draft.commit(cut)
    assert chat.records()[-1].metadata == {"interrupted": True}
    assert request(chat, [HELLO], "Hi", key="1").messages == [HELLO]
    assert contents(chat) == ["Hello", "Hi"]


def test_a_late_retry_does_not_undo_later_turns(chat):
    request(chat, [HELLO], "Hi", key="1")
    request(chat, ["More"], "Sure", key="2")
    request(chat, [HELLO], "Hey", key="1")
    assert contents(chat) == ["Hello", "Hi", "More", "Sure"]
    assert chat.usage().calls == 3


def test_two_requests_at_once_are_both_kept(chat):
    one, other = chat._draft(["One"]), chat._draft(["Two"])
    one.prompt(), other.prompt()
    other.commit(response("2"))
    one.commit(response("1"))
    assert contents(chat) == ["Two", "2", "One", "1"]


def test_nothing_is_stored_after_an_erasure(store, chat):
    request(chat, [HELLO], "Hi", whole=True)
    draft = chat._draft([HELLO, HI, "More"], whole=True)
    draft.prompt()
    store.erase("a")
    draft.commit(response("Sure"))
    assert store.sessions() == []


def test_a_turn_replays_although_a_fact_arrived_while_it_was_under_way(chat):
    history = [*small_talk(15), said("user", "Go on")]
    request(chat, history[:-2], history[-2]["content"], whole=True)
    draft = chat._draft(history, whole=True)
    sent = draft.prompt()
    chat.remember("plan", "Platinum")
    draft.commit(response("Sure"))
    assert chat.prompt(at=len(history)) == sent


def test_cache_marks_are_those_of_the_request(store):
    chat, history = store.session("a", format="anthropic"), []
    for turn in range(6):
        block = {"type": "text", "text": f"Question {turn}"}
        messages = [*history, said("user", [block | {"cache_control": {"type": "ephemeral"}}])]
        draft = chat._draft(messages, whole=True)
        assert draft.prompt().messages == fit(messages, budget=300, format="anthropic").messages
        draft.commit(HI)
        history += [said("user", [block]), HI]
    assert "cache_control" not in json.dumps(chat.messages())
