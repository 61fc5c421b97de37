"""Build, for each turn of a conversation, the smallest prompt that is enough."""

from importlib import import_module
from time import time
from typing import TYPE_CHECKING

__all__ = [
    "BudgetTooSmall",
    "ContextModeError",
    "Endpoint",
    "InvalidMessage",
    "Knowledge",
    "Passage",
    "Policy",
    "Prompt",
    "Record",
    "Session",
    "Slot",
    "Store",
    "StoreError",
    "Usage",
    "UserMemory",
    "afit",
    "fit",
    "recall",
    "recall_tool",
]

_imported_at = time()  # Files that are newer than this are not the code that is running.

if TYPE_CHECKING:
    from contextmode.compose.prompt import Prompt
    from contextmode.errors import BudgetTooSmall, ContextModeError, InvalidMessage, StoreError
    from contextmode.fitting import afit, fit
    from contextmode.knowledge import Knowledge
    from contextmode.passages import Passage
    from contextmode.policy import Endpoint, Policy, Slot
    from contextmode.recalling import recall, recall_tool
    from contextmode.records import Record
    from contextmode.sessions import Session, Store
    from contextmode.sessions.user_memory import UserMemory
    from contextmode.usage import Usage
else:
    # A name's module loads when the name is first used, so a program pays only for what it uses.
    _HOMES = {
        "compose.prompt": ["Prompt"],
        "errors": ["BudgetTooSmall", "ContextModeError", "InvalidMessage", "StoreError"],
        "fitting": ["afit", "fit"],
        "knowledge": ["Knowledge"],
        "passages": ["Passage"],
        "policy": ["Endpoint", "Policy", "Slot"],
        "recalling": ["recall", "recall_tool"],
        "records": ["Record"],
        "sessions": ["Session", "Store"],
        "sessions.user_memory": ["UserMemory"],
        "usage": ["Usage"],
    }

    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                globals()[name] = getattr(import_module(f"{__name__}.{home}"), name)
                return globals()[name]
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
