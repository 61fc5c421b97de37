"""Documents: search quality, how evenly chapters are summarised, and speed on a large base or paste."""

import argparse
import random
import re
import tempfile
import time
from collections import Counter
from itertools import accumulate
from pathlib import Path
from statistics import mean, median, quantiles

import documents
import suites
from contenders import bm25_index, words
from judge import squash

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
    index = bm25_index(tuple(paragraph["context"] for paragraph in sources.values()))
    plain = [
        number in (-index.get_scores(words(qa["question"]))).argsort(kind="stable")[:5]
        for number, paragraph in enumerate(sources.values())
        for qa in paragraph["qas"]
    ]
    print(f"XQuAD {language}: plain BM25 over whole paragraphs {mean(plain):.3f}", flush=True)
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
    common, weights, draw = list(counts), list(accumulate(counts.values())), random.Random(0)
    texts = {f"p{number}": paragraph["context"] for number, paragraph in enumerate(real)}
    texts |= {
        f"f{n}": " ".join(draw.choices(common, cum_weights=weights, k=40)) for n in range(size - len(real))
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


def rulebook_chapters(rulebook):
    """Each chapter's request, and for each of its sections (7.1, 7.2, …) the texts under it."""
    chapters = {}
    for label, text in rulebook:
        if (number := re.match(r"(Part )?(\d+)\.((?:\w+ \d+\.)?\d+)", label)) and text.strip():
            sections = chapters.setdefault(f"Summarise {number[1] or 'chapter '}{number[2]}", {})
            sections.setdefault(number[3], []).append(f"{label} {text}")
    return chapters


def code_chapters(data):
    """The same for the Civil Code. A chapter without sections (节) is judged by its articles."""
    chapters = {}
    for path in sorted((data / "stard/code").glob("*.md")):
        text = path.read_text(encoding="utf-8")
        book = re.search(r"^# +(?!中华)(.+)", text, re.MULTILINE)[1]
        for number, body in re.findall(
            r"^#+ (第\S+章).*\n((?:(?!#+ 第\S+[章编]).*\n?)+)", text, re.MULTILINE
        ):
            opening = r"^#+ 第\S+节.*" if "节" in "".join(re.findall("#.*", body)) else r"^(?=第\S+条\s)"
            sections = re.split(opening, body, flags=re.MULTILINE)[1:]
            chapters[f"总结一下{book}{number}"] = {n: [section] for n, section in enumerate(sections)}
    return chapters


def summaries(data):
    """A section is touched if the prompt has a passage, or the start of a sentence, from it."""
    rulebooks = documents.rulebooks(data).items()
    books = [
        (f"rulebook {name}", documents.as_text(book), rulebook_chapters(book)) for name, book in rulebooks
    ]
    for name, text, chapters in [*books, ("民法典", documents.civil_code(data), code_chapters(data))]:
        knowledge, missed = Knowledge.from_texts({name: text}), {}
        for request, sections in chapters.items():
            found = fit([suites.user(request)], budget=4000, knowledge=knowledge).sources
            shown = [squash(passage.text.removesuffix("…"))[:80] for passage in found]
            texts = (squash("".join(texts)) for texts in sections.values())
            missed[request] = sum(not any(each in text for each in shown) for text in texts)
        total, short = sum(map(len, chapters.values())), [request for request in missed if missed[request]]
        print(
            f"{name}: {len(chapters)} chapters, {total - sum(missed.values())} of {total} sections touched",
            *short,
        )


def pasted(data):
    """The rulebooks, repeated up to a size, and then twenty questions on them, one after another."""
    text = "\n\n".join(map(documents.as_text, documents.rulebooks(data).values()))
    questions = [row["Question"] for row in suites.read(data / "obliqa/questions.json")[:21]]
    fit(suites.alternate([text[-50_000:], "I have read it.", questions[0]]), budget=4000)  # Loads the tables.
    for size in (500_000, 5_000_000):
        said, times = [f"Read these {size} characters.\n\n{(text * (size // len(text) + 1))[:size]}"], []
        for question in questions:
            said += ["I see.", question]
            start = time.process_time()
            fit(suites.alternate(said), budget=4000)
            times.append(time.process_time() - start)
        later = 1000 * median(times[1:])
        print(f"{size:,} characters: {times[0]:.2f} s at first, then a median of {later:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["quality", "untitled", "summaries", "speed", "pasted"])
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--languages", nargs="+", choices=["en", "zh"], default=["en", "zh"])
    parser.add_argument("--embedder")
    parser.add_argument("--passages", type=int, default=100_000)
    args = parser.parse_args()
    if args.measure == "speed":
        speed(args.data, args.passages)
    elif args.measure == "quality":
        for language in args.languages:
            quality(args.data, language, args.embedder)
    else:
        {"untitled": untitled, "summaries": summaries, "pasted": pasted}[args.measure](args.data)


if __name__ == "__main__":
    main()
