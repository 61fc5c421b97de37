"""Token counts: exact where the tokenizer is at hand, and a high estimate where it is not."""

import re
from collections.abc import Callable, Hashable, Sized
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from hashlib import sha256
from math import ceil
from operator import index
from pathlib import Path
from typing import Any

import toktok

from contextmode.errors import ContextModeError
from contextmode.policy import Policy
from contextmode.text.estimates import estimate, family_of
from contextmode.text.model_names import bare_name

ENCODINGS = ("o200k_base", "cl100k_base")
ESTIMATE = "estimate"

_MOST_KNOWN = 20_000
_QWEN_MARGIN = 1.02
"""Its vocabulary is at hand, but it frames a message in one token more than OpenAI does."""
_O200K = re.compile(r"gpt-4o|gpt-4\.\d|gpt-(?!35)(?:[5-9]|\d\d)|gpt-[a-z]|chatgpt|o\d|codex|computer-use")
_CL100K = re.compile(r"gpt-4|gpt-3\.?5|text-embedding")


@dataclass(frozen=True, slots=True)
class Counter:
    name: str
    count: Callable[[str], int]
    estimated: bool = False
    identity: Callable[[], str] | None = None
    """What is the same in any process that counts alike. The application's own function has none."""


def counter_for(policy: Policy) -> Counter:
    """The counter for the policy's tokenizer, or else for its model."""
    tokenizer = _encoding_of(policy.model) if policy.tokenizer is None else policy.tokenizer
    if isinstance(tokenizer, str) and tokenizer == ESTIMATE:
        return _estimator(family_of(policy.model))
    return _counter(tokenizer) if isinstance(tokenizer, Hashable) else _counter.__wrapped__(tokenizer)


def _encoding_of(model: str | None) -> str:
    name = bare_name(model)
    if not name or _O200K.match(name):
        return "o200k_base"
    return "cl100k_base" if _CL100K.match(name) else ESTIMATE


@lru_cache(maxsize=32)
def _counter(tokenizer: Any) -> Counter:
    if tokenizer in ENCODINGS:
        return Counter(tokenizer, _bundled(tokenizer), identity=lambda: tokenizer)
    if isinstance(tokenizer, str | Path):
        return _hugging_face(str(tokenizer), _loaded(str(tokenizer)))
    tokenizer = getattr(tokenizer, "backend_tokenizer", tokenizer)  # A `transformers` tokenizer wraps one.
    if hasattr(tokenizer, "no_truncation"):
        return _hugging_face("tokenizers", type(tokenizer).from_str(tokenizer.to_str()))
    if callable(tokenizer):
        return Counter(getattr(tokenizer, "__name__", "callable"), _checked(tokenizer))
    raise ContextModeError(
        f"tokenizer must be a name, a path, a `tokenizers.Tokenizer` or a function, not {tokenizer!r}."
    )


def _encodable(text: str) -> str:
    """Tokenizers refuse a lone surrogate. Providers read it as U+FFFD, so it is counted as that."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _bundled(encoding: str) -> Callable[[str], int]:
    truncate = toktok.truncate  # It returns the whole count too, without `batch_count`'s 50 µs of set-up.

    def count(text: str) -> int:
        try:
            total: int = truncate(text, 0, encoding)[1]
        except UnicodeEncodeError:
            return count(_encodable(text))
        return total

    return count


@cache
def _estimator(family: str | None) -> Counter:
    named = partial(Counter, ESTIMATE, estimated=True, identity=lambda: f"{ESTIMATE} {family}")
    if family == "qwen3.5":
        qwen = _bundled(family)
        return named(lambda text: ceil(qwen(text) * _QWEN_MARGIN))
    o200k = _bundled("o200k_base")
    known: dict[int, int] = {}  # The system prompt and tools come with every request. No text is kept.

    def count(text: str) -> int:
        if (tokens := known.get(hash(text))) is None:
            if len(known) >= _MOST_KNOWN:
                known.clear()
            tokens = known[hash(text)] = estimate(family, text, o200k(text))
        return tokens

    return named(count)


def _loaded(name: str) -> Any:
    path = Path(name, "tokenizer.json") if Path(name).is_dir() else Path(name)
    if not path.is_file() and (name.endswith(".json") or "/" not in name):
        raise ContextModeError(
            f"Unknown tokenizer {name!r}. Give {', '.join(ENCODINGS)}, {ESTIMATE}, the path of a "
            "tokenizer.json, or a Hugging Face name such as 'Qwen/Qwen3-8B'."
        )
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise ContextModeError(
            f'The tokenizer {name!r} needs an extra. From a clone: pip install ".[tokenizers]"'
        ) from None
    try:
        return Tokenizer.from_file(str(path)) if path.is_file() else Tokenizer.from_pretrained(name)
    except Exception as error:  # The library raises a bare Exception.
        raise ContextModeError(f"The tokenizer {name!r} cannot be loaded: {error}") from error


def _hugging_face(name: str, tokenizer: Any) -> Counter:
    tokenizer.no_truncation()  # Many files ask for it, which would hide the size of a long text.
    tokenizer.no_padding()
    return Counter(
        name,
        lambda text: len(tokenizer.encode(_encodable(text), add_special_tokens=False)),
        identity=cache(lambda: sha256(tokenizer.to_str().encode()).hexdigest()),
    )


def _checked(function: Callable[[str], Any]) -> Callable[[str], int]:
    def count(text: str) -> int:
        result = function(_encodable(text))
        if isinstance(result, Sized) and not isinstance(result, str | dict):
            return len(result)
        if not hasattr(result, "__index__") or result < 0:
            raise ContextModeError(f"tokenizer must return a count or a list of tokens, not {result!r:.60}.")
        return index(result)

    return count
