import base64
import io
import struct

import pytest
from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from contextmode import Policy, fit

OPENING = {"role": "user", "content": "Hi"}


def tokens(message, format="chat", model=None):
    """What the message adds to a request, with its text counted exactly."""
    policy = Policy(model=model, tokenizer="o200k_base", budget=10**6, context_window=10**6)
    both, alone = (fit([OPENING, *more], format=format, policy=policy) for more in ([message], []))
    return both.full_tokens - alone.full_tokens


def pdf(pages, text="", padding=0):
    writer, font = PdfWriter(), {"/Type": "/Font", "/Subtype": "/Type1", "/BaseFont": "/Helvetica"}
    fonts = {NameObject("/F"): DictionaryObject({NameObject(k): NameObject(v) for k, v in font.items()})}
    for _ in range(pages):
        page, drawing = writer.add_blank_page(612, 792), DecodedStreamObject()
        drawing.set_data(f"BT /F 9 Tf ({text}) Tj ET".encode())
        page.replace_contents(drawing)
        page[NameObject("/Resources")] = DictionaryObject({NameObject("/Font"): DictionaryObject(fonts)})
    writer.add_attachment("scan", bytes(padding))
    writer.write(file := io.BytesIO())
    return file.getvalue()


def attached(data, format="chat"):
    payload = base64.b64encode(data).decode()
    url = f"data:application/pdf;base64,{payload}"
    source = {"type": "base64", "media_type": "application/pdf", "data": payload}
    blocks = {
        "chat": {"type": "file", "file": {"file_data": url}},
        "anthropic": {"type": "document", "source": source},
        "responses": {"type": "input_file", "file_data": url},
    }
    return {"role": "user", "content": [blocks[format]]}


def png(width, height, padding=300_000):
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sII5B", 13, b"IHDR", width, height, 8, 2, 0, 0, 0)
    return base64.b64encode(header + bytes(padding)).decode()


def picture(url, **fields):
    return {"role": "user", "content": [{"type": "image_url", "image_url": {"url": url, **fields}}]}


def test_a_message_takes_four_tokens_more_than_its_text_and_one_more_for_a_name():
    assert tokens({"role": "user", "content": "hello world"}) == 6
    assert tokens({"role": "user", "content": "hello world", "name": "ada"}) == 8


def test_text_in_parts_never_counts_for_less_than_it_would_joined():
    text = "Unbelievably, ORD-20418 shipped.\n\n我们已经发货了。"
    for cut in range(1, len(text)):
        parts = [{"type": "text", "text": text[:cut]}, {"type": "text", "text": text[cut:]}]
        assert tokens({"role": "user", "content": parts}) >= tokens({"role": "user", "content": text})


@pytest.mark.parametrize(
    ("format", "message"),
    [
        ("chat", lambda text: {"role": "assistant", "content": "Hi", "reasoning_content": text}),
        ("chat", lambda text: {"role": "user", "content": "Hi", "vendor": {"notes": [text]}}),
        (
            "chat",
            lambda text: {"role": "assistant", "function_call": {"name": "f", "arguments": f'"{text}"'}},
        ),
        (
            "anthropic",
            lambda text: {"role": "assistant", "content": [{"type": "thinking", "thinking": text}]},
        ),
        (
            "anthropic",
            lambda text: {"role": "assistant", "content": [{"type": "redacted_thinking", "data": text}]},
        ),
        (
            "anthropic",
            lambda text: {
                "role": "user",
                "content": [{"type": "document", "source": {"type": "text", "data": text}}],
            },
        ),
        (
            "responses",
            lambda text: {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": text},
        ),
        ("responses", lambda text: {"type": "mcp_call", "id": "m", "output": text}),
    ],
)
def test_everything_that_is_sent_is_counted(format, message):
    assert tokens(message("word " * 500), format) - tokens(message("word"), format) >= 499


def test_tool_schemas_are_counted():
    tools = [
        {"type": "function", "function": {"name": f"tool_{n}", "description": "word " * 50}}
        for n in range(40)
    ]
    assert fit(["Hi"], budget=9000, tools=tools).tokens > 40 * 50


@pytest.mark.parametrize(
    ("model", "width", "height", "cost"),
    [
        ("gpt-4o", 1024, 1024, 765),
        ("gpt-4o", 2048, 4096, 1105),
        ("gpt-5.4", 1024, 1024, 1229),
        ("claude-sonnet-4-5", 1000, 1000, 1296),
        ("claude-sonnet-4-5-20250929", 4000, 3000, 1568),
        ("claude-opus-4-7", 4000, 3000, 4784),
        ("gemini-3-pro", 4000, 3000, 1120),
        (None, 200, 200, 255),
    ],
)
def test_an_image_is_priced_by_its_pixels_in_every_format(model, width, height, cost):
    url = f"data:image/png;base64,{png(width, height)}"
    source = {"type": "base64", "media_type": "image/png", "data": png(width, height)}
    assert tokens(picture(url), "chat", model) == 4 + cost
    assert (
        tokens({"role": "user", "content": [{"type": "image", "source": source}]}, "anthropic", model)
        == 4 + cost
    )
    assert (
        tokens({"role": "user", "content": [{"type": "input_image", "image_url": url}]}, "responses", model)
        == 4 + cost
    )


@pytest.mark.parametrize(
    "url", ["https://example.com/a.png", "data:image/png;base64,????", "data:;base64,好"]
)
def test_an_image_of_unknown_size_costs_the_most_that_it_could(url):
    assert tokens(picture(url), model="gpt-4o") == 4 + 1445
    assert tokens(picture(url, detail="low"), model="gpt-4o") == 4 + 85


def test_high_detail_caps_a_photo_below_its_original_size():
    url = f"data:image/png;base64,{png(4032, 3024)}"
    costs = [tokens(picture(url, detail=detail), model="gpt-5.4") - 4 for detail in ("high", "original")]
    assert costs == [3000, 14_364]


@pytest.mark.parametrize("format", ["chat", "anthropic", "responses"])
def test_a_pdf_is_priced_by_its_pages_and_their_text(format):
    scan = attached(pdf(2, padding=4_000_000), format)
    assert tokens(scan, format) == 4 + 2 * 1600
    assert fit([scan], format=format, budget=4000).messages == [scan]
    assert tokens(attached(pdf(50, "a few words " * 25), format), format) == 4 + 50 * (1600 + 100)


def test_gemini_takes_less_for_a_page():
    assert tokens(attached(pdf(10)), model="gemini-3-pro") == 4 + 5600


def test_a_text_file_is_priced_as_text_and_a_damaged_pdf_by_its_bytes():
    assert tokens(attached("天气很好".encode() * 1000)) == 4 + 4000
    assert tokens(attached(b"%PDF-1.7" + bytes(47_992))) == 4 + 3000


def test_a_twenty_megabyte_image_fits_a_small_budget():
    message = picture(f"data:image/png;base64,{png(512, 512, padding=20_000_000)}")
    assert fit([message], budget=500).messages == [message]


def test_audio_and_unknown_files_are_priced_by_their_bytes():
    payload = base64.b64encode(bytes(480_000)).decode()
    audio = {"type": "input_audio", "input_audio": {"data": payload, "format": "mp3"}}
    file = {"type": "file", "file": {"file_data": f"data:application/pdf;base64,{payload}"}}
    assert tokens({"role": "user", "content": [audio]}) == 4 + 3840
    assert tokens({"role": "user", "content": [file]}) == 4 + 30_000
