"""An ordinary chat program that resends its whole history. Only its base URL knows of Context Mode.

    pip install ".[server]" openai
    contextmode serve --upstream https://api.openai.com/v1 --budget 4000 &
    export OPENAI_API_KEY=... OPENAI_BASE_URL=http://127.0.0.1:8787/v1
    python examples/base_url.py

Type one message on each line.
"""

import sys

from openai import OpenAI

client = OpenAI()
history = [{"role": "system", "content": "You are a helpful assistant."}]

for question in filter(None, map(str.strip, sys.stdin)):
    history.append({"role": "user", "content": question})
    reply = client.chat.completions.create(model="gpt-4o-mini", messages=history).choices[0].message
    history.append({"role": "assistant", "content": reply.content})
    print(reply.content)
