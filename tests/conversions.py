"""Chat logs rewritten in the other two formats, with the thinking or reasoning that a model would add."""

import json


def converted(format, log, *, thinks=lambda first: True):
    """The system prompt given apart (or None) and the messages.

    `thinks` says whether a reply has reasoning, given whether it is the first of its turn.
    """
    if format == "chat":
        return None, log
    system = "\n\n".join(message["content"] for message in log if message["role"] == "system") or None
    convert = {"anthropic": add_anthropic, "responses": add_responses}[format]
    messages, previous = [], None
    for number, message in enumerate(log):
        if message["role"] != "system":
            convert(messages, message, number, thinks(previous == "user"))
        previous = message["role"]
    return system, messages


def add_anthropic(messages, message, number, thinks):
    text = message.get("content") or ""
    if message["role"] == "user":
        messages.append({"role": "user", "content": text})
    elif message["role"] == "tool":
        if messages[-1]["role"] == "assistant":
            messages.append({"role": "user", "content": []})
        result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": text}
        messages[-1]["content"].append(result)
    else:
        blocks = [
            {"type": "thinking", "thinking": f"Step {number}.", "signature": f"sig{number}" * 8}
        ] * thinks
        blocks += [{"type": "text", "text": text}] * bool(text.strip())
        for call in message.get("tool_calls") or []:
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        messages.append({"role": "assistant", "content": blocks})


def add_responses(items, message, number, thinks):
    text = message.get("content") or ""
    if message["role"] == "user":
        items.append({"role": "user", "content": text})
    elif message["role"] == "tool":
        items.append({"type": "function_call_output", "call_id": message["tool_call_id"], "output": text})
    else:
        if thinks:
            items.append(
                {"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": "gA" * 30}
            )
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            frame = {"type": "message", "id": f"msg_{number}", "status": "completed"}
            items.append(frame | {"role": "assistant", "content": content})
        for i, call in enumerate(message.get("tool_calls") or []):
            items.append(
                {"type": "function_call", "id": f"fc_{number}_{i}", "call_id": call["id"], **call["function"]}
            )
