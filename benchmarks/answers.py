"""Ask a model locomo's questions through each contender's prompt, and score its answers.

F1 is the overlap of stemmed words with the labelled answer. With --grader, a model also says whether each
answer is right. Every question is a request to your endpoint, which may charge for it: start with --every 20.
"""

import argparse
import re
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path
from statistics import mean

import Stemmer
from commands import positive, require, run
from contenders import NAMES, contender
from judge import Message, size, text_of
from suites import SUITES, Case, user

from contextmode import ContextModeError, Endpoint
from contextmode.models.endpoint import post

SYSTEM = {
    "role": "system",
    "content": "Answer the last question from the conversation, in as few words as you can. "
    "Give a date as day, month and year, as far as they are known.",
}
GRADING = """Does the answer give the same facts as the reference? Wording and date formats do not matter.
Reply with yes or no alone.

Question: {question}
Reference: {reference}
Answer: {answer}"""
SECONDS = 300

stems = Stemmer.Stemmer("english").stemWords


def words(text: str) -> Counter[str]:
    return Counter(
        stems([word for word in re.findall(r"\w+", text.lower()) if word not in ("a", "an", "the")])
    )


def f1(answer: str, reference: str) -> float:
    given, wanted = words(answer), words(reference)
    return 2 * (given & wanted).total() / (given.total() + wanted.total() or 1)


def reply(endpoint: Endpoint, messages: list[Message]) -> str:
    answer = post(endpoint, "chat/completions", {"model": endpoint.model, "messages": messages}, SECONDS)
    try:
        text = answer["choices"][0]["message"]["content"] or ""
        return text.rpartition("</think>")[2].strip()  # Local reasoning models think aloud first.
    except (AttributeError, LookupError, TypeError):
        raise ContextModeError(
            f"{endpoint.model!r} did not answer with a chat completion. Check --url."
        ) from None


def is_right(grader: Endpoint, case: Case, answer: str) -> bool:
    asked = GRADING.format(question=text_of(case.messages[-1]), reference=case.answer, answer=answer)
    return bool(re.match(r"\W*yes\b", reply(grader, [user(asked)]), re.IGNORECASE))


def dated(message: Message) -> Message:
    """Many questions ask when. Only the product reads `created_at`, so the others get the date as text."""
    if "created_at" not in message:
        return message
    return message | {"content": f"[{message['created_at'][:10]}] {message['content']}"}


def score(using: str, args: argparse.Namespace) -> str:
    build = contender(using, args.mode, args.embedder)
    endpoint = Endpoint(url=args.url, model=args.model, key_variable=args.key_variable)
    overlaps, verdicts, tokens = [], [], []
    for case in islice(SUITES["locomo"].cases(args.data), 0, None, args.every):
        said = case.messages[1:] if using == "product" else map(dated, case.messages[1:])
        prompt = build(replace(case, messages=[SYSTEM, *said]), args.budget)
        answer = reply(endpoint, prompt)
        tokens.append(size(prompt))
        overlaps.append(f1(answer, case.answer))
        if args.grader:
            verdicts.append(is_right(replace(endpoint, model=args.grader), case, answer))
    right = f"  right {mean(verdicts):.3f}" if verdicts else ""
    return f"questions {len(tokens):4}  F1 {mean(overlaps):.3f}{right}  tokens {mean(tokens):6.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--url", required=True, help="an OpenAI-compatible base URL, usually ending in /v1")
    parser.add_argument("--model", required=True, help="the model that answers")
    parser.add_argument("--key-variable", metavar="NAME", help="the environment variable that holds the key")
    parser.add_argument("--grader", metavar="MODEL", help="a model at the same URL that marks each answer")
    parser.add_argument("--using", nargs="+", choices=NAMES, default=["product"])
    parser.add_argument("--budget", type=positive, default=SUITES["locomo"].budget)
    parser.add_argument("--mode", help="the product's mode; default: auto")
    parser.add_argument("--embedder", metavar="NAME", help="a local model, for the product and LlamaIndex")
    parser.add_argument("--every", type=positive, default=1, help="take each Nth question")
    args = parser.parse_args()
    require(args.data, SUITES["locomo"].folders)
    for using in args.using:
        print(f"{using:11} {score(using, args)}", flush=True)


if __name__ == "__main__":
    run(main)
