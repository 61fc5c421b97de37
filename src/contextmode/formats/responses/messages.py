"""OpenAI Responses. A reply is several items: reasoning, messages and calls.

Items that the server runs or keeps for itself, such as a web search, read as silent pieces of the
reply around them: they are counted and passed through. `items` says which of them outlast a cut.
"""

from collections.abc import Sequence
from typing import Any

from contextmode.errors import InvalidMessage
from contextmode.formats import checks, content, marks
from contextmode.formats.api import Api
from contextmode.formats.content import Block, Reading
from contextmode.formats.format import Format
from contextmode.formats.responses.api import ResponsesApi
from contextmode.formats.responses.items import ties
from contextmode.formats.size import without_deferred
from contextmode.formats.streams import as_object, objects
from contextmode.formats.view import ROLES, Call, Edit, Result, View
from contextmode.policy import Policy
from contextmode.records import Message

_CALLS = (
    "function_call",
    "custom_tool_call",
    "computer_call",
    "shell_call",
    "local_shell_call",
    "apply_patch_call",
)
_OUTPUTS = tuple(f"{kind}_output" for kind in _CALLS)
_OWN_BLOCKS = ("input_text", "output_text", "input_image", "input_file")
_ITEM_ENDINGS = ("_call", "_output", "reasoning", "item_reference")
_FRAME = frozenset({"type", "id", "call_id", "status", "phase", "role"})
_OUTPUT_ONLY = ("created_by", "parsed", "parsed_arguments")
_NULLABLE = ("result", "outputs", "code")
"""Required even when null. The API refuses most other nulls that its SDK writes."""
_BLANK_SCREEN = {
    "type": "computer_screenshot",
    "image_url": "data:image/png;base64,"
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGP4DwABAQEAsTj2FAAAAABJRU5ErkJggg==",
}
"""One white pixel: a computer call takes nothing but an image for an answer."""


class Responses(Format):
    name, title = "responses", "OpenAI Responses"
    api: Api = ResponsesApi()
    system_apart, system_inline = True, True

    def owns(self, message: Message) -> bool:
        if message.get("type") == "additional_tools":
            return True
        if "role" in message:
            return not checks.block_types(message).isdisjoint(_OWN_BLOCKS)
        return str(message.get("type")).endswith(_ITEM_ENDINGS) or isinstance(message.get("output"), list)

    def parse(self, raw: Any) -> list[Message]:
        value = checks.copied(raw, self.name)
        if "type" in value or "role" in value or not isinstance(value.get("output"), list):
            return [_checked(value)]
        return [_checked(checks.copied(item, self.name)) for item in value["output"]]

    def view(self, message: Message) -> View:
        kind, reading = _kind(message), Reading()
        if kind == "message":
            text = reading.content(message.get("content"))
            reading.fields(message, _FRAME | {"content"})
            return reading.view(ROLES[message["role"]], text, flawed=self.mended(message) is not message)
        if kind in _CALLS:
            reading.calls.append(_call(message, reading))
            later = (message["call_id"],) if message.get("async") else ()
            flawed = self.mended(message) is not message
            return reading.view(
                "assistant", flawed=flawed, gives=later, unpaired=bool(later), **_caller(message)
            )
        if kind in _OUTPUTS:
            reading.results.append(
                Result(_call_id(message) or "", _output(message, reading), _failed(message))
            )
            reading.fields(message, _FRAME | {"output"})
            return reading.view("tool", unpaired=not _call_id(message), **_caller(message))
        if message.get("role") in ("system", "developer"):  # Such as `additional_tools`.
            reading.fields(message | {"tools": without_deferred(objects(message.get("tools")))}, _FRAME)
            return reading.view("system")
        if kind == "image_generation_call" and isinstance(message.get("result"), str):
            reading.content([{"type": "image", "data": message["result"]}])
        reading.fields(message, (_FRAME | {"result"}) if reading.media else _FRAME)
        return reading.view("assistant", **ties(message, kind))

    def canonical(self, message: Message) -> Any:
        unsaid = ("id", "type") if _kind(message) == "message" else ("id",) if "call_id" in message else ()
        return content.canonical({key: value for key, value in message.items() if key not in unsaid})

    def continues(self, previous: View, view: View) -> bool:
        return not (previous.text and view.text)

    def user(self, text: str) -> Message:
        return {"role": "user", "content": text}

    def prefixed(self, message: Message, text: str) -> Message:
        return content.prefixed(message, text, "input_text")

    def joined(self, messages: Sequence[Message]) -> Message:
        return content.joined(messages, _text_type(messages[0]))

    def edited(self, message: Message, edit: Edit, *, media: bool = True) -> Message:
        return content.same_or(message, message | _changes(message, edit, media))

    def mended(self, message: Message) -> Message | None:
        kind = _kind(message)
        if kind == "function_call":
            return content.same_or(
                message, message | {"arguments": checks.valid_arguments(message["arguments"])}
            )
        if kind != "message":
            return message
        said = content.without_empty(message.get("content"))
        return content.same_or(message, message | {"content": said}) if said else None

    def with_results(self, message: Message, keep: Sequence[bool]) -> Message | None:
        return message if all(keep) else None

    def result(self, caller: Message, call: Call, text: str) -> Message:
        failure = {"stdout": "", "stderr": text, "outcome": {"type": "exit", "exit_code": 1}}
        particular: dict[str, Block] = {
            "computer_call": {"output": dict(_BLANK_SCREEN)},
            "shell_call": {"output": [failure]},
            "local_shell_call": {"id": call.id},
            "apply_patch_call": {"status": "failed"},
        }
        kind = caller["type"]
        return {"type": f"{kind}_output", "call_id": call.id, "output": text} | particular.get(kind, {})

    def without_calls(self, reply: Sequence[Message], note: str) -> Message:
        texts = [self.view(item).text for item in reply]  # No id: one would ask for its reasoning item.
        return {"role": "assistant", "content": "\n\n".join(filter(None, [*texts, note]))}

    def finished(
        self, messages: list[Message], *, fresh: int, stable: int, policy: Policy, marked: int = 0
    ) -> list[Message]:
        return (
            marks.with_breakpoint(messages, stable, policy.model, _on_input)
            if policy.cache_marks
            else messages
        )


