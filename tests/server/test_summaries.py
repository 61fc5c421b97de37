"""A summariser without a session."""

import pytest
from proxies import assistant, body, long_talk, remark, user

from contextmode import Policy, fit
from contextmode.models.unstored_summaries import workers

SUMMARY = "The user has been describing the hills in the evening."


class Summariser:
    def __init__(self):
        self.read = []

    def __call__(self, prompt):
        self.read.append(prompt)
        return SUMMARY


@pytest.fixture
def summariser():
    return Summariser()


@pytest.fixture
def proxy(start, summariser):
    return start(policy=Policy(budget=400, mode="summary", summariser=summariser))


def talk(proxy, upstream, history, turns):
    """The text of each request that the upstream gets."""
    for turn in turns:
        history.append(user(remark(turn)))
        assert proxy.ask(history).status_code == 200
        history.append(assistant(f"Noted, {turn}."))
        assert workers.wait(10)
    return [seen.body.decode() for seen in upstream.seen[-len(turns) :]]


def test_the_summary_reaches_later_prompts_and_each_message_is_read_once(proxy, upstream, summariser):
    assert SUMMARY in talk(proxy, upstream, [], range(30))[-1]
    assert "".join(summariser.read).count(remark(1)) == 1
    assert f"Summary so far: {SUMMARY}" in summariser.read[-1]


def test_another_conversation_with_the_same_opening_does_not_get_it(proxy, upstream):
    talk(proxy, upstream, [], range(30))
    proxy.ask([user(remark(0)), assistant("Go on."), *long_talk()])
    assert SUMMARY not in upstream.seen[-1].body.decode()


def test_it_is_written_anew_without_what_was_forgotten(proxy, upstream, summariser):
    history = [user("My phone number is 415-555-0134."), assistant("Noted.")]
    talk(proxy, upstream, history, range(25))
    assert "415-555-0134" in "".join(summariser.read)
    summariser.read.clear()
    history += [user("Please forget my phone number."), assistant("Done.")]
    assert SUMMARY not in talk(proxy, upstream, history, range(25, 45))[0]
    assert "Summary so far: (none)" in summariser.read[0]
    assert "415-555-0134" not in "".join(summariser.read)


def test_nothing_is_spent_on_a_refused_caller_on_a_preview_or_by_fit(proxy, summariser):
    assert proxy.ask(long_talk(), headers={"Authorization": "Bearer wrong"}).status_code == 401
    assert proxy.post("/v1/fit", content=body(long_talk())).status_code == 200
    fit(long_talk(), policy=proxy.service.policy)
    assert workers.wait(10)
    assert summariser.read == []


def test_a_failing_summariser_fails_no_request(start, upstream, caplog):
    proxy = start(policy=Policy(budget=400, mode="summary", summariser=lambda _: 1 / 0))
    talk(proxy, upstream, [], range(15))
    assert "The summariser failed" in caplog.text
