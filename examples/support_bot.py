"""A Chinese support bot that answers from a FAQ and remembers a customer from one ticket to the next.

    pip install . openai
    export OPENAI_API_KEY=...
    python examples/support_bot.py CUSTOMER TICKET

Type one message on each line. Conversations are kept in support.db.
"""

import argparse
import sys
from pathlib import Path

from openai import OpenAI

import contextmode

MODEL = "gpt-4o-mini"
SYSTEM = "你是青禾家电的客服。请根据提供的资料简短回答；资料里没有的，就说需要转人工。"


def answer(client: OpenAI, chat: contextmode.Session, question: str) -> None:
    chat.add(question)
    prompt = chat.prompt()
    stream = client.chat.completions.create(
        model=MODEL, messages=prompt.messages, stream=True, stream_options={"include_usage": True}
    )
    for chunk in chat.record(stream):  # Stores the reply and its usage as they pass.
        if chunk.choices:
            print(chunk.choices[0].delta.content or "", end="", flush=True)
    print()
    for passage in prompt.sources:
        print(f"  参考：{' > '.join(passage.headings)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("customer")
    parser.add_argument("ticket")
    arguments = parser.parse_args()

    client = OpenAI()
    faq = contextmode.Knowledge.from_files(Path(__file__).with_name("faq_zh.csv"))
    policy = contextmode.Policy.preset("support", model=MODEL, timezone="Asia/Shanghai")
    with contextmode.Store("support.db", policy=policy, knowledge=faq) as store:
        chat = store.session(arguments.ticket, user=arguments.customer, system=SYSTEM)
        for question in filter(None, map(str.strip, sys.stdin)):
            answer(client, chat, question)


if __name__ == "__main__":
    main()
