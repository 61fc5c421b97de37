"""Agents that write their calls in a reply's text, and get the output back as a user message."""

import json
import re
from typing import NamedTuple

from contextmode.formats.view import Call
from contextmode.text import cues
from contextmode.workspace.patches import patched
from contextmode.workspace.wrapping import LABEL

_TAIL = 200_000
_FENCE = re.compile(r"^```([\w-]*)[ \t]*$", re.MULTILINE)
_LAST_TAG = re.compile(r"</([A-Za-z][\w:-]{0,40})>\s*\Z")
_FIELD = re.compile(r"""<(?:parameter(?:=| name=")([\w-]{1,40})"?|([\w-]{1,40}))>""")
_REACT = re.compile(r"^Action(?: \d+)?: *([^\n]+)(?:\nAction Input: *(.*))?\Z", re.MULTILINE | re.DOTALL)
_SHELL = re.compile(r"|(?:ba|z)?sh|shell|console|.*(?:bash|command|cmd).*")
_PROSE_TAGS = ("think", "thinking", "answer", "html", "div", "p", "svg", "details", "summary")
_FRAME = re.compile(
    r"\s*(?:<[\w-]{0,20}(?:returncode|exit_?code|output|stdout|observation|result|response)s?[ >]"
    rf"|{LABEL}"
    r"|(?i:exit ?code|return ?code): -?\d+|\{\s*\"(?:returncode|exit_code|stdout)\")"
)
_FROM_USER = re.compile(r"^<(?:task|feedback|answer|user_message)>", re.MULTILINE)
_CLOSING_TAG = re.compile(r"^ ?</\w+>$", re.MULTILINE)
_RAN = re.compile(r"I ran this command:\s+(.{1,2000})\s+And got this output:\n+")
_ESTABLISHED = 2


class Run(NamedTuple):
    """What the replies to an agent's latest calls have looked like."""

    framed: bool = False
    """Whether output has come in a wrapping that no person types."""
    bare: int = 0
    """How many replies in a row have been bare output, or have opened alike."""
    opening: str = ""
    applies: bool = False
    """Whether a program applies the edits in a chat's replies, and reports on them as the user."""


def call_and_output(reply: str, message: str) -> tuple[Call, str]:
    """For a user message that is output."""
    if ran := _RAN.match(message):
        return _call("shell", ran[1]), message[ran.end() :]
    if _reports_on_edits(reply, message):
        return Call("", "edit", json.dumps({"patch": reply}, ensure_ascii=False)), message
    return written_call(reply) or Call("", "output", "{}"), message


def written_call(text: str) -> Call | None:
    """The call on which a reply ends, or the only command that it holds."""
    text = text[-_TAIL:].rstrip()
    if (closing := _LAST_TAG.search(text[-60:])) and closing[1] not in _PROSE_TAGS:
        start = text.rfind(f"<{closing[1]}")
        head, _, body = text[start : text.rindex("</")].partition(">")
        if start >= 0:
            name = re.search(r"""(?:=|name=")"?([\w.-]+)""", head)
            return _call(name[1] if name else closing[1], body)
    if len(marks := [*_FENCE.finditer(text)]) > 1:
        # Only a lone command may be followed by words. What it writes may hold fences of its own.
        named = [mark for mark in marks[:-1] if mark[1]]
        first = next((mark for mark in reversed(named) if _SHELL.fullmatch(mark[1])), marks[-2])
        is_shell = _SHELL.fullmatch(first[1])
        if marks[-1].end() == len(text) or (is_shell and len(marks) == 2):
            return _call("shell" if is_shell else first[1], text[first.end() + 1 : marks[-1].start()])
    if action := _REACT.search(text[-4000:]):
        return _call(action[1].strip()[:80], action[2] or "")
    return None


def after_reply(run: Run, reply: str, message: str) -> tuple[Run, bool]:
    """The run after a user message that follows a reply, and whether that message is output.

    A person may paste a command's output too, so bare output counts only once it has become the rule,
    and in reply to words that were not meant for a person.
    """
    if _reports_on_edits(reply, message):
        return Run(applies=True), True
    if run.applies:
        return run, bool(_RAN.match(message))
    is_framed = bool(_FRAME.match(message[:400]))
    if not (is_framed or run.framed or "```" in reply or "</" in reply[-60:] or "Action" in reply[-4000:]):
        return Run(), False
    if _FROM_USER.search(message[:400]):
        return run, False
    # The program's own complaints, as of a timeout or a malformed call, are prose with tags in it.
    is_framed = is_framed or (run.framed and "```" in reply and bool(_CLOSING_TAG.search(message[:2000])))
    if written_call(reply) is None:
        return Run(run.framed), is_framed and run.framed
    if is_framed:
        return Run(framed=True), True
    if run.framed:
        return run, not _is_prose(message)
    if cues.found("work", "addressing", reply.partition("```")[0][-2000:]) and run.bare <= _ESTABLISHED:
        return Run(), False
    opening = re.sub(r"\d+", "0", message[:200].partition("\n")[0].partition(":")[0])
    repeats = bool(opening) and opening == run.opening and len(opening) < len(message) - 2
    if run.bare > _ESTABLISHED or repeats or not _is_prose(message):
        return Run(False, run.bare + 1, opening), run.bare >= _ESTABLISHED
    return Run(opening=opening), False


def _reports_on_edits(reply: str, message: str) -> bool:
    return "```" in reply and cues.found("work", "edit_report", message[:200]) and bool(patched(reply))


def _is_prose(text: str) -> bool:
    """Whether it opens on a sentence, or is a short answer."""
    line = text.strip()[:300].partition("\n")[0]
    if re.search(r"[\u4e00-\u9fff]", line) or re.fullmatch(r"[A-Za-z ,.!?']{1,40}", text):
        return True
    parts = line.split()
    plain = sum(bool(re.fullmatch(r"[^\W\d_][^\W\d_A-Z']*(?:'\w+)?[,.!?:]?|[A-Z]+", part)) for part in parts)
    return len(parts) >= 3 and plain >= 0.7 * len(parts) and not line.startswith("Traceback")


def _call(name: str, body: str) -> Call:
    """The body is JSON, a tag for each argument, or else one command."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        value = _fields(body) or {"command" if _SHELL.fullmatch(name) else "input": body.strip("\n")}
    if not isinstance(value, dict):
        value = {"input": body}
    inner = next((each for each in value.values() if isinstance(each, dict)), None)
    if inner is not None and isinstance(named := value.get("name") or value.get("tool"), str):
        name, value = named, inner
    return Call("", name, json.dumps(value, ensure_ascii=False))


def _fields(body: str, *, depth: int = 2) -> dict[str, str]:
    fields: dict[str, str] = {}
    place = 0
    while body.lstrip().startswith("<") and (tag := _FIELD.search(body, place)):
        end = body.find(f"</{tag[2] or 'parameter'}>", tag.end())
        if end < 0:
            break
        fields[tag[1] or tag[2]], place = body[tag.end() : end].removeprefix("\n"), end
    if len(fields) == 1 and body.count("<path>") == 1 and "path" not in fields and depth:
        return _fields(*fields.values(), depth=depth - 1) or fields  # As in `<args><file><path>`.
    return fields
