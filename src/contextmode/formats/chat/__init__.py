"""OpenAI chat completions: its messages, its API and its stream."""
