import json

import pytest

from contextmode import InvalidMessage
from contextmode.formats.files import Conversation, read_conversation, read_conversations

TALK = [{"role": "user", "content": "你好\u2028Hi"}, {"role": "assistant", "content": "Hello."}]
LINES = [json.dumps(message, ensure_ascii=False) for message in TALK]
SHAREGPT = {
    "id": "1",
    "conversations": [{"from": "human", "value": "你好\u2028Hi"}, {"from": "gpt", "value": "Hello."}],
}


def read(value):
    return read_conversation((value if isinstance(value, str) else json.dumps(value)).encode(), "chat.json")


@pytest.mark.parametrize(
    "file",
    [
        TALK,
        {"messages": TALK},
        SHAREGPT,
        [SHAREGPT],
        "\n".join(LINES),
        "\ufeff\r\n" + "\r\n\r\n".join(LINES) + "\r\n",
    ],
)
def test_each_kind_of_file_gives_the_same_conversation(file):
    assert read(file) == Conversation(TALK)


def test_utf_16_with_its_mark_is_read():
    assert read_conversation("\n".join(LINES).encode("utf-16"), "chat.json") == Conversation(TALK)


def test_a_request_body_gives_its_format_system_prompt_tools_and_model():
    tools = [{"name": "track", "input_schema": {"type": "object"}}]
    body = {"model": "claude-opus-5", "system": "Be brief.", "tools": tools, "messages": TALK}
    assert read(body) == Conversation(TALK, tools, "Be brief.", "claude-opus-5", "anthropic")
    assert read({"instructions": "Be brief.", "input": "Hi"}) == Conversation(
        [{"role": "user", "content": "Hi"}], system="Be brief.", format="responses"
    )


def test_geminis_and_ollamas_bodies_are_told_by_their_shape():
    contents, system = [{"role": "user", "parts": [{"text": "Hi"}]}], {"parts": [{"text": "Be brief."}]}
    assert read({"contents": contents, "system_instruction": system}) == Conversation(
        contents, system=system, format="gemini"
    )
    assert read(contents).format == "gemini"
    called = {"role": "assistant", "tool_calls": [{"function": {"name": "track", "arguments": {}}}]}
    assert read([TALK[0], called, {"role": "tool", "content": "In Leeds."}]).format == "ollama"


def test_sharegpts_calls_get_ids_that_their_results_answer():
    call = {"from": "function_call", "value": '{"name": "track", "arguments": {"order": "A-1009"}}'}
    turns = [{"from": "human", "value": "Where is it?"}, call, {"from": "observation", "value": "In Leeds."}]

    found = read({"system": "Be brief.", "tools": '[{"name": "track"}]', "conversations": turns})

    system, _, reply, result = found.messages
    assert system == {"role": "system", "content": "Be brief."}
    assert reply["tool_calls"][0]["function"] == {"name": "track", "arguments": '{"order": "A-1009"}'}
    assert result == {"role": "tool", "tool_call_id": reply["tool_calls"][0]["id"], "content": "In Leeds."}
    assert found.tools == [{"name": "track"}]


def test_a_file_may_hold_a_conversation_on_each_line():
    text = "\n".join(map(json.dumps, [{"messages": TALK}, TALK, SHAREGPT]))
    assert read_conversations(text.encode(), "chats.jsonl") == [Conversation(TALK)] * 3
    with pytest.raises(InvalidMessage, match="holds 3 conversations"):
        read(text)


@pytest.mark.parametrize(
    ("file", "error"),
    [
        (" \n", " is empty"),
        ("[]", " holds no messages"),
        ({"name": "shop", "version": "1.0.0"}, " holds no conversation"),
        (f"{LINES[0]}\n\n{LINES[1][:-1]}\n{LINES[0]}", ", line 3: It is not valid JSON"),
        (f"[\n{LINES[0]}\n{LINES[1]}\n]", ", line 3, column 1: It is not valid JSON"),
        (json.dumps(TALK, indent=1)[:-2], ", line 9, column 3: .* ends too early"),
        (f'{LINES[0]}\n{{"role": "robot"}}', ", line 2: Its role is 'robot'"),
        ([TALK[0], TALK[1] | {"created_at": "soon"}], ", message 2: created_at must be"),
        ([SHAREGPT, {"conversations": [{"from": "human"}]}], ", conversation 2, message 1: It has no value"),
        (f"```json\n[{LINES[0]}]\n```", ", line 1, column 1: .* Remove the Markdown fence"),
        (f"[\n{LINES[0]},\n]", ", line [23], column .*comma"),
        ({"messages": "Hi"}, ": `messages` must be a list"),
        ({"messages": TALK, "tools": 3}, ": `tools` must be a list"),
        ("[" * 1_000_000, ", line 1: It is nested too deeply"),
        ("1" * 1_000_000, ", line 1: It holds a number too long"),
    ],
    ids=range(15),
)
def test_an_error_names_the_line_or_the_message(file, error):
    with pytest.raises(InvalidMessage, match=f"chat.json{error}"):
        read(file)


def test_another_encoding_is_refused_rather_than_guessed():
    with pytest.raises(InvalidMessage, match=r"line 2: .*Save the file as UTF-8"):
        read_conversation(f'{LINES[1]}\n"你好"'.encode("gbk"), "chat.json")
