"""The user's own questions, each with the texts that a prompt must hold for it to be answered."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from contextmode.comparison.needs import squashed
from contextmode.comparison.transcripts import Transcript
from contextmode.errors import ContextModeError

_SHAPE = '[{"question": "What was my order number?", "expected": ["A-1009"]}]'


class Question(NamedTuple):
    text: str
    expected: frozenset[str]
    conversation: str | None


def read_questions(data: bytes, name: str) -> list[Question]:
    try:
        rows = json.loads(data.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise ContextModeError(f"{name} is not JSON in UTF-8: {error}. Write it as {_SHAPE}.") from None
    if not (isinstance(rows, list) and rows):
        raise ContextModeError(f"{name} must be a list of questions, such as {_SHAPE}.")
    return [_question(row, f"{name}, question {number}") for number, row in enumerate(rows, 1)]


def _question(row: Any, place: str) -> Question:
    row = row if isinstance(row, dict) else {}
    expected = row["expected"] if isinstance(row.get("expected"), list) else [row.get("expected")]
    if not (expected and all(isinstance(t, str) and squashed(t) for t in (row.get("question"), *expected))):
        raise ContextModeError(f"{place} needs a question and its expected texts, as in {_SHAPE}.")
    return Question(row["question"], frozenset(map(squashed, expected)), row.get("conversation"))


def check_names(questions: Sequence[Question], names: Sequence[str]) -> None:
    for number, question in enumerate(questions, 1):
        if question.conversation not in (None, *names):
            raise ContextModeError(
                f"Question {number} is for {question.conversation!r}, and there is no such conversation. "
                f"Name one as in {names[0]!r}, or leave the name out."
            )


def asked_of(transcript: Transcript, questions: Sequence[Question]) -> list[Question]:
    """The questions that it can answer: it holds their expected texts, and they name no other."""
    text = squashed("\0".join(record.content for record in transcript.records)) if questions else ""
    return [
        question
        for question in questions
        if question.conversation in (None, transcript.name)
        and all(part in text for part in question.expected)
    ]
