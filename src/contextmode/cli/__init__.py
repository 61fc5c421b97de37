"""The command line. Commands only read arguments and print: what they do lives in the library."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from contextmode.cli import compare, fit, inspect, knowledge, mcp, memory, serve, sessions, usage
from contextmode.cli.terminal import escaped
from contextmode.errors import ContextModeError

app = typer.Typer(
    help="Build, for each turn of a conversation, the smallest prompt that is enough.",
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(fit.fit)
app.command()(compare.compare)
app.command()(inspect.inspect)
app.command()(serve.serve)
app.command()(mcp.mcp)
app.command()(usage.usage)
app.add_typer(knowledge.app, name="knowledge")
app.add_typer(memory.app, name="memory")
app.add_typer(sessions.app, name="sessions")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print("contextmode", version("contextmode"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A terminal that has no Chinese shows escapes instead.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app()
    except ContextModeError as error:
        print("contextmode:", escaped(str(error), keep="\n"), file=sys.stderr)
        sys.exit(2)
