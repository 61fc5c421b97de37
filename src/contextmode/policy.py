"""Every setting, in one frozen object that loads from TOML and has presets."""

import re
import tomllib
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, Self
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from contextmode.errors import ContextModeError

MODES = ("auto", "full", "window", "summary", "retrieval", "structured", "hybrid", "layered")
SECTIONS = ("task", "facts", "pinned", "entities", "tools", "summary", "memory", "recall", "window")
ALLOCATIONS = ("flexible", "strict", "slots")
ROUTES = {"followup": "retrieval", "recap": "summary", "chat": "window", "writing": "full", "other": "hybrid"}
PRICES = ("input", "output", "cache_read", "cache_write")

_PRESETS: dict[str, dict[str, Any]] = {
    "support": {"history_budget": 3000, "turns": 5, "shares": {"facts": 0.15, "entities": 0.12}},
    "agent": {"budget": 32_000, "shares": {"task": 0.1}},
    "rag": {"budget": 4000, "mode": "retrieval", "passages": 5, "turns": 2},
    "strict": {"allocation": "strict", "mode": "hybrid"},
    "slots": {"allocation": "slots", "mode": "structured", "budget": 3000},
}
_LEAST = {
    "budget": 1,
    "history_budget": 1,
    "context_window": 1,
    "reply_tokens": 0,
    "turns": 1,
    "passages": 0,
    "displace_below": 0,
    "idle_turns": 1,
    "idle_minutes": 1,
    "idle_records": 1,
}


@dataclass(frozen=True)
class Slot:
    """A slot that the application declares, filled from the user's messages."""

    name: str
    pattern: str | None = None
    """A regular expression. Its first group, or else its whole match, is the value."""
    values: tuple[str, ...] = ()
    task: bool = False
    """Whether it is a constraint of the task, which expires with it, rather than a lasting fact."""

    def __post_init__(self) -> None:
        if isinstance(self.values, str):
            raise ContextModeError(f"The values of slot {self.name!r} must be a list of texts.")
        object.__setattr__(self, "values", tuple(self.values))
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ContextModeError(f"The pattern of slot {self.name!r} is not valid: {error}.") from None


@dataclass(frozen=True)
class Endpoint:
    """A model behind an OpenAI-compatible API."""

    url: str
    """The base URL, usually ending in `/v1`."""
    model: str
    key_variable: str | None = None
    """The environment variable that holds the API key, so that a policy file never does."""
    context_window: int = 8000


