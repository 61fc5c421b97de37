"""A helper model behind an OpenAI-compatible API, here as the summariser."""

import pytest
from talks import small_talk

from contextmode import ContextModeError, Endpoint, Policy, Store


def summarised(endpoint, **settings):
    """Whether the endpoint gave a summary."""
    with Store(policy=Policy(budget=500, mode="summary", summariser=endpoint, **settings)) as store:
        chat = store.session("a")
        chat.add([*small_talk(1), "Half a character: \ud800", *small_talk(20)[1:], "Go on"])
        chat.prompt()
        store.wait()
        return store.usage().summaries == 1


def test_a_passing_fault_is_tried_again_with_the_key(model, monkeypatch):
    monkeypatch.setenv("HELPER_KEY", "secret")
    model.script = [503, "They talked about hobbies."]
    assert summarised(model.endpoint(key_variable="HELPER_KEY"))
    assert model.keys == ["Bearer secret"] * 2


@pytest.mark.parametrize(
    ("answer", "attempts", "cause"),
    [
        (429, 3, "answered 429"),
        (401, 1, "answered 401"),
        (b"<html>", 1, "JSON object"),
        (b"[]", 1, "JSON object"),
    ],
)
def test_attempts_are_bounded_and_the_cause_is_named(model, caplog, answer, attempts, cause):
    model.script = [answer]
    assert not summarised(model.endpoint())
    assert cause in caplog.text and len(model.requests) == attempts


def test_silence_ends_at_the_deadline(model, caplog):
    model.script = [None]
    assert not summarised(model.endpoint(), helper_timeout=0.2)
    assert "did not answer" in caplog.text


def test_a_missing_key_or_a_bad_url_says_what_to_set(model, caplog):
    summarised(model.endpoint(key_variable="NO_SUCH_KEY"))
    summarised(Endpoint("http://127.0.0.1:port", "m"))
    assert "NO_SUCH_KEY" in caplog.text and "no valid url" in caplog.text
    assert model.requests == []


def test_a_key_given_in_place_of_its_variable_is_never_quoted(model, caplog):
    with pytest.raises(ContextModeError, match="key_variable") as refusal:
        model.endpoint(key_variable="sk-proj-a1b2c3")
    summarised(model.endpoint(key_variable="gsk_a1b2c3"))
    assert "key_variable" in caplog.text and "a1b2c3" not in caplog.text + str(refusal.value)
