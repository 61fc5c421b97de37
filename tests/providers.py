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

THINKING = ("thinking", "redacted_thinking")


class Refused(AssertionError):
    """What a provider would answer with a 400."""


def check(format, messages, *, system=None, tools=None, history=(), extra=()):
    """Raise `Refused` unless a provider would take the prompt.

    Runs of roles that `history` has are allowed, and so are the unknown fields named in `extra`.
    """
    require(messages, "no messages")
    for i, message in enumerate(messages):
        problem = mismatch(message, message_type(format), frozenset(extra))
        require(not problem, f"messages[{i}]{problem}")
    roles = [role_of(message) for message in messages]
    require("system" not in roles[format != "anthropic" :], "a system message that is not first")
    spoken = [role for role in roles if role != "system"]
    given = [role for role in map(role_of, history) if role != "system"]
    require(spoken[:1] in (["user"], given[:1]), "it does not open with a user message")
    made = runs(format, messages) - runs(format, history)
    require(not made, f"roles in an order that is refused: {sorted(made)}")
    {"chat": check_chat, "anthropic": check_anthropic, "responses": check_responses}[format](messages)
    require(marks([system, tools, messages]) <= 4, "more than four cache marks")


def require(condition, problem):
    if not condition:
        raise Refused(problem)


def blocks(message, key="content"):
    content = message.get(key) or []
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def role_of(message):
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
    waiting = []
    for message in messages:
        content = blocks(message)
        require(content, "an empty message")
        nested = [inner for block in content if block["type"] == "tool_result" for inner in blocks(block)]
        for block in content + [b for b in nested if b.get("text") == ""]:
            require(block["type"] != "text" or block["text"].strip(), "a blank text block")
        answered = [block["tool_use_id"] for block in content if block["type"] == "tool_result"]
        require(sorted(answered) == sorted(waiting), "results are not those of the calls just before")
        require(all(b["type"] == "tool_result" for b in content[: len(answered)]), "text before a result")
        require(content[-1]["type"] not in THINKING, "a message that ends on thinking")
        waiting = [block["id"] for block in content if block["type"] == "tool_use"]
    require(not waiting, "a call without its result")
    lives = [
        b["cache_control"].get("ttl", "5m") for m in messages for b in blocks(m) if b.get("cache_control")
    ]
    require(("5m", "1h") not in pairwise(lives), "a long-lived cache mark after a short-lived one")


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
        (message["role"], [{k: v for k, v in b.items() if k != "cache_control"} for b in blocks(message)])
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
    waiting, answering = Counter(), False
    for item, following in pairwise([*items, None]):
        kind = item.get("type", "message")
        if role_of(item) == "tool":
            require(waiting[item["call_id"]], "an output without its call")
            waiting[item["call_id"]] -= 1
            answering = bool(waiting.total())
            continue
        require(not answering, "a call without its output")
        require(role_of(item) == "assistant" or not waiting.total(), "a call without its output")
        if kind == "reasoning":
            require(following and role_of(following) == "assistant", "reasoning without its following item")
        elif kind == "message":
            require(blocks(item) and all(b.get("text") != "" for b in blocks(item)), "an empty message")
        elif "call_id" in item:
            check_arguments(item["arguments"] if kind == "function_call" else "{}")
            waiting[item["call_id"]] += 1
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
        from anthropic.types import MessageParam

        return MessageParam
    from openai.types.chat import ChatCompletionMessageParam
    from openai.types.responses import ResponseInputItemParam

    return ChatCompletionMessageParam if format == "chat" else ResponseInputItemParam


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
