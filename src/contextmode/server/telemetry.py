"""Metrics and logs. They hold numbers and words of our own, never anything that a caller wrote."""

import json
import logging
import threading
import time
import traceback
from collections.abc import Iterable
from dataclasses import dataclass, field

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    Metric,
    ProcessCollector,
    generate_latest,
)

from contextmode.compose.prompt import Prompt
from contextmode.formats.usage import Tokens
from contextmode.server.tables import Tables

logger = logging.getLogger("contextmode.server")

_BUILD_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5)
_REQUEST_SECONDS = (0.05, 0.25, 1, 2.5, 5, 10, 30, 60, 300)


@dataclass
class Outcome:
    route: str
    """A format's name, or "other"."""
    status: int = 499
    """Stays so if the client hung up before any answer."""
    prompt: Prompt | None = None
    usage: Tokens | None = None
    building: float = 0
    began: float = field(default_factory=time.perf_counter)


class Telemetry:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        self._worker: int | None = None
        self._published: dict[int, list[Metric]] = {}
        # Or an older reading could replace a newer, and look like a reset.
        self._publishing = threading.Lock()
        ProcessCollector(registry=registry)

        def counter(name: str, about: str, *labels: str) -> Counter:
            return Counter(f"contextmode_{name}", about, labels, registry=registry)

        def seconds(name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(f"contextmode_{name}_seconds", about, buckets=buckets, registry=registry)

        self.open = Gauge("contextmode_open_requests", "Requests under way.", registry=registry)
        self._requests = counter("requests", "Requests for the upstream.", "route", "status")
        self._prompts = counter("prompts", "Prompts that the upstream accepted.", "mode")
        self._tokens = counter("tokens", "Before and after fitting, and as the upstream reported.", "kind")
        self._events = counter("events", "Retries and failures.", "event")
        self._building = seconds("build", "Time to read a request and build its prompt.", _BUILD_SECONDS)
        self._duration = seconds("request", "Time to the end of the reply.", _REQUEST_SECONDS)

    def share(self, tables: Tables, worker: int) -> None:
        """Make it one worker's part of the metrics, all of which any worker then reports."""
        self._worker, self._published = worker, tables.named("metrics", dict)
        self.publish()

    def publish(self) -> None:
        with self._publishing:
            self._published.update({self._worker or 0: [*self._registry.collect()]})

    def collect(self) -> Iterable[Metric]:
        if self._worker is None:
            return self._registry.collect()
        self.publish()
        merged: dict[str, Metric] = {}
        for worker, metrics in sorted((self._published.copy() or {}).items()):
            for metric in metrics:
                family = merged.setdefault(
                    metric.name, Metric(metric.name, metric.documentation, metric.type)
                )
                family.samples += [
                    each._replace(labels=each.labels | {"worker": str(worker)}) for each in metric.samples
                ]
        return merged.values()

    def exposition(self) -> bytes:
        return generate_latest(self)

    def ended(self, outcome: Outcome) -> None:
        seconds = time.perf_counter() - outcome.began
        self._requests.labels(outcome.route, outcome.status).inc()
        self._duration.observe(seconds)
        line = {"route": outcome.route, "status": outcome.status, "ms": round(1000 * seconds, 1)}
        tokens = outcome.usage._asdict() if outcome.usage else {}
        if prompt := outcome.prompt:
            self._prompts.labels(prompt.mode).inc()
            self._building.observe(outcome.building)
            line |= {"mode": prompt.mode, "build_ms": round(1000 * outcome.building, 1)}
            tokens |= {"before": prompt.full_tokens, "after": prompt.tokens}
        for kind, count in tokens.items():
            self._tokens.labels(kind).inc(count)
        logger.info(json.dumps(line | tokens))

    def event(self, name: str, error: BaseException | None = None, **details: str | int) -> None:
        """An error's own text can quote a message or a URL, so only its type and place are logged."""
        self._events.labels(name).inc()
        line: dict[str, object] = {"event": name, **details}
        if error:
            frames = traceback.extract_tb(error.__traceback__)[-3:]
            line |= {"error": type(error).__name__, "at": [f"{at.filename}:{at.lineno}" for at in frames]}
            line |= {"cause": type(error.__context__).__name__} if error.__context__ else {}
        logger.warning(json.dumps(line))
