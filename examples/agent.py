"""An agent that reads the files of a folder to answer a question, within a budget however much it reads.

    pip install . openai
    export OPENAI_API_KEY=...
    python examples/agent.py docs "How do I erase a user?"

It keeps its own history. With the recall tool, the model gets back what a prompt left out.
"""

import argparse
import json
from pathlib import Path

from openai import OpenAI

import contextmode

MODEL = "gpt-4o-mini"
POLICY = contextmode.Policy(model=MODEL, budget=4000)
MOST_STEPS = 30
READ_FILE = {
    "type": "function",
    "function": {
        "name": "read_file",
        "description": "Read one of the listed files.",
        "parameters": {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]},
    },
}
TOOLS = [READ_FILE, contextmode.recall_tool()]


def result_of(call, files: dict[str, Path], history: list) -> str:
    """A mistake goes back to the model as a result, so that it can try again."""
    try:
        given = json.loads(call.function.arguments)
        if call.function.name == "read_file":
            return files[given["name"]].read_text(encoding="utf-8")
        return contextmode.recall(history, given["query"], given.get("page") or 1, policy=POLICY)
    except (KeyError, ValueError) as error:
        return f"Error: {error!r}"


def run(folder: Path, question: str) -> str:
    client = OpenAI()
    files = {path.name: path for path in sorted(folder.iterdir()) if path.is_file()}
    history = [
        {"role": "system", "content": "Answer from the files. Read only those that you need."},
        {"role": "user", "content": f"Files: {', '.join(files)}\n\n{question}"},
    ]
    for _ in range(MOST_STEPS):
        prompt = contextmode.fit(history, tools=TOOLS, policy=POLICY)
        response = client.chat.completions.create(model=MODEL, messages=prompt.messages, tools=TOOLS)
        reply = response.choices[0].message
        if not reply.tool_calls:
            return reply.content
        history.append(reply)
        for call in reply.tool_calls:
            result = result_of(call, files, history)
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise SystemExit(f"There was no answer after {MOST_STEPS} steps.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("question")
    print(run(**vars(parser.parse_args())))
