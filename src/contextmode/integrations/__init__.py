"""Hooks for agent frameworks, which change only the outgoing request.

Public are `langchain.ContextModeMiddleware`, `openai_agents.ContextModeFilter` and
`pydantic_ai.ContextModeCapability`.
"""
