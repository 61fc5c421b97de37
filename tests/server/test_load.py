"""Clients retry, hang up and are cut off by SIGTERM, all at once. Each session is what its client saw."""

import asyncio
import json
import random
from itertools import count

import httpx
import pytest
import uvicorn
from backends import sqlite_url  # noqa: F401
from proxies import CHAT, as_command, assistant, body, remark, session, user
from servers import postgres_url, redis_url  # noqa: F401
from starlette.requests import Request
from starlette.responses import StreamingResponse
from upstream import eventually, serving

from contextmode import Store

SENDS = ("whole", "last five", "new with a key", "new")
TURNS = ("answered", "stopped", "stopped and retried", "stalls and closes", "stalls and ends", "unanswered")


class Model:
    """No two replies are alike. One that is asked to stall does so after its first words, until released."""

    def __init__(self):
        self.released, self.asked = set(), set()

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        await request.body()
        attempt, stalls = request.headers["x-attempt"], request.headers["x-stalls"]
        self.asked.add(attempt)
        if stalls == "at once":
            await receive()
            return

        async def events():
            yield event({"delta": {"content": f"Reply {attempt}"}})
            while stalls and attempt not in self.released:
                await asyncio.sleep(0.02)
            yield event({"delta": {"content": " in full."}, "finish_reason": "stop"}) + "data: [DONE]\n\n"

        await StreamingResponse(events(), media_type="text/event-stream")(scope, receive, send)


def event(choice):
    return f"data: {json.dumps({'choices': [choice]})}\n\n"


class Stream:
    def __init__(self, attempt, response):
        self.attempt, self.close, self._lines = attempt, response.aclose, response.aiter_lines()
        self.said, self.error = "", None

    async def read(self, *, to_the_end):
        async for line in self._lines:
            if line.startswith("data: {"):
                data = json.loads(line[6:])
                self.error = data.get("error")
                self.said += "" if self.error else data["choices"][0]["delta"]["content"]
                if not to_the_end:
                    break
        return self


class Client:
    attempts = count()

    def __init__(self, number, http, model, is_stored):
        self.name, self.sends = f"chat-{number}", SENDS[number % len(SENDS)]
        self.http, self.model, self.is_stored, self.chance = http, model, is_stored, random.Random(number)
        self.history, self.cut, self.stalled = [], [], []

    def request(self, stalls):
        whole, attempt = not self.sends.startswith("new"), str(next(self.attempts))
        headers = session(self.name, new=not whole) | {"X-Attempt": attempt, "X-Stalls": stalls}
        headers |= {"Idempotency-Key": str(len(self.history))} if "key" in self.sends else {}
        messages = self.history[{"whole": 0, "last five": -5}.get(self.sends, -1) :]
        return attempt, self.http.build_request(
            "POST", CHAT, content=body(messages, stream=True), headers=headers
        )

    async def ask(self, stalls=""):
        attempt, request = self.request(stalls)
        response = await self.http.send(request, stream=True)
        assert response.status_code == 200
        return await Stream(attempt, response).read(to_the_end=not stalls)

    def keep(self, stream):
        self.history.append(assistant(stream.said))
        self.cut.append(not stream.said.endswith("in full."))

    async def turn(self, kind):
        self.history.append(user(f"{remark(len(self.history))} {self.name}"))
        if kind == "unanswered":
            attempt, request = self.request("at once")
            waiting = asyncio.create_task(self.http.send(request))
            while attempt not in self.model.asked:
                await asyncio.sleep(0.02)
            waiting.cancel()
        elif kind.startswith("stalls"):
            self.stalled.append((kind, await self.ask("within")))
        elif kind.startswith("stopped"):
            await (stopped := await self.ask("within")).close()
            if kind == "stopped":
                self.keep(stopped)
                await asyncio.to_thread(eventually, lambda: self.is_stored(self.name, stopped.said))
                return
        self.keep(await self.ask())

    async def converse(self):
        for kind in self.chance.sample(TURNS, len(TURNS)):
            await self.turn(kind)
            if self.stalled and self.chance.random() < 0.5:  # Otherwise it outlasts further turns.
                await self.end(*self.stalled.pop())
        self.history.append(user("One more thing."))
        return await self.ask("within")

    async def end(self, kind, stream):
        if kind == "stalls and ends":
            self.model.released.add(stream.attempt)
            await stream.read(to_the_end=True)
        await stream.close()


@pytest.mark.parametrize(("kind", "workers"), [("sqlite", 1), ("postgres", 2), ("redis", 1)])
def test_every_session_holds_exactly_the_replies_that_its_client_received(request, tmp_path, kind, workers):
    location, model = request.getfixturevalue(f"{kind}_url"), Model()
    flags = "--db", location, "--workers", workers, "--budget", 300, "--tenant", "shop", "--grace", 0

    def is_stored(name, text):
        """One worker orders a hang-up and the next message. Two need a moment between them."""
        return workers == 1 or text in [record.content for record in store.session(name).records()]

    async def run(proxy):
        limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
        async with httpx.AsyncClient(base_url=proxy.url, timeout=120, limits=limits, verify=False) as http:
            clients = [Client(number, http, model, is_stored) for number in range(16)]
            last = await asyncio.gather(*(client.converse() for client in clients))
            proxy.process.terminate()
            for client, stream in zip(clients, last, strict=True):
                client.keep(await stream.read(to_the_end=True))
                assert "shutting down" in stream.error["message"]
            return clients

    config = uvicorn.Config(model, lifespan="off", ws="none", log_config=None)
    with serving(uvicorn.Server(config)) as url, Store(location, tenant="shop") as store:
        with as_command(tmp_path / "log", "--upstream", url, *flags) as proxy:
            clients = asyncio.run(run(proxy))
        for client in clients:
            records = store.session(client.name).records()
            assert [record.content for record in records] == [each["content"] for each in client.history]
            assert ["interrupted" in record.metadata for record in records[1::2]] == client.cut
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()[1:]]
    assert {line["event"] for line in lines if "event" in line} == {"cut_off"}
