from copy import deepcopy
from datetime import UTC, datetime
from types import MappingProxyType

import providers
import pytest
from anthropic.types import Message as AnthropicMessage
from conversions import converted
from hypothesis import given, settings
from hypothesis import strategies as st
from openai.types.chat import ChatCompletion
from openai.types.responses import Response

from contextmode import ContextModeError, InvalidMessage, fit
from contextmode.formats import format_named
from contextmode.formats.fields import own_fields
from contextmode.formats.size import message_tokens
from contextmode.text.counting import Counter

CALL = {"id": "c1", "type": "function", "function": {"name": "track", "arguments": '{"order": "A-1009"}'}}
LOG = [
    {"role": "user", "content": "Where is A-1009?"},
    {"role": "assistant", "content": "Checking.", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "In Leeds."},
    {"role": "assistant", "content": "In Leeds."},
    {"role": "user", "content": "Thanks."},
]
FORMATS = ["chat", "anthropic", "responses"]


def sent(*messages, format="chat"):
    return fit(messages, budget=100_000, format=format).messages


@pytest.mark.parametrize("format", FORMATS)
def test_a_history_that_fits_comes_back_as_it_came(format):
    _, messages = converted(format, LOG)
    messages = [message | {"vendor": {"trace": [1, None]}} for message in messages]
    assert sent(*messages, format=format) == messages


def test_loose_spellings_are_ordinary():
    arguments = CALL | {"function": {"name": "track", "arguments": {"order": "A-1009"}}}
    assert sent(
        MappingProxyType({"role": "Developer", "content": "Be brief."}),
        "Where is A-1009?",
        {"role": "ASSISTANT", "content": None, "tool_calls": (arguments,)},
        {"role": "tool", "tool_call_id": "c1", "content": ["In Leeds."]},
        {"role": "assistant", "content": "In Leeds.", "tool_calls": []},
    ) == [
        {"role": "developer", "content": "Be brief."},
        LOG[0],
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c1", "content": [{"type": "text", "text": "In Leeds."}]},
        LOG[3],
    ]


def test_a_legacy_function_call_is_paired_with_its_result():
    messages = [
        LOG[0],
        {"role": "assistant", "content": None, "function_call": CALL["function"]},
        {"role": "function", "name": "track", "content": "In Leeds."},
    ]
    assert sent(*messages) == messages
    assert sent(*messages[:2])[-1]["role"] == "function"


def test_a_chat_completion_can_be_resent():
    message = {
        "role": "assistant",
        "annotations": [],
        "reasoning_content": "Look it up.",
        "tool_calls": [CALL],
    }
    reply = ChatCompletion.construct(id="r", choices=[{"index": 0, "message": message}])
    resent = {"role": "assistant", "content": None, "reasoning_content": "Look it up.", "tool_calls": [CALL]}

    for form in (reply, reply.model_dump(), reply.choices[0].message):
        assert sent(LOG[0], form, LOG[2])[1] == resent


def test_an_anthropic_response_can_be_resent():
    _, messages = converted("anthropic", LOG[:3])
    reply = AnthropicMessage.construct(id="m", type="message", stop_reason="tool_use", **messages[1])

    for form in (reply, reply.model_dump(), {"role": "assistant", "content": reply.content}):
        assert sent(messages[0], form, messages[2], format="anthropic") == messages


def test_a_response_becomes_its_items():
    _, items = converted("responses", LOG[:3])
    reply = Response.construct(id="r", object="response", output=items[1:4])

    for form in (
        [reply],
        [reply.model_dump(by_alias=True)],
        reply.output,
        [i.model_dump(by_alias=True) for i in reply.output],
    ):
        assert sent(items[0], *form, items[4], format="responses") == items
    providers.check("responses", items)


@pytest.mark.parametrize("actual", FORMATS)
@pytest.mark.parametrize("named", FORMATS)
def test_a_history_in_another_format_is_told_which(actual, named):
    if actual != named:
        with pytest.raises(InvalidMessage, match=rf'messages\[1\].*Pass format="{actual}"'):
            sent(*converted(actual, LOG)[1], format=named)


def test_an_unknown_format_is_refused_with_the_choices():
    with pytest.raises(ContextModeError, match="chat, anthropic, responses"):
        sent("Hello", format="klingon")


