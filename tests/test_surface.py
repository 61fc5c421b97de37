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
    "Session.add": "message key priority expires_at metadata",
    "Session.prompt": "budget model mode turns tools context knowledge format policy at",
    "Session.remember": "key value task version expires_at",
    "Prompt.explain": "data",
    "Passage": "text source headings score",
    "Slot": "name pattern values task",
    "Endpoint": "url model key_variable context_window",
    "Policy": """budget history_budget model context_window reply_tokens tokenizer mode routes turns passages
        allocation shares high_mark displace_below cache_marks slots timezone idle_turns idle_minutes
        idle_records summariser extractor classifier embedder helper_timeout classifier_timeout prices""",
}
METHODS = {
    "Store": "session for_tenant sessions erase prune usage wait close",
    "Session": """id add prompt aadd aprompt record rewind remember forget finish slots changes recall
        messages records usage agent""",
    "Knowledge": "from_texts from_files add_texts add_files remove sources search passages_for wait close",
}
FLAGS = {
    "fit": "budget model mode policy ask knowledge explain",
    "compare": "budget model policy questions sample json html",
    "serve": "upstream budget model mode policy host port db knowledge tenant allow-host max-body",
}


def test_the_exported_names():
    assert set(contextmode.__all__) == {
        *("fit", "afit", "recall", "recall_tool", "Prompt", "Policy", "Slot", "Endpoint"),
        *("Store", "Session", "Record", "Usage", "Knowledge", "Passage"),
        *("ContextModeError", "InvalidMessage", "BudgetTooSmall", "StoreError"),
    }
    assert all(getattr(contextmode, name).__name__ == name for name in contextmode.__all__)


def test_the_arguments():
    for path, names in CALLS.items():
        called = contextmode
        for name in path.split("."):
            called = getattr(called, name)
        assert [name for name in inspect.signature(called).parameters if name != "self"] == names.split()


def test_the_methods_and_fields():
    for kind, names in METHODS.items():
        assert {name for name in vars(getattr(contextmode, kind)) if name[0] != "_"} == set(names.split())
    shown = {
        "messages",
        "system",
        "tokens",
        "budget",
        "mode",
        "estimated",
        "full_tokens",
        "sources",
        "origins",
    }
    assert shown <= {field.name for field in fields(contextmode.Prompt)}


def test_the_commands_and_flags():
    commands = get_command(app).commands
    assert set(commands) == {"fit", "compare", "inspect", "serve", "usage", "knowledge", "sessions"}
    for command, flags in FLAGS.items():
        offered = {option for parameter in commands[command].params for option in parameter.opts}
        assert {f"--{flag}" for flag in flags.split()} <= offered
