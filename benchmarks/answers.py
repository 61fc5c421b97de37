"""Ask a model locomo's questions through each contender's prompt, and score its answers.

F1 is the overlap of stemmed words with the labelled answer. With --grader, a model also says whether each
answer is right. With --url, every question is a request to your endpoint, which may charge for it: start with
--every 20. Without, --model names a sequence-to-sequence model on Hugging Face, which runs here with torch.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean

import Stemmer
from commands import positive, require, run
from contenders import NAMES, contender
from judge import Message, share_held, size, text_of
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
FRAMING = re.compile(r"^(?:</?context>|# .*|\[\d{4}-.*\])\n?", re.MULTILINE)

Reader = Callable[[list[Message]], str]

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


def local_reader(model: str, block: str | None) -> Reader:
    """Such a model takes one text, so it gets a transcript that ends in the question."""
    from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

    tokenizer, network = AutoTokenizer.from_pretrained(model), AutoModelForSeq2SeqLM.from_pretrained(model)

    def read(messages: list[Message]) -> str:
        *said, last = messages[1:]
        before, _, question = text_of(last).rpartition("\n")
        lines = [f"{m.get('name', m['role'])}: {text_of(m)}" for m in said]
        if block == "bare":
            before = FRAMING.sub("", before)
        parts = [before, *lines] if block == "first" else [*lines, before]
        text = "\n".join(["Read this and answer the question", "", *parts, "", question])
        [answer] = network.generate(**tokenizer(text, return_tensors="pt"), max_new_tokens=20)
        return tokenizer.decode(answer, skip_special_tokens=True)

    return read


def is_right(grader: Endpoint, case: Case, answer: str) -> bool:
    asked = GRADING.format(question=text_of(case.messages[-1]), reference=case.answer, answer=answer)
    return bool(re.match(r"\W*yes\b", reply(grader, [user(asked)]), re.IGNORECASE))


def dated(message: Message) -> Message:
    """Many questions ask when. Only the product reads `created_at`, so the others get the date as text."""
    if "created_at" not in message:
        return message
    return message | {"content": f"[{message['created_at'][:10]}] {message['content']}"}


def score(using: str, read: Reader, grader: Endpoint | None, args: argparse.Namespace) -> str:
    build = contender(using, args.mode, args.embedder)
    overlaps, verdicts, tokens, held = [], [], [], []
    cases = (case for case in SUITES["locomo"].cases(args.data) if case.is_single_hop or not args.single_hop)
    for case in islice(cases, 0, None, args.every):
        # A single-hop question does not ask when, so dates would only cost the others tokens.
        said = case.messages[1:] if using == "product" or args.single_hop else map(dated, case.messages[1:])
        prompt = build(replace(case, messages=[SYSTEM, *said]), args.budget)
        answer = read(prompt)
        held.append(share_held(prompt, case.needed))
        tokens.append(size(prompt))
        overlaps.append(f1(answer, case.answer))
        if grader:
            verdicts.append(is_right(grader, case, answer))
    right = f"  right {mean(verdicts):.3f}" if verdicts else ""
    scores = f"F1 {mean(overlaps):.3f}{right}  held {mean(held):.3f}"
    return f"questions {len(tokens):4}  {scores}  tokens {mean(tokens):6.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--url", help="an OpenAI-compatible base URL, usually ending in /v1")
    parser.add_argument("--model", required=True, help="the model that answers")
    parser.add_argument("--key-variable", metavar="NAME", help="the environment variable that holds the key")
    parser.add_argument("--grader", metavar="MODEL", help="a model at the same URL that marks each answer")
    parser.add_argument("--using", nargs="+", choices=NAMES, default=["product"])
    parser.add_argument("--budget", type=positive, default=SUITES["locomo"].budget)
    parser.add_argument("--mode", help="the product's mode; default: auto")
    parser.add_argument("--embedder", metavar="NAME", help="a local model, for the product and LlamaIndex")
    parser.add_argument("--every", type=positive, default=1, help="take each Nth question")
    parser.add_argument("--single-hop", action="store_true", help="only questions that one message answers")
    parser.add_argument(
        "--block",
        choices=["bare", "first"],
        help="without --url: strip the quoted block of tags, headings and dates, or put it first",
    )
    args = parser.parse_args()
    if args.block and args.url:
        parser.error("--block is for a local model, without --url")
    if args.grader and not args.url:
        parser.error("--grader needs --url")
    require(args.data, SUITES["locomo"].folders)
    endpoint = args.url and Endpoint(url=args.url, model=args.model, key_variable=args.key_variable)
    read = partial(reply, endpoint) if endpoint else local_reader(args.model, args.block)
    grader = replace(endpoint, model=args.grader) if args.grader else None
    for using in args.using:
        print(f"{using:11} {score(using, read, grader, args)}", flush=True)


if __name__ == "__main__":
    run(main)
