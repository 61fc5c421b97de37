"""Hooks for agent frameworks, which change only the outgoing request.

Public are `langchain.ContextModeMiddleware`, `langgraph.fit_messages`,
`openai_agents.ContextModeFilter` and `pydantic_ai.ContextModeCapability`.
"""