@dataclass(frozen=True, kw_only=True)
class Policy:
    """How prompts are built. `docs/policy.md` describes each setting."""

    budget: int | None = None
    history_budget: int | None = None
    model: str | None = None
    context_window: int | None = None
    reply_tokens: int = 4096
    tokenizer: str | Callable[[str], int] | None = None

    mode: str = "auto"
    routes: Mapping[str, str] = field(default_factory=dict, hash=False)
    turns: int | None = None
    passages: int | None = None
    allocation: str = "flexible"
    shares: Mapping[str, float] = field(default_factory=dict, hash=False)
    high_mark: float = 0.8
    displace_below: int = 8000
    cache_marks: bool = True

    slots: tuple[Slot, ...] = ()
    timezone: str = "UTC"
    idle_turns: int = 10
    idle_minutes: int = 30
    idle_records: int = 20

    summariser: Endpoint | Callable[..., Any] | None = None
    extractor: Endpoint | Callable[..., Any] | None = None
    classifier: Endpoint | Callable[..., Any] | None = None
    embedder: str | Endpoint | Callable[..., Any] | None = None
    helper_timeout: float = 30.0
    classifier_timeout: float = 1.0

    prices: Mapping[str, float] = field(default_factory=dict, hash=False)

    def __post_init__(self) -> None:
        self._freeze()
        self._check_numbers()
        _choose("mode", self.mode, MODES)
        _choose("allocation", self.allocation, ALLOCATIONS)
        for intent, mode in self.routes.items():
            _choose("intent", intent, ROUTES)
            _choose("route", mode, MODES[1:])
        if not isinstance(self.model, str | None):
            raise ContextModeError(f"model must be a model's name, not {self.model!r}.")
        if not isinstance(self.cache_marks, bool):
            raise ContextModeError(f"cache_marks must be true or false, not {self.cache_marks!r}.")
        if self.timezone != "UTC":
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
                raise ContextModeError(
                    f"Unknown timezone {self.timezone!r}. Use an IANA name such as 'Asia/Shanghai'."
                ) from None

    @classmethod
    def preset(cls, name: str, **settings: Any) -> Self:
        """A named starting point: support, agent, rag, strict or slots."""
        _choose("preset", name, _PRESETS)
        return cls(**_PRESETS[name]).replace(**settings)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file of settings. Its `preset` key names a starting point."""
        try:
            settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            preset = settings.pop("preset", None)
            return cls.preset(preset, **settings) if preset else cls().replace(**settings)
        except OSError as error:
            raise ContextModeError(f"{path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise ContextModeError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        except (tomllib.TOMLDecodeError, ContextModeError) as error:
            raise ContextModeError(f"{path}: {error}") from None

    def replace(self, **settings: Any) -> Self:
        """A copy with other settings. A setting given as None is left as it is."""
        for name in settings:
            _choose("setting", name, _NAMES)
        given = {name: value for name, value in settings.items() if value is not None}
        if "budget" in given or "history_budget" in given:  # Two ways to say one thing: the newer wins.
            given = {"budget": None, "history_budget": None} | given
        return replace(self, **given) if given else self

    def _freeze(self) -> None:
        for name in ("routes", "shares", "prices"):
            if not isinstance(table := getattr(self, name), Mapping):
                raise ContextModeError(f"{name} must be a table of names and values, not {table!r}.")
            object.__setattr__(self, name, dict(table))
        if not isinstance(self.slots, list | tuple):
            raise ContextModeError("slots must be a list. In TOML, give each under [[slots]].")
        object.__setattr__(self, "slots", tuple(_made(Slot, "slots", slot) for slot in self.slots))
        for name in ("summariser", "extractor", "classifier", "embedder"):
            helper = getattr(self, name)
            if not (helper is None or callable(helper) or (name == "embedder" and isinstance(helper, str))):
                object.__setattr__(self, name, _made(Endpoint, name, helper))

    def _check_numbers(self) -> None:
        for name, least in _LEAST.items():
            value = getattr(self, name)
            if value is not None and (type(value) is not int or value < least):
                raise ContextModeError(f"{name} must be a whole number of at least {least}, not {value!r}.")
        _within("high_mark", self.high_mark, 0.1, 1)
        _within("helper_timeout", self.helper_timeout, 0, 3600)
        _within("classifier_timeout", self.classifier_timeout, 0, 3600)
        for section, share in self.shares.items():
            _choose("section", section, SECTIONS)
            _within(f"shares.{section}", share, 0, 1)
        _within("The sum of shares", round(sum(self.shares.values()), 6), 0, 1)
        for name, price in self.prices.items():
            _choose("price", name, PRICES)
            _within(f"prices.{name}", price, 0, 100_000)


_NAMES = frozenset(setting.name for setting in fields(Policy))


def _choose(what: str, name: Any, choices: Collection[str]) -> None:
    if not (isinstance(name, str) and name in choices):
        close = get_close_matches(str(name), choices, n=1)
        remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(choices))}."
        raise ContextModeError(f"Unknown {what} {name!r}. {remedy}")


def _within(what: str, value: Any, least: float, most: float) -> None:
    if type(value) not in (int, float) or not least <= value <= most:
        raise ContextModeError(f"{what} must be a number from {least} to {most}, not {value!r}.")


def _made(kind: type, name: str, value: Any) -> Any:
    """A `Slot` or an `Endpoint`, from itself or from a TOML table."""
    try:
        return value if isinstance(value, kind) else kind(**value)
    except TypeError:
        keys = ", ".join(setting.name for setting in fields(kind))
        remedy = f"contextmode.{kind.__name__}, or in TOML a table with the keys {keys}"
        raise ContextModeError(f"{name} takes a {'function or a ' * (kind is Endpoint)}{remedy}.") from None
