"""A strict Ollama: its client's own types, and the order that models' templates need."""

from providers import Refused, require


def check(messages):
    from ollama import Message

    waiting = 0
    for message in messages:
        try:
            Message.model_validate(message | {"images": None})
        except ValueError as error:
            raise Refused(f"json: cannot unmarshal. {error}") from None
        require(all(isinstance(image, str) for image in message.get("images") or ()), "illegal base64 data")
        require(bool(waiting) == (message["role"] == "tool"), "a call and its result are apart")
        waiting += len(message.get("tool_calls") or ()) - (message["role"] == "tool")
    require(not waiting, "a call without its result")
    require(next(m["role"] for m in messages if m["role"] != "system") == "user", "no user message opens it")


def reply(model, number, text, call, tokens):
    """The whole response, and its lines."""
    said, pieces = {"content": text}, [{"content": piece} for piece in (text[:4], text[4:]) if text]
    if call:
        function = {"index": 0, "name": call[0], "arguments": call[1]}
        said["tool_calls"] = [{"id": f"call_{number}", "function": function}]
        pieces.append({"tool_calls": said["tool_calls"]})

    def line(piece):
        message = {"role": "assistant", "content": ""} | piece
        return {
            "model": model,
            "created_at": "2026-05-20T09:30:00.123456789Z",
            "message": message,
            "done": False,
        }

    end = {"done": True, "done_reason": "stop", "prompt_eval_count": tokens, "eval_count": 7}
    return line(said) | end, [*map(line, pieces), line({}) | end]
