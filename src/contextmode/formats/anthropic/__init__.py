"""Anthropic Messages: its messages, its API and its stream."""
