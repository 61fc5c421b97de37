"""Every kind of item and block in the installed SDKs has a decided treatment, and gets it.

A new kind fails the first test until it is put in a table here and in docs/formats.md.
"""

import providers
import pytest
from anthropic.types import MessageParam
from openai.types.responses import ResponseInputItemParam
from runs import TASK, steps
from sdk_types import blocks_in, by_type, least

from contextmode import fit

ITEMS = by_type(ResponseInputItemParam, providers.message_type("responses"))
BLOCKS = {
    "anthropic": blocks_in(providers.message_type("anthropic"), MessageParam),
    "chat": blocks_in(providers.message_type("chat")),
    "responses": blocks_in(ResponseInputItemParam),
}

ALWAYS, IN_UNIT = "it outlasts every cut", "it stays or goes with its unit"
CLIENT_CALLS = ["function", "custom_tool", "computer", "shell", "local_shell", "apply_patch"]
SERVER_CALLS = ["clock", "multi_agent", "video_metadata", "video_read"]
SERVER_RESULTS = ["web_search", "web_fetch", "advisor", "code_execution", "bash_code_execution"]
SERVER_RESULTS += ["text_editor_code_execution", "tool_search"]

# Each row: the kinds, which stand together in this order, and their treatment.
ITEM_ROWS = [
    *(([kind], ALWAYS) for kind in ("additional_tools", "configuration_update", "mcp_list_tools")),
    *(([kind], ALWAYS) for kind in ("compaction", "reasoning_deadline", "current_time_reminder")),
    (["agent_message"], ALWAYS),
    (["tool_search_call", "tool_search_output"], ALWAYS),
    *(([f"{kind}_call", f"{kind}_call_output"], IN_UNIT) for kind in CLIENT_CALLS + SERVER_CALLS),
    *(([f"{kind}_call"], IN_UNIT) for kind in ("file_search", "web_search", "image_generation", "mcp")),
    *(([kind], IN_UNIT) for kind in ("code_interpreter_call", "reasoning", "item_reference")),
    (["mcp_approval_request", "mcp_approval_response"], IN_UNIT),
    (["program", "program_output"], IN_UNIT),
]
TESTED_APART = {"message", "compaction_trigger"}

# These rows name the format and the role of the message that holds the blocks, too.
BLOCK_ROWS = [
    *(("anthropic", "user", [kind], IN_UNIT) for kind in ("text", "image", "document", "search_result")),
    ("anthropic", "user", ["container_upload"], ALWAYS),
    *(("anthropic", "assistant", [kind], IN_UNIT) for kind in ("thinking", "redacted_thinking", "fallback")),
    *(("anthropic", "assistant", ["server_tool_use", f"{k}_tool_result"], IN_UNIT) for k in SERVER_RESULTS),
    ("anthropic", "assistant", ["mcp_tool_use", "mcp_tool_result"], IN_UNIT),
    *(("anthropic", "assistant", [kind], ALWAYS) for kind in ("compaction", "mcp_tool_listing")),
    *(("anthropic", "system", [kind], ALWAYS) for kind in ("tool_addition", "tool_removal")),
    *(("chat", "user", [kind], IN_UNIT) for kind in ("text", "image_url", "input_audio", "file")),
    ("chat", "assistant", ["refusal"], IN_UNIT),
    *(
        ("responses", "user", [f"input_{kind}"], IN_UNIT)
        for kind in ("text", "image", "file", "audio", "video_reference")
    ),
    *(("responses", "assistant", [kind], IN_UNIT) for kind in ("output_text", "refusal")),
]
IN_EVERY_STEP = {"anthropic": {"tool_use", "tool_result"}}
FILLED = {"compaction": {"content": "So far: the shelves were counted.", "signature": "sig"}}


def test_every_kind_has_a_treatment():
    assert set(ITEMS) == {kind for kinds, _ in ITEM_ROWS for kind in kinds} | TESTED_APART
    for format, known in BLOCKS.items():
        decided = {kind for each, _, kinds, _ in BLOCK_ROWS if each == format for kind in kinds}
        assert set(known) == decided | IN_EVERY_STEP.get(format, set()), format


