"""Conversations as applications save them. The samples are written after their published shapes."""

import json

import pytest
from typer.testing import CliRunner

from contextmode import InvalidMessage
from contextmode.cli import app
from contextmode.formats.files import read_conversations

TIME = "2026-03-02T09:00:00.000Z"


def lines(*values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


@pytest.fixture
def fitted(tmp_path):
    """The messages that `contextmode fit` prints for a file that fits."""

    def run(text):
        (tmp_path / "saved").write_text(text if isinstance(text, str) else json.dumps(text), encoding="utf-8")
        arguments = ["fit", str(tmp_path / "saved"), "--budget", "4000"]
        return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)

    return run


def node(parent, role, content, name=None, time=1772442000.5, **more):
    content = content if isinstance(content, dict) else {"content_type": "text", "parts": [content]}
    message = {"author": {"role": role, "name": name}, "create_time": time, "content": content}
    return {"parent": parent, "message": message | {"recipient": "all"} | more}


def chat(current="last", title="Rent", **nodes):
    mapping = {"root": {"message": None, "parent": None, "children": []}, **nodes}
    return {"title": title, "mapping": mapping, "current_node": current}


PICTURE = {"content_type": "image_asset_pointer", "asset_pointer": "file-service://file-1"}
CHATGPT = chat(
    last=node("sum", "assistant", "It is 11,400 a year."),
    blank=node("root", "system", ""),
    custom=node("blank", "user", {"content_type": "user_editable_context", "user_instructions": "Be brief."}),
    edited=node("custom", "user", "What is 900 a month?"),
    asked=node("custom", "user", {"content_type": "multimodal_text", "parts": [PICTURE, "And for a year?"]}),
    thought=node("asked", "assistant", {"content_type": "thoughts", "thoughts": [{"content": "Multiply."}]}),
    code=node("thought", "assistant", {"content_type": "code", "text": "950*12"}, recipient="python"),
    sum=node("code", "tool", {"content_type": "execution_output", "text": "11400"}, name="python"),
)


def test_chatgpts_export_gives_the_branch_that_was_on_show(fitted):
    system, asked, called, result, reply = fitted([CHATGPT])

    assert system == {"role": "system", "content": "Be brief."}
    assert asked == {"role": "user", "content": "[image]\nAnd for a year?"}
    assert called["tool_calls"][0]["function"] == {"name": "python", "arguments": '{"input": "950*12"}'}
    assert result == {"role": "tool", "tool_call_id": called["tool_calls"][0]["id"], "content": "11400"}
    assert reply == {"role": "assistant", "content": "It is 11,400 a year."}


def test_an_export_keeps_titles_and_times_and_passes_over_empty_chats():
    undecided = chat(
        None, "Later", old=node("root", "user", "Old"), new=node("root", "user", "New", time=2e9)
    )
    first, second = read_conversations(json.dumps([CHATGPT, chat("root"), undecided]).encode(), "saved")

    assert (first.title, second.title) == ("Rent", "Later")
    assert second.messages == [{"role": "user", "content": "New", "created_at": 2e9}]


def test_what_a_tool_says_unasked_or_in_parts_is_one_result(fitted):
    quote = {"content_type": "tether_quote", "text": "Rent is due monthly."}
    saved = chat(
        asked=node("root", "user", "Read my lease."),
        first=node("asked", "tool", quote, name="file_search"),
        last=node("first", "tool", "Pets are allowed.", name="file_search"),
    )
    _, called, result = fitted(saved)

    assert called["tool_calls"][0]["function"]["name"] == "file_search"
    assert result["content"] == "Rent is due monthly.\nPets are allowed."


def test_a_tree_with_a_loop_is_refused(fitted):
    with pytest.raises(InvalidMessage, match=r"conversation 1: .* descends from itself"):
        fitted([chat(last=node("last", "user", "Hello"))])


def test_claudes_export_gives_what_was_said_and_attached(fitted):
    def said(id, parent, sender, text, **more):
        return {"uuid": id, "parent_message_uuid": parent, "sender": sender, "text": text} | more

    blocks = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Monthly."}]
    messages = [
        said("1", "0", "human", "When?", attachments=[{"extracted_content": "Rent is due monthly."}]),
        said("2", "1", "assistant", "Never."),
        said("3", "1", "assistant", "Hm. Monthly.", content=blocks),
    ]

    assert fitted([{"uuid": "c", "name": "Rent", "chat_messages": messages}]) == [
        {"role": "user", "content": "Rent is due monthly.\n\nWhen?"},
        {"role": "assistant", "content": "Monthly."},
    ]


def entry(id, parent, kind, content=None, reply=None, model="claude-sonnet-4-5", **more):
    message = {"role": kind, "content": content} | (
        {"id": reply, "model": model, "usage": {}} if reply else {}
    )
    own = {"uuid": id, "parentUuid": parent, "sessionId": "s", "isSidechain": False, "timestamp": TIME}
    return own | {"type": kind} | ({"message": message} if content else {}) | more


def text(words):
    return {"type": "text", "text": words}


def use(id):
    return {"type": "tool_use", "id": id, "name": "Read", "input": {"file_path": f"/app/{id}.py"}}


def result(id):
    return {"type": "tool_result", "tool_use_id": id, "content": f"{id} = 1"}


