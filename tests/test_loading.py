"""A process's first prompt loads only what it uses."""

import subprocess
import sys

SCRIPT = """
import sys, contextmode
history = [{"role": role, "content": "I like tea a lot."} for role in ("user", "assistant") * 40]
unused = {"contextmode.knowledge.base", "contextmode.snapshots.encoder", "httpx", "asyncio", "genai_prices"}
contextmode.fit([*history, "What do I like?"], budget=300)
print(*sys.modules.keys() & {*unused, "contextmode.stores", "sqlite3"})
chat = contextmode.Store(budget=300).session("chat")
chat.add([*history, "What do I like?"])
print(*sys.modules.keys() & unused if chat.prompt().tokens else "no prompt")
"""


def test_documents_stores_and_snapshots_are_not_imported_until_they_are_needed():
    assert subprocess.check_output([sys.executable, "-c", SCRIPT], text=True) == "\n\n"
