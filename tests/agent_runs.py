"""One task for an agent in any framework: it reads many long reports, then looks one up again."""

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
