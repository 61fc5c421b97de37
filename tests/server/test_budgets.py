"""Overflow errors and reported usage lower the budget."""

import os

import pytest
from proxies import PATHS, assistant, events, in_thread, long_talk, remark, session
from upstream import error

OVERFLOWS = [
    error(400, "Your input exceeds the context window of this model.", code="context_length_exceeded"),
    error(400, "The input token count (900) exceeds the maximum number of tokens allowed (500)."),
    error(
        400, "This model's maximum context length is 500 tokens. However, you requested 950 tokens (900 in"
    ),
    error(400, "Range of input length should be [1, 500]"),
    error(400, "input length and `max_tokens` exceed context limit: 900 + 50 > 500, decrease input length"),
    error(400, "the request is too large", type="exceed_context_size_error", n_prompt_tokens=900, n_ctx=500),
]


def budget(response):
    return int(response.headers["x-context-budget"])


@pytest.mark.parametrize("headers", [{}, session("s")])
@pytest.mark.parametrize("format", PATHS)
def test_an_overflow_is_retried_smaller_and_not_met_again(start, upstream, format, headers):
    proxy, upstream.window = start(budget=100_000), 500
    for _ in range(2):
        assert proxy.ask(long_talk(), format=format, stream=True, headers=headers).status_code == 200
    assert len(upstream.seen) == 3


@pytest.mark.parametrize("overflow", OVERFLOWS)
def test_each_providers_overflow_is_known(start, upstream, overflow):
    upstream.script.append(overflow)
    response = start(budget=2000).ask(long_talk())
    assert 200 < budget(response) < 0.62 * int(response.headers["x-context-tokens-before"])


def test_a_lowered_budget_refuses_nothing_that_the_upstream_would_take(start, upstream):
    proxy = start(budget=2000)
    upstream.script.append(OVERFLOWS[0])
    assert budget(proxy.ask(long_talk())) < 1000
    assert proxy.ask(remark(0) * 60).status_code == 200


def test_a_second_overflow_or_one_that_no_cut_can_cure_comes_back(start, upstream):
    proxy = start(budget=2000)
    upstream.script += OVERFLOWS[:2]
    assert (proxy.ask(long_talk()).content, len(upstream.seen)) == (OVERFLOWS[1].body, 2)
    upstream.window = 100
    assert "maximum context length is 100" in proxy.ask(remark(0) * 20).text
    assert len(upstream.seen) == 3


@pytest.mark.parametrize("headers", [{}, session("s")])
def test_reported_usage_corrects_an_estimate_for_that_caller_alone(proxy, upstream, headers):
    def ask(model, **more):
        return proxy.ask(
            long_talk(), model=model, stream=True, headers=headers | more | {"X-Context-Mode": "window"}
        )

    upstream.characters_per_token = 2
    assert [budget(ask("gpt-4o")) for _ in range(2)] == [400, 400]
    first, second, third = (budget(ask("home-made")) for _ in range(3))
    assert first == 400 and 200 < third <= second < 330
    assert budget(ask("home-made", Authorization="Bearer sk-other")) == 400


@pytest.mark.parametrize("reports", [True, False])
def test_a_streams_usage_is_recorded_and_without_it_local_counts_hold(start, upstream, reports):
    proxy, upstream.reports_usage = start(tenant="shop"), reports
    response = proxy.ask(long_talk(), stream=True, headers=session("s"))
    usage = proxy.service.store.for_tenant("shop").usage()
    assert int(response.headers["x-context-tokens-after"]) <= 400
    assert (usage.calls, usage.unreported, usage.output_tokens == 7) == (1, int(not reports), reports)


@pytest.mark.parametrize("given", [1500, 8000])
def test_llama_cpp_goes_on_for_ten_times_its_context(given):
    url = os.environ.get("CONTEXTMODE_LLAMA_URL")
    if not url:
        pytest.skip("It needs CONTEXTMODE_LLAMA_URL: the base URL of a llama-server started with -c 2048.")
    history = []
    with in_thread(url, budget=given) as proxy:
        for _ in range(10):  # Each time the history grows by a whole context: a word is at least a token.
            history += long_talk(turns=110)
            response = proxy.ask(history, model="smol", max_tokens=4, stream=True)
            assert response.status_code == 200, response.text
            history.append(
                assistant("".join(e["choices"][0]["delta"].get("content") or "" for e in events(response)))
            )
    assert sum(len(message["content"].split()) for message in history) > 10 * 2048
