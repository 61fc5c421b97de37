"""The arguments that several commands share."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from contextmode.errors import ContextModeError
from contextmode.knowledge import Knowledge
from contextmode.policy import MODES, Policy
from contextmode.stores.urls import scheme_of

_SQLITE = b"SQLite format 3\0"

Budget = Annotated[int | None, typer.Option(help="The most tokens that a request's input may take.")]
Model = Annotated[str | None, typer.Option(help="Sets the tokenizer, and the budget if none is given.")]
Mode = Annotated[str | None, typer.Option(help=f"One of {', '.join(MODES)}.")]
PolicyFile = Annotated[
    str | None, typer.Option("--policy", help="A TOML file of settings, or a preset's name.")
]
Documents = Annotated[
    str | None,
    typer.Option("--knowledge", help="Documents to search: a file, a folder, or a database that holds them."),
]


def policy_from(name: str | None, **settings: Any) -> Policy:
    """The policy that `--policy` names, under the other flags."""
    if name is None:
        return Policy().replace(**settings)
    is_preset = name.isalpha() and not Path(name).is_file()
    return (Policy.preset(name) if is_preset else Policy.load(name)).replace(**settings)


def knowledge_at(place: str | None) -> Knowledge | None:
    if place is None:
        return None
    return Knowledge(place, create=False) if is_database(place) else Knowledge.from_files(place)


def is_database(place: str) -> bool:
    if not (os.path.isfile(place) and os.access(place, os.R_OK)):
        return scheme_of(place) is not None
    with open(place, "rb") as file:
        return file.read(len(_SQLITE)) == _SQLITE


def read_bytes(file: str) -> bytes:
    """A file's content, or standard input's for `-`."""
    if is_database(file):
        raise ContextModeError(
            "A file is needed here, not a database or a URL. "
            "For stored sessions, use `contextmode inspect` or `contextmode usage`."
        )
    try:
        return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise ContextModeError(f"{file}: {error.strerror}.") from None
