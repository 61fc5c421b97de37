"""Loading, at the start, what the first requests would otherwise wait for."""

from contextmode.fitting import fit
from contextmode.policy import Policy
from contextmode.server.service import Service


def warm_up(service: Service) -> None:
    talk = [
        {"role": role, "content": "My order is A-1009. 我的订单呢？"} for role in ("user", "assistant") * 20
    ]
    fit(talk[:-1], policy=Policy(budget=400, model=service.policy.model, tokenizer=service.policy.tokenizer))
