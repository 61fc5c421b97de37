"""A section is found by its number or title, whole with what it cites, or evenly condensed."""

import threading

import pytest

from contextmode import ContextModeError, Knowledge, Policy, Store, fit

TERMS = """\
1. DEFINITIONS
1.1 "Business Day" means a day on which banks open in Oslo.
1.2 "Goods" means what an order lists.

4. DELIVERY
4.1 We ship the Goods by road.
4.2 A notice is given in writing, as clause 1.2 requires.

7. PAYMENT AND INTEREST
7.1 Invoices are sent monthly.
7.2 A late invoice bears interest from the next Business Day after a notice under clause 4.2.

It is compounded yearly.
7.3 Cheques are refused.
"""
LEASE = """\
# 住宅编
## 第一章 押金
第五百八十三条 押金为一个月租金。

第五百八十四条 出租人依照本法第五百八十六条扣除费用。
## 第二章 退租
第五百八十五条 承租人应当提前通知。

第五百八十六条 墙面损坏的，照价赔偿。
# 商铺编
## 第一章 招牌
第六百条 招牌不得遮挡窗户。
"""


def manual(chapters=3, rules=30):
    filler = "Staff record each case in the register, and keep the record for review by the auditor. " * 6
    return "".join(
        f"# Chapter {c} Site{c}\n\n"
        + "".join(
            f"{c}.{r} Valve V{c}x{r} is checked daily by its keeper on site. {filler}\n\n"
            for r in range(1, rules + 1)
        )
        for c in range(1, chapters + 1)
    )


def prompt_for(question, knowledge, budget=4000, **settings):
    return fit([{"role": "user", "content": question}], budget=budget, knowledge=knowledge, **settings)


def shown(question, knowledge, **settings):
    return prompt_for(question, knowledge, **settings).messages[-1]["content"]


@pytest.fixture(scope="module")
def laws():
    return Knowledge.from_texts({"terms.txt": TERMS, "租赁.md": LEASE})


@pytest.mark.parametrize(
    "question", ["What does clause 7.2 refer to?", "§ 7.2", "Explain 7.2", "section 7.2?"]
)
def test_a_clause_comes_whole_with_what_it_cites_one_step_out(laws, question):
    found = [passage.text for passage in laws.search(question)]
    assert found[0].startswith("7.2 A late") and found[0].endswith("compounded yearly.")
    assert [text[:3] for text in found[1:]] == ["4.2", "1.1"]


@pytest.mark.parametrize("question", ["第584条是什么", "第五百八十四条", "解释一下５８４条", "Article 584"])
def test_an_article_is_found_in_any_spelling(laws, question):
    assert [passage.headings[-1] for passage in laws.search(question)] == ["第五百八十四条", "第五百八十六条"]


@pytest.mark.parametrize(
    "question",
    [
        "Summarise chapter seven",
        "Summarise the seventh chapter",
        "Outline Chapter VII",
        "Summarise payment and interest",
        "Summarise the section on interest",
    ],
)
def test_a_short_chapter_comes_whole(laws, question):
    assert [passage.headings[-1] for passage in laws.search(question)] == ["7.1", "7.2", "7.3"]


def test_the_question_says_which_of_two_first_chapters_it_means(laws):
    assert {passage.headings[0] for passage in laws.search("总结商铺编第一章")} == {"商铺编"}


def test_all_first_chapters_come_where_the_question_does_not_say_which():
    knowledge = Knowledge.from_texts({"租赁.md": LEASE.replace("住宅编", "总则")})
    assert {passage.headings[0] for passage in knowledge.search("总结第一章")} == {"总则", "商铺编"}


@pytest.mark.parametrize(
    ("asked", "number"),
    [
        (["Explain clause 7.1", "And the next clause?"], "7.2"),
        (["Explain clause 7.1", "The next one?", "And the following one?"], "7.3"),
        (["第584条是什么", "上一条呢？"], "第五百八十三条"),
    ],
)
def test_the_next_clause_is_counted_from_the_last_one_asked_for(laws, asked, number):
    said = [
        {"role": role, "content": text}
        for each in asked
        for role, text in (("user", each), ("assistant", "So."))
    ]
    best = fit(said[:-1], budget=1000, knowledge=laws).sources[0]
    assert (best.headings[-1], best.score) == (number, 1)


@pytest.mark.parametrize(
    ("question", "definition", "use"),
    [
        (
            "What is a shell bank?",
            '"Shell Bank" means one with no office.',
            "A Shell Bank is refused, as is a Shell Bank's client.",
        ),
        (
            "什么是空壳银行？",
            "本法所称空壳银行，是指没有营业场所的机构。",
            "空壳银行不得开户，空壳银行不得转账。",
        ),
    ],
)
def test_a_question_on_a_defined_term_gets_its_definition_first(question, definition, use):
    others = "\n".join(f'"Grade{n}" means the rank that the board gives in year {n}.' for n in range(9))
    text = f"# Glossary\n\n{others}\n{definition}\n\n" + "".join(
        f"# Case {n}\n\n{use}\n\n" for n in range(12)
    )
    assert Knowledge.from_texts({"rules.md": text}).search(question)[0].text == definition


