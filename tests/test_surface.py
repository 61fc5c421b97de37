"""What is public keeps working for good. Add to these lists; never take from them."""

import inspect
from dataclasses import fields

from typer.main import get_command

import contextmode
from contextmode.cli import app

CALLS = {
    "fit": "messages budget model mode turns system tools context knowledge format policy",
    "recall": "messages query page format policy",
    "recall_tool": "format",
    "Store": "location budget model mode policy knowledge tenant cache_bytes",
    "Store.session": "id user system format",
    "Store.memory": "user",
    "UserMemory.remember": "key value expires_at",
    "UserMemory.forget": "key source",
    "UserMemory.restore": "id",
    "Store.erase": "id user",
    "Session.agent": "name system budget model mode policy reads writes",
    "Session.slots": "everything",
    "Session.records": "everything",
    "Session.add": "message key priority expires_at metadata",
    "Session.prompt": "budget model mode turns tools context knowledge format policy at",
    "Session.remember": "key value task version expires_at",
    "Session.restore": "source",
    "Knowledge.for_owner": "tenant user session",
    "Prompt.explain": "data",
    "Passage": "text source headings score page place",
    "Slot": "name pattern values task",
    "Endpoint": "url model key_variable context_window",
    "Policy": """budget history_budget model context_window reply_tokens tokenizer mode routes turns
        passages long_message allocation shares high_mark displace_below cache_marks handles slots timezone
        forget_by_chat idle_turns idle_minutes idle_records summariser extractor classifier embedder
        helper_timeout classifier_timeout prices keep_first keep_results output_as_user""",
}
METHODS = {
    "UserMemory": "entries remember forget forgettings restore",
    "Store": "session memory for_tenant sessions erase prune usage wait close",
    "Session": """id add prompt aadd aprompt record rewind remember forget restore finish slots changes recall
        messages records usage agent""",
    "Knowledge": "from_texts from_files add_texts add_files remove sources search wait close for_owner erase",
}
FIELDS = {
    "Prompt": "messages system tokens budget mode estimated full_tokens sources origins",
    "Record": "id parent kind role content message session created_at expires_at priority refs metadata",
    "Usage": """calls input_tokens cached_tokens output_tokens summaries retrievals helper_tokens cost
        full_tokens full_cost saving unreported unpriced""",
}
FLAGS = {
    "fit": "budget model mode policy ask knowledge explain",
    "compare": "budget model policy questions sample json html",
    "serve": "upstream budget model mode policy host port db knowledge tenant allow-host max-body mcp "
    "workers grace",
    "mcp": "db knowledge tenant user session policy",
    "memory list": "db tenant policy json",
    "memory remember": "db tenant policy expires-at",
    "memory forget": "db tenant policy source",
    "memory forgettings": "db tenant policy json",
    "memory restore": "db tenant policy",
    "inspect": "budget model mode policy knowledge tenant host port allow-host open",
    "usage": "db by tenant policy json",
    "knowledge add": "db embedder policy tenant user session",
    "knowledge list": "db json tenant user session",
    "knowledge remove": "db tenant user session",
    "knowledge erase": "db tenant user session",
    "knowledge search": "db limit embedder policy json tenant user session",
    "sessions list": "db tenant user limit",
    "sessions show": "db tenant all",
    "sessions export": "db tenant user",
    "sessions import": "db session user tenant",
    "sessions erase": "db user tenant",
    "sessions prune": "db older-than tenant",
}


def test_the_exported_names():
    assert set(contextmode.__all__) == {
        *("fit", "afit", "recall", "recall_tool", "Prompt", "Policy", "Slot", "Endpoint"),
        *("Store", "Session", "UserMemory", "Record", "Usage", "Knowledge", "Passage"),
        *("ContextModeError", "InvalidMessage", "BudgetTooSmall", "StoreError"),
    }
    assert all(getattr(contextmode, name).__name__ == name for name in contextmode.__all__)


def test_the_arguments():
    for path, names in CALLS.items():
        called = contextmode
        for name in path.split("."):
            called = getattr(called, name)
        assert [name for name in inspect.signature(called).parameters if name != "self"] == names.split()


def test_the_keywords_of_knowledge():
    assert "summariser" in inspect.signature(contextmode.Knowledge).parameters
    assert "on_skip" in inspect.signature(contextmode.Knowledge.add_files).parameters


def test_the_methods():
    for kind, names in METHODS.items():
        offered = {name for name in vars(getattr(contextmode, kind)) if name[0] != "_"}
        assert offered == set(names.split())


def test_the_fields():
    for kind, names in FIELDS.items():
        kind = getattr(contextmode, kind)
        assert set(names.split()) <= {*vars(kind), *(field.name for field in fields(kind))}


def test_the_values_that_settings_take():
    for mode in ("auto", "full", "window", "summary", "retrieval", "structured", "hybrid", "layered"):
        assert contextmode.Policy(mode=mode).mode == mode
    presets = [contextmode.Policy.preset(name) for name in ("support", "agent", "rag", "strict", "slots")]
    for choice in ("refuse", "excerpt"):
        assert contextmode.Policy(long_message=choice).long_message == choice
    rules = {"ask": "always", "read": "latest", "shot": "never"}
    assert contextmode.Policy(keep_results=rules).keep_results == rules
    for format in ("chat", "responses", "anthropic", "gemini", "ollama"):
        assert "recall" in str(contextmode.recall_tool(format))
    assert {preset.allocation for preset in presets} == {"flexible", "strict", "slots"}


def test_the_commands_and_flags():
    top = get_command(app)
    assert set(top.commands) == {path.split()[0] for path in FLAGS}
    for path, flags in FLAGS.items():
        command = top
        for name in path.split():
            command = command.commands[name]
        offered = {option for parameter in command.params for option in parameter.opts}
        assert {f"--{flag}" for flag in flags.split()} <= offered
