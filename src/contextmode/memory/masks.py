"""What has been forgotten, and masking it in any text, JSON included."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from contextmode.memory.forget_requests import Target
from contextmode.memory.ledger import Version
from contextmode.memory.reach import Reach
from contextmode.memory.talk import Moment, Said, Talk
from contextmode.memory.value_variants import Variant, rewritten, variants
from contextmode.memory.voice import is_asserted
from contextmode.text import cues
from contextmode.text.normalise import lowered, squashed
from contextmode.text.sentences import bounds
from contextmode.text.subjects import attribute_of, mentions

MASK = "[forgotten]"
_MOST_SCANNED = 100
"""With more values of one length, it is cheaper to look up each piece of a text than to scan it for each."""
_JSON_TOKEN = re.compile(r'"(?:[^"\\]++|\\.)*+"|-?\d[\d.eE+-]*+')
_ESCAPE = re.compile(r"\\(?:u([0-9a-fA-F]{4})|[nrt])|%[24][0-9a-fA-F]")


@dataclass(slots=True)
class Mask:
    variant: Variant
    name: str
    given: range
    """The messages in which it was given and answered, where even a small number means it."""
    brief: bool = False
    """Whether it holds only until the user's next message."""
    until: int | None = None
    """The position from which it no longer holds."""


@dataclass(eq=False)
class Forgetting:
    moment: Moment
    """Its `source` names the request, in every session that it reaches."""
    by: str
    """`user`, `application` or `expiry`."""
    key: str
    target: Target
    reach: Reach
    recorded: bool
    """Whether a record holds it, and not only a reading of a message."""
    events: int
    """How many events the ledger had before it."""
    masks: list[Mask] = field(default_factory=list)
    restored: Moment | None = None
    events_when_restored: int = 0


class Masks:
    def __init__(self, talk: Talk) -> None:
        self.forgettings: list[Forgetting] = []
        self._talk = talk
        self._rebuild()

    def add(self, forgetting: Forgetting) -> None:
        for value, name, position in forgetting.reach.values:
            given = range(position, position + 2) if position >= 0 else range(0)
            forgetting.masks += [Mask(each, name, given) for each in variants(value, name)]
        words = dict.fromkeys(map(squashed, forgetting.reach.words))
        forgetting.masks += [Mask(Variant(word, True), "", range(0), brief=True) for word in words if word]
        self.forgettings.append(forgetting)
        self._take_in(forgetting)

    def restore(self, source: str, moment: Moment, events: int) -> None:
        for forgetting in self.forgettings:
            if forgetting.moment.source == source and not forgetting.restored:
                forgetting.restored, forgetting.events_when_restored = moment, events
        self._rebuild()

    def truncate(self, length: int) -> None:
        self.forgettings = [each for each in self.forgettings if each.moment.at <= length]
        for forgetting in self.forgettings:
            if forgetting.restored and forgetting.restored.at > length:
                forgetting.restored = None
            for mask in forgetting.masks:
                if mask.until is not None and mask.until >= length:
                    mask.until = None
        self._rebuild()

    def lift(self, said: Said, *, states: bool) -> None:
        """Make the forgotten values that a user's message states usable from there on."""
        while self._brief:
            self._brief.pop().until = said.position
        low = lowered(said.own)
        for mask in self._found_in(squashed(said.own), said.position) if states else ():
            if any(is_asserted(low, *span) for span in _spans(mask, said.own, said.position)):
                mask.until = said.position

    def _found_in(self, letters: str, position: int) -> Iterator[Mask]:
        """The masks that hold at a position, and whose letters are among some."""
        for length, masks in self._masks.items():
            pieces = (letters[start : start + length] for start in range(len(letters) - length + 1))
            if len(masks) > _MOST_SCANNED:
                present = filter(masks.__contains__, dict.fromkeys(pieces))
            else:
                present = filter(letters.__contains__, masks)
            for each in present:
                yield from (mask for mask in masks[each] if mask.until is None or position < mask.until)

    def _rebuild(self) -> None:
        self.changed_at = 0
        """The length at which something was last masked or restored."""
        self._before = 0
        self._whole: set[int] = set()
        self._passages: dict[int, list[tuple[int, int]]] = {}
        self._masks: dict[int, dict[str, list[Mask]]] = {}
        """By the length of their letters, and then by those."""
        self._brief: list[Mask] = []
        for forgetting in self.forgettings:
            self._take_in(forgetting)

    def _is_repeated(self, undone: Forgetting, at: int) -> bool:
        """Whether the same request was made again by `at`, and stands. It relies on what this one reached."""
        target = undone.target
        return bool(target.keys or target.subjects or target.topics) and any(
            each.target == target and not each.restored and undone.moment.at <= each.moment.at <= at
            for each in self.forgettings
        )

    def _take_in(self, forgetting: Forgetting) -> None:
        self.changed_at = max(self.changed_at, (forgetting.restored or forgetting.moment).at)
        if not forgetting.restored or self._is_repeated(forgetting, forgetting.restored.at):
            reach = forgetting.reach
            self._before = max(self._before, reach.before)
            self._whole.update(reach.messages)
            self._brief += [mask for mask in forgetting.masks if mask.brief and mask.until is None]
            for mask in forgetting.masks:
                letters = mask.variant.letters
                self._masks.setdefault(len(letters), {}).setdefault(letters, []).append(mask)
            for position, start, end in reach.passages:
                self._passages.setdefault(position, []).append((start, end))

    def _without_passages(self, text: str, position: int) -> str:
        """The text may be the message, a piece of it, or something that holds it."""
        whole, spans = self._talk.messages[position].view.text, self._passages[position]
        if (offset := whole.find(text)) < 0:
            for start, end in spans:
                text = text.replace(whole[start:end], MASK)
            return text
        inside = ((max(0, start - offset), min(len(text), end - offset)) for start, end in spans)
        return rewritten(text, [(start, end, MASK) for start, end in inside if start < end])

    def value_of(self, version: Version) -> str:
        """An item's value. What the application sets after a forgetting, it means to be shown."""
        item = version.item
        if item.by != "application" or version.state == "forgotten":
            return self.masked(item.value, item.position)
        later = (e for e in self.forgettings if e.events > version.events_before and not e.restored)
        letters = squashed(item.value)
        found = [mask for each in later for mask in each.masks if mask.variant.letters in letters]
        found = [mask for mask in found if mask.until is None or item.position < mask.until]
        return _masked(item.value, found, item.position) if found else item.value

    def masked(self, text: str, position: int) -> str:
        if position < self._before or position in self._whole:
            return _whole(text)
        if position in self._passages:
            text = self._without_passages(text, position)
        if not self._masks:
            return text
        plain = _ESCAPE.sub(_unescaped, text) if "\\" in text or "%" in text else text
        letters = squashed(text) if plain == text else f"{squashed(text)} {squashed(plain)}"
        found = [*self._found_in(letters, position)]
        return _masked(text, found, position) if found else text


