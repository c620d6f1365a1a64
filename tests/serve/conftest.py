"""A real server in a thread of the tests' process, on a free port of the loopback address."""

import json
import socket
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from typing import NamedTuple
from urllib.parse import urlencode

import pytest
import uvicorn

import elit_bert
from elit_bert.serve import workers
from elit_bert.serve.guard import Guard, Rules
from elit_bert.serve.routes import build_app

FORM = {"Content-Type": "application/x-www-form-urlencoded; charset=utf-8"}
ALL_STEPS = {"tokenizer": "", "tagger": "", "parser": ""}
FRIEND = "https://tool.example"
LONG_TEXT = "The dog ran far away from home. " * 30 + "\n\n"  # more than a short block
PATIENCE = 120  # seconds; only a test that fails waits so long


class Reply(NamedTuple):
    status: int
    text: str
    headers: object


class Client(NamedTuple):
    port: int

    def send(self, path, body=None, headers=FORM):
        """Send a request, and return its connection without waiting for the reply."""
        connection = HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request("GET" if body is None else "POST", path, body, headers)
        return connection

    def receive(self, connection):
        with closing(connection):
            reply = connection.getresponse()
            return Reply(reply.status, reply.read().decode(), reply.headers)

    def ask(self, path, body=None, headers=FORM):
        return self.receive(self.send(path, body, headers))

    def process(self, data, **parameters):
        reply = self.ask("/process", urlencode({"data": data, **parameters}))
        assert reply.status == 200, reply.text
        return json.loads(reply.text)["result"]

    def predict(self, **fields):
        reply = self.ask("/predict", json.dumps(fields))
        assert reply.status == 200, reply.text
        return json.loads(reply.text)["sentences"]


@contextmanager
def serving(pipelines, max_requests=8):
    rules = Rules(True, "127.0.0.1", [FRIEND], 1, max_requests)
    with (
        socket.create_server(("127.0.0.1", 0)) as port,
        workers.Workers(pipelines, 1, None) as pool,
    ):
        config = uvicorn.Config(
            Guard(build_app(pool, False), rules), log_config=None, lifespan="off"
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([port],), daemon=True)
        thread.start()
        try:
            yield Client(port.getsockname()[1])
        finally:
            server.should_exit = True
            thread.join(PATIENCE)


@pytest.fixture(scope="session")
def fast():
    return elit_bert.load("english-fast", threads=1)


@pytest.fixture(scope="session")
def client(fast):
    with serving({"english-fast": fast, "bare": elit_bert.load(fast.models[1:])}) as running:
        yield running


@pytest.fixture
def gate(monkeypatch):
    """Hold each long block in its worker until `gate.set()`. `gate.calls` lists the batches."""
    annotate, gate = workers._annotate_blocks, threading.Event()
    gate.reached, gate.calls, gate.free_words = threading.Semaphore(0), [], workers._SHORT_WORDS

    def held(model, task, blocks, most):
        gate.calls.append(blocks)
        if sum(map(len, blocks[0])) > gate.free_words:
            gate.reached.release()
            assert gate.wait(PATIENCE)
        return annotate(model, task, blocks, most)

    monkeypatch.setattr(workers, "_annotate_blocks", held)
    yield gate
    gate.set()
