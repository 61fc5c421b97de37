"""Build, for each turn of a conversation, the smallest prompt that is enough."""

from contextmode.compose.prompt import Prompt
from contextmode.errors import BudgetTooSmall, ContextModeError, InvalidMessage, StoreError
from contextmode.fitting import afit, fit
from contextmode.knowledge import Knowledge
from contextmode.passages import Passage
from contextmode.policy import Endpoint, Policy, Slot
from contextmode.recalling import recall, recall_tool
from contextmode.records import Record
from contextmode.sessions import Session, Store
from contextmode.usage import Usage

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
    "afit",
    "fit",
    "recall",
    "recall_tool",
]