def test_a_request_for_all_duties_gets_them_from_every_chapter():
    duties = [
        f"承租人应当{duty}。" for duty in ("支付租金", "妥善保管房屋", "按期返还", "及时通知", "承担维修费用")
    ]
    others = "".join(f"## 第{n}章 运输{n}\n第{n}条 承运人应当将货物运到{n}号仓库。\n" for n in range(6, 60))
    text = "".join(f"## 第{n}章 事项{n}\n第{n}条 {duty}\n" for n, duty in enumerate(duties, 1)) + others
    found = shown("列出承租人的所有义务", Knowledge.from_texts({"法.md": text}), budget=600)
    assert [duty for duty in duties if duty not in found] == []


def test_a_range_names_every_clause_in_it(laws):
    assert [passage.text[:3] for passage in laws.search("Show clauses 7.1 to 7.3")][:3] == [
        "7.1",
        "7.2",
        "7.3",
    ]


def test_passages_stand_in_their_order_and_do_not_repeat_their_headings(laws):
    assert shown("Summarise chapter 4", laws).splitlines()[2:4] == [
        "- [terms.txt > 4. DELIVERY] (1.00) 4.1 We ship the Goods by road.",
        "- […] 4.2 A notice is given in writing, as clause 1.2 requires.",
    ]


def test_a_long_chapter_is_condensed_evenly():
    text = shown("Summarise chapter 2", Knowledge.from_texts({"manual.md": manual()}), budget=1500)
    assert all(f"V2x{rule} " in text for rule in range(1, 31))
    assert "V1x" not in text and "V3x" not in text


@pytest.mark.parametrize(
    "question",
    [
        "Summarise the document",
        "Give me an overview of manual.md",
        "tl;dr of the whole thing",
        "Table of contents?",
    ],
)
def test_a_whole_document_is_touched_in_every_chapter_however_small_the_budget(question):
    text = shown(question, Knowledge.from_texts({"manual.md": manual(chapters=8)}), budget=500)
    assert all(f"Chapter {chapter} Site" in text for chapter in range(1, 9))


def test_a_question_on_a_long_chapter_gets_what_matches_it_there():
    knowledge = Knowledge.from_texts({"manual.md": manual()})
    found = prompt_for("Under chapter 2, which keeper checks valve V2x17?", knowledge, budget=1500).sources
    assert found[0].headings[-1] == "2.17"


class Summariser:
    def __init__(self):
        self.read = []

    def __call__(self, prompt):
        self.read.append(prompt)
        return f"Gist {len(self.read)} of the valves."


def test_summaries_are_written_upwards_stored_and_renewed_only_where_the_source_changed(tmp_path):
    model, text = Summariser(), manual(rules=20)
    with Knowledge(tmp_path / "k.db", summariser=model) as knowledge:
        knowledge.add_texts({"manual.md": text})
        knowledge.wait()
        assert len(model.read) == 3
        knowledge.add_texts({"manual.md": text.replace("V2x5 is checked daily", "V2x5 is checked hourly")})
        knowledge.wait()
    assert len(model.read) == 4 and "hourly" in model.read[-1]
    with Knowledge(tmp_path / "k.db") as knowledge:
        assert "(Summary) Gist 4 of" in shown("Summarise chapter 2", knowledge, budget=800)


def test_the_summary_of_the_whole_is_made_from_those_of_its_chapters():
    model = Summariser()
    knowledge = Knowledge(summariser=lambda prompt: model(prompt) + " More words follow here." * 30)
    knowledge.add_texts({"manual.md": manual(rules=20)})
    knowledge.wait()
    assert all(f"Site{chapter}: Gist {chapter} of" in model.read[-1] for chapter in (1, 2, 3))


def test_a_policys_summariser_starts_when_a_summary_is_first_asked_for_and_holds_nothing_up():
    knowledge, go = Knowledge.from_texts({"manual.md": manual(rules=20)}), threading.Event()
    policy = Policy(budget=800, summariser=lambda prompt: go.wait(10) and "The gist.")
    with Store(policy=policy, knowledge=knowledge) as store:
        chat = store.session("s")
        chat.add([{"role": "user", "content": "Summarise chapter 1"}])
        assert "(Summary)" not in chat.prompt().messages[-1]["content"]
        go.set()
        knowledge.wait()
        assert "(Summary) The gist." in chat.prompt().messages[-1]["content"]


def test_a_failed_summariser_is_reported_and_key_sentences_stand_in():
    knowledge = Knowledge(summariser=lambda prompt: "")
    knowledge.add_texts({"manual.md": manual(rules=20)})
    with pytest.raises(ContextModeError, match="summariser failed"):
        knowledge.wait()
    assert "V1x20 " in shown("Summarise chapter 1", knowledge, budget=1000)


def test_a_small_budget_gets_fewer_lines_that_say_something_and_not_the_first_words_of_each():
    rule = "The tenant of a flat on this floor may keep one small animal, but not without written consent."
    text = "# Chapter 1 Pets\n\n" + "".join(f"1.{n} {rule}\n\n" for n in range(1, 41))
    found = prompt_for("Summarise chapter 1", Knowledge.from_texts({"lease.md": text}), budget=500).sources
    assert len(found) > 8 and all(passage.text.endswith("written consent.") for passage in found)


def test_a_key_sentence_shows_that_its_clause_goes_on():
    rule = "The tenant of a flat on this floor may keep one small animal. That ends if a neighbour objects."
    text = "# Chapter 1 Pets\n\n" + "".join(f"1.{n} {rule}\n\n" for n in range(1, 41))
    found = prompt_for("Summarise chapter 1", Knowledge.from_texts({"lease.md": text}), budget=500).sources
    assert found and all(passage.text.endswith("one small animal. …") for passage in found)
