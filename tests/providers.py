"""A strict provider: it refuses what any known provider would, in each of the three formats.

`check` tests a prompt against the official SDKs' types and the providers' rules of order. It shares
no code with the product.
"""

import json
from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from types import UnionType
from typing import Annotated, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import get_type_hints, is_typeddict

MARKS = ("cache_control", "prompt_cache_breakpoint")
THINKING = ("thinking", "redacted_thinking")
SETTINGS = (
    "configuration_update",
    "mcp_list_tools",
    "compaction",
    "reasoning_deadline",
    "current_time_reminder",
)
"""Responses items that are no part of a reply."""


class Refused(AssertionError):
    """What a provider would answer with a 400."""


def check(format, messages, *, system=None, tools=None, history=(), extra=(), cache_control=None):
    """Raise `Refused` unless a provider would take the prompt.

    Runs of roles that `history` has are allowed, and so are the unknown fields named in `extra`.
    `cache_control` is the request's top-level one.
    """
    require(messages, "no messages")
    for i, message in enumerate(messages):
        problem = mismatch(message, message_type(format), frozenset(extra))
        require(not problem, f"messages[{i}]{problem}")
    roles = [role_of(message) for message in messages]
    later = [m for m in messages[format != "anthropic" :] if role_of(m) == "system"]
    theirs = unmarked([m for m in history if role_of(m) == "system"])
    require(not history or all(m in theirs for m in unmarked(later)), "a system message that we added")
    spoken = [role for role in roles if role not in ("system", "setting")]
    given = [role for role in map(role_of, history) if role not in ("system", "setting")]
    summarised = any(block["type"] == "compaction" for block in blocks(messages[0]))
    require(spoken[:1] in (["user"], given[:1]) or summarised, "it does not open with a user message")
    made = runs(format, messages) - runs(format, history)
    require(not made, f"roles in an order that is refused: {sorted(made)}")
    {"chat": check_chat, "anthropic": check_anthropic, "responses": check_responses}[format](messages)
    require(marks([system, tools, messages]) + bool(cache_control) <= 4, "more than four cache marks")
    order = [*lives([tools, system, messages]), *lives({"cache_control": cache_control})]
    require(("5m", "1h") not in pairwise(order), "a long-lived cache mark after a short-lived one")
    if format == "anthropic" and history:
        check_signed(messages, history)


def require(condition, problem):
    if not condition:
        raise Refused(problem)


def blocks(message, key="content"):
    content = message.get(key) or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def role_of(message):
    if message.get("type") in SETTINGS:
        return "setting"
    if "role" not in message:
        return "tool" if message.get("type", "").endswith("_output") else "assistant"
    if any(block["type"] == "tool_result" for block in blocks(message)):
        return "tool"
    return {"developer": "system", "function": "tool"}.get(message["role"], message["role"])


def runs(format, messages):
    pairs = {
        (role_of(a), role_of(b))
        for a, b in pairwise(messages)
        if role_of(b) != "assistant" or format != "responses" or ("role" in a and "role" in b)
    }
    return pairs & {("user", "user"), ("assistant", "assistant"), ("tool", "user")}


def marks(value):
    if isinstance(value, list):
        return sum(map(marks, value))
    if isinstance(value, dict):
        own = bool(value.get("cache_control") or value.get("prompt_cache_breakpoint"))
        return own + marks(value.get("content") or value.get("output"))
    return 0


def lives(value):
    """How long each cache mark lives, in order."""
    if isinstance(value, list | tuple):
        return [life for item in value for life in lives(item)]
    if not isinstance(value, dict):
        return []
    own = [value["cache_control"].get("ttl", "5m")] if value.get("cache_control") else []
    return lives(value.get("content")) + own


def check_arguments(text):
    try:
        json.loads(text)
    except ValueError:
        raise Refused("arguments that are not JSON") from None


def check_chat(messages):
    waiting = Counter()
    for message in messages:
        require(all(block.get("text") != "" for block in blocks(message)), "an empty text block")
        if role_of(message) == "tool":
            answered = message.get("tool_call_id") or message["name"]
            require(waiting[answered], "a result without its call")
            waiting[answered] -= 1
            continue
        require(not waiting.total(), "a call without its result")
        for call in message.get("tool_calls") or []:
            check_arguments(call["function"]["arguments"] if "function" in call else "{}")
            waiting[call["id"]] += 1
        if legacy := message.get("function_call"):
            waiting[legacy["name"]] += 1
        require(message.get("tool_calls") != [], "an empty list of calls")
        require(blocks(message) or waiting.total() or message.get("refusal"), "an empty message")
    require(not waiting.total(), "a call without its result")


