"""Images, audio and files: what their headers say, and what they cost. Payloads are never tokenised."""

import binascii
import io
import re
from dataclasses import dataclass
from hashlib import sha256
from math import ceil
from typing import Any

from contextmode.formats.pdf import Extent, extent_of
from contextmode.formats.view import Media
from contextmode.text.model_names import OLDER_CLAUDE, bare_name

_KINDS = {
    **dict.fromkeys(("image", "image_url", "input_image", "computer_screenshot"), "image"),
    **dict.fromkeys(("audio", "audio_url", "input_audio"), "audio"),
    **dict.fromkeys(("video", "video_url", "input_video"), "video"),
    **dict.fromkeys(("file", "input_file", "document"), "file"),
}
_HEADER = 400_000
"""Base64 characters read for a size. A photo's thumbnail and colour profile come before it."""
_PHOTO = (4032, 3024)
_LONG_PHOTO = (2048, 768)
_PATCHED = re.compile(r"gpt-4\.1-(?:mini|nano)|gpt-(?!35)(?:[5-9]|\d\d)|o4")
_BYTES_A_TOKEN = {"wav": 500, "audio": 125, "video": 125, "file": 16}
_LEAST, _UNSEEN = 100, 3000
_MOST_PATCHES = {"low": 256, "high": 2500, None: 12_000}
_PAGE, _GEMINI_PAGE = 1600, 560
"""The picture of a page, which providers send beside its text."""
_TEXT_BYTES_A_TOKEN = 3
_MOST_FILES = 1000
_extents: dict[bytes, Extent | None] = {}
"""By the file's digest. A message is viewed many times, and a PDF is slow to read."""


@dataclass(frozen=True, slots=True)
class Document(Media):
    """A PDF, or a file of plain text, which has no pages."""

    pages: int = 0
    text_bytes: int = 0


def kind_of(block: dict[str, Any]) -> str | None:
    """Which kind of media a content block of any format holds. A document of plain text is none."""
    kind = _KINDS.get(block["type"])
    return None if kind is None or _fields(block)["type"] in ("text", "content") else kind


def media_in(block: dict[str, Any]) -> Media | None:
    if (kind := kind_of(block)) is None:
        return None
    fields, payload = _fields(block), payload_of(block)
    size = len(payload) * 3 // 4
    if kind == "file" and (extent := _extent(payload)):
        return Document(kind, size=size, pages=extent.pages, text_bytes=extent.text_bytes)
    if kind != "image":
        is_wav = fields.get("format") == "wav" or (kind == "audio" and payload.startswith("UklGR"))  # RIFF
        return Media(kind, detail="wav" if is_wav else None, size=size)
    width, height = _pixels(payload)
    return Media(kind, width, height, detail_of(block), size)


def detail_of(block: dict[str, Any]) -> str | None:
    """The resolution that an image is asked to be read at, if it is less than the original."""
    detail = _fields(block).get("detail")
    return str(detail) if detail in ("low", "high") else None


def media_tokens(media: Media, model: str | None) -> int:
    if media.kind == "image":
        return _image_tokens(media, bare_name(model))
    if isinstance(media, Document):
        page = _GEMINI_PAGE if bare_name(model).startswith("gemini") else _PAGE
        return media.pages * page + ceil(media.text_bytes / _TEXT_BYTES_A_TOKEN)
    if not media.size:
        return _UNSEEN
    least = _UNSEEN // 2 if media.kind == "file" else _LEAST
    return max(least, media.size // _BYTES_A_TOKEN[media.detail or media.kind])


def payload_of(block: dict[str, Any]) -> str:
    """The base64 text, or nothing for a link or a file id."""
    fields = _fields(block)
    for key in ("data", "file_data", "base64", "url", "image_url"):
        if isinstance(value := fields.get(key), str):
            if value.startswith("data:"):
                return value.partition(",")[2]
            if not key.endswith("url"):
                return value
    return ""


def _fields(block: dict[str, Any]) -> dict[str, Any]:
    inner = block.get("source") or block.get(block["type"])
    return block | (inner if isinstance(inner, dict) else {"url": inner or block.get("url")})


def _decoded(payload: str) -> bytes:
    """Of base64 that may be wrapped in lines, or cut short."""
    text = "".join(payload.split())
    try:
        return binascii.a2b_base64(text[: len(text) // 4 * 4])
    except ValueError:
        return b""


def _extent(payload: str) -> Extent | None:
    start = _decoded(payload[:2048])
    if b"%PDF-" not in start:
        # The cut may fall inside a character.
        is_text = start and b"\0" not in start and "\ufffd" not in start.decode(errors="replace")[:-1]
        return Extent(0, len(payload) * 3 // 4) if is_text else None
    digest = sha256(payload.encode(errors="replace")).digest()
    try:
        return _extents[digest]
    except KeyError:
        if len(_extents) >= _MOST_FILES:
            _extents.clear()
        extent = _extents[digest] = extent_of(_decoded(payload))
        return extent


def _pixels(payload: str) -> tuple[int, int] | tuple[None, None]:
    import imagesize

    width, height = imagesize.get(io.BytesIO(_decoded(payload[:_HEADER])), exif_rotation=False)
    return (width, height) if width > 0 and height > 0 else (None, None)


def _image_tokens(image: Media, model: str) -> int:
    known = (image.width, image.height) if image.width and image.height else None
    if model.startswith("claude"):
        return min(_patches(known or _PHOTO, 28), 1568 if OLDER_CLAUDE.match(model) else 4784)
    if model.startswith("gemini"):
        return 1120
    if _PATCHED.match(model):
        patches = min(_patches(known or _PHOTO, 32), _MOST_PATCHES[image.detail])
        return ceil(patches * 1.2)
    tiled = 85 if image.detail == "low" else _tiled(*known or _LONG_PHOTO)
    if image.detail == "low" or model.startswith(("gpt-4", "chatgpt", "o1", "o3")):
        return tiled
    return max(tiled, min(_patches(known or _PHOTO, 28), 1568))  # An unknown model: the larger of two rules.


def _patches(size: tuple[int, int], side: int) -> int:
    return ceil(size[0] / side) * ceil(size[1] / side)


def _tiled(width: int, height: int) -> int:
    scale = min(1, 2048 / max(width, height), 768 / min(width, height))
    return 85 + 170 * _patches((max(1, round(width * scale)), max(1, round(height * scale))), 512)
