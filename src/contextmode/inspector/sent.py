"""A prompt's messages as the page shows them, with each entry of a block tied to its source."""

import re
from collections.abc import Iterator
from typing import Any

from contextmode.compose.blocks import Line
from contextmode.compose.prompt import Prompt
from contextmode.compose.sections import SECTIONS
from contextmode.entries import text_of
from contextmode.formats.view import View
from contextmode.inspector.catalogues import Inspected
from contextmode.text.quoting import CLOSE, OPEN

Json = dict[str, Any]

_HEADINGS = "|".join({re.escape(section.heading) for section in SECTIONS.values()})
_OPENING = re.compile(rf"^{OPEN}\n(?=(?:{_HEADINGS})\n)", re.MULTILINE)
_ENTRY = re.compile(r"[^\n]*+\n(?: [^\n]*+\n)*+(?:(`{3,}+)\n.*?\n\1\n)?", re.DOTALL)
"""A line at the margin, its indented lines, and perhaps a fence."""
_FROM_APPLICATION = f"{SECTIONS['context'].heading}\n"


def sent(conversation: Inspected, prompt: Prompt) -> Iterator[Json]:
    """Each message has `parts`: its own text, and blocks as lists of entries."""
    trace, format = prompt.trace, conversation.format
    indexes = (index for index in range(trace.length + len(trace.inline)) if index not in trace.inline)
    positions: dict[int | None, int] = {index: position for position, index in enumerate(indexes)}
    sources = _Sources(conversation, prompt)
    apart = format.parse({"role": "system", "content": prompt.system}) if prompt.system else []
    for message, origin in zip([*apart, *prompt.messages], [None] * len(apart) + prompt.origins, strict=True):
        view = format.view(message)
        text = text_of(view) or "\n".join(view.opaque) * (view.role == "system")  # Tools may come so.
        parts = _parts(text, sources) if view.role in ("user", "tool") else [{"text": text}]
        yield described(conversation, view, positions.get(origin)) | {"parts": [*parts]}


def described(conversation: Inspected, view: View, position: int | None) -> Json:
    """What the transcript and the prompt both show of a message, beside its text."""
    is_silent = (view.opaque or view.sealed) and not text_of(view) and view.role != "system"
    return {
        "position": position,
        "role": view.role,
        "name": view.name or (_tools_answered(conversation, view, position) if position else None),
        "code": bool(view.calls or view.results),
        "media": [media.kind for media in view.media] + ["reasoning or provider data"] * bool(is_silent),
    }


def _tools_answered(conversation: Inspected, view: View, position: int) -> str | None:
    waiting, names = {result.call_id for result in view.results}, list[str]()
    for earlier in range(position - 1, max(-1, position - 100), -1):
        if not waiting:
            break
        calls = conversation.format.view(conversation.records[earlier].message or {}).calls
        names[:0] = [call.name for call in calls if call.id in waiting]
        waiting -= {call.id for call in calls}
    return ", ".join(dict.fromkeys(names)) or None


def _parts(text: str, sources: "_Sources") -> Iterator[Json]:
    done = 0
    while opening := _OPENING.search(text, done):
        entries, end = [], opening.end()
        while not text.startswith(CLOSE, end) and (entry := _ENTRY.match(text, end)):
            entries.append(entry[0])
            end = entry.end()
        if not text.startswith(CLOSE, end):
            break
        if before := text[done : opening.start()].strip("\n"):
            yield {"text": before}
        yield {"entries": [{"text": OPEN}, *sources.entries(entries), {"text": CLOSE}]}
        done = end + len(CLOSE)
    if rest := text[done:].lstrip("\n") if done else text:
        yield {"text": rest}


class _Sources:
    def __init__(self, conversation: Inspected, prompt: Prompt) -> None:
        self._conversation, self._trace = conversation, prompt.trace
        self._passages = sorted(line.passage for line in prompt.trace.lines if line.passage is not None)
        self._lines: dict[str, list[Line]] = {}
        """Texts can repeat, so each has its lines with the first one last."""
        for line in sorted(
            prompt.trace.lines, key=lambda line: (line.source or (), line.order), reverse=True
        ):
            self._lines.setdefault(line.text, []).append(line)

    def entries(self, texts: list[str]) -> Iterator[Json]:
        heading = ""
        for text in texts:
            entry: Json = {"text": text.removesuffix("\n")}
            if self._lines.get(text):
                line = self._lines[text].pop()
                entry |= {"part": line.part, **self._source(line)}
            elif text.startswith("# "):
                heading = text
            elif heading == _FROM_APPLICATION:  # The trace has no lines for a block at the end of a result.
                entry |= {"part": "context", "application": True}
            yield entry

    def _source(self, line: Line) -> Json:
        if line.passage is not None:
            return {"document": self._passages.index(line.passage)}
        if session := line.source.session if line.source else line.session:
            name = self._conversation.others.get(session, "")
            if name is None:
                return {"application": True, "in_memory": True}
            place = {"position": line.source.position} if line.source else {}
            return {"elsewhere": {"session": name, **place}} if name else {}
        if line.position is not None and line.position >= 0:
            is_users = bool(line.source) and self._trace.entries[line.position].view.role == "user"
            return {"source": [line.position, line.position], "users": is_users}
        if line.part == "summary":
            return {"source": [0, self._trace.summarised - 1]}
        return {"application": line.part in ("task", "facts", "context")}
