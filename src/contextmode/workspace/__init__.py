"""What an agent has done, read from its tool calls."""
