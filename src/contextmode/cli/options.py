"""The arguments that several commands share, and what they name."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from contextmode.cli.terminal import escaped
from contextmode.comparison.transcripts import Transcript, read_transcripts
from contextmode.errors import ContextModeError
from contextmode.knowledge import Knowledge
from contextmode.policy import MODES, Policy
from contextmode.stores.urls import scheme_of

_SQLITE = b"SQLite format 3\0"
_SUFFIXES = (".json", ".jsonl", ".ndjson")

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
Host = Annotated[str, typer.Option(help="The address to listen on. Off loopback, stored text needs a token.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
AllowHost = Annotated[list[str] | None, typer.Option(help="Another name of this server. May be repeated.")]
OnlyTenant = Annotated[str | None, typer.Option(help="Only this tenant's sessions.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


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


class Found(NamedTuple):
    transcripts: list[Transcript]
    skipped: list[str]
    """The names of a folder's files that could not be read."""


def transcripts_at(path: str, without: str | None = None) -> Found:
    """The conversations in a file, or in the files under a folder, named by their paths within it.

    Why a folder's file is skipped goes to standard error.
    """
    if path == "-" or not (folder := Path(path)).is_dir():
        name = "standard input" if path == "-" else Path(path).name
        return Found(read_transcripts(read_bytes(path), name), [])
    found = Found([], [])
    for file in sorted(_files_under(folder)):
        if without and without != "-" and file.samefile(without):
            continue
        name = file.relative_to(folder).as_posix()
        try:
            found.transcripts.extend(read_transcripts(read_bytes(str(file)), name))
        except ContextModeError as error:
            found.skipped.append(name)
            print(f"Skipped: {escaped(str(error))}", file=sys.stderr)
    if not found.transcripts:
        raise ContextModeError(f"{path} holds no file of conversations that ends in {', '.join(_SUFFIXES)}.")
    return found


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if not name.startswith(".") and name != "node_modules"]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in _SUFFIXES and file.is_file())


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
        raise ContextModeError(f"{file}: {error.strerror}. Give a file's path, or - for stdin.") from None


@contextmanager
def server_extra() -> Iterator[None]:
    """Around the imports that only the `server` extra brings."""
    try:
        yield
    except ModuleNotFoundError:
        raise ContextModeError(
            'This command needs the extra "server". In a clone, run: pip install ".[server]"'
        ) from None
