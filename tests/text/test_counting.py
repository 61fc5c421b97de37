import pytest

from contextmode import ContextModeError, Policy
from contextmode.text.counting import counter_for


def counter(**settings):
    return counter_for(Policy(**settings))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (None, "o200k_base"),
        ("gpt-4o-mini", "o200k_base"),
        ("gpt-4.1", "o200k_base"),
        ("openai/GPT-5.6", "o200k_base"),
        ("ft:gpt-4o:acme::x1", "o200k_base"),
        ("o3", "o200k_base"),
        ("gpt-4-turbo", "cl100k_base"),
        ("gpt-35-turbo", "cl100k_base"),
        ("claude-sonnet-4-5", "estimate"),
        ("qwen3-max", "estimate"),
    ],
)
def test_the_model_chooses_the_tokenizer(model, name):
    assert counter(model=model).name == name
    assert counter(model=model).estimated == (name == "estimate")


def test_counts_are_those_of_openais_cookbook():
    assert counter().count("お誕生日おめでとう") == 8
    assert counter(model="gpt-4o", tokenizer="cl100k_base").count("お誕生日おめでとう") == 9


def test_the_same_settings_give_the_same_counter():
    assert counter(model="gpt-4o") is counter(budget=10)
    assert counter(tokenizer=len) is counter(tokenizer=len)


def test_the_estimate_errs_high():
    estimate, chinese = counter(model="qwen3-max"), "我们的订单已经发货了" * 10
    assert estimate.count(chinese) >= 1.6 * len(chinese)
    assert estimate.count(" " * 400) >= 100
    assert estimate.count("x9$k@2!" * 50) > counter().count("x9$k@2!" * 50)


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-4", "claude-opus-5"])
def test_odd_text_is_ordinary(model):
    count = counter(model=model).count
    assert count("") == 0
    assert count("a\ud800b\0") == count("a\ufffdb\0")
    assert count("<|endoftext|>") > 1
    assert count("a" * 1_000_000) >= 125_000


def test_a_function_may_return_a_count_or_tokens():
    assert counter(tokenizer=len).count("one two") == 7
    assert counter(tokenizer=str.split).count("one two") == 2
    with pytest.raises(ContextModeError, match="must return a count"):
        counter(tokenizer=str.upper).count("one")


def test_a_hugging_face_tokenizer_counts_past_its_own_truncation(tmp_path):
    tokenizers = pytest.importorskip("tokenizers", reason="needs the `tokenizers` extra")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.enable_truncation(4)
    words.save(str(tmp_path / "tokenizer.json"))

    for given in (words, str(tmp_path / "tokenizer.json"), str(tmp_path)):
        assert counter(tokenizer=given).count("word " * 50 + "\ud800") == 51
    assert words.truncation["max_length"] == 4

    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(ContextModeError, match="cannot be loaded"):
        counter(tokenizer=str(tmp_path / "broken.json"))


@pytest.mark.parametrize("tokenizer", ["o200k", "missing/tokenizer.json", 5, ["o200k_base"]])
def test_a_wrong_tokenizer_is_refused_with_the_choices(tokenizer):
    with pytest.raises(ContextModeError, match=r"o200k_base, cl100k_base|a name, a path"):
        counter(tokenizer=tokenizer)
