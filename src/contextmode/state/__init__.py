"""What is known about a conversation: a fold over its log, whatever the budget or mode."""
