"""A fake provider on loopback. It speaks every format, and refuses what a real provider would.

Its model answers "You said: " and the user's last line, or calls a tool if that line starts with "Look up".
"""

import asyncio
import json
import socket
import threading
import time
from collections import deque
from contextlib import contextmanager
from itertools import count
from typing import NamedTuple

import fake_gemini
import fake_ollama
import providers
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse

FORMATS = {"completions": "chat", "messages": "anthropic", "responses": "responses"}
RATE_LIMIT = {"x-ratelimit-remaining-requests": "41"}


class Seen(NamedTuple):
    method: str
    target: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


@contextmanager
def serving(server):
    """Run a uvicorn server in a thread, and give its URL."""
    listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = True
        thread.join(10)


def eventually(condition):
    for _ in range(6000):
        if condition():
            return
        time.sleep(0.01)
    raise AssertionError("It never happened.")


class Upstream:
    def __init__(self):
        self.seen = []
        self.script = deque()
        """Responses to give before any of its own."""
        self.window = 10**9
        self.characters_per_token = 4
        self.reports_usage = True
        self.hold = None
        """It waits "before" its answer or "within" its stream, until this is None again."""
        self.hung_up = 0
        self.model = echo
        """From the user's last line, or None after a result, to a text and a call's name and arguments."""
        self.items = {}
        """The Responses items that it gave, which a later request may refer to."""
        self.refusals = []
        self.accepts = dict
        """Gives keywords for `providers.check`, where a client sends what that would refuse."""
        self._ids = count(1)

    @contextmanager
    def running(self):
        config = uvicorn.Config(self, lifespan="off", ws="none", log_config=None, timeout_keep_alive=600)
        with serving(uvicorn.Server(config)) as self.url:
            yield self
            self.hold = None

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        target = (scope["raw_path"] + b"?" + scope["query_string"]).decode().rstrip("?")
        self.seen.append(Seen(request.method, target, dict(request.headers), await request.body()))
        while self.hold == "before":
            if await request.is_disconnected():
                self.hung_up += 1
                return
            await asyncio.sleep(0.005)
        response = self.script.popleft() if self.script else self._answer(request, await request.body())
        await response(scope, receive, send)

    def _answer(self, request, data):
        if request.url.path.endswith("/api/chat"):
            return self._ollama(json.loads(data))
        if request.url.path.lower().endswith("generatecontent"):
            return self._gemini(request, json.loads(data))
        format = FORMATS.get(request.url.path.rpartition("/")[2])
        key = request.headers.get("x-api-key") or request.headers.get("authorization", "")
        if not key.removeprefix("Bearer ").startswith("sk-"):
            return error(401, "Incorrect API key provided.")
        if format is None:
            return JSONResponse({"object": "list", "data": []})
        body = json.loads(data)
        messages = body.get("messages") or body["input"]
        messages = [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
        messages = [self.items.get(m["id"], m) if m.get("type") == "item_reference" else m for m in messages]
        if refusal := self._refusal(check, format, body, messages, self.accepts()):
            return refusal
        texts = [block.get("text", "") for message in messages for block in providers.blocks(message)]
        tokens = int(sum(map(len, texts)) / self.characters_per_token) + 3 * len(messages)
        if tokens > self.window:
            return overflow(format, tokens, self.window)
        return self._reply(format, body, messages, tokens)

    def _refusal(self, check, *request):
        try:
            check(*request)
        except providers.Refused as refusal:
            self.refusals.append(str(refusal))
            return error(400, str(refusal))

    def _gemini(self, request, body):
        contents = body["contents"]
        if refusal := self._refusal(
            fake_gemini.check, contents, body.get("systemInstruction"), body.get("tools")
        ):
            return refusal
        tokens = sum(len(part.get("text", "")) for each in contents for part in each["parts"]) // 4 + 3
        if tokens > self.window:
            sizes = f"({tokens}) exceeds the maximum number of tokens allowed ({self.window})"
            return error(400, f"The input token count {sizes}.")
        said = self.model(contents[-1]["parts"][-1].get("text"))
        whole, chunks = fake_gemini.reply(next(self._ids), *said, tokens)
        if request.url.path.endswith(":generateContent"):
            return JSONResponse(whole)
        if request.query_params.get("alt") == "sse":
            return self._streamed(
                [f"data: {json.dumps(each)}\r\n\r\n" for each in chunks], "text/event-stream"
            )
        pieces = [(",\r\n" if i else "[") + json.dumps(each, indent=2) for i, each in enumerate(chunks)]
        return self._streamed([*pieces, "]"], "application/json")

    def _ollama(self, body):
        if not (messages := body.get("messages")):
            return JSONResponse({"model": body["model"], "done": True, "done_reason": "load"})
        if refusal := self._refusal(fake_ollama.check, messages):
            return refusal
        tokens = sum(len(message.get("content", "")) for message in messages) // 4 + 3
        said = self.model(messages[-1]["content"] if messages[-1]["role"] == "user" else None)
        whole, lines = fake_ollama.reply(body["model"], next(self._ids), *said, tokens)
        if not body.get("stream", True):
            return JSONResponse(whole)
        return self._streamed([f"{json.dumps(line)}\n" for line in lines], "application/x-ndjson")

    def _reply(self, format, body, messages, tokens):
        asked = providers.role_of(messages[-1]) == "user"
        text, call = self.model(providers.blocks(messages[-1])[-1]["text"] if asked else None)
        make = {"chat": chat, "anthropic": anthropic, "responses": responses}[format]
        whole, events = make(body, next(self._ids), text, call, tokens)
        self.items |= {item["id"]: item for item in whole.get("output", ())}
        if not body.get("stream"):
            return Response(json.dumps(whole), headers=RATE_LIMIT, media_type="application/json")
        kept = [event for event in events if self.reports_usage or event.get("choices") != []]
        if format == "chat":
            pieces = [f"data: {json.dumps(event)}\n\n" for event in kept] + ["data: [DONE]\n\n"]
        else:
            pieces = [f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in kept]
        return self._streamed(pieces, "text/event-stream")

    def _streamed(self, pieces, kind):
        return StreamingResponse(self._sent(pieces), headers=RATE_LIMIT, media_type=kind)

    async def _sent(self, pieces):
        try:
            for number, piece in enumerate(pieces):
                yield piece
                while self.hold == "within" and number == 1:
                    await asyncio.sleep(0.005)
        except asyncio.CancelledError:
            self.hung_up += 1
            raise


def echo(asked):
    line = "the result" if asked is None else asked.rpartition("\n")[2]
    return ("", ("find", {"query": line})) if line.startswith("Look up") else (f"You said: {line}", None)


def check(format, body, messages, accepts):
    if not (body.get("previous_response_id") or body.get("thread")):
        providers.check(format, messages, system=body.get("system"), tools=body.get("tools"), **accepts)
    providers.require(body.get("stream") or "stream_options" not in body, "stream_options without stream")
    shape = body.get("response_format") or body.get("text", {}).get("format", {})
    said = "json" in json.dumps(messages).lower()
    providers.require(said or shape.get("type") != "json_object", "messages must contain the word 'json'")


def error(status, message, **fields):
    body = {"error": {"message": message, "type": "invalid_request_error", **fields}}
    return JSONResponse(body, status, RATE_LIMIT)


def overflow(format, tokens, window):
    if format == "anthropic":
        return error(400, f"prompt is too long: {tokens} tokens > {window} maximum")
    said = f"This model's maximum context length is {window} tokens. "
    said += f"However, your messages resulted in {tokens} tokens."
    return error(400, said, code="context_length_exceeded")


def halves(text):
    return text[:4], text[4:]


def chat(body, number, text, call, tokens):
    head = {"id": f"chat_{number}", "created": 1, "model": body["model"]}
    usage = {"prompt_tokens": tokens, "completion_tokens": 7, "total_tokens": tokens + 7}
    message, deltas = {"content": text}, [{"content": piece} for piece in halves(text)]
    if call:
        function = {"name": call[0], "arguments": json.dumps(call[1])}
        made = {"id": f"call_{number}", "type": "function", "function": function}
        message = {"content": text or None, "tool_calls": [made]}
        parts = [made | {"function": function | {"arguments": ""}}]
        parts += [{"function": {"arguments": piece}} for piece in halves(function["arguments"])]
        deltas = [{"tool_calls": [{"index": 0, **part}]} for part in parts]
    end = {"index": 0, "finish_reason": "tool_calls" if call else "stop"}
    choices = [{"index": 0, "delta": delta} for delta in [{"role": "assistant"}, *deltas]]
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [choice]} for choice in [*choices, end | {"delta": {}}]]
    if body.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choice = end | {"message": {"role": "assistant", "refusal": None, **message}}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, events


