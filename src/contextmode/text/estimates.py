"""Estimates for vocabularies that are not at hand: a weighted sum of a text's features.

`benchmarks/estimates.py --fit` gives the weights.
"""

import re
from math import ceil
from operator import mul
from string import ascii_lowercase, ascii_uppercase, digits

from contextmode.text.model_names import OLDER_CLAUDE, bare_name, is_local

_CLASSES = {
    "x": range(0x80),  # Punctuation: what the next five leave of ASCII.
    "a": ascii_lowercase.encode(),
    "A": ascii_uppercase.encode(),
    "0": digits.encode(),
    " ": b" ",
    "\n": b"\n\r\t",
    "e": range(0xC0, 0xCC),  # Latin with accents
    "g": range(0xCC, 0xE0),  # Greek, Cyrillic, Hebrew, Arabic
    "i": range(0xE0, 0xE2),  # Indic, Thai, Vietnamese
    "s": (0xE2,),  # Symbols
    "j": (0xE3, 0xEF),  # Kana and full-width punctuation
    "z": range(0xE4, 0xEA),  # Chinese
    "k": range(0xEA, 0xEF),  # Korean
    "m": range(0xF0, 0x100),  # Emoji
}
"""A character's class, by its first byte in UTF-8, so that a text is classed without a pass in Python."""
_CLASS_OF = {byte: ord(name) for name, members in _CLASSES.items() for byte in members}
_TABLE = bytes(_CLASS_OF.get(byte, 0) for byte in range(0x100))
_ASCII = (b"x", b"a", b"A", b"0", b" ", b"\n", b" 0", b"aA", b"\n ", b" x", b"axa")
"""The pairs are where vocabularies differ most: numbers, camelCase, indents, operators and snake_case."""
_WIDE = (b"e", b"g", b"i", b"s", b"j", b"z", b"k", b"m")

FEATURES = ("o200k_base", *(run.decode() for run in (*_ASCII, *_WIDE)))
# fmt: off
WEIGHTS: dict[str, tuple[float, ...]] = {
    "qwen": (0.962, 0.0, 0.02, 0.17, 0.663, 0.0, 0.0, 0.078, 0.0, 0.0, 0.0, 0.265, 2.117, 0.133, 0.802,
        0.356, 0.007, -0.056, 0.142, 0.0),
    "deepseek": (0.916, 0.15, 0.028, 0.286, 0.064, 0.0, 0.081, 0.085, 0.0, 0.0, 0.0, 0.587, 1.955, 0.137,
        0.356, 0.368, 0.044, -0.065, 0.19, 0.059),
    "gemini": (0.811, 0.179, 0.045, 0.094, 0.715, 0.081, 0.299, 0.169, 0.563, 0.001, 0.0, 1.003, 0.479,
        0.115, 0.007, 0.0, 0.0, 0.121, 0.094, 3.044),
    "claude3": (0.984, 0.0, 0.039, 0.28, 0.041, 0.007, 0.125, 0.37, 0.941, 0.0, 0.735, 1.836, 4.608, 0.469,
        0.651, 1.445, 0.006, 0.57, 0.679, 4.343),
    "claude": (0.62, 0.6, 0.212, 1.351, 0.215, 0.0, 0.129, 0.167, 0.271, 0.0, 0.852, 1.169, 5.927, 0.569,
        0.78, 1.616, 0.209, 0.828, 0.832, 8.236),
}
# fmt: on

_FAMILIES = {
    "qwen3.5": re.compile(r"qwen-?(?:3\.[5-9]|[4-9](?![\d.]*b))"),
    "qwen": re.compile(r"qwen|qwq|qvq|deepseek.*qwen"),
    "deepseek": re.compile(r"deepseek(?!.*(?:distill|coder|llm))"),
    "glm": re.compile(r"glm-"),
    "gemini": re.compile(r"gemini|gemma"),
    "claude3": OLDER_CLAUDE,
    "claude": re.compile(r"claude"),
}
_GLM_MARGIN = 1.1
_UNKNOWN_MARGIN = 1.3


def family_of(model: str | None) -> str | None:
    """The models that share a vocabulary. Those that Ollama calls DeepSeek are mostly others, retrained."""
    family = next((name for name, pattern in _FAMILIES.items() if pattern.match(bare_name(model))), None)
    return None if family == "deepseek" and is_local(model or "") else family


def features(text: str, o200k: int) -> list[int]:
    """The values of `FEATURES`. For ASCII the last ones, all 0, are left out."""
    classes = text.encode(errors="surrogatepass").translate(_TABLE)
    return [o200k, *map(classes.count, _ASCII if text.isascii() else _ASCII + _WIDE)]


def estimate(family: str | None, text: str, o200k: int) -> int:
    """`o200k` is the text's count in o200k_base."""
    values = features(text, o200k)
    if family in WEIGHTS:
        return ceil(sum(map(mul, WEIGHTS[family], values)))
    if family == "glm":  # Not measured. Like Qwen's, its vocabulary is cl100k_base with Chinese added.
        return ceil(_GLM_MARGIN * sum(map(mul, WEIGHTS["qwen"], values)))
    # A Chinese character takes three bytes. Many vocabularies, like Gemini's, take digits one by one.
    wide = min(len(text), (len(text.encode(errors="surrogatepass")) - len(text)) / 2)
    by_length = (len(text) - wide) / 4 + wide * 1.6
    return ceil(max(o200k * _UNKNOWN_MARGIN, by_length, sum(map(mul, WEIGHTS["gemini"], values))))
