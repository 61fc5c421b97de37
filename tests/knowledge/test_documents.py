"""Files and texts become passages."""

from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contextmode import ContextModeError, Knowledge, fit
from contextmode.knowledge.files import passages_of


def parts(source, text):
    return [(passage.headings, passage.text) for passage in passages_of(source, text)]


def test_markdown_is_split_along_headings_but_not_inside_code():
    text = "# Shop\n\n## Returns\n\nWithin 30 days.\n\n```\n# a comment\n```\n\n## Shipping\nTwo days.\n"
    assert parts("shop.md", text) == [
        (("Shop", "Returns"), "Within 30 days.\n\n```\n# a comment\n```"),
        (("Shop", "Shipping"), "Two days."),
    ]


def test_chapters_of_plain_text_are_headings():
    text = "第一章 总则\r\n第一节 退货\r\n七天内可退。\r\n第二章 发票\r\n随货寄出。"
    assert parts("rules.txt", text) == [
        (("第一章 总则", "第一节 退货"), "七天内可退。"),
        (("第二章 发票",), "随货寄出。"),
    ]


def test_a_long_document_is_cut_verbatim_and_loses_nothing():
    sections = [" ".join(f"Rule {n} of part {part} holds." for n in range(200)) for part in range(50)]
    text = "".join(f"# Part {part}\n\n{section}\n\n" for part, section in enumerate(sections))
    passages = passages_of("long.md", text)
    assert len(text) > 200_000
    assert max(len(passage.text) for passage in passages) <= 1400
    assert " ".join(passage.text for passage in passages) == " ".join(sections)


def test_the_rows_of_a_long_table_keep_their_header():
    header = "| Model | Price |\n|---|---|\n"
    rows = [f"| M-{n} | {n} dollars |" for n in range(200)]
    texts = [text for _, text in parts("prices.md", header + "\n".join(rows))]
    assert len(texts) > 1
    assert all(text.startswith(header) for text in texts)
    assert [row for text in texts for row in text.split("\n")[2:]] == rows


def test_a_page_keeps_its_outline_and_tables_and_drops_its_chrome():
    page = (
        "<nav>Home</nav><script>x()</script><h1>Fees</h1><p>Tax &amp; duty <b>apply</b>.</p>"
        "<table><tr><th>Zone<th>Fee<tr><td rowspan=2>EU<td>5<tr><td>7</table>"
    )
    assert parts("fees.html", page) == [
        (("Fees",), "Tax & duty apply."),
        (("Fees",), "| Zone | Fee |\n| EU | 5 |\n| EU | 7 |"),
    ]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("faq.csv", 'question,answer\nRefund?,"Yes, in full."\n'),
        ("faq.csv", "\ufeffOur FAQ;\r\n;\r\n Question ;ANSWER\r\nRefund?;Yes, in full.\r\n;\r\n"),
        ("faq.tsv", "答案\t问题\nYes, in full.\tRefund?"),
        ("faq.jsonl", '\n{"q": "Refund?", "a": "Yes, in full."}\n'),
    ],
)
def test_an_faq_reads_the_same_however_it_was_saved(source, text):
    assert parts(source, text) == [(("Refund?",), "Yes, in full.")]


def test_of_a_header_in_two_rows_the_lower_names_the_columns():
    table = "Item,,Cost\nsku,colour,price\nA-1,red,30\n"
    assert parts("stock.csv", table) == [((), "sku: A-1\ncolour: red\nprice: 30")]
    assert parts("stock.csv", ",colour,size\na,red,big\nb,blue,4\n")[0] == ((), "a\ncolour: red\nsize: big")


def test_a_chapter_keeps_its_title_over_paragraphs_that_bear_its_number():
    text = "7. FEES\n\n7(a) Fees are due.\n\n7(b) They are final.\n\n7.1 We bill monthly.\n\n7.2 Pay by card."
    assert {headings[0] for headings, _ in parts("terms.txt", text)} == {"7. FEES"}


