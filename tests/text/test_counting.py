import pytest

from contextmode import ContextModeError, Policy, fit

TEXTS = [
    (
        "第十二条 承租人应当按照约定的期限支付租金。承租人无正当理由未支付或者迟延支付租金的，出租"
        "人可以请求其在合理期限内支付；逾期不支付的，出租人可以解除合同，并有权请求赔偿损失。"
    ),
    (
        "你好，我上周在你们店里买了一双跑鞋，穿了两天觉得有点挤脚，想换大一码的，请问怎么操作？运费"
        "是我出还是你们出？如果没有货的话，直接退款也可以，麻烦帮我看一下。"
    ),
    (
        "The harbour was quiet that morning, and the ferry left a little later than usual. Most o"
        "f the passengers stayed inside, reading or drinking coffee, while the crew checked the r"
        "opes and talked about the weather that was expected in the afternoon."
    ),
    (
        'def total_price(items, tax_rate=0.2):\n    """Return the price of the items, with tax."""'
        "\n    subtotal = sum(item.price * item.count for item in items)\n    if subtotal > FREE_SH"
        "IPPING:\n        return round(subtotal * (1 + tax_rate), 2)\n    return subtotal + shippin"
        "g_cost(items)\n"
    ),
    ("2026-03-14,88213457,1902.55,4471\n2026-03-15,90017342,87.10,39\n2026-03-16,77120985,12044.00,518\n"),
]
REAL = {
    "qwen3-max": (56, 52, 47, 69, 95),
    "qwen3.5-plus": (42, 49, 47, 75, 95),
    "deepseek-chat": (46, 50, 47, 74, 54),
    "gemini-3-pro": (64, 57, 47, 89, 95),
    "claude-sonnet-4-5": (92, 90, 48, 89, 54),
    "claude-opus-5": (91, 89, 76, 114, 53),
}
"""The counts of those texts by the vocabularies of benchmarks/estimates.py."""


def prompt(text, **settings):
    return fit([text], policy=Policy(budget=10**7, context_window=10**7, **settings))


def count(text, **settings):
    """Without the 3 tokens of a request and the 4 of a message."""
    return prompt(text, **settings).tokens - 7


@pytest.mark.parametrize(
    ("model", "tokens"),
    [
        (None, 8),
        ("gpt-4o-mini", 8),
        ("gpt-4.1", 8),
        ("openai/GPT-5.6", 8),
        ("ft:gpt-4o:acme::x1", 8),
        ("o3", 8),
        ("gpt-4-turbo", 9),
        ("gpt-35-turbo", 9),
    ],
)
def test_the_model_chooses_the_tokenizer_whose_count_is_in_openais_cookbook(model, tokens):
    assert count("お誕生日おめでとう", model=model) == tokens
    assert not prompt("Hi", model=model).estimated


def test_a_tokenizer_overrides_the_model():
    assert count("お誕生日おめでとう", model="gpt-4o", tokenizer="cl100k_base") == 9
    assert prompt("Hi", model="gpt-4o", tokenizer="estimate").estimated


@pytest.mark.parametrize("model", REAL)
def test_an_estimate_is_a_little_over_the_real_count(model):
    assert prompt("Hi", model=model).estimated
    for text, real in zip(TEXTS, REAL[model], strict=True):
        assert real <= count(text, model=model) <= (1.3 if "claude" in model else 1.25) * real, text


@pytest.mark.parametrize(
    ("model", "like"),
    [
        ("Qwen/Qwen2.5-7B-Instruct", "qwen3-max"),
        ("qwen-7b-chat", "qwen3-max"),
        ("ollama:qwen3:8b", "qwen3-max"),
        ("DeepSeek-R1-Distill-Qwen-7B", "qwen3-max"),
        ("gemma3:4b", "gemini-3-pro"),
        ("us.anthropic.claude-opus-4-7", "claude-opus-5"),
        ("claude-sonnet-4-20250514", "claude-sonnet-4-5"),
        ("deepseek-r1:7b", "house-model"),
    ],
)
def test_models_of_one_vocabulary_share_an_estimate(model, like):
    assert count("".join(TEXTS), model=model) == count("".join(TEXTS), model=like)


def test_a_vocabulary_that_was_not_measured_gets_a_wider_margin():
    for text in TEXTS:
        assert count(text, model="glm-4.6") > count(text, model="qwen3-max")
    assert count(TEXTS[0], model="house-model") >= 1.5 * len(TEXTS[0])
    assert count(TEXTS[-1], model="house-model") >= len(TEXTS[-1])


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-4", "claude-opus-5", "qwen3.5-plus"])
def test_odd_text_is_ordinary(model):
    assert count("a\ud800b\0", model=model) == pytest.approx(count("a\ufffdb\0", model=model), abs=1)
    assert count("<|endoftext|>", model=model) > 1
    assert count("a" * 200_000, model=model) >= 25_000


def test_a_function_may_return_a_count_or_tokens():
    assert count("one two", tokenizer=len) == 7
    assert count("one two", tokenizer=str.split) == 2
    with pytest.raises(ContextModeError, match="must return a count"):
        count("one", tokenizer=str.upper)


def test_a_hugging_face_tokenizer_counts_past_its_own_truncation(tmp_path):
    tokenizers = pytest.importorskip("tokenizers", reason="needs the `tokenizers` extra")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0}, unk_token="?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.enable_truncation(4)
    words.save(str(tmp_path / "tokenizer.json"))

    for given in (words, str(tmp_path / "tokenizer.json"), str(tmp_path)):
        assert count("word " * 50 + "\ud800", tokenizer=given) == 51
    assert words.truncation["max_length"] == 4

    (tmp_path / "broken.json").write_text("{")
    with pytest.raises(ContextModeError, match="cannot be loaded"):
        count("Hi", tokenizer=str(tmp_path / "broken.json"))


@pytest.mark.parametrize("tokenizer", ["o200k", "missing/tokenizer.json", 5, ["o200k_base"]])
def test_a_wrong_tokenizer_is_refused_with_the_choices(tokenizer):
    with pytest.raises(ContextModeError, match=r"o200k_base, cl100k_base|a name, a path"):
        count("Hi", tokenizer=tokenizer)
