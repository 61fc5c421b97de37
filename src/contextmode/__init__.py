"""Build, for each turn of a conversation, the smallest prompt that is enough."""
