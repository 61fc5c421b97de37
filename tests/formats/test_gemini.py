import base64
import copy
import json
import struct

import fake_gemini
import pytest
from fake_gemini import signature
from google.genai import types
from providers import Refused

from contextmode import BudgetTooSmall, InvalidMessage, Store, fit, recall, recall_tool

MODEL = "gemini-3-flash-preview"
LONG = " ".join(f"Line {number} of the report is about the weather." for number in range(200))
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 800, 600) + b"\xfb\xff" * 100_000
IMAGE = {"inlineData": {"mimeType": "image/png", "data": base64.b64encode(PNG).decode()}}


def user(*parts):
    return {"role": "user", "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def model(*parts):
    return user(*parts) | {"role": "model"}


def call(number, name="read", **args):
    return {"functionCall": {"name": name, "args": args}, "thoughtSignature": signature(number)}


def response(name="read", **value):
    return {"functionResponse": {"name": name, "response": value}}


def talk(turns):
    pairs = ([user(f"Thought {n}: the hills change colour."), model(f"Noted, {n}.")] for n in range(turns))
    return [content for pair in pairs for content in pair]


def fitted(contents, budget, **options):
    before = copy.deepcopy(contents)
    prompt = fit(contents, budget=budget, format="gemini", model=MODEL, **options)
    fake_gemini.check(prompt.messages)
    assert prompt.tokens <= budget and contents == before
    return prompt


CODE = [
    {"executableCode": {"language": "PYTHON", "code": "print(report)"}},
    {"codeExecutionResult": {"outcome": "OUTCOME_OK", "output": LONG}},
]
SEARCH = [
    {"toolCall": {"id": "t", "toolType": "GOOGLE_SEARCH_WEB", "args": {"queries": ["hills"]}}},
    {
        "toolResponse": {"id": "t", "response": {"suggestions": "hills " * 60}},
        "thoughtSignature": signature(1),
    },
]
CALLED = [user("Read it."), model(call(1, path="a")), user(response(output=LONG)), model("Read.")]


def shown(part):
    return [user("Look.", part), model("I see.")]


def said(*parts):
    return [user("Go on."), *map(model, parts), model("Done.")]


def file(mime, **fields):
    return shown({"fileData": {"mimeType": mime, "fileUri": "files/a"}} | fields)


TREATMENTS = {
    # The field of a part: a turn that holds it, and the least that it must add to the count.
    "text": (shown({"text": LONG}), 2000),
    "thought": (said({"text": LONG, "thought": True}), 2000),
    "thoughtSignature": (said({"text": "", "thoughtSignature": signature(1) + "A" * 4000}), 500),
    "functionCall": (CALLED, 2000),
    "functionResponse": (CALLED, 2000),
    "executableCode": (said(*CODE), 2000),
    "codeExecutionResult": (said(*CODE), 2000),
    "toolCall": (said(*SEARCH), 60),
    "toolResponse": (said(*SEARCH), 60),
    "inlineData": (shown(IMAGE), 1000),
    "fileData": (file("application/pdf"), 1000),
    "audioTranscription": (said({"audioTranscription": {"text": LONG}}), 2000),
    # These say how to read the part that has them, and stay or go with it.
    "mediaResolution": (shown(IMAGE | {"mediaResolution": {"numTokens": 2240}}), 2240),
    "videoMetadata": (file("video/mp4", videoMetadata={"fps": 2}), 1000),
    "mediaProcessing": (file("video/mp4", mediaProcessing="STATIC"), 1000),
    "audioMetadata": (file("audio/mp3", audioMetadata={}), 1000),
    "documentMetadata": (file("application/pdf", documentMetadata={}), 1000),
    "spreadsheetMetadata": (file("text/csv", spreadsheetMetadata={}), 1000),
    "imageMetadata": (shown(IMAGE | {"imageMetadata": {}}), 1000),
    "speechMetadata": (shown({"text": "Hello", "speechMetadata": {"speaker": "Ann"}}), 0),
    "partMetadata": (shown({"text": "Hello", "partMetadata": {"source": "a.txt"}}), 0),
}


def test_every_field_of_the_sdks_part_has_a_treatment():
    assert {field.alias for field in types.Part.model_fields.values()} == TREATMENTS.keys()


@pytest.mark.parametrize("field", TREATMENTS)
def test_a_part_is_unchanged_while_it_fits_and_valid_when_it_does_not(field):
    turn, least = TREATMENTS[field]
    assert any(field in part for content in turn for part in content["parts"])
    contents = [*talk(20), *turn, user("And then?")]
    whole = fitted(contents, 20_000, mode="full")
    assert whole.messages == contents
    assert least <= fitted([*turn, user("And then?")], 20_000).full_tokens < 6000
    for budget in (150, 400, whole.tokens - 1):
        assert fitted(contents, budget).messages != contents


@pytest.mark.parametrize("spelling", [{"by_alias": True}, {"by_alias": False}, None])
def test_the_sdks_objects_and_both_spellings_are_read(spelling):
    contents = [user("Look.", IMAGE), *CALLED[1:], user("And then?")]
    objects = [types.Content.model_validate_json(json.dumps(content)) for content in contents]
    given = [each.model_dump(exclude_none=True, **spelling) for each in objects] if spelling else objects
    prompt = fitted(given, 20_000)
    assert [types.Content.model_validate_json(json.dumps(each)) for each in prompt.messages] == objects
    assert prompt.tokens == fitted(contents, 20_000).tokens
    assert fitted(given[:3], 1500).tokens > 1200


def test_a_tool_loop_keeps_its_task_and_signatures_at_every_budget():
    contents = [*talk(3), user("Audit the logs.")]
    for step in range(12):  # Parallel calls, each in a chunk of its own, as the SDK's chat keeps them.
        second = {
            "functionCall": {
                "id": f"b{step}",
                "name": "read",
                "args": {"path": f"b{step}", "why": LONG[:600]},
            }
        }
        results = user(response(output=LONG[:900]), response(rows=[LONG[:400]] * 3, count=step))
        contents += [model(call(step, path=f"a{step}")), model(second), model(""), results]
    assert fitted(contents, 50_000).messages == contents
    for budget in range(300, 4000, 370):
        messages = fitted(contents, budget).messages
        assert "Audit the logs." in json.dumps(messages)
        assert messages[-4] == model(call(11, path="a11"))


@pytest.mark.parametrize(
    "broken",
    [
        [model(call(1), call(2, "list")), user(response())],
        [model(call(1)), model(call(2, "list")), user(response()), user(response("list"))],
        [model(call(1)), user(response(), response("list"))],
        [model(call(1)), user("Never mind.")],
        [model(), user("Hello?")],
    ],
)
def test_a_broken_history_is_repaired(broken):
    with pytest.raises(Refused):
        fake_gemini.check([user("Go."), *broken])
    assert "repaired" in fitted([user("Go."), *broken], 1000).explain()


@pytest.mark.parametrize("system", ["Be brief.", {"parts": [{"text": "Be brief."}]}])
def test_the_system_instruction_stays_apart_and_as_it_was_given(system):
    assert fitted([*talk(40), "And then?"], 300, system=system).system == system
    with pytest.raises(BudgetTooSmall):
        fitted(["Hi"], 300, system=types.Content(parts=[types.Part(text=LONG)]))


def test_a_file_of_text_is_counted_and_shortened_as_text():
    part = {"inlineData": {"mimeType": "text/plain", "data": base64.b64encode(LONG.encode()).decode()}}
    contents = [user("Read.", part), model("Read."), user("Thanks. And then?")]
    assert fitted(contents, 9000).full_tokens >= fitted([user(LONG)], 9000).tokens


def test_the_recall_tool_brings_back_a_shortened_result():
    (declaration,) = types.Tool.model_validate(recall_tool("gemini")).function_declarations
    assert declaration.name == "recall_history"
    assert "#3" in json.dumps(fitted(CALLED[:3], 200).messages)
    assert "Line 50 of the report" in recall(CALLED, "#3", format="gemini")


def test_a_session_takes_responses_and_streams_and_forgets():
    chat = Store(budget=300, model=MODEL).session("s", system="Be brief.", format="gemini")
    whole, _ = fake_gemini.reply(1, "", ("read", {"to": "ann@example.com"}), 40)
    _, chunks = fake_gemini.reply(2, "I wrote to ann@example.com.", None, 60)
    chat.add("My email is ann@example.com.")
    chat.add(types.GenerateContentResponse.model_validate_json(json.dumps(whole)))
    chat.add(user(response(output="Sent.")))
    list(chat.record(types.GenerateContentResponse.model_validate_json(json.dumps(c)) for c in chunks))
    chat.add("Forget my email.")
    assert (chat.usage().input_tokens, chat.usage().output_tokens) == (100, 24)
    signed = {"text": "", "thoughtSignature": signature(2)}
    assert chat.messages()[-2]["parts"] == [{"text": "I wrote to ann@example.com."}, signed]
    prompt = chat.prompt()
    fake_gemini.check(prompt.messages)
    assert prompt.system == "Be brief." and "ann@" not in json.dumps(prompt.messages)


@pytest.mark.parametrize(
    ("content", "error"),
    [
        ({"role": "robot", "parts": []}, "Its role is 'robot'"),
        ({"role": "user", "text": "Hi"}, "It has no parts"),
        (user(3), r"parts\[0\] must be an object"),
        (user({"text": 3}), "must be text"),
        (user(call(1)), "only the model role"),
        (model({"functionCall": {"args": {}}}), "has no name"),
        (user({"functionResponse": {"name": "read", "response": "ok"}}), "must be an object"),
        ({"role": "tool", "tool_call_id": "a", "content": "ok"}, 'Pass format="chat"'),
    ],
)
def test_a_malformed_content_is_named(content, error):
    with pytest.raises(InvalidMessage, match=rf"messages\[1\]: .*{error}"):
        fit(["Hi", content], budget=100, format="gemini")


def test_contents_given_as_chat_messages_say_which_format_to_pass():
    with pytest.raises(InvalidMessage, match='Pass format="gemini"'):
        fit([user("Hi")], budget=100)
