"""An agent's steps in each format, and the histories at which its model is called."""

import providers
from conversions import converted

TASK = {"role": "user", "content": "Count the crates on every shelf."}


def steps(format, count, *, first=0, thinks=False, tool="scan"):
    """So many calls, each with a result of about 150 tokens."""
    log = []
    for n in range(first + count):
        function = {"name": tool, "arguments": f'{{"shelf": {n}}}'}
        log += [
            {"role": "assistant", "tool_calls": [{"id": f"c{n}", "type": "function", "function": function}]},
            {"role": "tool", "tool_call_id": f"c{n}", "content": f"Shelf {n} holds a sealed crate. " * 18},
        ]
    messages = converted(format, log, thinks=lambda _: thinks)[1]
    return messages[first * len(messages) // (first + count) :]


def requests_in(history):
    """Each beginning of a history after which the model is called, with the message that follows it."""
    roles = [*map(providers.role_of, history), "assistant"]
    for at in range(1, len(roles)):
        if roles[at] == "assistant" and roles[at - 1] in ("user", "tool", "system") and "user" in roles[:at]:
            yield history[:at], history[at] if at < len(history) else {}