def anthropic(body, number, text, call, tokens):
    """Each block is given whole, then as it starts, then as its deltas."""
    pieces = [{"type": "text_delta", "text": piece} for piece in halves(text)]
    blocks = [({"type": "text", "text": text}, {"text": ""}, pieces)]
    if call:
        pieces = [
            {"type": "input_json_delta", "partial_json": piece} for piece in halves(json.dumps(call[1]))
        ]
        used = {"type": "tool_use", "id": f"toolu_{number}", "name": call[0], "input": call[1]}
        blocks = [(used, {"input": {}}, pieces)]
    if body.get("thinking"):
        thought = {"type": "thinking", "thinking": "Let me see.", "signature": f"signed-{number}"}
        pieces = [{"type": f"{name}_delta", name: thought[name]} for name in ("thinking", "signature")]
        blocks.insert(0, (thought, {"thinking": "", "signature": ""}, pieces))
    head = {"id": f"msg_{number}", "type": "message", "role": "assistant", "model": body["model"]}
    head["usage"] = {"input_tokens": tokens, "output_tokens": 1}
    end = {"stop_reason": "tool_use" if call else "end_turn"}
    events = [{"type": "message_start", "message": head | {"content": []}}]
    for index, (block, empty, pieces) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block | empty})
        events += [{"type": "content_block_delta", "index": index, "delta": piece} for piece in pieces]
        events.append({"type": "content_block_stop", "index": index})
    events += [
        {"type": "message_delta", "delta": end, "usage": {"output_tokens": 7}},
        {"type": "message_stop"},
    ]
    return head | end | {"content": [block for block, _, _ in blocks]}, events


def responses(body, number, text, call, tokens):
    part = {"type": "output_text", "text": text, "annotations": []}
    output, done = [{"type": "reasoning", "id": f"rs_{number}", "summary": []}], {"status": "completed"}
    if text:
        output.append(
            {"type": "message", "id": f"msg_{number}", "role": "assistant", "content": [part]} | done
        )
    if call:
        item = {"id": f"fc_{number}", "call_id": f"call_{number}", "name": call[0]}
        if isinstance(call[1], str):
            output.append(item | {"type": "custom_tool_call", "input": call[1]})
        else:
            output.append(item | {"type": "function_call", "arguments": json.dumps(call[1])} | done)
    head = {
        "id": f"resp_{number}",
        "object": "response",
        "created_at": 1,
        "model": body["model"],
        "output": [],
    }
    usage = {"input_tokens": tokens, "output_tokens": 7, "total_tokens": tokens + 7}
    whole = head | {"output": output, "usage": usage}
    events = [{"type": "response.created", "response": head}]
    for index, each in enumerate(output):
        for stage in ("added", "done"):
            events.append({"type": f"response.output_item.{stage}", "output_index": index, "item": each})
    return whole, [*events, {"type": "response.completed", "response": whole}]
