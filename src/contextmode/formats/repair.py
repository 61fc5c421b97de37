"""A unit made acceptable to providers: each call with one result, and no empty message.

A unit is one message, or a reply with the tool messages that follow it. Calls and results are
paired inside the unit alone, so an id that is used again later does no harm and is never rewritten.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from contextmode.formats.format import Format
from contextmode.formats.view import Call, View
from contextmode.records import Message

NO_RESULT = "[No result was recorded for this call.]"
NO_REPLY = "[No reply.]"

_Placed = tuple[int | None, Message]


@dataclass(slots=True)
class Repair:
    messages: list[_Placed] = field(default_factory=list)
    """Each with its index in the unit, or None if it was made."""
    notes: dict[int, str] = field(default_factory=dict)
    """What was done to a message, by its index in the unit."""

    def note(self, index: int, text: str) -> None:
        self.notes[index] = f"{self.notes[index]}; {text}" if index in self.notes else text


class _Piece(NamedTuple):
    at: int
    message: Message
    view: View


def rounds(views: Sequence[View]) -> list[slice]:
    """A unit's replies, each with its results. There are several where a server tool runs on past one."""
    starts, answering = [0], False
    for index, view in enumerate(views):
        if answering and view.role != "tool" and not view.aside:
            starts.append(index)
        answering = view.role == "tool" or (answering and view.aside)
    return [*map(slice, starts, [*starts[1:], len(views)])]


def is_sound(views: Sequence[View]) -> bool:
    """Whether a unit needs no repair."""
    if len(views) <= 2:
        return _is_sound(views)
    return all(_is_sound(views[each]) for each in rounds(views))


def _is_sound(views: Sequence[View]) -> bool:
    if len(views) == 1:
        view = views[0]
        return not (view.flawed or view.leads or ((view.calls or view.results) and not view.unpaired))
    reply = [view for view in views if view.role != "tool"]
    if any(view.flawed for view in views) or (reply and reply[-1].leads):
        return False
    if any(view.unpaired for view in views):
        return True
    if any(view.gathers and (not view.spreads or len(views) > len(reply) + 1) for view in views[:-2]):
        return False
    called = sorted(call.id for view in views for call in view.calls)
    return called == sorted(result.call_id for view in views for result in view.results)


def repaired(
    format: Format,
    unit: Sequence[Message],
    *,
    before_user: bool,
    after_result: bool = False,
    unpaired: bool = False,
) -> Repair:
    """One round of a unit. Calls and results that may be `unpaired` are left as they are.

    The other flags say what stands around it: some providers refuse a user message after a result.
    """
    repair = Repair()
    pieces = _mended(format, unit, repair)
    if unpaired:
        repair.messages = [(piece.at, piece.message) for piece in pieces]
        return repair
    reply = [piece for piece in pieces if piece.view.role != "tool"]
    while reply and reply[-1].view.leads:
        repair.note(reply.pop().at, "reasoning that led to nothing was left out")
    calls = [(piece, call) for piece in reply for call in piece.view.calls]
    answers, missing = _paired(format, calls, [p for p in pieces if p.view.role == "tool"], repair)
    is_tied = any(piece.view.lasts or piece.view.gives or piece.view.needs for piece in reply)
    if missing and len(missing) == len(calls) and (before_user or answers) and not is_tied:
        repair.messages = [_told(format, reply, repair), *answers]
        return repair
    for at in dict.fromkeys(piece.at for piece, _ in missing):
        repair.note(at, "a call had no result, so a placeholder was added")
    answers += [(None, format.result(piece.message, call, NO_RESULT)) for piece, call in missing]
    said: list[_Placed] = [(piece.at, piece.message) for piece in reply]
    if any(piece.view.gathers for piece in reply):
        said, answers = _gathered(format, said, repair), _gathered(format, answers, repair)
    repair.messages = said + answers
    if not repair.messages and before_user and after_result and format.view(unit[0]).role == "assistant":
        repair.messages = [(0, format.without_calls(unit[:1], NO_REPLY))]
        repair.notes[0] = "an empty reply became a note"
    return repair


def _gathered(format: Format, messages: list[_Placed], repair: Repair) -> list[_Placed]:
    for index, _ in messages[1:]:
        if index is not None:
            repair.note(index, "it was joined to the message before it, so that calls and results meet")
    return [(messages[0][0], format.joined([message for _, message in messages]))]


def _mended(format: Format, unit: Sequence[Message], repair: Repair) -> list[_Piece]:
    pieces = []
    for index, message in enumerate(unit):
        if not (view := format.view(message)).flawed:
            pieces.append(_Piece(index, message, view))
        elif (mended := format.mended(message)) is None:
            repair.note(index, "an empty message was left out")
        else:
            pieces.append(_Piece(index, mended, format.view(mended)))
            broken = pieces[-1].view.calls != view.calls
            repair.note(index, "its arguments were made valid JSON" if broken else "its blocks were tidied")
    return pieces


def _paired(
    format: Format, calls: list[tuple[_Piece, Call]], tools: list[_Piece], repair: Repair
) -> tuple[list[_Placed], list[tuple[_Piece, Call]]]:
    """The tool messages without results that answer nothing, and the calls that are left unanswered."""
    waiting: dict[str, list[int]] = {}
    for number, (_, call) in reversed([*enumerate(calls)]):
        waiting.setdefault(call.id, []).append(number)
    answers: list[_Placed] = []
    for piece in tools:
        keep = []
        for result in piece.view.results:
            keep.append(bool(waiting.get(result.call_id)))
            if keep[-1]:
                waiting[result.call_id].pop()
        message = format.with_results(piece.message, keep)
        if not all(keep) and message is not piece.message:  # Ollama takes a result that has no call.
            doubled = piece.view.results[keep.index(False)].call_id in waiting
            repair.note(
                piece.at, f"a {'second result for one' if doubled else 'result with no'} call was left out"
            )
        if message is not None:
            answers.append((piece.at, message))
    return answers, [calls[number] for number in sorted(n for left in waiting.values() for n in left)]


def _told(format: Format, reply: list[_Piece], repair: Repair) -> tuple[int, Message]:
    names = ", ".join(dict.fromkeys(call.name for piece in reply for call in piece.view.calls))
    for piece in reply:
        repair.note(piece.at, "calls that had no result became a note")
    first = next(piece for piece in reply if piece.view.text or piece.view.calls)
    return first.at, format.without_calls(
        [piece.message for piece in reply], f"[Called {names}; no result came.]"
    )
