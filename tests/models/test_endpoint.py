import pytest

from contextmode import ContextModeError, Endpoint
from contextmode.models.endpoint import post


def test_a_passing_fault_is_tried_again_with_the_key(model, monkeypatch):
    monkeypatch.setenv("HELPER_KEY", "secret")
    model.script = [503, "Hello"]
    answer = post(model.endpoint(key_variable="HELPER_KEY"), "chat/completions", {"text": "\ud800"}, 30)
    assert answer["choices"][0]["message"]["content"] == "Hello"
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
def test_attempts_are_bounded_and_the_cause_is_named(model, answer, attempts, cause):
    model.script = [answer]
    with pytest.raises(ContextModeError, match=cause):
        post(model.endpoint(), "chat/completions", {}, 30)
    assert len(model.requests) == attempts


def test_silence_ends_at_the_deadline(model):
    model.script = [None]
    with pytest.raises(ContextModeError, match="in time"):
        post(model.endpoint(), "chat/completions", {}, 0.2)


def test_a_missing_key_or_a_bad_url_says_what_to_set(model):
    with pytest.raises(ContextModeError, match="NO_SUCH_KEY"):
        post(model.endpoint(key_variable="NO_SUCH_KEY"), "embeddings", {}, 1)
    with pytest.raises(ContextModeError, match="no valid url"):
        post(Endpoint("http://127.0.0.1:port", "m"), "embeddings", {}, 1)
    assert model.requests == []


@pytest.mark.parametrize("key", ["sk-proj-a1b2c3", "gsk_a1b2c3"])
def test_a_key_given_in_place_of_its_variable_is_never_quoted(model, key):
    with pytest.raises(ContextModeError, match="key_variable") as refusal:
        post(model.endpoint(key_variable=key), "embeddings", {}, 1)
    assert key not in str(refusal.value)
