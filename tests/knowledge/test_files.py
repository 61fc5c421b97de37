"""PDF, Word, Excel and text files, as people have them."""

import io
import subprocess
import sys
import zipfile
import zlib
from datetime import date, datetime

import docx
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from fpdf import FPDF
from pypdf import PdfReader

from contextmode import ContextModeError, Knowledge

FILLER = "Nothing here limits the rights that the law gives to a tenant of a furnished home. " * 5
LEASE = [
    ("# ", "Lease"),
    ("## ", "1. Deposit"),
    ("", "1.1 The deposit is two months of rent, and is kept in a separate account. " + FILLER),
    ("", "1.2 The landlord returns the deposit within fourteen days after the keys are handed back."),
    ("## ", "2. Animals"),
    *(("", f"2.{number} Rule {number} on noise. {FILLER}") for number in range(1, 14)),
    ("", "2.14 Cats are welcome, but a dog needs the written consent of every neighbour."),
    ("## ", "3. Charges"),
    ("|", [("Service", "Monthly fee"), ("Parking", "45 euros"), ("Laundry", "12 euros")]),
]


def markdown(parts):
    def table(rows):
        return "".join(f"| {' | '.join(row)} |\n" for row in (rows[0], ("-", "-"), *rows[1:]))

    return "\n\n".join(table(text) if kind == "|" else kind + text for kind, text in parts).encode()


def word(parts=(), body="", numbering=""):
    document = docx.Document()
    for kind, text in parts:
        if kind == "|":
            for row, texts in zip(document.add_table(len(text), 2).rows, text, strict=True):
                row.cells[0].text, row.cells[1].text = texts
        else:
            document.add_paragraph(text, f"Heading {len(kind) - 1}" if kind else None)
    for parent, markup in ((document.element.body, body), (document.part.numbering_part.element, numbering)):
        parent.extend(parse_xml(f"<w:body {nsdecls('w')}>{markup}</w:body>"))
    document.save(file := io.BytesIO())
    return file.getvalue()


class Letterhead(FPDF):
    def footer(self):
        self.set_y(-15)
        self.set_font("Helvetica", size=8)
        self.cell(text=f"Confidential draft, sheet {self.page_no()}")


def pdf(parts, **encryption):
    document = Letterhead()
    if encryption:
        document.set_encryption(**encryption)
    document.add_page()
    for kind, text in parts:
        document.set_font("Helvetica", size={"# ": 20, "## ": 15}.get(kind, 11))
        if kind == "|":
            with document.table(text, text_align="LEFT"):
                continue
        document.multi_cell(0, 6, text, align="L", new_x="LMARGIN")
        document.ln(4)
    return bytes(document.output())


def drawn(*pages):
    """A PDF from its pages' instructions, with a Latin font and a Chinese one."""
    fonts = (
        b"/Latin<</Type/Font/Subtype/Type1/BaseFont/Courier>>"
        b"/Han<</Type/Font/Subtype/Type0/BaseFont/STSong-Light/Encoding/UniGB-UCS2-H/DescendantFonts[<<"
        b"/Type/Font/Subtype/CIDFontType0/BaseFont/STSong-Light"
        b"/CIDSystemInfo<</Registry(Adobe)/Ordering(GB1)/Supplement 2>>>>]>>"
    )
    kids = b" ".join(b"%d 0 R" % (3 + 2 * number) for number in range(len(pages)))
    objects = [b"<</Type/Catalog/Pages 2 0 R>>", b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(pages), kids)]
    for packed in map(zlib.compress, pages):
        page = b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources<</Font<<%s>>>>/Contents %d 0 R>>"
        objects.append(page % (fonts, len(objects) + 2))
        objects.append(b"<</Filter/FlateDecode/Length %d>>stream\n%s\nendstream" % (len(packed), packed))
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"


def line(text, row, left=50):
    shown = b"/Latin 10 Tf (%s)" % text.encode()
    if not text.isascii():
        shown = b"/Han 10 Tf <%s>" % text.encode("utf-16-be").hex().encode()
    return b"BT %d %d Td %s Tj ET\n" % (left, 700 - 12 * row, shown)


PICTURE = b"q 500 0 0 700 0 0 cm BI /W 1 /H 1 /CS /G /BPC 8 ID x EI Q"