def check_anthropic(messages):
    check_system_places(messages)
    check_server_tools(messages)
    check_citations(messages)
    waiting, running = [], set()
    for message in messages:
        content = blocks(message)
        if message.get("output_config") and not content:
            continue
        require(content, "an empty message")
        nested = [inner for block in content if block["type"] == "tool_result" for inner in blocks(block)]
        for block in content + [b for b in nested if b.get("text") == ""]:
            require(block["type"] != "text" or block["text"].strip(), "a blank text block")
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        due = [id for id in answered if id not in running]
        require(sorted(due) == sorted(waiting), "results are not those of the calls just before")
        running |= {block["tool_use_id"] for block in content if block.get("status") == "running"}
        require(all(b["type"] == "tool_result" for b in content[: len(answered)]), "text before a result")
        require(content[-1]["type"] not in THINKING, "a message that ends on thinking")
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
    require(not waiting, "a call without its result")


def check_system_places(messages):
    """One with content follows the user's turn, and either ends the list or is followed by a reply."""
    for i, message in enumerate(messages):
        if message["role"] == "system" and blocks(message):
            before = [m["role"] for m in messages[:i] if m["role"] != "system"][-1:]
            after = [m["role"] for m in messages[i:] if m["role"] != "system"][:1]
            require(before == ["user"], "role 'system' must follow a 'user' message")
            require(after != ["user"], "role 'system' must precede an 'assistant' message or end the array")


def check_server_tools(messages):
    """A server tool's result needs its call, and so does a call that its code made."""
    running = set()
    for message in messages:
        require(not (running and role_of(message) == "user"), "a server tool's call without its result")
        for block in blocks(message):
            if caller := (block.get("caller") or {}).get("tool_id"):
                require(caller in running, "a call from code that is not running")
            if block["type"].endswith("_tool_use"):
                running.add(block["id"])
            elif block["type"].endswith("_tool_result"):
                require(block["tool_use_id"] in running, "a server tool's result without its call")
                running.remove(block["tool_use_id"])


def check_citations(messages):
    documents = []
    for block in (block for message in messages for block in blocks(message)):
        inner = blocks(block) if block["type"] == "tool_result" else [block]
        documents += [each for each in inner if each["type"] == "document"]
        for citation in block.get("citations") or [] if block["type"] == "text" else []:
            if (index := citation.get("document_index")) is not None:
                require(index < len(documents), "a citation of a document that is not there")
                require(documents[index].get("title") == citation["document_title"], "the wrong document")


def check_signed(messages, history):
    """A signed summary is as the provider wrote it, and is first if it came first."""
    sent, given = ([block for m in each for block in blocks(m)] for each in (messages, history))
    for block in sent:
        if block["type"] == "compaction" and block.get("signature"):
            require(block in given, "a compaction block that does not match its signature")
            require(block != given[0] or block == sent[0], "a compaction block that is not first")


def check_thinking(messages, history):
    """Claude before 5.5: thinking is never altered, and a tool loop keeps its opening and latest blocks."""
    written = [block for message in history for block in thinking(message)]
    require(all(block in written for m in messages for block in thinking(m)), "altered thinking")
    sent, whole = loop(messages), loop(history)
    if whole:
        require(thinking(sent[-1]) == thinking(whole[-1]), "the latest thinking changed")
        require(thinking(sent[0]) or not thinking(whole[0]), "the tool loop lost its opening thinking")


def thinking(message):
    return [block for block in blocks(message) if block["type"] in THINKING]


def loop(messages):
    """The replies since the last user message."""
    start = max(i for i, message in enumerate(messages) if role_of(message) == "user")
    return [message for message in messages[start:] if message["role"] == "assistant"]


def unmarked(messages):
    """Messages as Claude's cache and its thinking signatures see them."""
    return [
        (message["role"], [{k: v for k, v in b.items() if k not in MARKS} for b in blocks(message)])
        for message in messages
    ]


