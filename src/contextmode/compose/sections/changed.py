"""The name of every file that the agent has changed."""

from collections.abc import Iterator

from contextmode.compose.blocks import Line
from contextmode.compose.front_block import FrontBlock
from contextmode.workspace.files import File
from contextmode.workspace.fold import shared_folder

_LONG_FOLDER = 20


def lines(front: FrontBlock, _: int) -> Iterator[Line]:
    files = [
        f for f in front.workspace.files.values() if f.changed is not None and front.quoter.shows(f.changed)
    ]
    folder = _shared_folder([file.path for file in files])
    note = (Line("changed", "-", front.masked(f"(relative paths are in {folder})", 0), -1),) * bool(folder)
    order = {path: place for place, path in enumerate(sorted(file.path for file in files))}
    for file in sorted(files, key=lambda file: -(file.changed or 0)):
        words = front.masked(file.path.removeprefix(folder) + _state(file), file.changed or 0)
        yield Line("changed", "-", words, order[file.path], beside=note)


def _state(file: File) -> str:
    return " (deleted)" if file.deleted else " (written)" if file.created else ""


def _shared_folder(paths: list[str]) -> str:
    """What is left out of the files' names, if that is worth a line and cannot be mistaken."""
    folder = shared_folder(paths) if len(paths) > 3 and all(path.startswith("/") for path in paths) else ""
    return f"{folder}/" if len(folder) > _LONG_FOLDER else ""
