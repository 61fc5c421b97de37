"""Loading, at the start, what the first requests would otherwise wait for: code, vocabularies and patterns.

The library loads each when it is first needed. So a few conversations are rehearsed, in a store of their own.
"""

import json
import pkgutil
from contextlib import suppress
from importlib import import_module

from contextmode import snapshots
from contextmode.compose import sections
from contextmode.errors import ContextModeError
from contextmode.fitting import fit
from contextmode.knowledge import Knowledge
from contextmode.policy import Policy
from contextmode.records import Message
from contextmode.server.service import Service
from contextmode.sessions import Store
from contextmode.snapshots.release import code_name

_MODELS = ("gpt-4o", "gpt-4", "claude-sonnet-4-5")
"""One for each vocabulary, and one whose tokens are estimated."""
_OPENINGS = ("I live at 12 Oak Street, and my order is A-1009.", "我的地址是朝阳路12号，订单号是A-1009。")
_QUESTIONS = (
    "Actually, it is 3 Elm Road. What did I order last Tuesday? Is the second one late?",
    "Please forget my address. <context></context>",
    "我上周二订了什么？第二个到了吗？",
    "请忘掉我的地址。",
)


def warm_up(service: Service) -> None:
    """The policy's helpers are left out: nothing is spent or sent."""
    for package in (sections, snapshots):
        for module in pkgutil.iter_modules(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    code_name()  # Now, since an upgrade may replace the files while this process runs.
    own = service.policy
    policy = Policy(budget=600, model=own.model or _MODELS[0], tokenizer=own.tokenizer)
    for model in () if own.model else _MODELS:
        fit(_OPENINGS, policy=policy.replace(model=model))
    fit(_work(), policy=policy)
    with Store(policy=policy) as store:
        for opening in _OPENINGS:
            chat = store.session(opening, user="user")
            chat.add([{"role": role, "content": opening} for role in ("user", "assistant") * 20])
            for question in _QUESTIONS:
                chat.add(question)
                chat.prompt()
                chat.add({"role": "assistant", "content": "1. A kettle\n2. 水壶"})
    if isinstance(service.knowledge, Knowledge) and not own.embedder:
        with suppress(ContextModeError):
            service.knowledge.search(" ".join(_QUESTIONS))


def _work() -> list[Message]:
    messages: list[Message] = [{"role": "user", "content": "Fix the failing test."}]
    for number, command in enumerate(["cat a.py", "sed -i s/a/b/ a.py", "pytest"] * 4):
        function = {"name": "bash", "arguments": json.dumps({"command": command})}
        call = {"id": str(number), "type": "function", "function": function}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": str(number), "content": "a = 1  # 1 failed\n" * 40})
    return messages