def item(kind):
    filled = {"function_call": {"arguments": "{}"}, "function_call_output": {"call_id": "x"}}
    return least(ITEMS[kind]) | filled.get(kind, {})


def treated(format, special, parts, treatment):
    """Check a run with the `special` messages near its start, and one with them near its end."""
    done = {"role": "assistant", "content": "Done."}
    early = [*special, done, TASK, *steps(format, 30)]
    late = [TASK, *steps(format, 30), done, *special]
    if special[-1].get("role") == "assistant":
        del early[len(special)]
    if special[-1].get("role") == "assistant" or special[-1].get("type") == "reasoning":
        late += [done] * (special[-1].get("role") != "assistant") + [TASK]

    for history in (early, late):
        whole = fit(history, budget=10**6, format=format)
        assert whole.messages == history
        extra = whole.tokens - fit(early[len(special) :], budget=10**6, format=format).tokens
        prompt = fit(history, budget=1200 + (extra if history is late else 0), format=format)
        if not any("novel" in str(part) for part in parts):
            providers.check(format, prompt.messages, history=history)
        assert len(prompt.messages) < len(history) and prompt.tokens <= prompt.budget
        sent = [part for message in prompt.messages for part in (message, *providers.blocks(message))]
        found = {
            part in [{k: v for k, v in each.items() if k not in providers.MARKS} for each in sent]
            for part in parts
        }
        assert found == {treatment == ALWAYS or history is late}


@pytest.mark.parametrize(("kinds", "treatment"), ITEM_ROWS, ids=[kinds[-1] for kinds, _ in ITEM_ROWS])
def test_an_item_is_sent_as_it_came_and_a_cut_leaves_a_valid_request(kinds, treatment):
    items = [item(kind) for kind in kinds]
    treated("responses", [{"role": "user", "content": "Hello."}, *items], items, treatment)


@pytest.mark.parametrize(
    ("format", "role", "kinds", "treatment"), BLOCK_ROWS, ids=[f"{row[0]}-{row[2][-1]}" for row in BLOCK_ROWS]
)
def test_a_block_is_sent_as_it_came_and_a_cut_leaves_a_valid_request(format, role, kinds, treatment):
    blocks = [least(BLOCKS[format][kind]) | FILLED.get(kind, {}) for kind in kinds]
    words = [{"type": "text", "text": "Look."}] * (format == "anthropic" and role == "assistant")
    frame = {"type": "message", "id": "m", "status": "completed"}
    message = {"role": role, "content": blocks + words}
    message |= frame if (format, role) == ("responses", "assistant") else {}
    special = [message] if role == "user" else [{"role": "user", "content": "Hello."}, message]
    treated(format, special, blocks, treatment)


@pytest.mark.parametrize(
    ("novel", "treatment"),
    [
        ({"type": "novel_setting", "level": 3}, ALWAYS),
        ({"type": "novel_setting", "role": "developer", "text": "Go slowly. " * 50}, ALWAYS),
        ({"type": "novel_call", "id": "n", "query": "shelves"}, IN_UNIT),
    ],
)
def test_an_item_of_an_unknown_kind_is_kept(novel, treatment):
    treated("responses", [{"role": "user", "content": "Hello."}, novel], [novel], treatment)


@pytest.mark.parametrize("format", BLOCKS)
def test_a_block_or_a_field_of_an_unknown_kind_stays_with_its_message_and_is_counted(format):
    block = {"type": "novel", "payload": {"rows": ["a shelf"] * 40}}
    message = {"role": "user", "content": [block], "novel": {"level": 3}}
    treated(format, [message], [block], IN_UNIT)
    prompt = fit(
        [TASK, *steps(format, 30), {"role": "assistant", "content": "Done."}, message],
        budget=900,
        format=format,
    )
    assert prompt.messages[-1]["novel"] == {"level": 3}
    assert fit([message], budget=900, format=format).tokens > 100
