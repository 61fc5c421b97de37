"""Text without differences of width, case or Chinese script."""

import re
from functools import cache
from unicodedata import normalize

from contextmode.text.languages import LANGUAGES, cue_table

_NARROW = {chr(code): chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)} | {
    "\u3000": " ",
    "\u00a0": " ",
    "\u202f": " ",
    "\u2019": "'",
    "\u2011": "-",
    "\u0130": "I",  # The one letter whose lower case is longer.
}
# The Chinese comma stays apart from the one in "1,299", unless it stands between full-width digits.
_WIDE = re.compile(f"[{''.join(_NARROW)}](?:(?<!，)|(?<=[０-９]，)(?=[０-９]{{3}}))")
_NOT_ALPHANUMERIC = re.compile(r"[\W_]+")


def narrowed(text: str) -> str:
    """The text in half width and simplified characters. Each character keeps its index."""
    if text.isascii():
        return text
    text = _WIDE.sub(lambda match: _NARROW[match[0]], text)
    has_variants, forms = _variants()
    return text.translate(forms) if has_variants.search(text) else text


def lowered(text: str) -> str:
    """The same in lower case, which is what cues are matched against."""
    return narrowed(text).lower()


def folded(text: str) -> str:
    """The same for comparing texts. Ligatures and the like are spelled out, so indexes may shift."""
    if text.isascii():
        return text.lower()
    return normalize("NFKC", narrowed(text).replace("，", ",")).casefold()


def squashed(text: str) -> str:
    """Only the letters and digits, folded."""
    return _NOT_ALPHANUMERIC.sub("", folded(text))


@cache
def _variants() -> tuple[re.Pattern[str], dict[int, str]]:
    rows = (row for code in LANGUAGES for row in cue_table(code, "characters").get("forms", ()))
    forms = {pair[0]: pair[1] for row in rows for pair in row.split()}
    return re.compile(f"[{''.join(forms)}]"), str.maketrans(forms)
