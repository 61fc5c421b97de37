"""Every setting, in one frozen object that loads from TOML and has presets."""

import re
import tomllib
from collections.abc import Callable, Collection, Iterable, Mapping, Set
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Any, Self, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from contextmode.compose import modes
from contextmode.compose.sections import SHARED
from contextmode.errors import ContextModeError

MODES = ("auto", "full", *modes.MODES)
ALLOCATIONS = ("flexible", "strict", "slots")
ROUTES = {"followup": "retrieval", "recap": "summary", "chat": "window", "writing": "full", "other": "hybrid"}
PRICES = ("input", "output", "cache_read", "cache_write")
RESULT_RULES = ("always", "latest", "never")
HELPERS = ("summariser", "extractor", "classifier", "embedder")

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
    "keep_first": 0,
    "idle_turns": 1,
    "idle_minutes": 1,
    "idle_records": 1,
}
_T = TypeVar("_T", bound=type[Any])


def _checked_keywords(kind: _T) -> _T:
    """Have a dataclass answer a misspelt keyword with the right one, in Python and in TOML alike."""
    init, names = kind.__init__, {each.name for each in fields(kind)}
    what = "setting" if kind.__name__ == "Policy" else f"{kind.__name__} field"

    @wraps(init)
    def checked(self: Any, *values: Any, **keywords: Any) -> None:
        _check_keys(what, keywords, names)
        init(self, *values, **keywords)

    kind.__init__ = checked
    return kind


@_checked_keywords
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
        if not _is_text(self.name):
            raise _wrong("A slot's name", "text", self.name)
        values = self.values
        if isinstance(values, str) or not isinstance(values, Collection) or not all(map(_is_text, values)):
            raise _wrong(f"The values of slot {self.name!r}", "a list of texts", values)
        object.__setattr__(self, "values", tuple(sorted(values) if isinstance(values, Set) else values))
        if not isinstance(self.task, bool):
            raise _wrong(f"task of slot {self.name!r}", "true or false", self.task)
        if not isinstance(self.pattern, str | None):
            raise _wrong(f"The pattern of slot {self.name!r}", "text (a list goes in values=)", self.pattern)
        try:
            re.compile(self.pattern or "")
        except re.error as error:
            raise ContextModeError(f"The pattern of slot {self.name!r} is not valid: {error}.") from None


@_checked_keywords
@dataclass(frozen=True)
class Endpoint:
    """A model behind an OpenAI-compatible API."""

    url: str
    """The base URL, usually ending in `/v1`."""
    model: str
    key_variable: str | None = None
    """The environment variable that holds the API key, so that a policy file never does."""
    context_window: int = 8000
    """The most tokens that it is given at once."""

    def __post_init__(self) -> None:
        # Neither error quotes the value, which may be or hold a key.
        if not (isinstance(self.url, str) and self.url.lower().startswith(("http://", "https://"))):
            raise ContextModeError("An endpoint's url must be text that starts with http:// or https://.")
        if self.key_variable is not None and not str(self.key_variable).isidentifier():
            raise ContextModeError(
                "key_variable is the name of an environment variable, such as OPENAI_API_KEY, not the key."
            )
        if not _is_text(self.model):
            raise _wrong("An endpoint's model", "a model's name", self.model)
        _check_whole("An endpoint's context_window", self.context_window, 1)


