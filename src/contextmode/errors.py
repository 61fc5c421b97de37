"""The errors that callers can catch, split by whose move it is."""


class ContextModeError(Exception):
    """Base of every error raised on purpose. Raised itself for a bad setting or argument."""


class InvalidMessage(ContextModeError):
    """A message, or a file of messages, cannot be read. The text names the place and the cause."""


class BudgetTooSmall(ContextModeError):
    """What may never be cut takes more tokens than are allowed."""

    def __init__(self, needed: int, allowed: int, remedy: str) -> None:
        super().__init__(needed, allowed, remedy)
        self.needed = needed
        self.allowed = allowed
        self.remedy = remedy

    def __str__(self) -> str:
        return f"{self.needed:,} tokens are needed and {self.allowed:,} are allowed. {self.remedy}"


class StoreError(ContextModeError):
    """The store cannot be opened, read or written, or it refused a write."""
