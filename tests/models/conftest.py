import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from contextmode import Endpoint


class Model(ThreadingHTTPServer):
    """An OpenAI-compatible server that gives scripted answers: a status, bytes, or a reply's text."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.script, self.requests, self.keys = [], [], []
        self.released = threading.Event()

    def endpoint(self, **fields):
        return Endpoint(f"http://127.0.0.1:{self.server_port}/v1", "gpt-4o-mini", **fields)


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server
        model.requests.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
        model.keys.append(self.headers["authorization"])
        answer = model.script.pop(0) if len(model.script) > 1 else model.script[0]
        if answer is None:
            model.released.wait()
            return
        usage = {"prompt_tokens": 100, "completion_tokens": 20}
        completion = {"choices": [{"message": {"content": str(answer)}}], "usage": usage}
        self.send_response(answer if isinstance(answer, int) else 200)
        self.end_headers()
        self.wfile.write(answer if isinstance(answer, bytes) else json.dumps(completion).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def model():
    with Model() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.released.set()
        server.shutdown()