CLAUDE_CODE = lines(
    {"type": "file-history-snapshot", "messageId": "1", "snapshot": {}, "isSnapshotUpdate": False},
    entry("1", None, "user", "Read both."),
    entry("2", "1", "assistant", [text("Reading.")], "msg_1"),
    entry("3", "2", "assistant", [use("a")], "msg_1"),
    entry("4", "3", "assistant", [use("b")], "msg_1"),
    entry("5", "4", "user", [result("b")]),
    entry("6", "3", "user", [result("a")]),
    entry("side", None, "user", "A subagent's task.", isSidechain=True),
    entry("7", "6", "assistant", [text("Both are read.")], "msg_2"),
    entry("rewound", "7", "user", "Delete them."),
    entry("8", None, "system", subtype="compact_boundary", logicalParentUuid="7"),
    entry("9", "8", "user", "This session is being continued.", isCompactSummary=True),
    entry("10", "9", "attachment", attachment={"type": "queued_command", "prompt": "Now test them."}),
    entry("11", "10", "assistant", [text("API Error: 529")], "msg_3", model="<synthetic>"),
    entry("12", "unsaved", "assistant", "They pass.", "msg_4"),
    {"type": "summary", "summary": "Reading two files", "leafUuid": "12"},
)


def test_claude_codes_log_gives_whole_replies_and_the_history_before_a_compaction(fitted):
    assert fitted(CLAUDE_CODE) == [
        {"role": "user", "content": "Read both."},
        {"role": "assistant", "content": [text("Reading."), use("a"), use("b")]},
        {"role": "user", "content": [result("a"), result("b")]},
        {"role": "assistant", "content": [text("Both are read.")]},
        {"role": "user", "content": "Now test them."},
        {"role": "assistant", "content": [text("They pass.")]},
    ]
    assert read_conversations(CLAUDE_CODE.encode(), "log")[0].model == "claude-sonnet-4-5"


def test_a_subagents_file_and_one_that_opens_with_a_summary_are_read(fitted):
    summary = entry("1", None, "user", "So far, two files.", isCompactSummary=True, isSidechain=True)

    assert fitted(lines(summary)) == [{"role": "user", "content": "So far, two files."}]


def event(kind, **payload):
    return {"timestamp": TIME, "type": kind, "payload": payload}


def typed(words):
    return {"type": "message", "role": "user", "content": [{"type": "input_text", "text": words}]}


ITEMS = [
    typed("<environment_context>/app</environment_context>"),
    typed("List the files."),
    {"type": "reasoning", "summary": [], "encrypted_content": "gAAAA"},
    {"type": "function_call", "name": "shell", "arguments": '{"command":["ls"]}', "call_id": "c"},
    {"type": "function_call_output", "call_id": "c", "output": "a.py"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "One file."}]},
]
CODEX = lines(
    event("session_meta", id="s", base_instructions={"text": "You are a coding agent."}),
    event("turn_context", model="gpt-5-codex"),
    event("event_msg", type="user_message", message="List the files."),
    *(event("response_item", **item) for item in ITEMS),
    event("response_item", type="ghost_snapshot", ghost_commit={}),
    event("compacted", message="A summary.", replacement_history=[typed("A summary.")]),
    event("response_item", **typed("Delete it.")),
    event("response_item", **typed("<turn_aborted>Stopped.</turn_aborted>")),
    event("event_msg", type="thread_rolled_back", num_turns=1),
    event("response_item", **typed("Open it.")),
)


def test_codexs_log_gives_its_items_without_events_or_turns_that_were_rolled_back(fitted):
    system = {"role": "system", "content": "You are a coding agent."}

    assert fitted(CODEX) == [system, *ITEMS, typed("Open it.")]
    assert read_conversations(CODEX.encode(), "log")[0].model == "gpt-5-codex"


def test_codexs_early_logs_have_bare_items(fitted):
    header = {"id": "s", "timestamp": TIME, "instructions": None}

    assert fitted(lines(header, {"record_type": "state"}, *ITEMS)) == ITEMS


@pytest.mark.parametrize("log", [CLAUDE_CODE, CODEX], ids=["claude code", "codex"])
def test_only_the_last_line_of_a_log_may_be_unfinished(fitted, log):
    assert fitted(log + '{"type": "us') == fitted(log + '{"type": "us\n') == fitted(log)
    for broken in (log + '{"type": "us\n' + log, log + '{"type": "user",}'):
        with pytest.raises(InvalidMessage, match="not valid JSON"):
            fitted(broken)


def test_a_logs_lines_may_be_gathered_in_an_array(fitted):
    assert fitted([*map(json.loads, CODEX.splitlines())]) == fitted(CODEX)


def test_compare_reads_them_all_and_names_the_files_that_it_skips(tmp_path):
    files = {
        "conversations.json": json.dumps([CHATGPT] * 2),
        "claude.jsonl": CLAUDE_CODE,
        "2026/rollout.jsonl": CODEX,
        "package.json": '{"name": "shop", "type": "module", "scripts": {}}',
        "tsconfig\x1b.json": "// Strict.\n{}",
        "node_modules/left/package.json": "{}",
    }
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(content, encoding="utf-8")
    done = CliRunner().invoke(app, ["compare", str(tmp_path), "--budget", "900", "--json"])
    report = json.loads(done.stdout)

    assert (report["conversations"], report["calls"]) == (4, 10)
    assert report["skipped"] == ["package.json", "tsconfig\x1b.json"]
    package, settings = done.stderr.splitlines()
    assert package.startswith("Skipped: package.json holds no conversation")
    assert settings.startswith("Skipped: tsconfig\\u001b.json, line 1")
