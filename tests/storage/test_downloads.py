import gzip
import http.server
import io
import socket
import struct
import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import dataclass, field
from email.utils import formatdate

import pytest

from elit_bert import InputError
from elit_bert.data.finder import CorpusFile, CorpusFinder
from elit_bert.errors import UnavailableError
from elit_bert.storage import download as downloading
from elit_bert.storage.download import HostUnreachableError, download
from tests.support import REFERENCE

CONTENT = b"hello\n"
BLOB_SHA1 = "ce013625030ba8dba906f756967f9e9ca394464a"  # from `git hash-object`
FILE = CorpusFile("toy", "a.conllu")


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that would have been slept between attempts."""
    seconds = []
    monkeypatch.setattr(downloading, "sleep", seconds.append)
    return seconds


@pytest.fixture
def manifest(file, server, monkeypatch):
    monkeypatch.setenv("ELIT_BERT_MIRROR", server.url)
    (server.folder / "maker/repo/abc/train").mkdir(parents=True)
    (server.folder / "maker/repo/abc/train/a.conllu").write_bytes(CONTENT)
    header = "corpus\tpath\tgithub_repo\tcommit\tgit_blob_sha1\n"
    return file(f"{header}toy\ttrain/a.conllu\tmaker/repo\tabc\t{BLOB_SHA1}\n")


def test_a_file_is_downloaded_once_and_again_if_damaged(manifest, server):
    path = CorpusFinder(manifest).find(FILE)
    assert CorpusFinder(manifest).find(FILE).read_bytes() == CONTENT
    assert server.requests == ["/maker/repo/abc/train/a.conllu"]
    path.write_bytes(b"hel")
    assert CorpusFinder(manifest).find(FILE).read_bytes() == CONTENT


def test_a_wrong_checksum_leaves_nothing(manifest, server, tmp_path, caplog):
    (server.folder / "maker/repo/abc/train/a.conllu").write_bytes(b"other\n")
    assert CorpusFinder(manifest).find(FILE) is None
    assert "checksum" in caplog.text
    assert not list((tmp_path / "cache/corpora/toy").iterdir())


def test_an_unreachable_host_is_tried_once(manifest, monkeypatch, caplog, waits):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Bound but not listening.
        monkeypatch.setenv("ELIT_BERT_MIRROR", f"http://127.0.0.1:{closed.getsockname()[1]}")
        finder = CorpusFinder(manifest)
        assert [finder.find(FILE), finder.find(FILE)] == [None, None]
    assert caplog.text.count("cannot download") == 1 and waits == []


def test_the_data_folder_comes_first(manifest, server, tmp_path, monkeypatch):
    monkeypatch.setenv("ELIT_BERT_DATA", str(tmp_path / "data"))
    with pytest.raises(InputError, match="not a folder"):
        CorpusFinder(manifest)
    (tmp_path / "data/toy").mkdir(parents=True)
    (tmp_path / "data/toy/a.conllu").write_text("mine")
    assert CorpusFinder(manifest).find(FILE).read_text() == "mine"
    assert server.requests == []


@dataclass
class Reply:
    """How the server departs from a good answer."""

    status: int | None = None  # of a refusal
    headers: dict = field(default_factory=dict)  # None leaves one out
    start: int | None = None  # whatever was asked for
    end: int | None = None  # it sends no byte from here on
    stalls: bool = False
    resets: bool = False
    chunked: bool = False


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        reply = server.replies.pop(0) if server.replies else server.usual
        is_same = self.headers["If-Range"] == server.version
        start = int(self.headers["Range"][6:-1]) if is_same else 0
        server.starts.append(start)
        if reply.resets:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.connection.close()
            return
        size = len(server.content)
        status = reply.status or (416 if start >= size else 206 if start else 200)
        start = start if reply.start is None else reply.start
        headers = {"ETag": server.version, "Content-Length": size - start}
        if status == 206:
            headers["Content-Range"] = f"bytes {start}-{size - 1}/{size}"
        body = server.content[start : reply.end] if status < 300 else b""
        if reply.chunked:
            headers |= {"Content-Length": None, "Transfer-Encoding": "chunked"}
            body = b"%x\r\n%s\r\n%s" % (len(body), body, b"" if reply.end else b"0\r\n\r\n")
        self.send_response(status)
        for name, value in (headers | reply.headers).items():
            if value is not None:
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
        if reply.stalls:
            server.go_on.wait(60)

    def log_message(self, *_):
        pass


@pytest.fixture
def ranged():
    """A server that honours ranges. It gives its `replies` in turn, and then the `usual` one."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.url, running.starts = f"http://127.0.0.1:{running.server_port}/file", []
        running.content, running.version = bytes(range(251)) * 999, '"1"'
        running.replies, running.usual, running.go_on = [], Reply(), threading.Event()
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.go_on.set()
        running.shutdown()


@pytest.fixture
def fetch(ranged, tmp_path):
    def run(*replies, name="file"):
        ranged.replies = list(replies)
        download(ranged.url, tmp_path / name)
        return (tmp_path / name).read_bytes()

    return run


