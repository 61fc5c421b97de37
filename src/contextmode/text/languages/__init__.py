"""The table of languages. Each may have a folder here, with one TOML table of cues for each job."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Language:
    script: re.Pattern[str]
    """A text in lower case that holds this may be in the language."""
    stemmer: str | None = None
    """PyStemmer's name for it, if its words are inflected."""
    common: str = ""
    """Frequent words that are not English, which tell it from others in the same script."""


LANGUAGES = {
    "en": Language(re.compile("[a-z][a-z]"), "english"),
    "zh": Language(re.compile("[\u4e00-\u9fff]")),
}
DEFAULT = "en"
FOLDER = Path(__file__).parent

_LATIN, _CYRILLIC = re.compile("[a-z]"), re.compile("[\u0400-\u04ff]")
_ARABIC, _DEVANAGARI = re.compile("[\u0620-\u06d3]"), re.compile("[\u0900-\u097f]")
STEMS_ONLY = {
    "ar": Language(_ARABIC, "arabic"),
    "el": Language(re.compile("[\u0370-\u03ff]"), "greek"),
    "hi": Language(_DEVANAGARI, "hindi"),
    "hy": Language(re.compile("[\u0531-\u0587]"), "armenian"),
    "ru": Language(_CYRILLIC, "russian"),
    "ta": Language(re.compile("[\u0b82-\u0bcd]"), "tamil"),
    "de": Language(_LATIN, "german", "der die das und ist nicht ich wie ein eine mit für wird sind den von"),
    "es": Language(_LATIN, "spanish", "el la los las de que es en una por para con del cómo qué cuánto"),
    "fr": Language(_LATIN, "french", "le la les des de est et une que pour dans pas je vous sont du"),
    "pt": Language(_LATIN, "portuguese", "os de que não uma para com é da dos das são como qual em"),
    "it": Language(_LATIN, "italian", "il la le di che è non una sono gli della con del quanto"),
    "nl": Language(_LATIN, "dutch", "de het een en van niet ik zijn voor hoe wat wordt dat op"),
    "sv": Language(_LATIN, "swedish", "och är att det inte jag en ett för på som hur vad av"),
    "da": Language(_LATIN, "danish", "og er det ikke jeg en et på som af hvad hvordan til"),
    "no": Language(_LATIN, "norwegian", "og er det ikke jeg en et på som av hva hvordan til"),
    "fi": Language(_LATIN, "finnish", "ja ei että ovat kuinka mikä mitä miten kun tai myös"),
    "et": Language(_LATIN, "estonian", "ja ei kui kuidas mis või ning kas oma"),
    "hu": Language(_LATIN, "hungarian", "az és hogy nem egy van mennyi hogyan meg vagy"),
    "ro": Language(_LATIN, "romanian", "și în este de la cu pentru nu sunt cum să"),
    "ca": Language(_LATIN, "catalan", "el la els les de que és amb una què són"),
    "pl": Language(_LATIN, "polish", "się nie jest na że jak czy dla są ile oraz"),
    "cs": Language(_LATIN, "czech", "se je na že jak pro jsou není kolik nebo"),
    "lt": Language(_LATIN, "lithuanian", "ir yra kad kaip su iš į kiek ar"),
    "tr": Language(_LATIN, "turkish", "ve bir bu için ile nasıl ne kadar mı değil"),
    "id": Language(_LATIN, "indonesian", "yang dan di untuk dengan tidak ini itu apa bagaimana berapa"),
    "eu": Language(_LATIN, "basque", "eta da ez bat dira nola zer du zenbat"),
    "ga": Language(_LATIN, "irish", "agus na tá ar ní bhfuil conas cad"),
    "eo": Language(_LATIN, "esperanto", "la kaj estas de ne kiel kio por"),
    "st": Language(_LATIN, "sesotho", "le ho ea ka ba tsa hore joang eng"),
    "sr": Language(re.compile("[a-z\u0400-\u04ff]"), "serbian", "je da se su za kako šta је се су како"),
    "fa": Language(_ARABIC, "persian", "است که را از این برای چه"),
    "ne": Language(_DEVANAGARI, "nepali", "छ छन् र हो पनि कति कसरी"),
    "yi": Language(re.compile("[\u05d0-\u05f2]"), "yiddish", "און איז דער די ניט מיט"),
}
"""Languages without cues. A row without `common` words has every word in its script."""


def languages(low: str) -> tuple[str, ...]:
    """Those that a text in lower case may be in. Latin letters turn up in any script, so they come last."""
    found = tuple([code for code in reversed(LANGUAGES) if LANGUAGES[code].script.search(low)])
    return found or (DEFAULT,)


@cache
def cue_table(language: str, job: str) -> dict[str, Any]:
    path = FOLDER / language / f"{job}.toml"
    return tomllib.loads(path.read_text(encoding="utf-8")) if path.is_file() else {}
