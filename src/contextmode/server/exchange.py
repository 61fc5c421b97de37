"""A request for a model's reply: fit it, send it, retry once if it overflows, relay the reply, store it."""

import time
from contextlib import suppress
from typing import Any

import httpx
from anyio import CancelScope

from contextmode.compose.prompt import Prompt
from contextmode.errors import BudgetTooSmall, InvalidMessage
from contextmode.policy import Policy
from contextmode.server.asking import Ask, Json, asked, tenant_of
from contextmode.server.bodies import written
from contextmode.server.budgets import budget_after
from contextmode.server.building import Building
from contextmode.server.events import events_in, json_object
from contextmode.server.forwarding import Call, closing, pass_through
from contextmode.server.refusals import Refusal
from contextmode.server.upstream import RawHeaders, crossing

_BAD_REQUEST = (400, 413, 422)


async def exchange(call: Call) -> None:
    stored = "x-context-session" in call.request.headers
    # A page of any site can post to loopback, and a model will repeat the stored history to it.
    if stored and not call.service.access.knows_origin(call.request.headers):
        raise Refusal(403, "A page of another site may not use sessions. See --allow-host.")
    began = time.perf_counter()
    prepared = await call.service.aside(lambda: _prepared(call), stored=stored)
    call.outcome.building = time.perf_counter() - began
    await (prepared.run() if prepared else pass_through(call))


def _prepared(call: Call) -> "_Exchange | None":
    service, request = call.service, call.request
    body = service.parsed(request, call.body)
    if call.format.api.is_held_upstream(body):
        return None
    return _Exchange(
        call, asked(request, call.format, body, service.policy, tenant_of(request, service.tenant))
    )


class _Exchange:
    _prompt: Prompt
    _body: Json | None
    """What is sent in place of the caller's body, if anything."""

    def __init__(self, call: Call, ask: Ask) -> None:
        self._call = call
        self._service = service = call.service
        self._ask = ask
        self._attempt = None if ask.whole else service.retries.attempt(ask, call.request.headers)
        self._building = Building(service, ask, self._attempt.key if self._attempt else None)
        self._hides_usage = False
        self._settled = False
        learned = service.budgets.policy_for(ask)
        try:
            self._build(learned)
        except BudgetTooSmall:  # A lowered budget is our guess, so the upstream has the last word.
            if learned is ask.policy:
                raise
            self._build(ask.policy)

    async def run(self) -> None:
        response = await self._sent()
        if response.status_code in _BAD_REQUEST and (budget := await self._rebuilt(response.content)):
            self._service.telemetry.event("overflow_retry")
            response = await self._sent()
            if response.is_success:
                self._service.budgets.fitted(self._ask, budget)
        async with closing(response):
            if response.is_success and "text/event-stream" in response.headers.get("content-type", ""):
                await self._relay_events(response)
            else:
                await self._relay_whole(response)

    def _build(self, policy: Policy) -> None:
        self._prompt = self._building.prompt(policy)
        self._body = self._building.body(self._prompt, policy)

    async def _rebuilt(self, error: bytes) -> int | None:
        """The budget of a smaller prompt, if the error is an overflow and there is one."""
        budget = budget_after(error, self._prompt, self._ask.policy.reply_tokens)
        if budget is None:
            return None
        policy = self._ask.policy.replace(budget=budget)
        try:
            await self._service.aside(lambda: self._build(policy), stored=self._building.stored)
        except BudgetTooSmall:
            return None
        return budget

    async def _sent(self) -> httpx.Response:
        """A chat stream reports usage only if asked. We ask when we are changing the request anyway."""
        body, refusers = self._body, self._service.refuse_usage
        model = self._ask.tenant, self._ask.body.get("model")
        if body and not refusers.get(model) and (asking := self._ask.format.api.asking_for_usage(body)):
            response = await self._post(asking)
            refused = response.status_code in _BAD_REQUEST and b"stream_options" in response.content
            self._hides_usage = not refused
            if not refused:
                return response
            refusers.set(model, True)
        return await self._post(body)

    async def _post(self, body: Json | None) -> httpx.Response:
        content = self._call.body if body is None else written(body)
        upstream, request = self._service.upstream, self._call.request
        response = await upstream.send(request, content, reading=True, rewritten=body is not None)
        if not response.is_success:
            async with closing(response):
                await response.aread()
        return response

    async def _relay_whole(self, response: httpx.Response) -> None:
        content = await response.aread()
        if response.is_success:
            reply = json_object(content)
            await self._settle(reply or None, reply)
            self._answered()
        length = b"content-length", b"%d" % len(content)
        await self._call.begin(response.status_code, [*self._headers(response), length])
        await self._call.write(content, last=True)

    async def _relay_events(self, response: httpx.Response) -> None:
        reply = self._ask.format.api.stream()
        await self._call.begin(response.status_code, self._headers(response), events=True)
        try:
            async for event in events_in(response.aiter_bytes()):
                with suppress(InvalidMessage):
                    reply.feed(event.value)
                # Stored first: the client's next request may go to another worker.
                if event.is_done or event.value.get("type") in reply.last_events:
                    await self._settle(reply, reply.response())
                    self._answered()
                if not (self._hides_usage and event.is_only_usage):
                    await self._call.write(event.raw)
        finally:
            with CancelScope(shield=True):  # What came before a break or a hang-up is stored, and marked.
                await response.aclose()
                await self._settle(reply, reply.response())
        if reply.finished:
            self._answered()
        await self._call.write(last=True)

    def _answered(self) -> None:
        if self._attempt:
            self._attempt.answered = True

    async def _settle(self, reply: Any, response: Json) -> None:
        if self._settled:
            return
        self._settled, outcome = True, self._call.outcome
        outcome.prompt, outcome.usage = self._prompt, self._ask.format.api.usage(response)
        if outcome.usage:
            self._service.budgets.reported(self._ask, self._prompt, outcome.usage.input)
        if self._building.stored:
            with CancelScope(shield=True):
                await self._service.aside(lambda: self._building.commit(reply), stored=True)

    def _headers(self, response: httpx.Response) -> RawHeaders:
        """A caller that the upstream refused learns nothing of a session."""
        headers = crossing(response.headers.raw, (b"content-length", b"content-encoding"))
        prompt = self._prompt
        own = {
            "mode": prompt.mode,
            "budget": prompt.budget,
            "tokens-before": prompt.full_tokens,
            "tokens-after": prompt.tokens,
        }
        if self._ask.session is not None and not self._building.stored:
            own["store"] = "unavailable"
        ours = [(f"x-context-{name}".encode(), str(value).encode()) for name, value in own.items()]
        return headers + ours if response.is_success else headers
