"""OpenAI Responses: its messages, its API and its stream."""
