"""Images, audio and files: what their headers say, and what they cost. Payloads are never tokenised."""

import binascii
import io
import re
from math import ceil
from typing import Any

from contextmode.formats.view import Media
from contextmode.text.model_names import bare_name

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
_OLDER_CLAUDE = re.compile(r"claude-(?:[23]|[a-z]+-4(?![-.][7-9](?!\d)))")
_BYTES_A_TOKEN = {"wav": 500, "audio": 125, "video": 125, "file": 16}
_LEAST, _UNSEEN = 100, 3000


def kind_of(block: dict[str, Any]) -> str | None:
    """Which kind of media a content block of any format holds. A document of plain text is none."""
    kind = _KINDS.get(block["type"])
    return None if kind is None or _fields(block)["type"] in ("text", "content") else kind


def media_in(block: dict[str, Any]) -> Media | None:
    if (kind := kind_of(block)) is None:
        return None
    fields, payload = _fields(block), payload_of(block)
    size = len(payload) * 3 // 4
    if kind != "image":
        return Media(kind, detail="wav" if fields.get("format") == "wav" else None, size=size)
    width, height = _pixels(payload)
    return Media(kind, width, height, "low" if fields.get("detail") == "low" else None, size)


def media_tokens(media: Media, model: str | None) -> int:
    if media.kind == "image":
        return _image_tokens(media, bare_name(model))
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


def _pixels(payload: str) -> tuple[int, int] | tuple[None, None]:
    import imagesize

    start = "".join(payload[:_HEADER].split())
    try:
        header = binascii.a2b_base64(start[: len(start) // 4 * 4])
    except ValueError:
        header = b""
    width, height = imagesize.get(io.BytesIO(header), exif_rotation=False)
    return (width, height) if width > 0 and height > 0 else (None, None)


def _image_tokens(image: Media, model: str) -> int:
    known = (image.width, image.height) if image.width and image.height else None
    if model.startswith("claude"):
        return min(_patches(known or _PHOTO, 28), 1568 if _OLDER_CLAUDE.match(model) else 4784)
    if model.startswith("gemini"):
        return 1120
    if _PATCHED.match(model):
        patches = min(_patches(known or _PHOTO, 32), 256 if image.detail == "low" else 12_000)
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
