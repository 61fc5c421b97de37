import sys
from importlib import import_module

import pytest


@pytest.mark.parametrize(
    ("name", "package", "requirement"),
    [
        ("langchain", "langchain.agents.middleware", "langchain"),
        ("langgraph", "langchain_core.messages", "langgraph"),
        ("openai_agents", "agents", "openai-agents"),
        ("pydantic_ai", "pydantic_ai", "pydantic-ai-slim"),
    ],
)
def test_an_integration_without_its_framework_says_how_to_install_it(monkeypatch, name, package, requirement):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"contextmode.integrations.{name}", raising=False)
    with pytest.raises(ModuleNotFoundError, match=f'pip install "{requirement}>='):
        import_module(f"contextmode.integrations.{name}")
