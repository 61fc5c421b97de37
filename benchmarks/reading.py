"""Time the counting, reading and shortening of messages, in processor time.

python benchmarks/reading.py
"""

import json
import random
from collections.abc import Callable
from time import process_time
from timeit import repeat

from contextmode import Policy
from contextmode.formats import format_named
from contextmode.formats.size import message_tokens
from contextmode.text.counting import counter_for
from contextmode.text.shorten import shorten

COUNTER, CHAT = counter_for(Policy()), format_named("chat")
SENTENCE = "My order A-1009 arrived broken, and I would like to exchange it this week."
MESSAGE = {"role": "user", "content": SENTENCE}
ROWS = json.dumps([{"id": f"ROW-{n:06}", "state": "open", "note": SENTENCE[:50]} for n in range(20_000)])
OUTPUT = "\n".join(f"\x1b[32mcompiled\x1b[0m src/module_{n}.c in {n % 97} ms" for n in range(45_000))
LETTERS = "".join(random.Random(0).choices("abcdefghij", k=1_000_000))

JOBS: dict[str, tuple[Callable[[], object], int]] = {
    "count a sentence": (lambda: COUNTER.count(SENTENCE), 2000),
    "parse, view and count it as a message": (
        lambda: message_tokens(CHAT.view(CHAT.parse(MESSAGE)[0]), COUNTER),
        2000,
    ),
    "count 1 MB of one letter": (lambda: COUNTER.count("a" * 1_000_000), 1),
    "count 1 MB of spaces": (lambda: COUNTER.count(" " * 1_000_000), 1),
    "count 1 MB of random letters": (lambda: COUNTER.count(LETTERS), 1),
    "shorten 2 MB of JSON to 300 tokens": (lambda: shorten(ROWS, 300, COUNTER), 1),
    "shorten 2 MB of terminal output to 300 tokens": (lambda: shorten(OUTPUT, 300, COUNTER), 1),
    "shorten 2 MB of JSON to 30,000 tokens": (lambda: shorten(ROWS, 30_000, COUNTER), 1),
}

if __name__ == "__main__":
    for name, (job, number) in JOBS.items():
        seconds = min(repeat(job, timer=process_time, number=number, repeat=3)) / number
        print(f"{name:48} {seconds * 1000:9.4f} ms")
