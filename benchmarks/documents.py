"""Suites on long documents: pasted into the chat, asked for by number, or searched as knowledge."""

import random
import re
from collections.abc import Iterator
from pathlib import Path

from everyday import real_chats
from judge import squash
from suites import SYSTEM, Case, Suite, alternate, read, stretch, user

from contextmode.text.numerals import chinese_number

CODE = "民法典.md"
ARTICLE = "第([零一二三四五六七八九十百千]+)条"
RULE = r"\d+\.\d+\.\d+"
ASKS_ZH = ["第{}条是怎么规定的？", "民法典{}条说了什么", "解释一下第 {} 条"]
ASKS_EN = ["What does Rule {} require?", "Explain {} to me.", "Am I caught by section {}?"]


def lines_of(*texts: str) -> list[str]:
    """Those long enough to stand nowhere else."""
    return [line for text in texts for line in text.split("\n") if len(line.strip()) > 15]


def rulebooks(data: Path) -> dict[str, list[list[str]]]:
    """Each one's clauses, as a number and a text."""
    return read(data / "obliqa/rulebooks.json")


def as_text(rulebook: list[list[str]]) -> str:
    return "\n\n".join(" ".join(clause).strip() for clause in rulebook)


def civil_code(data: Path) -> str:
    return "\n\n".join(
        book.read_text(encoding="utf-8") for book in sorted((data / "stard/code").glob("*.md"))
    )


def pasted(data: Path) -> Iterator[Case]:
    """A rulebook is pasted, and asked about four turns later. Needed: the passages labelled as the answer."""
    talk, rng, questions = real_chats(data), random.Random(0), read(data / "obliqa/questions.json")
    for name, rulebook in rulebooks(data).items():
        given = alternate([f"Read this.\n\n{as_text(rulebook)}", "I have read it."])
        history = [SYSTEM, *given, *stretch(talk, 4, rng)]
        own = [row for row in questions if {str(each["DocumentID"]) for each in row["Passages"]} <= {name}]
        for row in own[:60]:
            if needed := lines_of(*(each["Passage"] for each in row["Passages"])):
                yield Case([*history, user(row["Question"])], needed)


def statutes(data: Path) -> Iterator[Case]:
    """Lay questions on China's Civil Code. Needed: the articles labelled as the answer."""
    documents = {CODE: civil_code(data)}
    whole = squash(documents[CODE])
    for row in read(data / "stard/questions.json"):
        if needed := [line for line in lines_of(*row["articles"]) if squash(line) in whole]:
            yield Case([SYSTEM, user(row["question"])], needed, documents)


def clauses(data: Path) -> Iterator[Case]:
    """A clause is asked for by its number. Needed: that clause, and those that it cites."""
    rng = random.Random(0)
    yield from _articles(civil_code(data), rng)
    for name, rulebook in rulebooks(data).items():
        yield from _rules(name, rulebook, rng)


def _articles(code: str, rng: random.Random) -> Iterator[Case]:
    found = re.findall(rf"^{ARTICLE}\s(.*?)(?=^第\S+条\s|^#|\Z)", code, re.MULTILINE | re.DOTALL)
    texts, documents = {chinese_number(numeral): text for numeral, text in found}, {CODE: code}
    citing = [number for number, text in texts.items() if re.search(f"本法{ARTICLE}", text)]
    for number in rng.sample(citing, 20) + rng.sample(sorted(texts), 20):
        cited = map(chinese_number, re.findall(ARTICLE, texts[number]))
        needed = lines_of(texts[number], *map(texts.get, cited))
        yield Case([SYSTEM, user(rng.choice(ASKS_ZH).format(number))], needed, documents)


def _rules(name: str, rulebook: list[list[str]], rng: random.Random) -> Iterator[Case]:
    own: dict[str, list[str]] = {}
    for label, text in rulebook:
        if rule := re.fullmatch(rf"({RULE})(\.\(\w+\))*", label):
            own.setdefault(rule[1], []).extend(lines_of(text))
    needed = {}
    for number, lines in own.items():
        cited = own.keys() & re.findall(rf"Rules?\W+({RULE})", " ".join(lines))
        needed[number] = [line for each in sorted({number, *cited}) for line in own[each]]
    fitting = [number for number, lines in needed.items() if 0 < sum(map(len, lines)) < 6000]
    documents = {f"rulebook-{name}.txt": as_text(rulebook)}
    for number in rng.sample(fitting, min(14, len(fitting))):
        yield Case([SYSTEM, user(rng.choice(ASKS_EN).format(number))], needed[number], documents)


def mtrag(data: Path) -> Iterator[Case]:
    """People's follow-ups over web pages. Needed: the sentences of the passages labelled as relevant."""
    tasks = read(data / "mtrag/tasks.json")
    documents = {f"page-{number}": text for number, text in enumerate(tasks["pool"])}
    for task in tasks["tasks"]:
        sentences = re.split(r"(?<=[.?!]) |\n", "\n".join(task["passages"]))
        if needed := [sentence for sentence in sentences if len(sentence) > 40]:
            yield Case([SYSTEM, *alternate(task["turns"])], needed, documents)


DOCUMENT_SUITES = {
    "pasted": Suite(pasted, 4000, ("obliqa", "prefeval")),
    "clauses": Suite(clauses, 4000, ("obliqa", "stard")),
    "statutes": Suite(statutes, 2000, ("stard",)),
    "mtrag": Suite(mtrag, 4000, ("mtrag",)),
}
