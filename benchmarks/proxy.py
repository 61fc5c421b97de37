"""What the proxy adds to a request, and what a cold long request does to other streams.

    python benchmarks/proxy.py

It runs the real command in front of an upstream that answers at once. CPU time is the proxy's own, from
its metrics: on a busy machine it says more than the clock does.
"""

import json
import random
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise
from statistics import median
from tempfile import TemporaryDirectory
from timeit import timeit

BUDGET, REQUESTS, TICK = 2000, 100, 0.01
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


def added(name, direct, proxy, headers):
    """Conversations that grow from 191 to 209 messages, so each request has a new turn."""
    extra, paces, cpu = [], [], 0
    for seed in range(REQUESTS // 10):
        messages = talk(209, f"{name}{seed}")
        messages[189::2] = [NOTED] * 10
        named = dict.fromkeys(headers, str(seed))
        post(proxy, messages[:189], named)
        cpu -= cpu_ms(proxy)
        for end in range(191, 210, 2):
            extra.append(post(proxy, messages[:end], named)[1] - post(direct, messages[:end])[1])
        cpu += cpu_ms(proxy)
        paces.append(pace())
    print(
        f"{name}: adds {median(extra):.1f} ms (median), {cpu / len(extra):.1f} ms of CPU (mean), "
        f"pace {median(paces):.1f}"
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
def serving(upstream):
    with TemporaryDirectory() as folder:
        command = [sys.executable, "-c", "from contextmode.cli import main; main()", "serve", "--port=0"]
        command += [f"--upstream={upstream}", f"--budget={BUDGET}", f"--db={folder}/chats.db"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                port = int(process.stderr.readline().rpartition(":")[2])
                threading.Thread(target=process.stderr.read, daemon=True).start()
                yield port
            finally:
                process.terminate()


def main():
    upstream = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=upstream.serve_forever, daemon=True).start()
    with serving(f"http://127.0.0.1:{upstream.server_port}/v1") as port:
        direct, proxy = HTTPConnection(*upstream.server_address), HTTPConnection("127.0.0.1", port)
        added("200 messages, no session", direct, proxy, [])
        added("200 messages, a session in SQLite", direct, proxy, ["X-Context-Session"])
        stall(proxy, port)


if __name__ == "__main__":
    main()
