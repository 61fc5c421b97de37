"""The command line. Commands only read arguments and print: what they do lives in the library."""

import sys

import typer

from contextmode.cli import compare, fit, inspect, knowledge, serve, sessions, usage
from contextmode.errors import ContextModeError

app = typer.Typer(
    help="Build, for each turn of a conversation, the smallest prompt that is enough.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(fit.fit)
app.command()(compare.compare)
app.command()(inspect.inspect)
app.command()(serve.serve)
app.command()(usage.usage)
app.add_typer(knowledge.app, name="knowledge")
app.add_typer(sessions.app, name="sessions")


@app.callback()
def _commands() -> None:
    """Keeps the commands as subcommands."""


def main() -> None:
    try:
        app()
    except ContextModeError as error:
        text = "".join(
            char if char.isprintable() or char == "\n" else ascii(char)[1:-1] for char in str(error)
        )
        print(f"contextmode: {text}", file=sys.stderr)
        sys.exit(2)
