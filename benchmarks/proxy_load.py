"""The proxy under load: several workers, clients that leave, and first reads beside other callers' streams.

    python benchmarks/proxy_load.py workers URL [COUNT ...]
    python benchmarks/proxy_load.py leaving [SRC]
    python benchmarks/proxy_load.py first-read [SRC]

URL is a store, in which the run's sessions are made and then erased. SRC is the `src` folder of another
version, to measure in this one's place. Clients and upstream run in this process and take processor time too.
"""

import asyncio
import json
import os
import re
import subprocess
import sys
import time
import uuid
from contextlib import asynccontextmanager, suppress
from itertools import pairwise
from statistics import median, quantiles
from tempfile import TemporaryDirectory

from proxy import BUDGET, NOTED, talk

CLIENTS, TURNS, HISTORY = 16, 25, 189
TICK = 0.005
EVENT = b'data: {"choices": [{"delta": {"content": "a"}}]}\n\n'


class Upstream:
    """It answers at once, or streams an event every `TICK` until its caller leaves."""

    def __init__(self):
        self.streams = 0

    async def serve(self, reader, writer):
        reply = json.dumps({"choices": [{"message": NOTED}]}).encode()
        with suppress(OSError, EOFError):
            while b'"stream"' not in await body_from(reader):
                writer.write(b"HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(reply), reply))
            writer.write(
                b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
            )
            self.streams += 1
            began, sent = time.perf_counter(), 0
            while not (reader.at_eof() or writer.is_closing()):
                due = int((time.perf_counter() - began) / TICK)
                writer.write(b"%x\r\n%s\r\n" % (len(EVENT), EVENT) * (due - sent))
                sent = due
                await asyncio.sleep(TICK)
            self.streams -= 1
        writer.close()


async def body_from(reader):
    head = await reader.readuntil(b"\r\n\r\n")
    assert head.startswith((b"POST", b"HTTP/1.1 200")), head
    return await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))


class Client:
    @classmethod
    async def to(cls, port, key="one"):
        client = cls()
        client.key, (client.reader, client.writer) = key, await asyncio.open_connection("127.0.0.1", port)
        return client

    def send(self, body, headers="", line="POST /v1/chat/completions"):
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.key}\r\n{headers}"
        self.writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)

    async def ask(self, *request):
        """The answer, and the milliseconds that it took."""
        began = time.perf_counter()
        self.send(*request)
        return await body_from(self.reader), 1000 * (time.perf_counter() - began)

    async def listen(self, times):
        while await self.reader.read(2**16):
            times.append(time.perf_counter())


def asking(messages, **fields):
    return json.dumps({"model": "gpt-4o", "messages": messages, **fields}).encode()


@asynccontextmanager
async def serving(*flags, source=None):
    upstream = Upstream()
    server = await asyncio.start_server(upstream.serve, "127.0.0.1", 0)
    command = [sys.executable, "-c", "from contextmode.cli import main; main()", "serve", "--port=0", *flags]
    command += [f"--upstream=http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", f"--budget={BUDGET}"]
    env = os.environ | {"PYTHONPATH": source} if source else None
    process = await asyncio.create_subprocess_exec(*command, env=env, stderr=subprocess.PIPE)
    try:
        port = int((await process.stderr.readline()).rpartition(b":")[2])
        log = asyncio.create_task(process.stderr.read())
        yield port, upstream
    finally:
        process.terminate()
        await process.wait()
        server.close()
    await log


async def figures(port, name):
    """One of the proxy's metrics, for each worker. The others' are published once a second."""
    await asyncio.sleep(1.2)
    client = await Client.to(port)
    text, _ = await client.ask(b"", "", "GET /metrics")
    client.writer.close()
    return [float(each) for each in re.findall(rf"(?m)^{name}\b.* (\S+)$", text.decode())]


async def workers(url, *counts):
    """Conversations of about 200 messages, each resent whole with a new turn, and stored."""
    for count in map(int, counts or (1, 2)):
        for hops in (False, True)[:count]:
            async with serving(f"--db={url}", f"--workers={count}") as (port, _):
                await conversations(port, count, hops)


