"""Search quality on XQuAD, amid small talk and without titles; and search speed on a large SQLite base."""

import argparse
import random
import tempfile
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path
from statistics import mean, median, quantiles

import suites

from contextmode import Knowledge, fit


def quality(data, language, embedder):
    """A hit is a passage from the question's own paragraph that holds the answer."""
    sources = {f"p{number}": each for number, each in enumerate(suites.xquad_paragraphs(data, language))}
    knowledge = Knowledge.from_texts({name: p["context"] for name, p in sources.items()}, embedder=embedder)
    knowledge.wait()
    hits = [
        any(
            p.source == name and qa["answers"][0]["text"] in p.text
            for p in knowledge.search(qa["question"], 5)
        )
        for name, paragraph in sources.items()
        for qa in paragraph["qas"]
    ]
    print(f"XQuAD {language}: top five {sum(hits) / len(hits):.3f} of {len(hits)} questions", flush=True)
    talk = {"en": suites.small_talk_en, "zh": suites.small_talk_zh}[language](data)
    passed = [bool(knowledge.search(message["content"])) for message in random.Random(1).sample(talk, 1000)]
    print(f"small talk {language}: passages for {mean(passed):.3f} of {len(passed)} messages", flush=True)


def untitled(data):
    """KdConv's follow-ups, on its facts written as sentences under names that say nothing."""
    cases = list(suites.kdconv(data))
    facts = ((title.split("/", 1), text.partition("：")[2]) for title, text in cases[0].documents.items())
    sentences = (f"{name}的{attribute}是{value}。" for (name, attribute), value in facts)
    knowledge = Knowledge.from_texts({f"p{number}": text for number, text in enumerate(sentences)})
    held = []
    for case in cases:
        found = fit(case.messages, budget=800, knowledge=knowledge).sources
        held.append(mean(any(needed in passage.text for passage in found) for needed in case.needed))
    print(f"KdConv without titles: the fact is offered for {mean(held):.3f} of {len(held)} follow-ups")


def speed(data, size):
    """XQuAD's English paragraphs among passages of 40 words, drawn at their frequencies there."""
    real = suites.xquad_paragraphs(data, "en")
    counts = Counter(word for paragraph in real for word in paragraph["context"].split() if word.isalpha())
    words, weights, draw = list(counts), list(accumulate(counts.values())), random.Random(0)
    texts = {f"p{number}": paragraph["context"] for number, paragraph in enumerate(real)}
    texts |= {
        f"f{n}": " ".join(draw.choices(words, cum_weights=weights, k=40)) for n in range(size - len(real))
    }
    with tempfile.TemporaryDirectory() as folder, Knowledge(Path(folder, "knowledge.db")) as knowledge:
        start = time.process_time()
        passages = sum(knowledge.add_texts(texts).values())
        print(f"{passages:,} passages indexed in {time.process_time() - start:.0f} s of CPU time")
        times, hits = [], 0
        for number, paragraph in enumerate(real):
            start = time.process_time()
            found = knowledge.search(paragraph["qas"][0]["question"], 5)
            times.append(1000 * (time.process_time() - start))
            hits += any(passage.source == f"p{number}" for passage in found)
    print(f"search: median {median(times):.1f} ms, 95th percentile {quantiles(times, n=20)[-1]:.1f} ms")
    print(f"the question's paragraph is in the top five for {hits / len(real):.3f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "untitled", "speed"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--languages", nargs="+", choices=["en", "zh"], default=["en", "zh"])
    parser.add_argument("--embedder")
    parser.add_argument("--passages", type=int, default=100_000)
    args = parser.parse_args()
    if args.measure == "speed":
        speed(args.data, args.passages)
    elif args.measure == "untitled":
        untitled(args.data)
    else:
        for language in args.languages:
            quality(args.data, language, args.embedder)


if __name__ == "__main__":
    main()
