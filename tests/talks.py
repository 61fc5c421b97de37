"""Small conversations for the tests of stored sessions."""

import json
from datetime import UTC, datetime, timedelta

START = datetime(2026, 3, 2, 9, tzinfo=UTC)
TOPICS = ["gardening", "chess", "sailing", "pottery", "astronomy", "baking", "cycling", "origami", "jazz"]


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def small_talk(turns, first=0):
    messages = []
    for turn in range(first, first + turns):
        topic = TOPICS[turn % len(TOPICS)]
        messages += [
            said("user", f"Tell me something new about {topic}, part {turn}."),
            said("assistant", f"Part {turn}: people have enjoyed {topic} for ages, and it rewards patience."),
        ]
    return messages


def dated(messages, start=START):
    return [
        each | {"created_at": (start + timedelta(seconds=n)).isoformat()} for n, each in enumerate(messages)
    ]


def response(text, model="gpt-4o", **usage):
    return {"model": model, "choices": [{"message": said("assistant", text)}], "usage": usage}


def text_of(prompt):
    return json.dumps([prompt.system, prompt.messages], ensure_ascii=False)


def contents(chat):
    return [record.content for record in chat.records()]


def kinds(chat):
    return [record.kind for record in chat.records(everything=True)]
