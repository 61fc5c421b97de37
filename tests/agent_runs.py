"""Agents' runs: steps to build a history from, and one task for an agent in any framework.

In that task it reads many long reports, then looks one up again.
"""

import json

from talks import said

QUESTION = "Read every report, then tell me what the second one found."
SYSTEM = "You audit warehouses."
STEPS = 12
BUDGET = 1500


def report(number: int) -> str:
    """Read a warehouse report."""
    lines = [f"Shelf {shelf} of warehouse {number} was counted and found in order." for shelf in range(30)]
    lines[8] = f"The auditor of warehouse {number} found a {'heron' if number == 1 else 'ladder'} inside."
    return "\n".join(lines)


def calls(recall=None):
    """The id, tool and arguments of each step. `recall` is the handle that the last one asks for."""
    steps = [(f"call_{number}", "report", {"number": number}) for number in range(STEPS)]
    return steps + [("call_recall", "recall_history", {"query": recall})] * bool(recall)


def step(tool, result, /, **arguments):
    call = {"id": "c", "type": "function", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    text = result if isinstance(result, str) else json.dumps(result)
    return [said("assistant", None, tool_calls=[call]), said("tool", text, tool_call_id="c")]


def busywork(steps):
    """Searches that find nothing of note."""
    lines = "checked one more module and found nothing wrong\n" * 30
    return [m for number in range(steps) for m in step("search", lines, query=f"module {number}")]


def source(word, functions=60):
    return "".join(f"def {word}_{number}():\n    return {number}\n" for number in range(functions))


def reads(files):
    """Reads of so many other files."""
    made = (
        step("read", source(f"other{number}", 40), path=f"lib/other{number}.py") for number in range(files)
    )
    return [message for each in made for message in each]