def workbook(fill=None, **sheets):
    with xlsxwriter.Workbook(file := io.BytesIO(), {"default_date_format": "d/m/yy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
        if fill:
            fill(book, sheet)
    return file.getvalue()


def swollen(megabytes):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", b" " * (megabytes * 10**6))
    return file.getvalue()


def understated(archive):
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + (1000).to_bytes(4, "little") + archive[at + 4 :]


@pytest.fixture
def shelved(tmp_path):
    def shelve(name, data):
        (tmp_path / name).write_bytes(data)
        return Knowledge.from_files(tmp_path / name)

    return shelve


def contents(knowledge):
    [source] = knowledge.sources()
    return knowledge._shelf.passages(source)


def texts(knowledge):
    return [passage.text for passage in contents(knowledge)]


@pytest.mark.parametrize(("name", "written"), [("a.md", markdown), ("a.docx", word), ("a.pdf", pdf)])
def test_the_same_document_answers_the_same_questions_in_any_format(shelved, name, written):
    knowledge = shelved(name, written(LEASE))
    for question, headings, answer in [
        ("When are the keys handed back?", ("Lease", "1. Deposit", "1.2"), LEASE[3][1]),
        ("May I keep a dog?", ("Lease", "2. Animals", "2.14"), LEASE[-3][1]),
        ("What is the fee for parking?", ("Lease", "3. Charges"), "| Parking | 45 euros |"),
    ]:
        best = knowledge.search(question)[0]
        assert best.headings == headings
        assert answer in best.text
    assert texts(knowledge)[:-1] == [text.strip() for kind, text in LEASE if not kind]


def test_a_passage_of_a_pdf_carries_its_page(shelved):
    knowledge = shelved("a.pdf", pdf(LEASE))
    pages = [page.extract_text() for page in PdfReader(io.BytesIO(pdf(LEASE))).pages]
    for words, number in (("separate account", 1), ("dog", 2)):
        assert words in pages[number - 1]
        assert knowledge.search(words)[0].page == number


def test_a_sentence_that_runs_over_a_page_stays_whole(shelved):
    first = line("The deposit is returned to the tenant, with interest, within", 0)
    knowledge = shelved("a.pdf", drawn(first, line("fourteen days. Rent is due monthly.", 0)))
    assert [(passage.page, passage.text[-26:]) for passage in contents(knowledge)] == [
        (1, "est, within fourteen days."),
        (2, "Rent is due monthly."),
    ]


@pytest.mark.parametrize(
    ("lines", "text"),
    [
        (["A refund is paid, and the re-", "fund is final."], "A refund is paid, and the refund is final."),
        (["It is a wholly government-", "owned line."], "It is a wholly government-owned line."),
        (["押金应当在租赁期满后十", "四日内退还。"], "押金应当在租赁期满后十四日内退还。"),
    ],
)
def test_wrapped_lines_are_joined(shelved, lines, text):
    assert texts(shelved("a.pdf", drawn(line(lines[0], 0) + line(lines[1], 1)))) == [text]


def test_two_columns_with_wide_line_spacing_are_read_as_paragraphs(shelved):
    columns = {
        50: ["The rent is paid to the account of", "Harbour Homes on the first day of", "May."],
        320: ["The keys are handed back to Mr and", "Mrs Lee on the last working day of", "June."],
    }
    page = b"".join(line(text, 2 * row, x) for x, texts in columns.items() for row, text in enumerate(texts))
    assert texts(shelved("a.pdf", drawn(page))) == ["\n\n".join(map(" ".join, columns.values()))]


def test_scanned_pages_among_others_are_named(shelved, caplog):
    assert texts(shelved("a.pdf", drawn(line("Signed below.", 0), PICTURE, b""))) == ["Signed below."]
    assert "no text layer and need OCR: 2." in caplog.text


def test_a_pdf_that_opens_without_a_password_is_read(shelved):
    assert texts(shelved("a.pdf", pdf([("", "No printing.")], owner_password="x")))[0].startswith("No print")


def paragraph(text, depth=None):
    number = "" if depth is None else f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="90"/></w:numPr>'
    return f"<w:p><w:pPr>{number}</w:pPr><w:r><w:t>{text}</w:t></w:r></w:p>"


@pytest.mark.parametrize(
    ("levels", "labels"),
    [
        ([(7, "decimal", "%1."), (1, "decimal", "%1.%2")], ["7.", "7.1", "7.2", "8.", "8.1"]),
        ([(4, "upperRoman", "%1."), (1, "lowerLetter", "(%2)")], ["IV.", "(a)", "(b)", "V.", "(a)"]),
        (
            [(109, "chineseCounting", "第%1条"), (1, "bullet", "o")],
            ["第一百零九条", "-", "-", "第一百一十条", "-"],
        ),
    ],
)
def test_words_automatic_numbers_are_written_out(shelved, levels, labels):
    defined = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="{start}"/><w:numFmt w:val="{format}"/>'
        f'<w:lvlText w:val="{pattern}"/></w:lvl>'
        for depth, (start, format, pattern) in enumerate(levels)
    )
    numbering = (
        f'<w:abstractNum w:abstractNumId="90">{defined}</w:abstractNum>'
        '<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num>'
    )
    body = "".join(paragraph("Pay on time.", depth) for depth in (0, 1, 1, 0, 1))
    found = "\n\n".join(texts(shelved("a.docx", word(body=body, numbering=numbering))))
    assert found.split("\n\n") == [f"{label} Pay on time." for label in labels]


def test_word_is_read_with_its_changes_accepted_and_its_boxes_but_no_hidden_text(shelved):
    body = (
        '<w:p><w:r><w:t xml:space="preserve">Notice is </w:t></w:r>'
        "<w:del><w:r><w:delText>ten</w:delText></w:r></w:del><w:ins><w:r><w:t>thirty</w:t></w:r></w:ins>"
        "<w:r><w:rPr><w:vanish/></w:rPr><w:t>(ask legal)</w:t></w:r>"
        '<w:hyperlink><w:r><w:t xml:space="preserve"> days.</w:t></w:r></w:hyperlink>'
        f"<w:r><w:pict><w:txbxContent>{paragraph('In a box.')}</w:txbxContent></w:pict></w:r></w:p>"
        f"<w:sdt><w:sdtContent>{paragraph('In a form.')}</w:sdtContent></w:sdt>"
    )
    assert texts(shelved("a.docx", word(body=body))) == ["Notice is thirty days.\n\nIn a box.\n\nIn a form."]


def test_each_visible_sheet_is_read_under_its_name(shelved):
    book = workbook(
        lambda book, last: last.hide(),
        FAQ=[["问题", "答案"], ["能退货吗？", "七天内可退。"]],
        Stock=[
            ["Stock in March"],
            [],
            ["sku", "count", "price", "due", "seen"],
            ["007", 5, 0.1 + 0.2, date(2025, 3, 1), datetime(2025, 3, 1, 9, 30)],
        ],
        Notes=[["Call first."], ["Then write."]],
        Margins=[["sku", "margin"], ["007", 3]],
    )
    assert [(passage.headings, passage.text) for passage in contents(shelved("a.xlsx", book))] == [
        (("FAQ", "能退货吗？"), "七天内可退。"),
        (("Stock",), "Stock in March"),
        (("Stock",), "sku: 007\ncount: 5\nprice: 0.3\ndue: 2025-03-01\nseen: 2025-03-01 09:30"),
        (("Notes",), "Call first.\nThen write."),
    ]


def test_a_merged_cell_counts_for_each_of_its_rows(shelved):
    rows = [[], ["", "zone", "fee"], ["", "", 5], ["", "", 7]]
    book = workbook(lambda book, sheet: sheet.merge_range("B3:B4", "EU"), Fees=rows)
    assert texts(shelved("a.xlsx", book)) == ["zone: EU\nfee: 5", "zone: EU\nfee: 7"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
def test_text_reads_the_same_in_any_encoding(shelved, encoding):
    table = "问题,答案\r\n怎么退货？,收到商品后七天内可以退货。\r\n"
    assert texts(shelved("a.csv", table.encode(encoding))) == ["收到商品后七天内可以退货。"]
    assert texts(shelved("a.txt", "偏远地区需要五天送达。".encode(encoding))) == ["偏远地区需要五天送达。"]


COMPOUND_FILE = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600)
LOCKED = COMPOUND_FILE + "EncryptedPackage".encode("utf-16-le")
REFUSED = [
    ("scan.pdf", lambda: drawn(PICTURE), "no text layer.*OCR"),
    ("locked.pdf", lambda: pdf(LEASE[:3], owner_password="x", user_password="y"), "encrypted"),
    ("locked.docx", lambda: LOCKED, "encrypted"),
    ("locked.xlsx", lambda: LOCKED, "encrypted"),
    ("cut.pdf", lambda: pdf(LEASE[:3])[:300], "damaged"),
    ("cut.docx", lambda: word()[:3000], "damaged"),
    ("empty.xlsx", lambda: b"", "damaged"),
    ("broken.xls", lambda: COMPOUND_FILE, "damaged"),
    ("renamed.docx", lambda: COMPOUND_FILE, "Word 2003"),
    ("old.doc", lambda: COMPOUND_FILE, "Convert it to .docx"),
    ("picture.txt", lambda: b"\x89PNG\r\n\x1a\n" + bytes(range(256)), "not text"),
    ("long.pdf", lambda: drawn(*[b""] * 5001), "5,001 pages, and the limit is 5,000"),
    ("swollen.pdf", lambda: drawn(b" " * 51_000_000), "unpacks to over 50 MB"),
    ("swollen.docx", lambda: swollen(51), "unpacks to 51 MB, and the limit is 50 MB"),
    ("understated.docx", lambda: understated(swollen(5)), "damaged"),
    ("repeating.xlsx", lambda: workbook(A=[["x" * 32_000] * 100] * 70), "over 200 MB of text"),
    ("sparse.xlsx", lambda: workbook(lambda _, s: s.write("XFD1048576", 1), A=[[1]]), "limit is 5,000,000"),
]


@pytest.mark.parametrize(("name", "made", "cause"), REFUSED, ids=[row[0] for row in REFUSED])
def test_a_file_that_cannot_be_read_names_the_cause(shelved, name, made, cause):
    with pytest.raises(ContextModeError, match=f"{name}.*{cause}"):
        shelved(name, made())


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "huge.txt").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(ContextModeError, match="limit of 100 MB"):
        Knowledge.from_files(tmp_path / "huge.txt")


