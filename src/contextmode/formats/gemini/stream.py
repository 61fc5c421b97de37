"""A reply that comes as whole responses, each with the next parts."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

from contextmode.formats.gemini import parts
from contextmode.formats.streams import Json, StreamedReply, as_object, objects
from contextmode.formats.usage import count_in

_COUNTS = (
    "promptTokenCount",
    "candidatesTokenCount",
    "thoughtsTokenCount",
    "cachedContentTokenCount",
    "toolUsePromptTokenCount",
)


class GeminiStream(StreamedReply):
    format = "gemini"

    def feed(self, event: Any) -> None:
        if hasattr(event, "candidates"):  # The SDK's other fields can hold the caller's own classes.
            event = {name: parts.get(event, name) for name in ("candidates", "modelVersion", "usageMetadata")}
        super().feed(event)

    def _read(self, event: Json) -> None:
        self._note(report_of(event))
        candidate = as_object(first_candidate(event))
        for part in objects(as_object(candidate.get("content")).get("parts")):
            self._parts[len(self._parts)] = part
        self.finished |= bool(parts.get(candidate, "finishReason") or is_blocked(event))

    def _messages(self, received: dict[int, Json], /) -> list[Json]:
        held = _whole_parts(received.values())
        said = any(not part.get("thought") and part.get("text") != "" for part in held)
        return [{"role": "model", "parts": held}] if said else []


def with_whole_replies(contents: list[Any]) -> list[Any]:
    """The SDKs' chats keep each chunk of a stream as a content. Apart, they would be quoted as fragments."""
    whole: list[Any] = []
    for is_chunk, group in groupby(contents, _may_be_chunk):
        run = list(group)
        held = _whole_parts(part for chunk in run for part in chunk["parts"]) if is_chunk and run[1:] else []
        whole += [{"role": "model", "parts": held}] if held else run
    return whole


def first_candidate(response: Any) -> Any:
    candidates = parts.get(response, "candidates")
    given = candidates if isinstance(candidates, list) else []
    return next((each for each in given if not parts.get(each, "index")), None)


def is_blocked(response: Json) -> bool:
    return bool(parts.get(parts.get(response, "promptFeedback"), "blockReason"))


def report_of(response: Any) -> Json:
    """Thoughts are billed as output. What the server's own tools read is billed, but is not our prompt."""
    given = parts.get(response, "usageMetadata")
    counts = {name: parts.get(given, name) for name in _COUNTS}
    prompt, said, thought, cached, looped = (count_in(counts, name) for name in _COUNTS)
    usage: Json = {"prompt_tokens": prompt + looped, "completion_tokens": said + thought}
    usage |= {"iterations": [{"type": "message", "prompt_tokens": prompt}]} if looped else {}
    usage |= {"prompt_tokens_details": {"cached_tokens": cached}} if cached else {}
    return {"model": parts.get(response, "modelVersion"), "usage": usage}


def _may_be_chunk(content: Any) -> bool:
    if not (isinstance(content, dict) and content.get("role") == "model" and len(content) == 2):
        return False
    return isinstance(held := content.get("parts"), list) and len(objects(held)) == len(held)


def _whole_parts(pieces: Iterable[Json]) -> list[Json]:
    held: list[Json] = []
    for kind, run in groupby(pieces, _kind_of_text):
        if kind is None:
            held += run
        elif text := "".join(part["text"] for part in run):
            held.append({"text": text} | ({"thought": True} if kind == "thought" else {}))
    return held


def _kind_of_text(part: Json) -> str | None:
    """None for a part that may not be joined to its neighbours, as one with a signature may not."""
    if not isinstance(part.get("text"), str) or part.keys() - {"text", "thought"}:
        return None
    return "thought" if part.get("thought") else "speech"
