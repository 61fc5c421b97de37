"""Proxies on loopback, in a thread or as the real command, and requests to send through them."""

import json
import subprocess
import sys
from contextlib import contextmanager

import httpx
from upstream import eventually, serving

from contextmode import Policy, Store
from contextmode.server.running import Server
from contextmode.server.service import Service
from contextmode.server.upstream import Upstream

CHAT = "/v1/chat/completions"
PATHS = {"chat": CHAT, "anthropic": "/v1/messages", "responses": "/v1/responses"}
KEY = "sk-first-secret"


class Proxy(httpx.Client):
    def __init__(self, url, service=None):
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {KEY}"}, timeout=60, verify=False)
        self.url, self.service = url, service

    def ask(self, messages, *, format="chat", headers=None, **fields):
        return self.post(PATHS[format], content=body(messages, format=format, **fields), headers=headers)

    def stored(self, session):
        """A session's texts, under whichever tenant has it."""
        listings = self.service.store._resources.backend.sessions(None)
        tenants = [each.key.tenant for each in listings if each.key.session == session]
        chats = [self.service.store.for_tenant(tenant).session(session) for tenant in tenants]
        return [record.content for chat in chats for record in chat.records()]


@contextmanager
def in_thread(upstream_url, *, budget=400, policy=None, db=None, max_body=10**6, **fields):
    policy = policy or Policy(budget=budget)
    store = Store(db, policy=policy, knowledge=fields.get("knowledge"))
    service = Service(
        upstream=Upstream(upstream_url), policy=policy, store=store, max_body=max_body, **fields
    )
    with serving(server := Server(service)) as url, Proxy(url, service) as proxy:
        proxy.stop = lambda: setattr(server, "should_exit", True)
        yield proxy


@contextmanager
def as_command(log, *arguments, first="pass"):
    """`first` is code that the process runs before the command."""
    script = f"{first}\nfrom contextmode.cli import main; main()"
    command = [sys.executable, "-c", script, "serve", "--port", "0"]
    with log.open("w") as output:
        process = subprocess.Popen([*command, *map(str, arguments)], stderr=output)
    try:
        eventually(lambda: "\n" in log.read_text())
        assert log.read_text().startswith("Listening on "), log.read_text()
        with Proxy(log.read_text().split()[2]) as proxy:
            proxy.process = process
            yield proxy
    finally:
        process.terminate()
        process.wait()


def body(messages, *, format="chat", **fields):
    messages = [user(messages)] if isinstance(messages, str) else messages
    return json.dumps(
        {"model": "gpt-4o", "input" if format == "responses" else "messages": messages} | fields
    )


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def remark(turn):
    return f"Here is thought {turn}, about how the weather changes the colour of the hills in the evening."


def long_talk(opening="Hello", turns=40, question="And then?"):
    pairs = [(user(remark(turn) if turn else opening), assistant(f"Noted, {turn}.")) for turn in range(turns)]
    return [*(message for pair in pairs for message in pair), user(question)]


def session(name, *, new=False, **more):
    headers = {"X-Context-Session": name, **({"X-Context-History": "new"} if new else {})}
    return headers | {f"X-Context-{header}": value for header, value in more.items()}


def events(response):
    lines = (line.removeprefix("data: ") for line in response.text.splitlines() if line.startswith("data: {"))
    return [json.loads(line) for line in lines]
