"""Thinking that is bound to the prompt in front of it, checked against what that prompt really was.

A format removes the thinking that the last compaction made stale. A change of budget, tools or context
leaves no sign in the messages, so each prompt leaves a digest, which later ones are compared with.
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

from contextmode.compose.window import Piece
from contextmode.formats.content import identity, without_reasoning
from contextmode.formats.view import View
from contextmode.records import Message
from contextmode.state.fold import Fold

AS_IT_CAME = "whole"
"""The digest of a prompt that was the caller's own history."""


class Binding(NamedTuple):
    sent: Callable[[str], str | None]
    """The digest of the last prompt that ended on the message with an id, if it is known."""
    stored: bool
    """Whether `sent` is this conversation's own record. If not, a history that fits is left alone."""
    tools: Any = None

    def checked(
        self, fold: Fold, system: Any, pieces: list[Piece], *, untouched: bool
    ) -> tuple[list[Message], str]:
        """The messages without the thinking that was written after another prompt, and their digest."""
        messages = [piece.message for piece in pieces]
        if untouched and not self.stored:
            return messages, AS_IT_CAME
        views = [piece.view for piece in pieces]
        digest, hashed = hashlib.sha256(), -1

        def digest_before(index: int) -> str:
            nonlocal hashed
            for each in range(hashed, index):
                said = identity([system, self.tools]) if each < 0 else _seen(views[each])
                digest.update(said.encode("utf-8", "surrogatepass"))
            hashed = index
            return digest.hexdigest()[:32]

        for index, piece in enumerate(pieces):
            if not piece.view.opens or piece.position is None:
                continue
            sent = self.sent(fold.entries[piece.position].record.parent)
            if sent is not None and not (untouched if sent == AS_IT_CAME else sent == digest_before(index)):
                messages[index] = fold.format.edited(piece.message, without_reasoning)
                views[index], untouched = fold.format.view(messages[index]), False
        return messages, AS_IT_CAME if untouched else digest_before(len(messages))


def _seen(view: View) -> str:
    """A message as the model sees it, whatever its cache marks and however its text is spelled in JSON."""
    calls = [part for call in view.calls for part in (call.id, call.arguments)]
    results = [result.text for result in view.results]
    return "\0".join((view.role, view.text, *calls, *results, *view.opaque, f"{view.sealed}{view.media}"))
