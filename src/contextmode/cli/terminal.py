"""Users' text on its way to a terminal, where it must stay text."""

import re

# What a terminal would obey, or UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def escaped(text: str, keep: str = "") -> str:
    """The escapes are those of JSON and TOML, so either keeps its meaning."""
    return _UNSAFE.sub(lambda char: char[0] if char[0] in keep else f"\\u{ord(char[0]):04x}", text)
