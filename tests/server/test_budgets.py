"""Overflow errors and reported usage lower the budget."""

import os

import pytest
from proxies import PATHS, assistant, events, in_thread, long_talk, remark, session
from starlette.responses import JSONResponse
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
    error(400, "Input is too long for requested model."),
    error(400, "This model's maximum prompt length is 500 but the request contains 900 tokens."),
    error(400, "Invalid request: Your request exceeded model token limit: 500"),
    error(400, "The input (900 tokens) is longer than the model's context length (500 tokens)."),
    error(400, "Prompt contains 900 tokens, too large for model with 500 maximum context length"),
    error(400, "Prompt exceeds max length", code="1261"),
    error(400, "The request has exceeded max_prompt_tokens (500) limit"),
    error(400, "输入内容超过了模型的最大长度"),
    error(422, "Eingabe abgelehnt: 1,050 erhalten, 600 erlaubt."),
    error(400, "Se admiten hasta 500 tokens."),
    error(400, "<400> InternalError.Algo.InvalidParameter: Range of input length should be [1, 600]"),
    error(413, "No."),
]
OTHER_ERRORS = [
    error(400, "temperature must be between 0 and 2"),
    error(400, "max_tokens is too large: 900. This model supports at most 500 completion tokens."),
    error(400, "Invalid 'messages[3].name': string too long. Expected maximum length 500, but got 900."),
    error(400, "Error code: 400 - the model acme-1024 was retired on 2026-03-01 (request 77120a)"),
    error(400, "Your credit balance is too low: 900 needed, 500 left."),
    error(400, "max_tokens: 900 > 500, which is the maximum number of output tokens", param="messages"),
    error(400, "thinking.budget_tokens: Input should be greater than or equal to 1024"),
    error(400, "Invalid schema for function 'f': in context=('a',), the maximum size is exceeded"),
    error(429, "Too many input tokens: the limit is 500 a minute, and you sent 900."),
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


@pytest.mark.parametrize("refusal", OTHER_ERRORS)
def test_another_error_is_not_retried(start, upstream, refusal):
    upstream.script.append(refusal)
    assert start(budget=2000).ask(long_talk(), max_tokens=900).content == refusal.body
    assert len(upstream.seen) == 1


@pytest.mark.parametrize(
    "words",
    [
        "maximum context length is 3200 tokens. However, you requested 3500 tokens (1100 in the messages, "
        "2400 in the completion).",
        "'max_tokens' is too large: 2400. This model's maximum context length is 3200 tokens and your "
        "request has 1100 input tokens (2400 > 3200 - 1100).",
        "`inputs` tokens + `max_new_tokens` must be <= 3200. Given: 1100 `inputs` and 2400 `max_new_tokens`",
        "Your request exceeded model token limit: 3200 (requested: 3500)",
        "The prompt is longer than the maximum model length of 3200.",
    ],
)
def test_a_retry_leaves_room_for_a_reply_that_takes_most_of_the_window(start, upstream, words):
    upstream.script.append(error(400, words))
    assert 500 < budget(start(budget=2000).ask(long_talk(), max_tokens=2400)) <= 3200 - 2400


def test_a_flags_budget_is_lowered_to_each_models_limit(start, caplog):
    proxy = start(budget=123_456)
    assert [budget(proxy.ask("Hi", model=model)) for model in ("gpt-4", "gpt-4", "gpt-4o")] == [
        8192 - 2048,
        8192 - 2048,
        123_456,
    ]
    assert caplog.text.count("123,456 tokens goes past the input limit of 'gpt-4', which is 8,192") == 1


def test_a_providers_own_tool_loop_is_no_error_of_our_count(start, upstream):
    proxy, asked = start(budget=1000), {"format": "anthropic", "model": "claude-opus-5"}
    steps = [{"type": "message", "input_tokens": size} for size in (500, 1500)]
    reply = {"type": "message", "role": "assistant", "content": [{"type": "text", "text": "Found."}]}
    upstream.script.append(JSONResponse(reply | {"usage": {"input_tokens": 2000, "iterations": steps}}))
    headers = {"X-Context-Mode": "window"}
    assert [budget(proxy.ask(long_talk(), headers=headers, **asked)) for _ in range(2)] == [1000, 1000]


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