@pytest.fixture
def folder(tmp_path):
    files = {"a.md": b"Text.", "b.docx": word(LEASE[:3]), "c.pdf": pdf(LEASE[:3]), "scan.pdf": drawn(PICTURE)}
    for name, data in (files | dict.fromkeys(["logo.png", "old.doc", "~$b.docx", ".git/d.md"], b"x")).items():
        (tmp_path / "help" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "help" / name).write_bytes(data)
    return tmp_path / "help"


def test_a_folder_names_whatever_it_skips(folder):
    skipped = {}
    added = Knowledge().add_files(folder, on_skip=lambda path, reason: skipped.update({path.name: reason}))
    assert [*added] == ["help/a.md", "help/b.docx", "help/c.pdf"]
    assert skipped == {
        ".git": "It is hidden.",
        "~$b.docx": "It is hidden.",
        "logo.png": "This kind of file is not read.",
        "old.doc": "Convert it to .docx.",
        "scan.pdf": "It has no text layer, as is usual for a scan. Run OCR on it first.",
    }


def test_the_command_names_them_too(folder):
    command = [sys.executable, "-m", "contextmode", "knowledge", "add", "help", "--db", "a.db"]
    printed = subprocess.run(command, cwd=folder.parent, capture_output=True, text=True, check=True).stdout
    assert printed.count("Skipped help") == 5
    assert "Sources added: 3." in printed


def test_without_the_extra_a_folder_is_still_read_and_the_log_says_how_to_install_it(
    folder, monkeypatch, caplog
):
    monkeypatch.setitem(sys.modules, "pypdfium2", None)
    monkeypatch.delitem(sys.modules, "contextmode.knowledge.office.pdf", raising=False)
    assert [*Knowledge.from_files(folder).sources()] == ["help/a.md", "help/b.docx"]
    assert 'c.pdf\': It needs the extra "files". In a clone, run: pip install ".[files]"' in caplog.text
