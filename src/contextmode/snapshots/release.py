"""Names for the code and the settings that state was derived by. A snapshot is used only under the same."""

import hashlib
import os
import sys
import time
import unicodedata
import zlib
from collections.abc import Iterator
from functools import cache
from importlib.machinery import PathFinder

from contextmode import errors
from contextmode.state.fold import Fold, fold_key

_LIBRARIES = {
    "toktok": "toktok",
    "Stemmer": "pystemmer",
    "imagesize": "imagesize",
    "pypdf": "pypdf",
    "tokenizers": "tokenizers",
}
"""Those that sizes and terms depend on: each one's module, and how its distribution's name begins."""
_UNREAD = frozenset({"__pycache__", "cli", "comparison", "inspector", "integrations", "knowledge", "server"})
"""Folders whose code derives no state."""


@cache
def code_name() -> str | None:
    """A hash of the package's files. None if they cannot be read, or have been replaced since its import."""
    digest = hashlib.sha256(repr((sys.version, sys.byteorder, unicodedata.unidata_version)).encode())
    root = os.path.dirname(errors.__file__)
    imported = sys.modules["contextmode"]._imported_at
    try:
        files = sorted(_files(root))
        for path in files:
            with open(path, "rb", buffering=0) as file:
                if imported < os.fstat(file.fileno()).st_ctime <= time.time():
                    return None
                digest.update(ascii((path.removeprefix(root), zlib.crc32(file.read()))).encode())
        digest.update(repr(_versions()).encode())
    except OSError:
        return None
    return digest.hexdigest() if files else None


def fold_name(fold: Fold) -> str | None:
    """None for a tokenizer that is a function, since nothing tells whether another process has the same."""
    if (identity := fold.counter.identity) is None:
        return None
    settings = [
        identity() if each is fold.counter else each
        for each in fold_key(fold.format, fold.counter, fold.policy)
    ]
    return hashlib.sha256(ascii(settings).encode()).hexdigest()


def _files(folder: str) -> Iterator[str]:
    with os.scandir(folder) as entries:
        for entry in entries:
            if entry.name not in _UNREAD:
                yield from _files(entry.path) if entry.is_dir() else [entry.path]


def _versions() -> list[str]:
    """From the names of their folders of metadata, since importing `importlib.metadata` takes 30 ms."""
    specs = filter(None, map(PathFinder.find_spec, _LIBRARIES))
    folders = {
        os.path.dirname(next(iter(each.submodule_search_locations or ()), each.origin or ""))
        for each in specs
    }
    names = (name for folder in folders for name in os.listdir(folder) if name.endswith("-info"))
    return sorted(name for name in names if name.lower().startswith(tuple(_LIBRARIES.values())))
