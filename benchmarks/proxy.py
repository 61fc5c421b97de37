"""What the proxy adds to a request, and what a cold long request does to other streams.

    python benchmarks/proxy.py [SRC]

It runs the real command in front of an upstream that answers at once. CPU time is the proxy's own, from
its metrics: on a busy machine it says more than the clock does. SRC is the `src` folder of another
version, to measure beside this one.
"""

import json
import os
import random
import re
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit

BUDGET, REQUESTS, TICK = 2000, 200, 0.01
WORDS = "the a of to and in is for with on we it parcel late refund garden train price blue window letter"
NOTED = {"role": "assistant", "content": "Noted."}


class Upstream(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        streamed = b'"stream"' in self.rfile.read(int(self.headers["content-length"]))
        reply = json.dumps({"choices": [{"message": NOTED}]}).encode()
        self.send_response(200)
        self.send_header(
            *(("content-type", "text/event-stream") if streamed else ("content-length", len(reply)))
        )
        self.end_headers()
        with suppress(OSError):
            while streamed:
                self.wfile.write(b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n')
                time.sleep(TICK)
            self.wfile.write(reply)
        self.close_connection = streamed

    def log_message(self, *_):
        pass


def talk(length, seed, words=30):
    chance = random.Random(seed)
    vocabulary = [*WORDS.split() * 30, *(f"item{number}" for number in range(300))]
    texts = (" ".join(chance.choices(vocabulary, k=words)).capitalize() + "." for _ in range(length))
    return [{"role": ("user", "assistant")[i % 2], "content": text} for i, text in enumerate(texts)]


def post(connection, messages, headers=None, **fields):
    body = json.dumps({"model": "gpt-4o", "messages": messages, **fields}).encode()
    began = time.perf_counter()
    connection.request("POST", "/v1/chat/completions", body, headers or {})
    response = connection.getresponse()
    assert response.status == 200, response.read()
    if not fields:
        response.read()
    return response, 1000 * (time.perf_counter() - began)


def cpu_ms(connection):
    connection.request("GET", "/metrics")
    found = re.search(rb"^process_cpu_seconds_total (\S+)", connection.getresponse().read(), re.M)
    return 1000 * float(found[1]) if found else float("nan")


def pace():
    """The milliseconds that a fixed loop takes. A shared machine can halve its speed within a minute."""
    return 1000 * timeit(lambda: [str(number).split("1") for number in range(10_000)], number=1)


def added(name, direct, proxies, headers):
    """Conversations that grow from 191 to 209 messages, so each request has a new turn.

    The proxies take each conversation in turn, so that a change in the machine's speed falls on all alike.
    """
    extra, cpu, paces = {label: [] for label in proxies}, dict.fromkeys(proxies, 0), []
    for seed in range(REQUESTS // 10):
        messages = talk(209, f"{name}{seed}")
        messages[189::2] = [NOTED] * 10
        named = dict.fromkeys(headers, str(seed))
        for label in sorted(proxies, reverse=bool(seed % 2)):
            proxy = proxies[label]
            post(proxy, messages[:189], named)
            cpu[label] -= cpu_ms(proxy)
            for end in range(191, 210, 2):
                extra[label].append(post(proxy, messages[:end], named)[1] - post(direct, messages[:end])[1])
            cpu[label] += cpu_ms(proxy)
        paces.append(pace())
    for label, times in extra.items():
        print(
            f"{name}{label}: adds {median(times):.1f} ms (median), {cpu[label] / len(times):.1f} ms of CPU "
            f"(mean), pace {median(paces):.1f}"
        )


def stall(proxy, port):
    stream, _ = post(HTTPConnection("127.0.0.1", port), talk(1, 0), stream=True)
    cold, done = talk(1401, "cold", words=60), []

    def gaps(waiting):
        times = [time.perf_counter()]
        while waiting(times):
            stream.readline(), stream.readline()
            times.append(time.perf_counter())
        spans = [1000 * (later - earlier) for earlier, later in pairwise(times)]
        return f"median {median(spans):.0f} ms, longest {max(spans):.0f} ms"

    print(
        f"Gaps between chunks sent every {1000 * TICK:.0f} ms, alone: {gaps(lambda times: len(times) < 200)}"
    )
    threading.Thread(target=lambda: done.append(post(proxy, cold))).start()
    during = gaps(lambda _: not done)
    tokens = int(done[0][0].headers["x-context-tokens-before"])
    print(f"During a cold request of {tokens:,} tokens, which took {done[0][1]:.0f} ms: {during}")
    stream.close()


@contextmanager
def serving(upstream, source=None):
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from contextmode.cli import main; main()", "serve", "--port=0"]
        command += [f"--upstream={upstream}", f"--budget={BUDGET}", f"--db={folder}/chats.db"]
        env = os.environ | {"PYTHONPATH": source} if source else None
        with subprocess.Popen(command, env=env, stderr=subprocess.PIPE, text=True) as process:
            try:
                port = int(process.stderr.readline().rpartition(":")[2])
                threading.Thread(target=process.stderr.read, daemon=True).start()
                yield port
            finally:
                process.terminate()


def main(others=()):
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    url, direct = f"http://127.0.0.1:{upstream.server_port}/v1", HTTPConnection(*upstream.server_address)
    with ExitStack() as stack:
        sources = {"": None} | {f", by {source}": source for source in others}
        ports = {label: stack.enter_context(serving(url, source)) for label, source in sources.items()}
        proxies = {label: HTTPConnection("127.0.0.1", port) for label, port in ports.items()}
        added("200 messages, no session", direct, proxies, [])
        added("200 messages, a session in SQLite", direct, proxies, ["X-Context-Session"])
        stall(proxies[""], ports[""])


if __name__ == "__main__":
    main(sys.argv[1:])
