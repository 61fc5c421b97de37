"""Throwaway database servers on loopback, as fixtures. Import the one that a test needs:

    from servers import postgres_url  # noqa: F401

Each server starts on first use, from the programs on PATH (`.ci/servers` installs them), and stops
when the tests end. Without its program a test is skipped, or fails if CONTEXTMODE_REQUIRE_SERVERS=1.
"""

import atexit
import importlib.util
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack
from functools import cache
from pathlib import Path

import pytest

PASSWORD = "tangerine-4711"


@pytest.fixture
def postgres_url():
    """An empty database."""
    return postgres().new_database()


@pytest.fixture
def pgvector_url():
    """An empty database in which the extension "vector" can be created."""
    if not postgres().run("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"):
        unavailable("this PostgreSQL has no pgvector")
    return postgres().new_database()


@pytest.fixture
def redis_url():
    """An emptied Redis or Valkey."""
    redis().run("FLUSHALL")
    return redis().url


@pytest.fixture
def cluster_url():
    """One node of an emptied cluster of three."""
    for node in cluster():
        node.run("FLUSHALL")
    return cluster()[0].url


@cache
def postgres():
    return Postgres()


@cache
def redis():
    return Redis()


@cache
def cluster():
    nodes = [Redis(clustered=True) for _ in range(3)]
    for number, node in enumerate(nodes):
        node.run("CLUSTER", "ADDSLOTSRANGE", 16384 * number // 3, 16384 * (number + 1) // 3 - 1)
        for other in nodes[:number]:
            node.run("CLUSTER", "MEET", "127.0.0.1", other.port, other.bus_port)
    wait_until(lambda: all(node.answers() and node.serves_every_slot() for node in nodes), "the cluster")
    return nodes


def unavailable(reason):
    if os.environ.get("CONTEXTMODE_REQUIRE_SERVERS") == "1":
        pytest.fail(f"{reason}, and CONTEXTMODE_REQUIRE_SERVERS=1")
    pytest.skip(f"{reason} (see .ci/servers)")


def program(*names, driver):
    if not importlib.util.find_spec(driver):
        unavailable(f"the package {driver} is not installed")
    found = next(filter(None, map(shutil.which, names)), None)
    return found or unavailable(f"{' or '.join(names)} is not on PATH")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [one.getsockname()[1] for one in sockets]


def wait_until(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"{what} did not become ready"
        time.sleep(0.05)


class Server:
    """A process with a folder of its own. It can be stopped and started again, with its data and port."""

    def __init__(self, user=None):
        self.user = user
        self.process = None
        self.folder = Path(tempfile.mkdtemp(prefix="contextmode-server-"))
        if user:
            shutil.chown(self.folder, user)
        atexit.register(self.remove)

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as out:
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, user=self.user, stdout=out, stderr=out
            )
        wait_until(lambda: self.process.poll() is not None or self.answers(), self.command[0])
        assert self.process.poll() is None, log.read_text()

    def stop(self):
        if self.process:
            self.process.send_signal(signal.SIGINT)  # To both servers: drop the clients and shut down.
            self.process.wait()

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)


class Postgres(Server):
    def __init__(self):
        initdb, server = program("initdb", driver="psycopg"), program("postgres", driver="psycopg_pool")
        super().__init__(user="nobody" if os.geteuid() == 0 else None)  # It refuses to run as root.
        [self.port] = free_ports(1)
        self.url = f"postgresql://tester:{PASSWORD}@127.0.0.1:{self.port}"
        (self.folder / "password").write_text(PASSWORD)
        options = "-D data -U tester -A password --pwfile password -E UTF8 --no-locale --no-sync"
        subprocess.run(
            [initdb, *options.split()], cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )
        self.command = [server, "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]
        self.start()

    def run(self, sql, url=None):
        import psycopg

        with psycopg.connect(url or f"{self.url}/postgres", autocommit=True) as connection:
            cursor = connection.execute(sql)
            return cursor.fetchall() if cursor.description else []

    def answers(self, url=None):
        import psycopg

        try:
            return self.run("SELECT 1", url)
        except psycopg.OperationalError:
            return False

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        self.run(f"CREATE DATABASE {name}")
        return f"{self.url}/{name}"


class PgBouncer(Server):
    """In transaction mode, in front of one database, with one connection to it."""

    def __init__(self, url):
        server = shutil.which("pgbouncer") or pytest.skip("pgbouncer is not on PATH")
        super().__init__(user=postgres().user)
        [port], name = free_ports(1), url.rpartition("/")[2]
        self.url = f"postgresql://tester@127.0.0.1:{port}/{name}"
        (self.folder / "ini").write_text(
            f"[databases]\n{name} = host=127.0.0.1 port={postgres().port} user=tester password={PASSWORD}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )
        self.command = [server, "ini"]
        self.start()

    def answers(self):
        return postgres().answers(self.url)


class Redis(Server):
    def __init__(self, clustered=False):
        server = program("valkey-server", "redis-server", driver="redis")
        super().__init__()
        self.port, self.bus_port = free_ports(2)
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self.port}"
        options = f"--bind 127.0.0.1 --port {self.port} --requirepass {PASSWORD} --appendonly yes"
        if clustered:
            options += f" --cluster-enabled yes --cluster-port {self.bus_port}"
        self.command = [server, *options.split(), "--save", ""]
        self.start()

    def run(self, *command):
        from redis import Redis as Client

        with Client.from_url(self.url) as client:
            return client.execute_command(*command)

    def answers(self):
        from redis import RedisError

        try:
            return self.run("PING")
        except RedisError:
            return False

    def serves_every_slot(self):
        return self.run("CLUSTER INFO")["cluster_state"] == "ok"