def nested(levels, width=1):
    value = "leaf"
    for _ in range(levels):
        value = [value] * width
    return value


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (7, "a dict with a role and content, not 7"),
        ({"content": "Hi"}, "no role"),
        ({"role": "robot\x1b[2J", "content": "Hi"}, r"'robot\\x1b\[2J'"),
        ({"role": "user", "content": 7}, "content must be text or a list"),
        ({"role": "user", "content": [{"text": "Hi"}]}, r"content\[0\] has no type"),
        ({"role": "user", "content": b"Hi"}, "type bytes, which JSON cannot"),
        ({"role": "user", "content": "Hi", "score": float("nan")}, "nan, which JSON cannot"),
        ({"role": "user", "content": "Hi", 3: 4}, "3 as a key"),
        ({"role": "user", "content": "Hi", "created_at": "yesterday"}, "ISO 8601"),
        ({"role": "user", "content": "Hi", "priority": "urgent"}, "high, normal or low"),
        ({"role": "tool", "content": "Hi"}, "no tool_call_id"),
        ({"role": "assistant", "tool_calls": [{"id": "c"}]}, r"tool_calls\[0\].function must be an object"),
        ({"choices": [{"delta": {"content": "Hi"}}]}, "no message in its choices"),
        ({"role": "user", "content": "Hi", "extra": nested(5000)}, "100 levels deep"),
        ({"role": "user", "content": "Hi", "extra": nested(30, width=1000)}, "a million values"),
        ({"role": "user", "content": ["a" * 1_000_000] * 65}, "64,000,000 characters"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_message_is_refused_with_its_place_and_cause(message, cause):
    with pytest.raises(InvalidMessage, match=rf"messages\[1\].*{cause}"):
        sent("Hello", message)


@pytest.mark.parametrize(
    "time",
    [
        "2026-05-20T09:30:00Z",
        "2026-05-20 09:30",
        "2026-05-20T17:30:00+08:00",
        1779269400,
        "1779269400",
        1779269400000.0,
        datetime(2026, 5, 20, 9, 30),
    ],
)
def test_a_time_is_read_in_any_usual_form_and_not_sent(time):
    [message] = format_named("chat").parse(LOG[0] | {"created_at": time, "priority": "High"})
    assert own_fields(message) == (LOG[0], datetime(2026, 5, 20, 9, 30, tzinfo=UTC), "high")


@pytest.mark.parametrize(
    ("format", "one", "other"),
    [
        (
            "chat",
            LOG[3],
            LOG[3] | {"refusal": None, "annotations": [], "content": [{"type": "text", "text": "In Leeds."}]},
        ),
        (
            "anthropic",
            LOG[3],
            LOG[3]
            | {"content": [{"type": "text", "text": "In Leeds.", "cache_control": {"type": "ephemeral"}}]},
        ),
        ("responses", LOG[3], converted("responses", LOG[3:4])[1][1]),
    ],
)
def test_a_resent_message_is_recognised_however_a_client_spells_it(format, one, other):
    canonical = format_named(format).canonical
    assert canonical(one) == canonical(other) != canonical(LOG[3] | {"content": "In York."})


def places(value):
    pairs = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in pairs:
        yield value, key
        yield from places(item)


WRONG = [None, 7, True, "", "x", [], {}, [7], [{}], {"type": 7}, [{"type": "image"}], [{"type": "thinking"}]]


@settings(derandomize=True, max_examples=400, deadline=None, database=None)
@given(st.sampled_from(FORMATS), st.data())
def test_a_message_with_any_wrong_value_is_either_refused_or_usable(name, data):
    format = format_named(name)
    raw = deepcopy(data.draw(st.sampled_from(converted(name, LOG)[1])))
    holder, key = data.draw(st.sampled_from([*places(raw)]))
    holder[key] = data.draw(st.sampled_from(WRONG))
    try:
        [message] = format.parse(raw)
    except InvalidMessage:
        return
    assert message_tokens(format.view(message), Counter("characters", len)) >= 4
    assert format.edited(message, lambda _, text: text) == message
    mended = format.mended(message)
    assert mended is None or not format.view(mended).flawed
