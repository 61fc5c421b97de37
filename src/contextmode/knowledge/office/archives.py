"""Word and Excel files are zip archives. One is checked here before a library unpacks it."""

import io
import zipfile

from contextmode.errors import ContextModeError

_MOST_BYTES, _MOST_PARTS = 300_000_000, 10_000
_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_PIECE = 2**20


def encrypted() -> ContextModeError:
    return ContextModeError("It is encrypted. Save a copy without the password.")


def is_compound_file(data: bytes) -> bool:
    """The container of Office before 2007, which later versions still use for an encrypted file."""
    if data.startswith(_COMPOUND_FILE) and _ENCRYPTED in data:
        raise encrypted()
    return data.startswith(_COMPOUND_FILE)


def checked_archive(data: bytes, most_markup: int) -> zipfile.ZipFile:
    """Refuse one that unpacks to too much: in all, or in XML, which takes many times its size to parse."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    parts = archive.infolist()
    if len(parts) > _MOST_PARTS:
        raise ContextModeError(f"It has {len(parts):,} parts, and the limit is {_MOST_PARTS:,}. Split it.")
    markup = [part for part in parts if part.filename.lower().endswith((".xml", ".rels"))]
    for some, limit in ((markup, most_markup), (parts, _MOST_BYTES)):
        if (size := sum(part.file_size for part in some)) > limit:
            raise ContextModeError(
                f"It unpacks to {size // 10**6:,} MB, and the limit is {limit // 10**6} MB. Split it."
            )
    for part in parts:
        if part.flag_bits & 1:
            raise encrypted()
        if part.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile("Office does not pack files this way")
        # A part longer than it claims fails its checksum here. Read at once, it would fill the memory.
        with archive.open(part) as stream:
            while stream.read(_PIECE):
                pass
    return archive