class Binding:
    """Claude from 5.5: a thinking block is good only behind the very prompt that it was written after."""

    def __init__(self):
        self.prompts = {}

    def wrote(self, reply, prompt):
        self.prompts |= {block.get("signature"): unmarked(prompt) for block in thinking(reply)}

    def check(self, messages):
        for i, message in enumerate(messages):
            for block in thinking(message):
                bound = self.prompts[block.get("signature")] == unmarked(messages[:i])
                require(bound, f"messages[{i}]: the block is bound to a different conversation")


def check_responses(items):
    waiting, begun, answering, held = Counter(), set(), False, False
    for item, following in pairwise([*items, None]):
        kind, call = item.get("type", "message"), item.get("call_id")
        if program := (item.get("caller") or {}).get("caller_id"):
            require(program in begun, "a call from a program that is not there")
        if request := item.get("approval_request_id"):
            require(request in begun, "an approval without its request")
        held |= kind == "item_reference"
        if role_of(item) == "tool":
            call = call or (item["id"] if kind == "local_shell_call_output" else None)
            require(waiting[call] or call in begun or held or not call, "an output without its call")
            waiting[call] = max(0, waiting[call] - 1)
            answering = bool(waiting.total())
            continue
        if role_of(item) == "setting":
            continue
        require(not answering, "a call without its output")
        require(role_of(item) == "assistant" or not waiting.total(), "a call without its output")
        if kind == "reasoning":
            require(following and role_of(following) == "assistant", "reasoning without its following item")
        elif kind == "message":
            require(blocks(item) and all(b.get("text") != "" for b in blocks(item)), "an empty message")
        elif kind in ("program", "mcp_approval_request") or item.get("async"):
            begun.add(call or item["id"])
        elif call:
            check_arguments(item["arguments"] if kind == "function_call" else "{}")
            waiting[call] += 1
    require(not waiting.total(), "a call without its output")


def check_reasoning(items, history):
    """Responses: an item that followed a reasoning item is refused without it."""
    leader = {b["id"]: a["id"] for a, b in pairwise(history) if a.get("type") == "reasoning" and "id" in b}
    for before, item in pairwise([{}, *items]):
        require(
            leader.get(item.get("id"), before.get("id")) == before.get("id"), "an item without its reasoning"
        )


@cache
def message_type(format):
    if format == "anthropic":
        from anthropic.types.beta import BetaMessageParam

        return BetaMessageParam
    from openai.types.beta.beta_response_input_item_param import BetaResponseInputItemParam
    from openai.types.chat import ChatCompletionMessageParam

    return ChatCompletionMessageParam if format == "chat" else BetaResponseInputItemParam


@cache
def fields_of(kind):
    hints = get_type_hints(kind, include_extras=True)
    return hints, [name for name, hint in hints.items() if get_origin(hint) is Required]


def mismatch(value, kind, extra):
    """Why a value is not of an SDK's type, or nothing. Pydantic would skip iterables and unknown keys."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (Required, NotRequired, Annotated):
        return mismatch(value, arguments[0], extra)
    if origin in (Union, UnionType):
        problems = []
        for option in arguments:
            if not (problem := mismatch(value, option, extra)):
                return ""
            problems.append(problem)
        return max(problems, key=lambda problem: (not problem.startswith((".type", ".role")), len(problem)))
    if origin is Literal:
        return "" if value in arguments else f" may not be {value!r:.40}"
    if is_typeddict(kind) and isinstance(value, dict):
        return fields_mismatch(value, kind, extra)
    if origin not in (None, dict) and issubclass(origin, Iterable) and isinstance(value, list):
        found = ((i, mismatch(item, arguments[0], extra)) for i, item in enumerate(value))
        return next((f"[{i}]{problem}" for i, problem in found if problem), "")
    expected = {float: int | float}.get(kind, dict if origin is dict else kind)
    fits = origin in (None, dict) and not is_typeddict(kind) and isinstance(value, expected)
    return "" if fits else f" may not be {type(value).__name__}"


def fields_mismatch(value, kind, extra):
    hints, required = fields_of(kind)
    for name in sorted(value, key=lambda name: name not in ("type", "role")):
        if name in hints and (problem := mismatch(value[name], hints[name], extra)):
            return f".{name}{problem}"
        if name not in hints and name not in extra:
            return f".{name} is not a field"
    return next((f".{name} is required" for name in required if name not in value), "")
