"""Finding documents on disk, naming them as sources, and reading each by its kind."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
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
_OFFICE = {".pdf": "pdf", ".docx": "word", **dict.fromkeys((".xlsx", ".xlsm", ".xls"), "excel")}
"""The module in `office` that reads each."""
_KINDS = (*_READERS, *_OFFICE)
_SAVE_AS = {
    **dict.fromkeys((".doc", ".docm", ".odt", ".rtf", ".wps", ".pages"), ".docx"),
    **dict.fromkeys((".xlsb", ".ods", ".et", ".numbers"), ".xlsx"),
    **dict.fromkeys((".ppt", ".pptx", ".odp", ".key"), ".pdf"),
}
_ENCODINGS = ["utf_8", "gb18030", "utf_16", "cp1252"]
_MOST_BYTES = 100_000_000
_log = logging.getLogger("contextmode")

OnSkip = Callable[[Path, str], object]
"""Called with what a folder's reading left out, and the reason."""


def passages_of(source: str, text: str) -> list[Passage]:
    """Split a text as the kind that its source's suffix names, or else as Markdown."""
    if not (isinstance(source, str) and source.strip() and isinstance(text, str)):
        raise ContextModeError(
            f"A document is a source's name and its text, both strings, "
            f"not {source!r} and a {type(text).__name__}."
        )
    try:
        return _split(source, text)
    except ContextModeError as error:
        raise ContextModeError(f"{source}: {error}") from None


def _split(source: str, text: str) -> list[Passage]:
    reader = _READERS.get(PurePosixPath(source).suffix.lower(), _prose)
    return reader(source, text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n"))


def read_all(paths: Sequence[str | os.PathLike[str]], on_skip: OnSkip | None) -> dict[str, list[Passage]]:
    """The passages of these files, and of those under these folders, by source."""
    skip, named = on_skip or _warn, {*map(_path, paths)}
    documents = {}
    for source, path in _found(paths, skip).items():
        try:
            documents[source] = _read(source, path)
        except ContextModeError as error:
            # Most folders hold a scan or two, which should not keep the rest out.
            if path in named or path.suffix.lower() not in _OFFICE:
                raise ContextModeError(f"{path}: {error}") from error.__cause__
            skip(path, str(error))
    if paths and not documents:
        raise ContextModeError(f"{os.fspath(paths[0])} holds no document that can be read.")
    return documents


def _warn(path: Path, reason: str) -> None:
    _log.warning("Skipped %r: %s", str(path), reason)


def _found(paths: Iterable[str | os.PathLike[str]], skip: OnSkip) -> dict[str, Path]:
    """The files at these paths and under these folders, by source.

    A source is the path as it was given, or from its last part on if it was absolute.
    """
    files: dict[str, Path] = {}
    for path in map(_path, paths):
        given = Path(os.path.normpath(path))
        stem = Path(given.name) if given.is_absolute() else Path(*(p for p in given.parts if p != ".."))
        for file in _files(path, skip):
            source = (stem / file.relative_to(path)).as_posix()
            if files.setdefault(source, file).resolve() != file.resolve():
                raise ContextModeError(
                    f"{files[source]} and {file} would both be the source {source}. "
                    "Add a folder that holds both."
                )
    return files


def _read(source: str, path: Path) -> list[Passage]:
    try:
        with path.open("rb") as file:  # A pipe tells its size only by being read.
            data = file.read(_MOST_BYTES + 1)
    except OSError as error:
        raise ContextModeError(f"{error.strerror}.") from None
    if len(data) > _MOST_BYTES:
        raise ContextModeError(f"It is over the limit of {_MOST_BYTES // 10**6} MB. Split it.")
    if module := _OFFICE.get(path.suffix.lower()):
        return _office(module, source, data)
    return _split(source, _decoded(data))


def _decoded(data: bytes) -> str:
    from charset_normalizer import from_bytes

    found = from_bytes(data, cp_isolation=_ENCODINGS).best()
    if found is None or str(found).count("\0") > len(data) // 5:  # Binary, or UTF-16 without its mark.
        raise ContextModeError("It is not text in UTF-8, UTF-16, GBK or Windows-1252. Save it as UTF-8.")
    return str(found)


def _office(module: str, source: str, data: bytes) -> list[Passage]:
    try:
        read: Callable[[str, bytes], list[Passage]] = import_module(f"{__package__}.office.{module}").read
    except ImportError as error:
        raise ContextModeError(
            'It needs the extra "files". In a clone, run: pip install ".[files]"'
        ) from error
    try:
        return read(source, data)
    except (ContextModeError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # On a damaged file the libraries raise anything, a Rust panic included.
        raise ContextModeError(
            f"It is damaged, or not what its name says ({str(error)[:100].rstrip('.')}). Save it again."
        ) from error


def _path(value: object) -> Path:
    if not isinstance(value, str | os.PathLike):
        raise ContextModeError(
            f"Give each path as its own argument, as in from_files(*paths), not a {type(value).__name__}."
        )
    return Path(value)


def _files(path: Path, skip: OnSkip) -> list[Path]:
    if os.path.isdir(path):
        if files := sorted(_walk(path, skip)):
            return files
        raise ContextModeError(f"{path} holds no documents. These kinds are read: {' '.join(_KINDS)}")
    if not os.path.exists(path):
        raise ContextModeError(f"{path}: No such file or folder. Check the path.")
    if path.suffix and path.suffix.lower() not in _KINDS:
        kinds = _SAVE_AS.get(path.suffix.lower()) or f"one of these kinds: {' '.join(_KINDS)}"
        raise ContextModeError(f"{path} cannot be read. Convert it to {kinds}")
    return [path]


def _walk(folder: Path, skip: OnSkip) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, onerror=_unreadable):
        entries = [Path(parent, name) for name in sorted([*folders, *names])]
        folders.clear()
        for path in entries:
            if reason := _reason_to_skip(path):
                skip(path, reason)
            elif path.is_dir():
                folders.append(path.name)
            else:
                yield path


def _reason_to_skip(path: Path) -> str | None:
    suffix = path.suffix.lower()
    if path.name.startswith((".", "~$")):  # Office hides its lock files under the latter.
        return "It is hidden."
    if path.is_dir():
        return "It is a link to a folder." if path.is_symlink() else None
    if suffix not in _KINDS:
        return (
            f"Convert it to {_SAVE_AS[suffix]}." if suffix in _SAVE_AS else "This kind of file is not read."
        )
    return None if path.is_file() else "It is a broken link, or no ordinary file."


def _unreadable(error: OSError) -> None:
    raise ContextModeError(f"{error.filename}: {error.strerror}.")
