"""Hooks for agent frameworks, one module each. They change only the outgoing request."""
