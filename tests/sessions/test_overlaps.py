"""Requests that overlap each other or an erasure, and clients that resend only the end of their history."""

from itertools import permutations

import pytest
from backends import location, sqlite_url  # noqa: F401
from servers import cluster_url, postgres_url, redis_url  # noqa: F401
from talks import contents, kinds, response, said, small_talk

from contextmode import Store
from contextmode.formats import format_named
from contextmode.sessions.attempts import made_up_key
from contextmode.sessions.scope import now

HELLO, HI = said("user", "Hello"), said("assistant", "Hi")
WAYS = {
    "whole history": lambda: {"whole": True},
    "the client's key": lambda: {"key": "1"},
    "no key, on different machines": lambda: {"key": made_up_key("hello")},
}


@pytest.fixture
def chat():
    return Store(budget=2000).session("a", format="chat")


def asked(chat, messages, **request):
    draft = chat._draft(messages, **request)
    draft.prompt()
    return draft


def cut(text):
    reply = format_named("chat").api.stream()
    reply.feed({"choices": [{"delta": {"content": text}}]})
    return reply


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("order", [*permutations(range(3))], ids=str)
@pytest.mark.parametrize("complete", ["---", "+--", "-+-", "--+", "++-", "+++"])
def test_the_last_complete_attempt_holds_in_whatever_order_they_end(chat, way, order, complete):
    drafts = [asked(chat, [HELLO], **WAYS[way]()) for _ in range(3)]
    for number in order:
        drafts[number].commit((response if complete[number] == "+" else cut)(f"Answer {number}"))
    assert contents(chat) == ["Hello", f"Answer {complete.rfind('+') % 3}"]
    assert chat.usage().calls == 3


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("late", [cut(""), cut("H"), response("Hey")], ids=["nothing", "part", "all"])
def test_a_late_reply_does_not_wind_the_conversation_back(chat, way, late):
    stalled = asked(chat, [said("system", "Old rules"), HELLO], **WAYS[way]())
    asked(chat, [HELLO], **WAYS[way]()).commit(response("Hi"))
    whole = way == "whole history"
    more = [said("system", "New rules"), *([HELLO, HI] if whole else []), "More"]
    asked(chat, more, whole=whole).commit(response("Sure"))
    stalled.commit(late)
    assert [each["content"] for each in chat.messages()] == ["New rules", "Hello", "Hi", "More", "Sure"]


def test_a_request_that_waited_for_its_turn_is_late_too(chat):
    arrived = now()
    asked(chat, [HELLO], whole=True).commit(response("Hi"))
    asked(chat, [HELLO], whole=True, arrived=arrived).commit(cut("H"))
    assert contents(chat) == ["Hello", "Hi"]


@pytest.mark.parametrize("whole", [True, False])
def test_an_abandoned_question_is_kept_beside_the_one_that_followed(chat, whole):
    stalled = asked(chat, ["Red?"], whole=whole)
    asked(chat, ["Blue?"], whole=whole).commit(response("No"))
    stalled.commit(cut("Ye"))
    assert contents(chat) == ["Blue?", "No"]
    assert {"Red?", "Ye"} <= {record.content for record in chat.records(everything=True)}


def test_a_regeneration_holds_even_if_it_is_stopped(chat):
    asked(chat, [HELLO], whole=True).commit(response("Hi"))
    asked(chat, [HELLO], whole=True).commit(cut("Good mor"))
    assert contents(chat) == ["Hello", "Good mor"]


def test_a_message_that_is_dated_in_the_future_can_be_edited(chat):
    asked(chat, [HELLO | {"created_at": "2999-01-01T00:00:00Z"}], whole=True).commit()
    asked(chat, ["Good morning"], whole=True).commit(response("Hi"))
    assert contents(chat) == ["Good morning", "Hi"]


def test_the_same_words_are_a_retry_only_until_they_have_a_complete_answer(chat):
    for reply in (cut(""), cut("H"), response("Hi"), response("Hi again")):
        asked(chat, [HELLO], key=made_up_key("hello")).commit(reply)
    assert contents(chat) == ["Hello", "Hi", "Hello", "Hi again"]


@pytest.mark.parametrize("erased", [{"user": "u"}, {"id": "a"}], ids=str)
def test_an_erasure_reaches_a_first_request_on_another_worker(location, erased):  # noqa: F811
    with Store(location, budget=300) as worker, Store(location) as other:
        chat = worker.session("a", user="u")
        for _ in range(2):  # The second erasure must be told from the first.
            draft, waiting = asked(chat, [HELLO], whole=True), chat._draft([HELLO], whole=True)
            bystander = asked(worker.session("b", user="v"), [HELLO], whole=True)
            other.erase(**erased)
            draft.prompt(budget=200)  # As after an overflow.
            waiting.prompt()
            for each in (draft, waiting, bystander):
                each.commit(response("Hi"))
            assert [each.id for each in other.sessions()] == ["b"]
        asked(chat, [HELLO], whole=True).commit(response("Hi"))
        assert contents(chat) == ["Hello", "Hi"]


def test_an_erasure_in_the_last_instant_before_the_write(sqlite_url, monkeypatch):  # noqa: F811
    with Store(sqlite_url, budget=300) as worker, Store(sqlite_url) as other:
        draft, backend = asked(worker.session("a", user="u"), [HELLO], whole=True), worker._resources.backend
        append = backend.append
        monkeypatch.setattr(backend, "append", lambda *a, **k: other.erase(user="u") or append(*a, **k))
        draft.commit(response("Hi"))
        assert other.sessions() == []


@pytest.mark.parametrize(("first", "last"), [(0, 21), (0, 20), (0, 3), (0, 2), (1, 7), (1, 2)])
def test_a_client_that_resends_only_its_last_messages_has_one_conversation(chat, first, last):
    history = []
    for turn in range(25):
        history.append(said("user", "Go on" if turn % 3 == 0 else f"Question {turn}"))
        sent = [*history[:first], *history[first:][-last:]]
        for attempt in range(1 + (turn % 5 == 4)):  # Some replies are regenerated.
            asked(chat, sent, whole=True).commit(response(f"Answer {turn}.{attempt}"))
        history.append(said("assistant", [{"type": "text", "text": f"Answer {turn}.{attempt}"}]))
    assert contents(chat)[::2] == [each["content"] for each in history[::2]]
    assert (len(contents(chat)), kinds(chat).count("original")) == (50, 55)
    assert "Question 1" in str(chat.prompt(at=49).messages)


def test_an_edit_in_a_sliding_window_forks_and_system_messages_keep_their_places(chat):
    talk = small_talk(10)
    notes = [said("system", f"Note {number}") for number in range(2)]
    asked(chat, [*talk[:2], notes[0], *talk[2:-1]], whole=True).commit(talk[-1])
    asked(chat, [*talk[8:14], notes[1], "Edited"], whole=True).commit(HI)
    expected = [*talk[:2], notes[0], *talk[2:14], notes[1], said("user", "Edited"), HI]
    assert [each["content"] for each in chat.messages()] == [each["content"] for each in expected]


def test_a_deleted_turn_and_a_new_start_are_not_taken_for_a_sliding_window(chat):
    talk = small_talk(6)
    for sent in ([*talk[:2], *talk[4:], HELLO], [*talk[2:4], HELLO], [talk[-2]]):
        asked(chat, talk[:-1], whole=True).commit(talk[-1])
        assert asked(chat, sent, whole=True).prompt().messages == sent