def test_the_rows_of_another_table_name_their_columns():
    assert parts("stock.csv", "sku,colour\nA-1,red\n") == [((), "sku: A-1\ncolour: red")]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("faq.csv", b"question,answer\nRefund?,Yes, in full.\n", "line 2 has more cells"),
        ("faq.csv", b'question,answer\nRefund?,"Yes\n', "line 2 is not valid CSV"),
        ("faq.csv", b"Refund?,Yes\nFee?,No\n", "does not look like a header"),
        ("faq.jsonl", b'{"q": "a", "a": "b"}\n[1]\n', "line 2 is not a JSON object"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause_and_nothing_is_added(tmp_path, name, content, message):
    (tmp_path / "good.md").write_text("Fine.")
    (tmp_path / name).write_bytes(content)
    knowledge = Knowledge()
    with pytest.raises(ContextModeError, match=f"{name}.*{message}"):
        knowledge.add_files(tmp_path / "good.md", tmp_path / name)
    assert knowledge.sources() == {}


MARKUP = [
    *(
        "<table>",
        "</table>",
        "<tr>",
        "<td rowspan=2>",
        "<th colspan=3>",
        "<h1>",
        "</h1>",
        "<pre>",
        "<li>",
        "<![",
    ),
    *(
        "# ",
        "---\n",
        "title:",
        "```",
        "|a|b|\n|-|-|\n",
        "第一章",
        "q,a\n",
        "sep=;\n",
        '{"q":',
        '"a":',
        "1e999",
    ),
    *'\n\n\r\t ,;|"<>&[]{}:：?的退aA1\0\ud800',
]


@pytest.mark.parametrize("source", ["a.md", "a.html", "a.csv", "a.jsonl"])
@settings(deadline=None, derandomize=True)
@given(text=st.lists(st.sampled_from(MARKUP), max_size=40).map("".join))
def test_any_text_is_read_and_searched_or_refused_with_a_cause(source, text):
    with Knowledge() as knowledge:
        with suppress(ContextModeError):
            knowledge.add_texts({source: text})
        talk = [{"role": role, "content": text} for role in ("user", "assistant", "user")]
        found = fit([*talk, f"{text}?"], budget=9000, mode="retrieval", knowledge=knowledge).sources
    assert all(passage.text.strip() and 0 < passage.score <= 1 for passage in found)


def test_a_folder_gives_its_documents_but_not_hidden_ones(tmp_path):
    for name in ("help/a.md", "help/more/b.txt", "help/.git/c.md", "help/logo.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("Text.")
    assert Knowledge.from_files(tmp_path / "help").sources() == {"help/a.md": 1, "help/more/b.txt": 1}


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda folder: Knowledge({"a.md": "Text."}), "from_texts"),
        (lambda folder: Knowledge(folder), "from_files"),
        (lambda folder: Knowledge.from_files([folder]), "its own argument"),
        (lambda folder: Knowledge(folder / "new.db", create=False), "add documents"),
    ],
)
def test_documents_given_the_wrong_way_get_the_right_way(tmp_path, mistake, remedy):
    with pytest.raises(ContextModeError, match=remedy):
        mistake(tmp_path)


def test_restructured_text_has_a_level_for_each_kind_of_underline():
    text = "Guide\n=====\n\nSetup\n~~~~~\n\nInstall it.\n\nUse\n~~~~\n\nRun it.\n\nHelp\n====\n\nAsk us."
    expected = [(("Guide", "Setup"), "Install it."), (("Guide", "Use"), "Run it."), (("Help",), "Ask us.")]
    assert parts("guide.rst", text) == parts("pasted", text) == expected


def test_a_numbered_clause_stays_whole_under_its_number():
    text = (
        "7. FEES\n7.1 Fees are due monthly.\n7.2 Late fees:\n(a) bear interest at\n2.5 Percent; and\n"
        "(b) are payable under\nClause 7.1 at once.\n\n8. TERM\n8.1 Notice\nGive a month's notice."
    )
    assert [(headings, text[:12]) for headings, text in parts("terms.txt", text)] == [
        (("7. FEES", "7.1"), "7.1 Fees are"),
        (("7. FEES", "7.2"), "7.2 Late fee"),
        (("8. TERM", "8.1 Notice"), "Give a month"),
    ]


def test_an_article_takes_in_its_further_paragraphs():
    text = "## 第一章 押金\n\n第一条 押金为一个月租金。\n\n第二条规定的情形除外。\n\n第二条 押金不计利息。"
    assert parts("lease.md", text) == [
        (("第一章 押金", "第一条"), "第一条 押金为一个月租金。\n\n第二条规定的情形除外。"),
        (("第一章 押金", "第二条"), "第二条 押金不计利息。"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Steps:\n\n1. Open the lid\n2. Pour the water\n3. Wait",
        "Steps:\n\n1. Open the lid\n\n2. Pour the water\n\n3. Wait",
        "Sizes:\n\n2.5 GB for the base\n16.4 GB for all",
        "```\n1.1 First\n1.2 Second\n```",
    ],
)
def test_lists_amounts_and_code_are_not_clauses(text):
    assert parts("notes.md", text) == [((), text)]
