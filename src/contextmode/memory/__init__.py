"""What the user has said that lasts: choosing it, items, corrections and forgetting."""

from contextmode.memory.conversation import ConversationMemory
from contextmode.memory.items import Change, Item

__all__ = ["Change", "ConversationMemory", "Item"]
