"""A speaker's name in a question says whose words are wanted, unless it only addresses them."""

import pytest

from contextmode import fit

TASK = ["I need a table for six on Friday.", "It must have a terrace.", "Book it for 7 pm, under Rossi."]
BIRDS = ["wren", "heron", "finch", "robin", "swift", "crane", "stork", "raven", "owl", "kite"]


def turn(asked, answered):
    return [
        {"role": "user", "name": "Ann", "content": asked},
        {"role": "assistant", "name": "Sam", "content": answered},
    ]


TALK = [
    *(message for line in TASK for message in turn(line, "Noted.")),
    *(
        m
        for n in range(40)
        for m in turn(f"Nice {BIRDS[n % 10]}!", f"That {BIRDS[n % 10]} nests at pier {n}.")
    ),
]


def sent(question, budget):
    prompt = fit([*TALK, {"role": "user", "name": "Ann", "content": question}], budget=budget)
    return "\n".join(message["content"] for message in prompt.messages)


@pytest.mark.parametrize("question", ["Sam, can you confirm it all?", "Is that nest stuff over, Sam?"])
def test_addressing_a_speaker_does_not_set_the_task_aside(question):
    assert [line for line in TASK if line not in sent(question, 150)] == []


def test_a_short_question_about_a_speaker_is_not_taken_for_a_return_to_the_task():
    text = sent("Where did Sam put the heron?", 150)
    assert all(f"heron nests at pier {n}." in text for n in (1, 11, 21, 31))
    assert "terrace" not in text
