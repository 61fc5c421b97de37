"""Finding documents on disk, naming them as sources, and reading each by its kind."""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path, PurePosixPath

from contextmode.errors import ContextModeError
from contextmode.knowledge.markup import restructured_blocks, text_blocks
from contextmode.knowledge.pages import page_blocks
from contextmode.knowledge.splitting import split
from contextmode.knowledge.tables import csv_passages, jsonl_passages
from contextmode.passages import Passage


def _prose(source: str, text: str) -> list[Passage]:
    return split(source, text_blocks(text))


def _restructured(source: str, text: str) -> list[Passage]:
    return split(source, restructured_blocks(text))


def _page(source: str, text: str) -> list[Passage]:
    return split(source, page_blocks(text))


_READERS: dict[str, Callable[[str, str], list[Passage]]] = {
    **dict.fromkeys((".md", ".markdown", ".mdx", ".txt"), _prose),
    ".rst": _restructured,
    **dict.fromkeys((".html", ".htm"), _page),
    **dict.fromkeys((".csv", ".tsv"), csv_passages),
    **dict.fromkeys((".jsonl", ".ndjson"), jsonl_passages),
}
_KINDS = " ".join(_READERS)


def passages_of(source: str, text: str) -> list[Passage]:
    """Split a text as the kind that its source's suffix names, or else as Markdown."""
    if not (isinstance(source, str) and source.strip() and isinstance(text, str)):
        raise ContextModeError(
            f"A document is a source's name and its text, both strings, "
            f"not {source!r} and a {type(text).__name__}."
        )
    reader = _READERS.get(PurePosixPath(source).suffix.lower(), _prose)
    try:
        return reader(source, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))
    except ContextModeError as error:
        raise ContextModeError(f"{source}: {error}") from None


def found(paths: Iterable[str | os.PathLike[str]]) -> dict[str, Path]:
    """The files at these paths and under these folders, by source.

    A source is the path as it was given, or from its last part on if it was absolute.
    """
    files: dict[str, Path] = {}
    for path in map(_path, paths):
        given = Path(os.path.normpath(path))
        stem = Path(given.name) if given.is_absolute() else Path(*(p for p in given.parts if p != ".."))
        for file in _files(path):
            source = (stem / file.relative_to(path)).as_posix()
            if files.setdefault(source, file).resolve() != file.resolve():
                raise ContextModeError(
                    f"{files[source]} and {file} would both be the source {source}. "
                    "Add a folder that holds both."
                )
    return files


def read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ContextModeError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ContextModeError(f"{path} is not UTF-8. Save it as UTF-8.") from None


def _path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ContextModeError(
            f"Give each path as its own argument, as in from_files(*paths), not a {type(value).__name__}."
        )
    return Path(value)


def _files(path: Path) -> list[Path]:
    if os.path.isdir(path):
        if files := sorted(_walk(path)):
            return files
        raise ContextModeError(f"{path} holds no documents. These kinds are read: {_KINDS}")
    if not os.path.exists(path):
        raise ContextModeError(f"{path}: No such file or folder. Check the path.")
    if path.suffix and path.suffix.lower() not in _READERS:
        raise ContextModeError(f"{path} cannot be read. Convert it to one of these kinds: {_KINDS}")
    return [path]


def _walk(folder: Path) -> Iterator[Path]:
    """Hidden files and folders are passed over."""
    for parent, folders, names in os.walk(folder, onerror=_unreadable):
        folders[:] = [name for name in folders if not name.startswith(".")]
        files = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (file for file in files if file.suffix.lower() in _READERS and file.is_file())


def _unreadable(error: OSError) -> None:
    raise ContextModeError(f"{error.filename}: {error.strerror}.")
