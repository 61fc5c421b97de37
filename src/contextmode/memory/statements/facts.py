"""Whether "my X is Y" gives a fact worth keeping, and the key and value to keep."""

import re
from difflib import get_close_matches

from contextmode.memory.statements.grammar import cue, has, is_all, languages
from contextmode.memory.statements.keys import bare_key, name_of
from contextmode.memory.statements.rules import Statement
from contextmode.memory.statements.values import EXACT_KINDS, Value, numbers, values
from contextmode.text.languages import cue_table
from contextmode.text.normalise import lowered, squashed

_NAMED = ("address", "employer", "name")
_REACH = 200
_UNBROKEN = re.compile(r"[!-~]{3,}[^\W_]", re.ASCII)
_YEAR = re.compile(r", (?:19|20)\d\d\b")


def fact_of(said: Statement, text: str, *, changes: bool = False) -> tuple[str, str] | None:
    """Most keys need a name or a number for a value. Without one, the clause is a remark."""
    key, low = bare_key(said.key), lowered(said.value)
    name = name_of(key)
    if not key or not squashed(low) or is_all("not_key", key) or has("former", lowered(said.key)):
        return None
    if has("past", lowered(said.words[: said.value_start - said.start])):
        return None
    sure = name == "goal" or (name == "address" and any(each.kind == name for each in values(said.value)))
    if any(cue(language, "not_value").match(low) for language in languages(low)) and not sure:
        return None
    by_verb = name in _NAMED and said.key not in lowered(said.words)
    if by_verb and _is_no_name(said.value):
        return None
    if called := cue("en", "called").match(low):
        return f"{key}'s name", said.value[called.end() :]
    value = _whole(said, text, name)
    if "@" in value and get_close_matches(key, ["email"], cutoff=0.75):
        key = "email"  # Misspelt.
    if name == "budget" and not (values(value) or numbers(value)):
        return None
    words = len(value.split()) if value.isascii() else len(value) // 2
    definite = any(char.isdigit() or char.isupper() or char in "@_" for char in value) or not value.isascii()
    if name == "goal" or (definite and is_all("known_key", key)):
        return key, value
    # "My job is a nurse" and "my favourite colour is teal" give a value. "My job is stressful" does not.
    plain = changes or is_all("plain_key", key) or (name in ("job", "car") and low.startswith(("a ", "an ")))
    # People who type in lower case still live in "leeds".
    plain = plain or (by_verb and said.words.islower() and words <= 2)
    return (key, value) if (definite or plain) and words <= 6 else None


def role_key(value: Value, text: str) -> str:
    """The key for a value that names no attribute, in the language of its message."""
    keys = cue_table(languages(lowered(text))[0], "slots")["keys"]
    measure = next(
        (name for name in ("duration", "rating") if value.unit and is_all(name, value.unit)), value.unit
    )
    return str(
        keys.get(f"{value.role} {value.kind}") or keys.get(measure) or keys.get(value.kind, value.kind)
    )


def _is_no_name(value: str) -> bool:
    """ "I moved to the next step", but not "to the Netherlands"."""
    low = lowered(value)
    return value == value.lower() and bool(cue(languages(low)[0], "no_name").match(low))


def _whole(said: Statement, text: str, name: str) -> str:
    """The value, cut to the entity that it is, or carried past the commas of an address."""
    ahead = text[said.value_start : said.value_start + _REACH].lstrip()
    if not ahead.startswith(said.value):
        return said.value
    if has("secret", lowered(said.key)) and " " not in said.value and (secret := _UNBROKEN.match(ahead)):
        return secret[0]
    if name == "employer":
        return said.value.partition(" as a")[0]
    if year := _YEAR.match(ahead, len(said.value)):
        return ahead[: year.end()] if name == "birthday" or "date" in name else said.value
    first = next(iter(values(ahead)), None)
    if first and first.start < len(said.value):
        if first.kind == "address":
            return ahead[: max(first.end, len(said.value))]
        if first.kind in EXACT_KINDS and first.start == 0 and not name.endswith("address"):
            return first.text
    if name == "budget" and (amount := cue("zh", "leading_amount").match(lowered(said.value))):
        return said.value[: amount.end()]  # Chinese runs on without a break: "5000左右想买个笔记本".
    return said.value