async def conversations(port, count, hops):
    names, times = [uuid.uuid4().hex for _ in range(CLIENTS)], []
    talks = {name: talk(HISTORY + 2 * TURNS, number) for number, name in enumerate(names)}
    for messages in talks.values():
        messages[HISTORY::2] = [NOTED] * TURNS
    clients = {}

    async def converse(name, ends):
        for end in ends:
            if hops and name in clients:
                clients.pop(name).writer.close()
            clients[name] = clients.get(name) or await Client.to(port)
            _, taken = await clients[name].ask(asking(talks[name][:end]), f"X-Context-Session: {name}\r\n")
            times.append(taken)

    async def in_turn(number, name):
        await asyncio.sleep(0.05 * number)
        await converse(name, [HISTORY])

    await asyncio.gather(*map(in_turn, range(CLIENTS), names))
    times.clear()
    before, began = await figures(port, "process_cpu_seconds_total"), time.perf_counter()
    await asyncio.gather(*(converse(name, range(HISTORY + 2, HISTORY + 2 * TURNS + 1, 2)) for name in names))
    seconds = time.perf_counter() - began
    used = [b - a for a, b in zip(before, await figures(port, "process_cpu_seconds_total"), strict=True)]
    memory = max(await figures(port, "process_resident_memory_bytes")) / 2**20
    print(
        f"{count} worker(s), {'a new connection for each turn' if hops else 'connections kept'}: "
        f"{len(times) / seconds:.0f} requests a second, {1000 * sum(used) / len(times):.1f} ms of CPU each, "
        f"cores used {' + '.join(f'{each / seconds:.2f}' for each in used)}, "
        f"median {median(times):.0f} ms, {memory:.0f} MB a worker"
    )
    for name, client in clients.items():
        await client.ask(b"", "", f"DELETE /context/sessions/{name}")
        client.writer.close()


async def leaving(source=None):
    async with serving(source=source) as (port, upstream):
        clients = [await Client.to(port) for _ in range(50)]
        for client in clients:
            client.send(asking(talk(1, 0), stream=True))
        listeners = asyncio.gather(*(client.listen([]) for client in clients))
        await asyncio.sleep(4)
        began = time.perf_counter()
        for client in clients:
            client.writer.close()
        while upstream.streams:
            await asyncio.sleep(TICK)
        print(
            f"50 clients leave streams of 200 events a second: ended in {time.perf_counter() - began:.2f} s"
        )
        await listeners

        bodies = [asking(talk(1401, seed, words=60)) for seed in range(45)]
        before, clients = sum(await figures(port, "process_cpu_seconds_total")), []
        for body in bodies:
            clients.append(await Client.to(port))
            clients[-1].send(body)
        await asyncio.sleep(0.5)
        for client in clients:
            client.writer.close()
        other = await Client.to(port, "other")
        _, waited = await other.ask(asking(talk(1, 0)))
        other.writer.close()
        while sum(await figures(port, "contextmode_open_requests")):
            pass
        await asyncio.sleep(3)
        used = sum(await figures(port, "process_cpu_seconds_total")) - before
        print(
            f'45 clients leave large requests: {used:.1f} s of CPU; another key\'s "hi" took {waited:.0f} ms'
        )


async def first_read(source=None):
    """The session is stored by the version under test, and no prompt was ever built from it."""
    with TemporaryDirectory() as folder:
        script = "import sys, json, contextmode as c\n"
        script += "c.Store(sys.argv[1], tenant='t').session('long').add(json.load(sys.stdin))"
        env = os.environ | {"PYTHONPATH": source} if source else None
        history = json.dumps(talk(20_000, 0)).encode()
        await asyncio.to_thread(
            subprocess.run,
            [sys.executable, "-c", script, f"{folder}/c.db"],
            input=history,
            env=env,
            check=True,
        )
        async with serving(f"--db={folder}/c.db", "--tenant=t", source=source) as (port, _):
            stream, reader, other = [await Client.to(port) for _ in range(3)]
            stream.send(asking(talk(1, 0), stream=True))
            times, short = [], []
            listener = asyncio.create_task(stream.listen(times))

            async def beside(task):
                times.clear(), short.clear()
                while not task.done():
                    headers = f"X-Context-Session: {uuid.uuid4().hex}\r\n"
                    short.append((await other.ask(asking(talk(1, 0)), headers))[1])
                    await asyncio.sleep(0.1)
                gaps = [1000 * (later - earlier) for earlier, later in pairwise(times)]
                return (
                    f"gaps in a stream {quantiles(gaps, n=100)[-1]:.0f} ms (99th percentile), "
                    f"at most {max(gaps):.0f}; a short stored request {median(short):.0f} ms (median), "
                    f"at most {max(short):.0f}"
                )

            print(f"Alone: {await beside(asyncio.create_task(asyncio.sleep(3)))}")
            question = asking(
                [{"role": "user", "content": "What did I say about item7 and the blue letter?"}]
            )
            task = asyncio.create_task(
                reader.ask(question, "X-Context-Session: long\r\nX-Context-History: new\r\n")
            )
            during = await beside(task)
            print(f"Beside a first read of 20,000 messages, of {task.result()[1] / 1000:.1f} s: {during}")
            for client in (stream, reader, other):
                client.writer.close()
            await listener


if __name__ == "__main__":
    runs = {"workers": workers, "leaving": leaving, "first-read": first_read}
    if len(sys.argv) < 2 or sys.argv[1] not in runs:
        sys.exit(__doc__)
    asyncio.run(runs[sys.argv[1]](*sys.argv[2:]))
