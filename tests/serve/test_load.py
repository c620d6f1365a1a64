"""The safe defaults, and many requests at once."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
import time
from urllib.parse import urlencode

import psutil
import pytest

import elit_bert
from elit_bert import InputError
from elit_bert.corpus.raw_text import Paragraph
from elit_bert.serve import api
from elit_bert.serve.workers import Task, Workers
from tests.serve.conftest import ALL_STEPS, FRIEND, LONG_TEXT, PATIENCE, Client, serving


def form(text):
    return urlencode({"data": text, **ALL_STEPS})


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_busy(client):
    return json.loads(client.ask("/health").text)["busy"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:9", "Origin": "http://localhost:9"}, 200),
        ({"Host": "[::1]:9", "Sec-Fetch-Site": "none"}, 200),
        ({"Origin": FRIEND, "Sec-Fetch-Site": "cross-site"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example", "Origin": "http://localhost.other.example"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "http://localhost:9"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_other_sites_are_refused_unless_allowed(client, headers, status):
    reply = client.ask("/process?data=", headers=headers)
    assert reply.status == status
    is_friend = headers.get("Origin") == FRIEND
    assert reply.headers["Access-Control-Allow-Origin"] == (FRIEND if is_friend else None)


def test_a_large_body_is_refused_before_it_is_read(client):
    announced = client.ask("/process", b"", {"Content-Length": str(2**30)})
    assert announced.status == 413 and "over 1 MB" in announced.text
    endless = client.send("/process", b"", {"Transfer-Encoding": "chunked"})
    endless.send(b"200000\r\n" + b"a" * 2**21)  # The chunk that ends the body never comes.
    assert client.receive(endless).status == 413
    assert client.ask("/process", b"a" * 2**24, {"Connection": "close"}).status == 413


def test_a_long_request_holds_up_no_other_and_the_queue_is_bounded(fast, gate):
    with serving({"english": fast}, max_requests=2) as client:
        first = client.send("/process", form(LONG_TEXT * 2))
        assert gate.reached.acquire(timeout=PATIENCE)
        assert "\tnsubj\t" in client.process("It rains.", **ALL_STEPS)
        second = client.send("/process", form(LONG_TEXT * 2))
        wait_until(lambda: client.ask("/process?data=").status == 503)
        assert client.ask("/process?data=").headers["Retry-After"] == "1"
        assert is_busy(client) and client.ask("/").status == 200
        gate.set()
        assert client.receive(first).text == client.receive(second).text
        assert client.ask("/process?data=").status == 200


@pytest.mark.parametrize("path", ["/process", "/page/predict"])
def test_a_client_that_hangs_up_stops_its_work(fast, gate, path):
    text = LONG_TEXT * 100
    with serving({"english": fast}, max_requests=1) as client:
        connection = client.send(
            path, form(text) if "process" in path else json.dumps({"text": text})
        )
        assert gate.reached.acquire(timeout=PATIENCE)
        connection.close()
        wait_until(lambda: client.ask("/process?data=").status == 200)
        gate.set()
        wait_until(lambda: not is_busy(client))
    assert len(gate.calls) == 1


@pytest.mark.parametrize(
    ("text", "kind"), [("We go. It is.", list), ("a" * 2001, InputError)], ids=["good", "bad"]
)
def test_requests_share_a_batch_but_not_their_errors(fast, gate, monkeypatch, text, kind):
    monkeypatch.setattr("elit_bert.serve.workers._SHORT_WORDS", 1000)
    workers, gate.free_words = Workers({"": fast}, 1, None), 0

    async def annotate(words):
        blocks = workers.annotate(Task("", frozenset(fast.columns)), [Paragraph(" ".join(words))])
        return [sentence.forms async for block in blocks for sentence in block]

    async def together(*texts):
        calls = []
        for _ in range(2):  # Keep both threads busy.
            calls.append(asyncio.create_task(annotate(["Go"])))
            await asyncio.to_thread(gate.reached.acquire)
        calls += [asyncio.create_task(annotate(words.split())) for words in texts]
        await asyncio.to_thread(wait_until, lambda: len(workers._waiting) == 3)
        gate.set()
        return await asyncio.gather(*calls, return_exceptions=True)

    _, _, first, second, last = asyncio.run(together("It rains", text, "Stop"))
    assert [len(blocks) for blocks in gate.calls] == [1, 1, 3]
    assert (first, type(second), last) == ([["It", "rains"]], kind, [["Stop"]])


def test_a_huge_paragraph_is_parsed_in_blocks_as_python_parses_it(client, fast, gate, monkeypatch):
    monkeypatch.setattr("elit_bert.serve.workers._BLOCK_WORDS", 50)
    gate.set()
    found = client.predict(text=LONG_TEXT)
    assert [(s["start"], s["words"][1]["deprel"]) for s in found] == [
        (s.start, s[1].deprel) for s in fast(LONG_TEXT)
    ]
    assert len(gate.calls) > 4


def test_the_servers_own_fault_is_logged_without_the_text(client, monkeypatch, caplog):
    monkeypatch.setattr("elit_bert.serve.workers._fill", lambda _, block, *__: int(block[0].text))
    assert client.ask("/process", form("Secret")).status == 500
    assert "failed with ValueError" in caplog.text and "Secret" not in caplog.text


def test_the_default_models_download_nothing(monkeypatch):
    monkeypatch.setattr(api, "load", lambda folders, **_: folders)
    served = api._load_all(None)
    assert list(served) == ["english", "english-fast", "chinese"]


def test_a_wrong_start_is_explained():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="--port"):
        elit_bert.run_server(port=taken.getsockname()[1])
    with pytest.raises(InputError, match="--allow-origin takes a site such as"):
        elit_bert.run_server(allow_origin="tool.example")


def test_the_command_survives_a_worker_logs_no_text_and_finishes_at_sigterm(tmp_path):
    flags = ["--model", "english-fast", "--port", "0", "--threads", "2"]
    command = [sys.executable, "-m", "elit_bert", "serve", *flags]
    server = subprocess.Popen(
        command, cwd=tmp_path, stderr=subprocess.PIPE, text=True, start_new_session=True
    )
    try:
        banner = server.stderr.readline()
        assert banner.startswith("serving english-fast at http://127.0.0.1:")
        client = Client(int(banner.split(":")[2].split()[0]))
        assert client.ask("/process?tokenizer&tagger&data=Secret").status == 200
        assert client.ask("/predict", '{"sentences": [["Secret", "\\u0007"]]}').status == 200
        assert client.ask("/process?data=Secret").status == 400
        children = psutil.Process(server.pid).children()
        next(child for child in children if "spawn_main" in str(child.cmdline())).kill()
        assert client.ask("/process", form("Secret. " + LONG_TEXT * 2)).status == 200
        running = client.send("/process", form(LONG_TEXT * 15))
        wait_until(lambda: is_busy(client))
        os.killpg(server.pid, signal.SIGTERM)  # as systemd does, to the workers too
        assert client.receive(running).text.count("\\troot\\t") == 450
        logged = server.communicate(timeout=PATIENCE)[1]
    finally:
        server.kill()
    assert (server.returncode, logged, list(tmp_path.iterdir())) == (0, "", [])