def test_a_killed_download_goes_on_where_it_stopped(ranged, tmp_path):
    target, part = tmp_path / "got/file", tmp_path / "got/.file.unfinished"
    ranged.replies = [Reply(end=100_000, stalls=True)]
    code = "import sys, pathlib, elit_bert.storage.download as d\n"
    code += "d.download(sys.argv[1], pathlib.Path(sys.argv[2]))"
    with subprocess.Popen([sys.executable, "-c", code, ranged.url, target]) as process:
        while not (part.exists() and part.stat().st_size) and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    assert not target.exists()
    download(ranged.url, target)
    assert target.read_bytes() == ranged.content and ranged.starts[1] > 0
    assert list(target.parent.iterdir()) == [target]


@pytest.mark.parametrize("change", ["new version", "shorter", "longer"])
def test_a_file_that_changed_meanwhile_is_fetched_whole(change, ranged, fetch):
    ranged.usual = Reply(end=100_000)
    with pytest.raises(UnavailableError, match="broke off after 100,000 of"):
        fetch()
    ranged.content, ranged.usual = b"other" * (3 if change == "shorter" else 90_000), Reply()
    ranged.version = '"2"' if change == "new version" else ranged.version
    assert fetch() == ranged.content


def test_a_busy_server_is_given_the_time_that_it_asks_for(ranged, fetch, waits):
    replies = [
        Reply(429, {"Retry-After": "7"}),
        Reply(500),
        Reply(502, {"Retry-After": "soon"}),
        Reply(503, {"Retry-After": formatdate(time.time() + 250, usegmt=True)}),
    ]
    assert fetch(*replies) == ranged.content
    assert waits[:3] == [7, 2, 4] and 8 < waits[3] <= 250


@pytest.mark.parametrize(
    ("reply", "requests", "message"),
    [
        (Reply(404), 1, "404"),
        (Reply(503), downloading.ANSWERING_ATTEMPTS, "503"),
        (Reply(429, {"Retry-After": "3600"}), 1, "asks to wait 60 minutes"),
        (Reply(206, start=5), downloading.ANSWERING_ATTEMPTS, "another part"),
    ],
)
def test_a_lasting_refusal_is_reported(reply, requests, message, ranged, fetch):
    ranged.usual = reply
    with pytest.raises(UnavailableError, match=message) as raised:
        fetch()
    assert len(ranged.starts) == requests and raised.type is UnavailableError


@pytest.mark.parametrize("chunked", [False, True])
def test_any_number_of_cuts_is_outlasted_while_the_file_grows(chunked, ranged, fetch):
    ends = range(10_000, 200_000, 10_000)
    assert fetch(*(Reply(end=end, chunked=chunked) for end in ends)) == ranged.content
    assert ranged.starts == [0, *ends]


def test_a_stall_is_resumed(ranged, fetch, monkeypatch):
    monkeypatch.setattr(downloading, "TIMEOUT_SECONDS", 1)
    assert fetch(Reply(end=1000, stalls=True)) == ranged.content
    assert ranged.starts[-1] == 1000


@pytest.mark.parametrize("tag", [None, 'W/"1"'])
def test_a_file_of_no_known_version_is_begun_again(tag, ranged, fetch):
    ranged.version = tag or ranged.version
    assert fetch(Reply(end=1000, headers={"ETag": tag})) == ranged.content
    assert ranged.starts == [0, 0]


@pytest.mark.parametrize(
    "wrong",
    [
        Reply(start=0),
        Reply(start=2000),
        Reply(headers={"Content-Range": None}),
        Reply(headers={"ETag": '"2"'}),
    ],
)
def test_another_part_than_was_asked_for_is_not_appended(wrong, ranged, fetch):
    assert fetch(Reply(end=1000), wrong) == ranged.content
    assert ranged.starts == [0, 1000, 0]


def test_a_part_that_stops_before_the_end_is_not_the_end(ranged, fetch):
    headers = {"Content-Length": 500, "Content-Range": f"bytes 1000-1499/{len(ranged.content)}"}
    assert fetch(Reply(end=1000), Reply(end=1500, headers=headers)) == ranged.content


def published_content(name):
    if name.endswith(".zip"):
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
            archive.writestr("a.txt", CONTENT)
        return packed.getvalue()
    return gzip.compress(CONTENT) if name.endswith(".gz") else (REFERENCE / name).read_bytes()


@pytest.mark.parametrize("end", [0, 1, 15, -1])
@pytest.mark.parametrize("name", ["a.zip", "a.gz", "flair-forward-old.pt", "flair-forward-zip.pt"])
def test_a_reply_without_a_length_is_kept_only_if_whole(name, end, ranged, fetch, tmp_path):
    bare = {"Content-Length": None, "ETag": None}
    ranged.content, ranged.usual = published_content(name), Reply(headers=bare, end=end)
    with pytest.raises(UnavailableError, match="not a whole file"):
        fetch(name=name)
    assert not (tmp_path / name).exists()
    assert fetch(Reply(headers=bare), name=name) == ranged.content


@pytest.mark.parametrize(
    "fault", [Reply(resets=True), Reply(end=3, headers={"Content-Length": None})]
)
def test_one_fault_costs_no_corpus(fault, manifest, ranged, monkeypatch):
    monkeypatch.setenv("ELIT_BERT_MIRROR", ranged.url)
    ranged.content, ranged.replies = CONTENT, [fault]
    assert CorpusFinder(manifest).find(FILE).read_bytes() == CONTENT


def test_a_host_that_only_resets_is_soon_given_up(ranged, fetch, waits):
    ranged.usual = Reply(resets=True)
    with pytest.raises(HostUnreachableError):
        fetch()
    assert waits == [1, 2]