def _masked(text: str, found: list[Mask], position: int, key: str = "") -> str:
    if not _is_json(text):
        spans = [span for mask in found for span in _spans(mask, text, position, key)]
        return rewritten(text, [(*span, MASK) for span in spans])

    def token(match: re.Match[str]) -> str:
        nonlocal key
        before = json.loads(match[0]) if match[0][0] == '"' else match[0]
        after, key = _masked(before, found, position, key), before[:40]
        if after == before:
            return match[0]
        return json.dumps(after if match[0][0] == '"' else MASK, ensure_ascii=match[0].isascii())

    return _JSON_TOKEN.sub(token, text)


def _spans(mask: Mask, text: str, position: int, key: str = "") -> list[tuple[int, int]]:
    variant = mask.variant
    spans = variant.spans(text)
    if variant.letters in cues.words("terms", "stop") and position not in mask.given:  # Will is a name.
        spans = [span for span in spans if text[span[0]].isupper()]
    if (
        variant.unique
        or variant.shape
        or len(variant.letters) > (2 if variant.letters.isascii() else 1)
        or position in mask.given
    ):
        return spans
    return [span for span in spans if _names(f"{key} {text[slice(*bounds(text, *span))]}", mask.name)]


def _names(text: str, name: str) -> bool:
    low = lowered(text)
    named = {each.name for each in mentions(low, "attributes", "phrases")}
    return bool(name) and bool(re.search(rf"(?<![a-z]){re.escape(name)}", low) or attribute_of(name) in named)


def _whole(text: str) -> str:
    if not text.strip():
        return text
    return json.dumps({"content": MASK}) if text.lstrip()[0] == "{" and _is_json(text) else MASK


def _is_json(text: str) -> bool:
    if text.lstrip()[:1] not in ("{", "[", '"'):
        return False
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def _unescaped(escape: re.Match[str]) -> str:
    return chr(int(escape[1], 16)) if escape[1] else " "
