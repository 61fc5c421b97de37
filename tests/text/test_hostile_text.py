import json
import re
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from readers import COUNTER, PIECES, READERS

from contextmode.text.languages import LANGUAGES
from contextmode.text.quoting import CLOSE, OPEN, quoted
from contextmode.text.sentences import sentences
from contextmode.text.shorten import shorten_arguments
from contextmode.text.terms import terms

# Random characters would get past no rule's key words, so texts are also made of the rules' own words.
TABLES = [
    path for language in LANGUAGES for path in (files("contextmode.text.languages") / language).iterdir()
]
WORDS = {
    word for path in TABLES for word in re.findall("[a-z]{2,}|[一-鿿]+", path.read_text(encoding="utf-8"))
}
TEXTS = st.lists(
    st.sampled_from(sorted(word + " " * word.isascii() for word in WORDS))
    | st.builds(str.__mul__, st.sampled_from(PIECES), st.sampled_from([1, 1, 1, 2, 30]))
    | st.integers(0, 3000).map(str)
    | st.text(max_size=3),
    min_size=1,
).map("".join)
generated = settings(derandomize=True, deadline=None, max_examples=50)


@generated
@given(TEXTS)
def test_no_reader_fails_on_generated_text(text):
    for read in READERS.values():
        read(text)


@pytest.mark.parametrize("piece", ["1", "[", '{"id":', "一", "\ud800"], ids=ascii)
def test_no_reader_fails_on_a_run_past_the_limits_of_numbers_and_nesting(piece):
    for read in READERS.values():
        read(piece * 5000)


@generated
@given(TEXTS)
def test_sentences_lose_only_space(text):
    assert "".join("".join(sentences(text)).split()) == "".join(text.split())


@generated
@given(TEXTS)
def test_english_has_the_same_terms_beside_other_scripts(text):
    assert terms(f"{text} 😀") == terms(text)


@generated
@given(TEXTS)
def test_quoted_text_never_reaches_the_margin_or_spells_the_tag(text):
    safe = quoted(text)
    assert OPEN not in safe and CLOSE not in safe
    assert all(line.startswith("  ") for line in safe.splitlines()[1:])


@generated
@given(TEXTS)
def test_shortened_arguments_are_json_within_their_room(text):
    short = shorten_arguments(json.dumps({"text": text}), 20, COUNTER)
    assert isinstance(json.loads(short), dict) and COUNTER.count(short) <= 20