@_checked_keywords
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
    long_message: str = "refuse"
    allocation: str = "flexible"
    shares: Mapping[str, float] = field(default_factory=dict, hash=False)
    high_mark: float = 0.8
    displace_below: int = 8000
    cache_marks: bool = True
    handles: bool | None = None

    slots: tuple[Slot, ...] = ()
    timezone: str = "UTC"
    forget_by_chat: bool = True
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

    keep_first: int = 0
    keep_results: Mapping[str, str] = field(default_factory=dict, hash=False)
    output_as_user: bool | str | None = None

    def __post_init__(self) -> None:
        self._freeze()
        self._check_numbers()
        self._check_agents()
        _check_choice("mode", self.mode, MODES)
        _check_choice("allocation", self.allocation, ALLOCATIONS)
        _check_choice("long_message", self.long_message, ("refuse", "excerpt"))
        _check_keys("intent", self.routes, ROUTES)
        for mode in self.routes.values():
            _check_choice("route", mode, MODES[1:])
        if not isinstance(self.model, str | None):
            raise _wrong("model", "a model's name", self.model)
        if not isinstance(self.handles, bool | None):
            raise _wrong("handles", "true or false", self.handles)
        for name in ("cache_marks", "forget_by_chat"):
            if not isinstance(value := getattr(self, name), bool):
                raise _wrong(name, "true or false", value)
        if self.timezone != "UTC":
            try:
                ZoneInfo(self.timezone)
            except (ZoneInfoNotFoundError, ValueError, TypeError, OSError):
                raise ContextModeError(
                    f"Unknown timezone {self.timezone!r}. Use an IANA name such as 'Asia/Shanghai'."
                ) from None

    @classmethod
    def preset(cls, name: str, /, **settings: Any) -> Self:
        """A named starting point: support, agent, rag, strict or slots."""
        _check_choice("preset", name, _PRESETS)
        return cls(**_PRESETS[name]).replace(**settings)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """Read a TOML file of settings. Its `preset` key names a starting point."""
        try:
            settings = tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
            return cls.preset(settings.pop("preset"), **settings) if "preset" in settings else cls(**settings)
        except OSError as error:
            raise ContextModeError(f"{path}: {error.strerror}.") from None
        except UnicodeDecodeError:
            raise ContextModeError(f"{path} is not UTF-8. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise ContextModeError(f"{path}: {error}. Write it as TOML, such as: budget = 2000") from None
        except ContextModeError as error:
            raise ContextModeError(f"{path}: {error}") from None

    def replace(self, **settings: Any) -> Self:
        """A copy with other settings. A setting given as None is left as it is."""
        _check_keys("setting", settings, _DEFAULTS)
        given = {name: value for name, value in settings.items() if value is not None}
        if "budget" in given or "history_budget" in given:  # Two ways to say one thing: the newer wins.
            given = {"budget": None, "history_budget": None} | given
        return replace(self, **given) if given else self

    def _check_agents(self) -> None:
        for tool, rule in self.keep_results.items():
            if not _is_text(tool):
                raise _wrong(
                    "Each key of keep_results", "a tool's name, or a pattern such as 'browser_*'", tool
                )
            if rule not in RESULT_RULES:
                _check_keys("tool", [tool] * (tool in _DEFAULTS), ())
                raise _wrong(f"keep_results.{tool}", "'always', 'latest' or 'never'", rule)
        if not isinstance(self.output_as_user, bool | str | None) or self.output_as_user == "":
            raise _wrong("output_as_user", "true, false or a regular expression", self.output_as_user)
        try:
            re.compile(self.output_as_user if isinstance(self.output_as_user, str) else "")
        except re.error as error:
            raise ContextModeError(f"output_as_user is not a valid regular expression: {error}.") from None

    def _freeze(self) -> None:
        """Copy the caller's tables, and make slots and endpoints of those from TOML."""
        for name in ("routes", "shares", "prices", "keep_results"):
            if not isinstance(table := getattr(self, name), Mapping):
                raise _wrong(name, "a table of names and values", table)
            object.__setattr__(self, name, dict(table))
        if not isinstance(self.slots, list | tuple):
            raise ContextModeError("slots must be a list. In TOML, give each under [[slots]].")
        object.__setattr__(self, "slots", tuple(map(_slot, self.slots)))
        for name in HELPERS:
            helper = getattr(self, name)
            if not (helper is None or callable(helper) or (name == "embedder" and isinstance(helper, str))):
                object.__setattr__(self, name, _endpoint(name, helper))

    def _check_numbers(self) -> None:
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not _DEFAULTS[name]:
                _check_whole(name, value, least)
        if self.budget and self.history_budget:
            raise ContextModeError("Give budget or history_budget, not both.")
        _check_range("high_mark", self.high_mark, 0.1, 1)
        _check_range("helper_timeout", self.helper_timeout, 0.001, 3600)
        _check_range("classifier_timeout", self.classifier_timeout, 0.001, 3600)
        _check_keys("section", self.shares, SHARED)
        for section, share in self.shares.items():
            _check_range(f"shares.{section}", share, 0, 1)
        _check_range("The sum of shares", round(sum(self.shares.values()), 6), 0, 1)
        _check_keys("price", self.prices, PRICES)
        for name, price in self.prices.items():
            _check_range(f"prices.{name}", price, 0, 100_000)


_DEFAULTS = {setting.name: setting.default for setting in fields(Policy)}


def _slot(value: Any) -> Slot:
    if isinstance(value, Mapping):
        return Slot(**_or_none(value, "name"))
    if not isinstance(value, Slot):
        raise _wrong("Each of slots", "a contextmode.Slot, or in TOML a [[slots]] table with a name", value)
    return value


def _endpoint(name: str, value: Any) -> Endpoint:
    if isinstance(value, Mapping):
        return Endpoint(**_or_none(value, "url", "model"))
    if not isinstance(value, Endpoint):
        raise _wrong(name, f"a function or an Endpoint(url, model), or in TOML a [{name}] table", value)
    return value


def _or_none(table: Mapping[str, Any], *required: str) -> dict[str, Any]:
    """So that a missing key gets its field's own error, and not a TypeError."""
    return dict.fromkeys(required) | dict(table)


def _check_keys(what: str, keys: Iterable[Any], known: Collection[str]) -> None:
    for key in keys:
        if key in known:
            continue
        if key in _DEFAULTS:
            raise ContextModeError(f"{key} is the policy's own setting. In TOML, put it above every [table].")
        _check_choice(what, key, known)


def rule_for(policy: Policy, tool: str) -> str | None:
    """What `keep_results` says of a tool: by its own name, or else by the first pattern that matches."""
    matching = (rule for pattern, rule in policy.keep_results.items() if fnmatchcase(tool, pattern))
    return policy.keep_results.get(tool) or next(matching, None)


def _check_choice(what: str, name: Any, choices: Collection[str]) -> None:
    if not (isinstance(name, str) and name in choices):
        from difflib import get_close_matches

        close = get_close_matches(str(name).lower(), choices, n=1, cutoff=0.75)
        remedy = f"Did you mean {close[0]!r}?" if close else f"Choose from {', '.join(sorted(choices))}."
        raise ContextModeError(f"Unknown {what} {name!r}. {remedy}")


def _check_whole(what: str, value: Any, least: int) -> None:
    if type(value) is not int or value < least:
        raise _wrong(what, f"a whole number of at least {least}", value)


def _check_range(what: str, value: Any, least: float, most: float) -> None:
    if type(value) not in (int, float) or not least <= value <= most:
        raise _wrong(what, f"a number from {least} to {most}", value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _wrong(what: str, wanted: str, value: Any) -> ContextModeError:
    """Says "the text '600'", since the quotes alone are easily missed."""
    kind = "the text " if isinstance(value, str) else ""
    return ContextModeError(f"{what} must be {wanted}, not {kind}{value!r:.80}.")
