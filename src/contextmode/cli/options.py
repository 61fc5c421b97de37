"""The arguments that several commands share."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from contextmode.errors import ContextModeError
from contextmode.policy import MODES, Policy

Budget = Annotated[int | None, typer.Option(help="The most tokens that a request's input may take.")]
Model = Annotated[str | None, typer.Option(help="Sets the tokenizer, and the budget if none is given.")]
Mode = Annotated[str | None, typer.Option(help=f"One of {', '.join(MODES)}.")]
PolicyFile = Annotated[
    str | None, typer.Option("--policy", help="A TOML file of settings, or a preset's name.")
]


def policy_from(name: str | None, **settings: Any) -> Policy:
    """The policy that `--policy` names, under the other flags."""
    if name is None:
        return Policy().replace(**settings)
    is_preset = name.isalpha() and not Path(name).is_file()
    return (Policy.preset(name) if is_preset else Policy.load(name)).replace(**settings)


def read_bytes(file: str) -> bytes:
    """A file's content, or standard input's for `-`."""
    try:
        return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise ContextModeError(f"{file}: {error.strerror}.") from None
