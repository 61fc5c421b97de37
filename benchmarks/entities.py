"""Precision, recall and speed of the entity channel.

    python benchmarks/entities.py --data DATA [--misses]

Scores are against the specs of Microsoft's Recognizers-Text, in DATA/entities. Each file labels one kind,
and only entities of that kind are scored on it. A found entity and a labelled one match if they overlap,
and a labelled one is whole if the phrase shown to the model contains all of it.
"""

import argparse
import json
import time
from collections import Counter
from pathlib import Path

from contextmode.text.entities import entities
from contextmode.text.normalise import narrowed

KINDS = {"phone": "phone", "currency": "amount", "datetime": "date"}
NO_DATES = ("datetimeV2.duration", "datetimeV2.set")  # "Three hours" and "every day" name no date.


def load(path):
    return json.loads(path.read_text(encoding="utf-8-sig"))


def plain(text):
    return narrowed(text).lower()


def labelled(case):
    """The spans that a spec labels. Its offsets are often absent, so its words are looked up."""
    text, start = plain(case["Input"]), 0
    for result in case["Results"]:
        if result.get("TypeName") not in NO_DATES:
            words = plain(result["Text"]).strip()
            found = text.find(words, start)
            found = text.find(words) if found < 0 else found
            start = max(start, found + len(words))
            yield (found, found + len(words), words) if found >= 0 else (0, 0, words)


def score(path, misses):
    counts = Counter()
    for case in load(path):
        found = [e for e in entities(case["Input"]) if e.kind == KINDS[path.name.split(".")[0]]]
        wanted = list(labelled(case))
        for start, end, words in wanted:
            hits = [e for e in found if e.start < end and start < e.end]
            counts.update(wanted=1, recalled=bool(hits), whole=any(words in plain(e.phrase) for e in hits))
            if misses and not hits:
                print(f"  missed {words!r} in {case['Input'][:100]!r}")
        for entity in found:
            right = any(entity.start < end and start < entity.end for start, end, _ in wanted)
            counts.update(found=1, right=right)
            if misses and not right:
                print(f"  wrong {entity.value!r} in {case['Input'][:100]!r}")
    shares = (("right", "found"), ("recalled", "wanted"), ("whole", "wanted"))
    figures = " | ".join(f"{counts[part] / counts[whole]:.3f}" for part, whole in shares)
    print(f"| {path.stem} | {counts['wanted']} | {figures} |")


def small_talk(data):
    conversations = [sample["conversation"] for sample in load(data / "locomo" / "locomo10.json")]
    sittings = [sitting for talk in conversations for sitting in talk.values() if isinstance(sitting, list)]
    yield "locomo", [message["text"] for sitting in sittings for message in sitting]
    dialogues = load(data / "kdconv" / "small_talk.json")
    yield "kdconv", [message["message"] for dialogue in dialogues for message in dialogue["messages"]]


def microseconds(texts):
    start = time.process_time()
    for text in texts:
        entities(text)
    return (time.process_time() - start) / len(texts) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the folder of public data sets")
    parser.add_argument("--misses", action="store_true", help="list what is missed or wrongly found")
    arguments = parser.parse_args()

    print("| Specs | Labelled | Precision | Recall | Whole |\n|---|---|---|---|---|")
    for path in sorted((arguments.data / "entities").glob("*.json")):
        score(path, arguments.misses)

    print("\n| Chat | Messages | Entities found | µs, none found | µs, all |\n|---|---|---|---|---|")
    for name, texts in small_talk(arguments.data):
        found = [entities(text) for text in texts]
        kinds = Counter(entity.kind for some in found for entity in some)
        bare = [text for text, some in zip(texts, found, strict=True) if not some]
        counts = ", ".join(f"{count} {kind}" for kind, count in kinds.most_common())
        print(f"| {name} | {len(texts)} | {counts} | {microseconds(bare):.0f} | {microseconds(texts):.0f} |")


if __name__ == "__main__":
    main()
