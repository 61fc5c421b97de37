"""`contextmode fit`."""

import json
import sys
from itertools import groupby
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import contextmode
from contextmode.cli.options import (
    Budget,
    Documents,
    Mode,
    Model,
    PolicyFile,
    knowledge_at,
    policy_from,
    read_bytes,
)
from contextmode.cli.terminal import escaped
from contextmode.compose.prompt import headline
from contextmode.formats.files import read_conversation

_COLOURS = {
    "kept": "green",
    "shortened": "yellow",
    "summarised": "blue",
    "recalled": "cyan",
    "left out": "dim",
}


def fit(
    file: Annotated[
        str, typer.Argument(help="JSON messages, a request body, ShareGPT or an agent's log; - reads stdin.")
    ],
    budget: Budget = None,
    model: Model = None,
    mode: Mode = None,
    policy: PolicyFile = None,
    ask: Annotated[str | None, typer.Option(help="A user message to add at the end.")] = None,
    knowledge: Documents = None,
    explain: Annotated[bool, typer.Option("--explain", help="Show each message's fate on stderr.")] = False,
) -> None:
    """Print the prompt for a conversation's next reply, as a JSON array of messages."""
    conversation = read_conversation(read_bytes(file), "standard input" if file == "-" else file)
    settings = policy_from(policy, budget=budget, model=model, mode=mode)
    prompt = contextmode.fit(
        [*conversation.messages, ask] if ask else conversation.messages,
        model=settings.model or conversation.model,
        system=conversation.system,
        tools=conversation.tools,
        knowledge=knowledge_at(knowledge),
        format=conversation.format,
        policy=settings,
    )
    system = [] if prompt.system is None else [{"role": "system", "content": prompt.system}]
    text = json.dumps([*system, *prompt.messages], ensure_ascii=False, indent=2)
    sys.stdout.buffer.write(escaped(f"{text}\n", keep="\n").encode())
    sys.stdout.flush()
    if explain:
        _show(prompt.explain(data=True))


def _show(explanation: dict[str, Any]) -> None:
    """A line for each message or run of them. The reasons are footnotes, as they are long and repeat."""
    table = Table("Index", "Role", "Tokens", "Fate", "Why", "Text", box=None, pad_edge=False)
    table.columns[0].justify = table.columns[2].justify = "right"
    notes: dict[str, str] = {}
    for (fate, reason), group in groupby(explanation["messages"], lambda m: (m["fate"], m["reason"])):
        run, note = list(group), notes.setdefault(reason, f"({len(notes) + 1})")
        if fate == "left out" and len(run) > 2:
            span, tokens = f"{run[0]['index']}-{run[-1]['index']}", sum(m["tokens"] for m in run)
            rows = [(span, "", tokens, f"{len(run)} messages")]
        else:
            rows = [(str(m["index"]), m["role"], m["tokens"], m["preview"]) for m in run]
        for index, role, tokens, text in rows:
            preview = Text(text, no_wrap=True, overflow="ellipsis")
            table.add_row(index, role, f"{tokens:,}", Text(fate, _COLOURS[fate]), note, preview)
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    reasons = (f"{note} {reason}" for reason, note in notes.items())
    console.print(table, "", *reasons, "", *headline(explanation), sep="\n")
