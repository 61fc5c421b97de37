"""A request for a model's reply: fit it, send it, retry once if it overflows, relay the reply, store it."""

import time
from contextlib import suppress
from typing import Any

import httpx
from anyio import CancelScope

from contextmode.compose.prompt import Prompt
from contextmode.errors import BudgetTooSmall, InvalidMessage
from contextmode.models.catalogue import limits
from contextmode.policy import Policy
from contextmode.server.asking import Ask, Json, asked, tenant_of
from contextmode.server.bodies import written
from contextmode.server.budgets import budget_after
from contextmode.server.building import Building
from contextmode.server.events import Framing, framing_of, json_object
from contextmode.server.forwarding import Call, closing, pass_through
from contextmode.server.refusals import Refusal
from contextmode.server.upstream import RawHeaders, crossing

_BAD_REQUEST = (400, 413, 422)


async def exchange(call: Call) -> None:
    stored = "x-context-session" in call.request.headers
    # A page of any site can post to loopback, and a model will repeat the stored history to it.
    if stored and not call.service.access.knows_origin(call.request.headers):
        raise Refusal(403, "A page of another site may not use sessions. See --allow-host.")
    if stored:
        await call.service.calls.after_hang_ups(call.session, call.life)
    began = time.perf_counter()
    prepared = await call.aside(lambda: _prepared(call), stored=stored)
    call.outcome.building = time.perf_counter() - began
    await (prepared.run() if isinstance(prepared, _Exchange) else pass_through(call, prepared))


def _prepared(call: Call) -> "_Exchange | str | None":
    """The exchange, or the reason why the request is not fitted, or None if it is no conversation."""
    service, request, api = call.service, call.request, call.format.api
    body = service.parsed(request, call.body)
    if api.is_no_chat(body) and "x-context-history" not in request.headers:
        return None
    if reason := api.why_unfitted(body):
        return reason
    ask = asked(request, call.format, body, service.policy, tenant_of(request, service.tenant))
    if not api.needs_a_window and ask.session is None and not _has_a_size(ask.policy):
        return "unknown-window"
    return _Exchange(call, ask)


def _has_a_size(policy: Policy) -> bool:
    return bool(policy.budget or policy.history_budget or limits(policy))


class _Exchange:
    _prompt: Prompt
    _body: Json | None
    """What is sent in place of the caller's body, if anything."""

    def __init__(self, call: Call, ask: Ask) -> None:
        self._call = call
        self._service = service = call.service
        self._ask = ask
        self._api = ask.format.api
        self._key = None if ask.whole else service.retries.key(ask, call.request.headers)
        self._building = Building(service, ask, self._key, call.arrived)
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
        try:
            await self._run()
        finally:
            self._building.release({})  # If no reply came, a retry has the same id and so the same prompt.

    async def _run(self) -> None:
        if self._building.uncounted:
            self._service.telemetry.event("uncounted_references", count=self._building.uncounted)
        response = await self._sent()
        if response.status_code in _BAD_REQUEST and (budget := await self._rebuilt(response)):
            self._service.telemetry.event("overflow_retry")
            response = await self._sent()
            if response.is_success:
                self._service.budgets.fitted(self._ask, budget)
        async with closing(response):
            kind, path = response.headers.get("content-type", ""), self._call.request.scope["path"]
            if response.is_success and (framing := framing_of(kind, self._api, path)):
                await self._relay_events(response, framing)
            else:
                await self._relay_whole(response)

    def _build(self, policy: Policy) -> None:
        self._prompt = self._building.prompt(policy)
        self._body = self._building.body(self._prompt, policy)

    async def _rebuilt(self, error: httpx.Response) -> int | None:
        """The budget of a smaller prompt, if the error is an overflow and there is one."""
        budget = budget_after(error.content, self._prompt, self._ask.policy.reply_tokens, error.status_code)
        if budget is None:
            return None
        policy = self._ask.policy.replace(budget=budget)
        try:
            await self._call.aside(lambda: self._build(policy), stored=self._building.stored)
        except BudgetTooSmall:
            return None
        return budget

    async def _sent(self) -> httpx.Response:
        """A chat stream reports usage only if asked. We ask when we are changing the request anyway."""
        body, refusers = self._body, self._service.refuse_usage
        model = self._ask.tenant, self._ask.model
        if body and not refusers.get(model) and (asking := self._api.asking_for_usage(body)):
            response = await self._post(asking)
            refused = response.status_code in _BAD_REQUEST and self._api.refuses_usage(response.content)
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
        self._call.life.is_complete = True
        if response.is_success:
            reply = json_object(content)
            await self._settle(reply or None, reply)
            self._answered()
        length = b"content-length", b"%d" % len(content)
        await self._call.begin(response.status_code, [*self._headers(response), length])
        await self._call.write(content, last=True)

    async def _relay_events(self, response: httpx.Response, framing: Framing) -> None:
        reply = self._api.stream()
        await self._call.begin(response.status_code, self._headers(response), framing)
        try:
            async for event in framing.events(response.aiter_bytes()):
                with suppress(InvalidMessage):
                    reply.feed(event.value)
                # Stored first: the client's next request may go to another worker.
                if self._api.ends_stream(event.data, event.value):
                    self._call.life.is_complete = True
                    await self._settle(reply, reply.response())
                    self._answered()
                if not (self._hides_usage and self._api.is_only_usage(event.value)):
                    await self._call.write(event.raw)
        finally:
            with CancelScope(shield=True):  # What came before a break or a hang-up is stored, and marked.
                await response.aclose()
                await self._settle(reply, reply.response())
        if reply.finished:
            self._answered()
        await self._call.write(last=True)

    def _answered(self) -> None:
        if key := self._key:
            self._key = None
            self._service.retries.answered(key)

    async def _settle(self, reply: Any, response: Json) -> None:
        if self._settled:
            return
        self._settled, outcome = True, self._call.outcome
        outcome.prompt, outcome.usage = self._prompt, self._api.usage(response)
        if outcome.usage:
            self._service.budgets.reported(self._ask, self._prompt, outcome.usage.prompt)
        self._service.replies.remember(self._ask, response)
        self._building.accepted()
        self._building.release(response)
        if self._building.stored:
            with CancelScope(shield=True):
                await self._service.lanes.store(self._call.session, lambda: self._building.commit(reply))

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
        if self._building.uncounted:
            own["uncounted"] = self._building.uncounted
        ours = [(f"x-context-{name}".encode(), str(value).encode()) for name, value in own.items()]
        return headers + ours if response.is_success else headers
