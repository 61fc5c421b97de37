"""Finding the messages and passages that bear on a question."""
