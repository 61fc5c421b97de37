import json

import fake_ollama
import ollama
import pytest

from contextmode import InvalidMessage, Store, fit

LONG = " ".join(f"Line {number} of the report is about the weather." for number in range(60))


def called(*paths):
    calls = [{"function": {"name": "read", "arguments": {"path": path}}} for path in paths]
    return {"role": "assistant", "thinking": "I should read them.", "tool_calls": calls}


def test_results_that_name_no_call_are_paired_in_order_at_every_budget():
    messages = [{"role": "user", "content": "Audit the logs."}]
    for step in range(8):
        results = ({"role": "tool", "content": f"Inside {side}{step}. {LONG}"} for side in "ab")
        messages += [called(f"a{step}", f"b{step}"), *results]
    assert fit(messages, budget=50_000, format="ollama").messages == messages
    for budget in range(300, 6000, 700):
        prompt = fit(messages, budget=budget, format="ollama")
        fake_ollama.check(prompt.messages)
        assert prompt.tokens <= budget and "Audit the logs." in prompt.messages[0]["content"]
    stubs = [line for line in prompt.messages[0]["content"].splitlines() if "read(" in line]
    assert stubs and all(("Inside a" in line) == ("=a" in line) for line in stubs if "Inside" in line)


def test_an_image_is_priced_and_never_tokenised():
    shown = ollama.Message(role="user", content="What is it?", images=[ollama.Image(value=b"\xff" * 400_000)])
    prompt = fit([shown], budget=5000, format="ollama")
    assert 500 < prompt.tokens < 2000 and len(prompt.messages[0]["images"][0]) > 500_000


def test_a_session_takes_responses_and_streams():
    chat = Store(budget=500).session("s", format="ollama")
    whole, _ = fake_ollama.reply("qwen3:8b", 1, "", ("read", {"path": "a"}), 40)
    _, lines = fake_ollama.reply("qwen3:8b", 2, "It is fine.", None, 60)
    chat.add(["Read a.", ollama.ChatResponse(**whole), {"role": "tool", "content": "ok"}])
    list(chat.record(ollama.ChatResponse(**line) for line in lines))
    fake_ollama.check(chat.messages())
    assert "It is fine." in json.dumps(chat.messages()[-1])
    assert (chat.usage().input_tokens, chat.usage().output_tokens) == (100, 14)


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ({"role": "user", "content": ["Hi"]}, "content must be text"),
        ({"role": "user", "content": "Hi", "images": "a.png"}, "images must be a list"),
        ({"role": "assistant", "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]}, "an object"),
    ],
)
def test_a_malformed_message_is_named(message, error):
    with pytest.raises(InvalidMessage, match=rf"messages\[1\]: .*{error}"):
        fit(["Hi", message], budget=100, format="ollama")
