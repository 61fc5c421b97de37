"""What the log keeps of a prompt's `context`: each text once, and in the prompt's record where it stood."""

from collections.abc import Callable, Sequence
from typing import Any

from contextmode.compose.context_items import TURN, Context, ContextItem, context_items, continued
from contextmode.records import Record
from contextmode.sessions.log import Log
from contextmode.state.fold import Fold


def items_after(log: Log, last: Record | None, fold: Fold, context: Context) -> list[ContextItem]:
    """The items of the next prompt. Within a turn they go on from those of the `last`."""
    items, at = context_items(context), len(fold.entries)
    position = fold.position(last.parent) if last and items else None
    in_turn = position is not None and position >= (fold.opener(at) or 0)
    return continued(_recorded(log, last) if in_turn else (), items, at)


def replayed_items(log: Log, record: Record | None, context: Context, at: int) -> list[ContextItem]:
    """Those that a past prompt had, unless the caller gives others."""
    recorded = _recorded(log, record)
    return recorded if context is None else continued(recorded, context_items(context), at)


def item_rows(items: Sequence[ContextItem], keep: Callable[[str, Any], str | None]) -> list[Any] | None:
    return [[item.name, keep("context", item.text), *item[2:]] for item in items] or None


def _recorded(log: Log, record: Record | None) -> list[ContextItem]:
    noted = record.metadata if record else {}
    # Earlier releases name one text, which stood in front of the current message.
    rows: Any = [["", noted["context"], "normal", TURN]] if "context" in noted else noted.get("items", ())
    return [ContextItem(name, log.by_id[id].metadata["value"], *rest) for name, id, *rest in rows]
