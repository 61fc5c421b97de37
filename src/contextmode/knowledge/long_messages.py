"""A conversation's long messages as documents: what was pasted or attached, and prose that a tool returned.

They are indexed in memory when a question first needs them, and the index goes with the fold.
"""

import re
import weakref
from typing import NamedTuple

from contextmode import knowledge
from contextmode.formats.format import texts_of
from contextmode.knowledge.wanted import Wanted, needs_no_passages
from contextmode.passages import Passage
from contextmode.search.query import Turns
from contextmode.state.fold import Fold
from contextmode.text.quoting import label, without_blocks

LONG = 1000
"""The tokens from which a message is a document."""
_MOST_RESULTS = 20
"""Of tools' results, only the latest are searched."""
_FRESH = 2
"""For so many turns, a bare "summarise" means the latest document."""
_RESULT_SCORE = 0.4
"""Nobody chose a tool's result as the subject, so it has to match this well."""
_BYTES_EMPTY, _BYTES_A_CHARACTER = 300_000, 5
"""What the index takes, nearly all of it in SQLite's memory."""
_SAMPLE, _MOST_SYMBOLS = 4000, 0.02
_SYMBOLS = re.compile(r"[{}\[\]=<>_|\\/→]")
_FILE_NAME = re.compile(r"(?<![\w-])[\w-]{1,80}\.[A-Za-z]\w{0,7}\b")


class _Document(NamedTuple):
    position: int
    record_id: str
    is_result: bool
    text: str
    files: frozenset[str] = frozenset()
    """Those that the call names whose result it is."""


class LongMessages:
    """It must not hold its fold, which it is kept by."""

    def __init__(self) -> None:
        self._documents: dict[str, _Document] = {}
        self._indexed: dict[str, str] = {}
        self._knowledge: knowledge.Knowledge | None = None
        self._read, self._head = 0, ""
        self._last: tuple[object, list[Passage]] = None, []

    @property
    def positions(self) -> dict[str, int]:
        """Of each document's message, by source."""
        return {source: document.position for source, document in self._documents.items()}

    def passages_for(self, fold: Fold, turns: Turns, wanted: Wanted) -> list[Passage]:
        """Without anything that was forgotten or has expired."""
        if needs_no_passages(turns, wanted):
            return []
        source, latest = max(
            self._documents.items(), key=lambda item: (not item[1].is_result, item[1].position)
        )
        is_fresh = not latest.is_result and len(fold.turns) - fold.entries[latest.position].turn <= _FRESH
        searched = knowledge.as_knowledge(self._index(fold), wanted.policy.embedder)
        assert searched is not None
        wanted = wanted._replace(in_hand=source, is_fresh=is_fresh)
        asked = [*turns], wanted, self._indexed
        if asked != self._last[0] or wanted.policy.embedder:  # Each step of a tool loop asks the same.
            self._last = asked, searched.passages_for(turns, wanted)
        found = self._last[1]
        best = {passage.source: passage.score for passage in sorted(found, key=lambda p: p.score)}
        weak = {
            name for name, score in best.items() if self._documents[name].is_result and score < _RESULT_SCORE
        }
        return [passage for passage in found if passage.source not in weak]

    def catch_up(self, fold: Fold, stop: int) -> bool:
        """Note the documents among the messages before `stop`, and say whether there are any."""
        if self._read > stop or (self._read and fold.entries[self._read - 1].record.id != self._head):
            self._documents, self._read = {}, 0
        long = {*fold.at_least(LONG, self._read, stop)}
        calls = fold.calls[fold.calls_before(self._read) : fold.calls_before(stop)]
        for position in sorted({*long, *calls}):  # No other message is read: a snapshot's stay undecoded.
            if self._documents and (made := fold.entries[position].view.calls):
                self._drop_touched(" ".join(call.arguments for call in made))
            if position in long and fold.entries[position].view.role in ("user", "tool"):
                self._documents |= _documents_in(fold, position)
        self._read, self._head = stop, fold.entries[stop - 1].record.id if stop else ""
        results = [source for source, document in self._documents.items() if document.is_result]
        for source in results[:-_MOST_RESULTS]:
            del self._documents[source]
        return bool(self._documents)

    def _drop_touched(self, arguments: str) -> None:
        """A file that a later call names may have changed, and its old text would mislead."""
        for source, document in list(self._documents.items()):
            if any(name in arguments for name in document.files):
                del self._documents[source]

    def _index(self, fold: Fold) -> "knowledge.Knowledge":
        """Texts are masked first, so that no heading or summary tells what was forgotten."""
        if self._knowledge is None:
            self._knowledge = knowledge.Knowledge()
            weakref.finalize(self, self._knowledge.close)
        at, forgotten_at = len(fold.entries), fold.memory.forgotten_at
        live = {name: each for name, each in self._documents.items() if not fold.expired(each.position, at)}
        versions = {name: f"{each.record_id} {fold.revisions[forgotten_at]}" for name, each in live.items()}
        for source in self._indexed.keys() - versions.keys():
            self._knowledge.remove(source)
        if changed := [name for name in live if self._indexed.get(name) != versions[name]]:
            self._knowledge.add_texts(
                {n: fold.memory.masked(live[n].text, live[n].position) for n in changed}
            )
        self._indexed = versions
        fold.attached = _BYTES_EMPTY + _BYTES_A_CHARACTER * sum(len(each.text) for each in live.values())
        return self._knowledge


def texts_in(fold: Fold, position: int) -> list[str]:
    """A message's texts, those of its attachments included."""
    return texts_of(fold.format, fold.entries[position].message, ("text", "result"))


def _documents_in(fold: Fold, position: int) -> dict[str, _Document]:
    entry, name = fold.entries[position], fold.label(position)
    if entry.view.role == "user":
        text = "\n\n".join(map(without_blocks, texts_in(fold, position)))
        return (
            {f"{name} (pasted)": _Document(position, entry.record.id, False, text)}
            if len(text) >= LONG
            else {}
        )
    calls = {call.id: call for p in fold.unit(position) for call in fold.entries[p].view.calls}
    found: dict[str, _Document] = {}
    for result in entry.view.results:
        if (call := calls.get(result.call_id)) and _is_prose(result.text) and not entry.view.whole:
            source = f"{name}{f'.{len(found) + 1}' * bool(found)} (result of {label(call.name)})"
            files = frozenset(_FILE_NAME.findall(call.arguments[:_SAMPLE]))
            found[source] = _Document(position, entry.record.id, True, result.text, files)
    return found


def _is_prose(text: str) -> bool:
    """Code, logs and records are left to what keeps an agent's files and results."""
    sample = text[max(0, len(text) - _SAMPLE) // 2 :][:_SAMPLE]
    return len(text) >= LONG and len(_SYMBOLS.findall(sample)) <= _MOST_SYMBOLS * len(sample)
