"""Gemini's parts. They have no `type`: a part is known by its one field of data.

The API takes each field's name in camelCase or snake_case, and a part keeps the spelling that it came in.
"""

import binascii
import re
from functools import lru_cache
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats import checks, content
from contextmode.formats.api import positive
from contextmode.formats.content import Reading
from contextmode.formats.fields import described
from contextmode.formats.streams import Json, as_object, json_in, objects
from contextmode.formats.view import Call, Edit, Result

CALL, RESPONSE = "functionCall", "functionResponse"
_MEDIA = ("inlineData", "fileData")
_SIGNATURE = "thoughtSignature"
_PAYLOADS = {CALL: "args", RESPONSE: "response"}
_HOLDERS = {CALL: "model", RESPONSE: "user"}
_IMAGE_TOKENS = 1120
_UNSEEN = ("partMetadata",)
"""The application's own notes, which the model is not shown."""


@lru_cache(maxsize=256)
def _snake(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def spelled(holder: Json, name: str) -> str:
    """A camelCase name as an object has it."""
    return _snake(name) if holder.get(name) is None and _snake(name) in holder else name


def get(holder: Any, name: str) -> Any:
    """A field in either spelling, of JSON or of an SDK's object."""
    if isinstance(holder, dict):
        return holder.get(spelled(holder, name))
    return getattr(holder, _snake(name), None)


def without(holder: Json, *names: str) -> Json:
    gone = {*names, *map(_snake, names)}
    return {key: value for key, value in holder.items() if key not in gone}


def listed(parts: Any) -> list[Any]:
    """Both the API and its SDK take one part in place of a list, and the SDK takes bare text."""
    given = parts if isinstance(parts, list) else [] if parts is None else [parts]
    return [{"text": part} if isinstance(part, str) else part for part in given]


def is_function(part: Json, kind: str) -> bool:
    return get(part, kind) is not None


def is_speech(part: Json) -> bool:
    return isinstance(part.get("text"), str) and not part.get("thought")


def is_signed(part: Json) -> bool:
    return bool(get(part, _SIGNATURE))


def check(part: Any, place: str, speaker: str) -> None:
    if not isinstance(part, dict):
        raise InvalidMessage(f"Its {place} must be an object, not {described(part)}.")
    if part.get("text") is not None:
        checks.need(part, "text", place)
    for kind, payload in _PAYLOADS.items():
        if (function := get(part, kind)) is None:
            continue
        if _HOLDERS[kind] != speaker:
            raise InvalidMessage(f"Its {place} is a {kind}, which only the {_HOLDERS[kind]} role may hold.")
        if not is_fragment(function):
            checks.need(function, "name", f"{place}.{kind}")
        if not isinstance(value := function.get(payload), dict | None):
            raise InvalidMessage(f"The {payload} of its {place} must be an object, not {described(value)}.")


def is_fragment(call: Any) -> bool:
    """Vertex AI can stream a call's arguments. Only the first piece has the name."""
    return isinstance(call, dict) and set(without(call, "partialArgs", "willContinue")) == set()


def read(part: Json, reading: Reading) -> str:
    """Take a part into a view, and return what it says.

    A call is paired by its name, in order: clients often leave out of a response the id that its call has.
    """
    said, known = "", [_SIGNATURE, *_UNSEEN]
    if signature := get(part, _SIGNATURE):
        reading.fields({"signature": signature}, ())
    if (call := get(part, CALL)) and not is_fragment(call):
        reading.calls.append(Call(call["name"], call["name"], content.compact(call.get("args") or {})))
        reading.fields(call, ("id", "name", "args"))
        known.append(CALL)
    elif (response := get(part, RESPONSE)) and not is_fragment(response):
        reading.results.append(Result(response["name"], _outcome(response)[1]))
        for attached in objects(response.get("parts")):
            _read_media(attached, reading)
        known.append(RESPONSE)
    elif is_speech(part):
        said = part["text"]
        known.append("text")
    elif _read_media(part, reading):
        known += _MEDIA
    reading.fields(without(part, *known), ("thought",))
    return said


def edited(part: Json, edit: Edit, media: bool) -> Json | None:
    """A call keeps its signature whatever is edited, since Gemini refuses one without."""
    if (call := get(part, CALL)) and not is_fragment(call):
        old = content.compact(call.get("args") or {})
        if (new := content.edited_arguments(old, edit)) == old:
            return part
        return part | {spelled(part, CALL): call | {"args": _object_in(new, "input")}}
    if response := get(part, RESPONSE):
        return part | {spelled(part, RESPONSE): _edited_response(response, edit, media)}
    if not isinstance(text := part.get("text"), str):
        return _edited_other(part, edit, media)
    if part.get("thought"):
        return part if content.is_kept(edit, text) else None
    new = edit("text", text) if text else text
    if new == text and (not is_signed(part) or content.is_kept(edit, get(part, _SIGNATURE))):
        return part
    return without(part, _SIGNATURE) | {"text": new} if new else None


def canonical(part: Any) -> Any:
    """Without its signature, which clients drop, and in one spelling of names and of base64."""
    if not isinstance(part, dict):
        return part
    said = {}
    for name, value in without(part, _SIGNATURE).items():
        if isinstance(value, dict):
            value = {_snake(key): item for key, item in value.items() if item not in (None, {}, [])}
            if isinstance(value.get("data"), str):
                value["data"] = _standard(value["data"])
        if value is not None and value is not False:
            said[_snake(name)] = value
    return said


def _outcome(response: Json) -> tuple[str | None, str]:
    """A response's text: the value of its only field, with that field's name, or else its JSON."""
    value = response.get("response") or {}
    if len(value) == 1 and "error" not in value:
        ((key, text),) = value.items()
        if isinstance(text, str):
            return key, text
    return None, content.compact(value)


def _edited_response(response: Json, edit: Edit, media: bool) -> Json:
    key, old = _outcome(response)
    new = edit("result", old)
    if response.get("parts") and not media:  # As text, no `$ref` in it points to what is gone.
        notes = [_note(attached) for attached in objects(response["parts"])]
        return without(response, "parts") | {"response": {"output": "\n".join([new, *notes])}}
    if new == old:
        return response
    if key is not None:
        return response | {"response": {key: new}}
    failed = (response.get("response") or {}).keys() == {"error"}
    return response | {"response": _object_in(new, "error" if failed else "output")}


def _edited_other(part: Json, edit: Edit, media: bool) -> Json | None:
    if not media and (_blob(part) or content.removes_all(edit)):
        return {"text": _note(part)}
    blob = as_object(get(part, "inlineData"))
    if (old := _text_file(blob)) is not None:
        if (new := edit("result", old)) == old:
            return part
        data = binascii.b2a_base64(new.encode(errors="replace"), newline=False).decode()
        return part | {spelled(part, "inlineData"): blob | {"data": data}}
    # What is signed may be masked, but not shortened.
    inner: Edit = (lambda _, text: edit("whole", text)) if is_signed(part) else edit
    changed: Json = content.edited_inside(part, inner)
    return changed


def _object_in(text: str, key: str) -> Json:
    value = json_in(text) if checks.is_json(text) else None
    return value if isinstance(value, dict) else {key: text}


def _blob(part: Json) -> Json:
    return as_object(get(part, "inlineData") or get(part, "fileData"))


def _media_kind(blob: Json) -> str:
    kind = str(get(blob, "mimeType")).partition("/")[0]
    return kind if kind in ("image", "audio", "video") else "file"


def _note(part: Json) -> str:
    kind = _media_kind(blob) if (blob := _blob(part)) else next(iter(without(part, _SIGNATURE)), "part")
    return f"[{kind[:40]} left out]"


def _read_media(part: Json, reading: Reading) -> bool:
    if not (blob := _blob(part)):
        return False
    if (text := _text_file(blob)) is not None:
        reading.opaque.append(text)
        return True
    block = {"type": _media_kind(blob), "format": str(get(blob, "mimeType")).partition("/")[2]}
    reading.content([block | {"data": _standard(blob["data"])} if type(blob.get("data")) is str else block])
    if _is_doubled(as_object(get(part, "mediaResolution"))):
        reading.media += reading.media[-1:]
    return True


def _is_doubled(resolution: Json) -> bool:
    """The highest resolution takes twice the tokens of the default."""
    is_highest = str(resolution.get("level")).upper().endswith("ULTRA_HIGH")
    return is_highest or (positive(get(resolution, "numTokens")) or 0) > _IMAGE_TOKENS


def _text_file(blob: Json) -> str | None:
    """The model reads a file of text as text."""
    if not (str(get(blob, "mimeType")).startswith("text/") and isinstance(blob.get("data"), str)):
        return None
    try:
        return binascii.a2b_base64(_standard(blob["data"]) + "==").decode(errors="replace")
    except ValueError:
        return None


def _standard(data: str) -> str:
    """Google's Python SDK writes URL-safe base64."""
    return data.replace("-", "+").replace("_", "/")