def _kind(item: Message) -> str:
    return item.get("type") or ("item_reference" if item.keys() - {"type"} == {"id"} else "message")


def _text_type(message: Message) -> str:
    return "output_text" if message.get("role") == "assistant" else "input_text"


def _call_id(item: Message) -> Any:
    return item.get("call_id") or (item.get("id") if item["type"] == "local_shell_call_output" else None)


def _caller(item: Message) -> dict[str, Any]:
    """A call that a program made stays with the program, and its result is data, to be read whole."""
    program = as_object(item.get("caller")).get("caller_id")
    return {"needs": (program,), "whole": True} if isinstance(program, str) else {}


def _checked(raw: Message) -> Message:
    item = {k: v for k, v in raw.items() if (v is not None or k in _NULLABLE) and k not in _OUTPUT_ONLY}
    if "type" in item:
        checks.need(item, "type", "item")
    kind = _kind(item)
    if kind == "message":
        checks.check_role(item, ROLES)
        checks.check_content(item, text_type=_text_type(item))
        for block in item["content"] if isinstance(item.get("content"), list) else ():
            for key in [key for key, value in block.items() if value is None or key in _OUTPUT_ONLY]:
                del block[key]
        return item
    is_unasked = kind == "function_call_output" and "call_id" not in item  # The API allows this one.
    if (kind in _CALLS or kind in _OUTPUTS) and not is_unasked:
        checks.need(item, "id" if kind == "local_shell_call_output" and "id" in item else "call_id", kind)
    if kind == "function_call":
        checks.need(item, "name", kind)
        checks.check_arguments(item)
    elif kind == "custom_tool_call":
        checks.need(item, "name", kind)
        checks.need(item, "input", kind)
    elif kind in _OUTPUTS:
        _check_output(item)
    return item


def _check_output(item: Message) -> None:
    kind = item["type"]
    if kind == "computer_call_output":
        checks.need(item.get("output"), "type", "output")
    elif kind == "shell_call_output":
        if not isinstance(item.get("output"), list):
            raise InvalidMessage("Its output must be a list of objects with stdout and stderr.")
        for i, run in enumerate(item["output"]):
            checks.need(run, "stdout", f"output[{i}]")
            checks.need(run, "stderr", f"output[{i}]")
    else:
        checks.check_content(item, "output", "input_text")
        if kind != "apply_patch_call_output":
            item.setdefault("output", "")


def _call(item: Message, reading: Reading) -> Call:
    kind = item["type"]
    if kind not in ("function_call", "custom_tool_call"):
        action = {
            key: value for key, value in item.items() if value and key not in _FRAME | content.UNCOUNTED
        }
        if kind == "apply_patch_call":
            action = content.edited_inside(action, reading.set_aside)
        return Call(item["call_id"], kind.removesuffix("_call"), content.compact(action))
    reading.fields(item, _FRAME | {"name", "arguments", "input", "caller"})
    arguments = item["arguments"] if kind == "function_call" else content.compact({"input": item["input"]})
    return Call(item["call_id"], item["name"], arguments)


def _failed(item: Message) -> bool:
    runs = item["output"] if item["type"] == "shell_call_output" else []
    outcomes = objects([run.get("outcome") for run in runs])
    return item.get("status") == "failed" or any(each.get("exit_code") != 0 for each in outcomes)


def _output(item: Message, reading: Reading) -> str:
    output = item.get("output")
    if item["type"] != "shell_call_output":
        return reading.content([output] if isinstance(output, dict) else output)
    for run in item["output"]:
        reading.fields(run, ("stdout", "stderr"))
    return "\n".join(text for run in item["output"] for text in (run["stdout"], run["stderr"]) if text)


def _changes(item: Message, edit: Edit, media: bool) -> Block:
    kind = _kind(item)
    if kind == "message" and item.get("content"):
        return {"content": content.edited_text(item["content"], edit, media, _text_type(item))}
    if kind == "function_call":
        return {"arguments": content.edited_arguments(item["arguments"], edit)}
    if kind == "custom_tool_call":
        return {"input": content.edited_input(item["input"], edit)}
    if kind == "reasoning":  # The item must stay with its reply. Its readable parts are not needed.
        return {
            key: []
            for key in ("summary", "content")
            if item.get(key) and not content.is_kept(edit, item[key])
        }
    if kind == "computer_call_output":
        return {} if media else {"output": dict(_BLANK_SCREEN)}
    if kind in _OUTPUTS and kind != "shell_call_output" and item.get("output"):
        return {"output": content.edited_result(item["output"], edit, media, "input_text")}
    if "tools" in item:  # Schemas are the application's, and their keys only look like prose.
        return {}
    changes: Block = content.edited_inside(item, edit)
    return changes


def _on_input(item: Message, mark: Block) -> Message | None:
    """Only input blocks take a breakpoint, so it cannot follow the assistant's words."""
    if _kind(item) in ("function_call_output", "custom_tool_call_output"):
        return marks.on_content(item, mark, "output", "input_text")
    is_input = _kind(item) == "message" and item["role"] != "assistant"
    return marks.on_content(item, mark, "content", "input_text") if is_input else None
