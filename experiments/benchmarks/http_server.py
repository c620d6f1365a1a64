"""`elit-bert serve` on the loopback address, beside `predict` and a call in Python.

The text is that of EWT's dev and test files. The clients share the cores with the server.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.client import HTTPConnection
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import NamedTuple
from urllib.parse import urlencode

import psutil

import elit_bert
from common import files_of
from elit_bert.embeddings.batching import split_into_blocks
from elit_bert.parallel.threads import rare_collections
from elit_bert.reproduce.datasets import EWT

_CLIENTS, _QUARTERS, _MEGABYTE = 8, 4, 1e6
_SENTENCES_A_PARAGRAPH = 4
_FORM = {"Content-Type": "application/x-www-form-urlencoded"}


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float  # without the clients'


class Server:
    """The command in a process of its own, with clients for it."""

    def __init__(self, model: str) -> None:
        command = [sys.executable, "-m", "elit_bert", "serve", "--model", model, "--port", "0"]
        self.process = psutil.Popen(command, stderr=subprocess.PIPE, text=True)
        self._port = int(self.process.stderr.readline().split(":")[2].split()[0])

    def parse(self, text: str) -> None:
        """Call `/process` on a new connection, as UDPipe's client does."""
        connection = HTTPConnection("127.0.0.1", self._port)
        form = urlencode({"data": text, "tokenizer": "", "tagger": "", "parser": ""})
        connection.request("POST", "/process", form, _FORM)
        assert "\troot\t" in json.load(connection.getresponse())["result"]
        connection.close()

    def parse_all(self, texts: Sequence[str]) -> Cost:
        def run() -> None:
            with ThreadPoolExecutor(_CLIENTS) as clients:
                list(clients.map(self.parse, texts))

        return measure(run, lambda: sum(sum(each.cpu_times()[:2]) for each in self._processes()))

    def megabytes(self) -> float:
        return float(sum(each.memory_info().rss for each in self._processes()) / _MEGABYTE)

    def _processes(self) -> list[psutil.Process]:
        return [self.process, *self.process.children()]


def measure(run: Callable[[], object], cpu: Callable[[], float] = time.process_time) -> Cost:
    start, used = time.perf_counter(), cpu()
    run()
    return Cost(time.perf_counter() - start, cpu() - used)


def as_text(sentences: Sequence[elit_bert.Sentence]) -> str:
    starts = range(0, len(sentences), _SENTENCES_A_PARAGRAPH)
    groups = (sentences[start : start + _SENTENCES_A_PARAGRAPH] for start in starts)
    return "".join(" ".join(sentence.text for sentence in group) + "\n\n" for group in groups)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="english")
    parser.add_argument("--words", type=int, default=50_000, help="for each speed")
    parser.add_argument("--requests", type=int, default=10_000, help="of one sentence, for memory")
    parser.add_argument("--singles", type=int, default=200, help="sentences, for the delay")
    flags = parser.parse_args()

    corpus = list(elit_bert.read(files_of(EWT)[1:]))
    sentences = next(split_into_blocks(cycle(corpus), flags.words))
    words = sum(map(len, sentences))
    pipeline = elit_bert.load(flags.model)
    pipeline(as_text(corpus[:20]))
    with tempfile.TemporaryDirectory() as folder, rare_collections():
        (source := Path(folder, "text.txt")).write_text(as_text(sentences), "utf-8")
        predict = partial(elit_bert.predict_to, source, Path(folder, "out.conllu"), pipeline)
        best = measure(predict, lambda: sum(os.times()[:4]))

    def report(title: str, count: int, cost: Cost) -> None:
        share = (count / cost.seconds) / (words / best.seconds)
        print(
            f"{title}: {count / cost.seconds:,.0f} words a second ({share:.0%}), "
            f"{count / cost.cpu_seconds:,.0f} a CPU second"
        )

    report("predict", words, best)
    server = Server(flags.model)
    try:
        for size in (2000, 250):
            texts = list(map(as_text, split_into_blocks(sentences, size)))
            report(f"{_CLIENTS} clients, {size:,} words a request", words, server.parse_all(texts))

        singles, sizes, costs = list(islice(cycle(corpus), flags.requests)), [], []
        for quarter in range(_QUARTERS):
            sizes.append(server.megabytes())
            costs.append(server.parse_all([each.text for each in singles[quarter::_QUARTERS]]))
        total = Cost(*map(sum, zip(*costs, strict=True)))
        report(f"{_CLIENTS} clients, a sentence a request", sum(map(len, singles)), total)
        by_quarters = " ".join(f"{size:.0f}" for size in [*sizes, server.megabytes()])
        print(f"memory over {flags.requests:,} requests, by quarters: {by_quarters} MB")

        pairs = [
            [1000 * measure(partial(call, each.text)).seconds for call in (pipeline, server.parse)]
            for each in corpus[: flags.singles]
        ]
        in_python, over_http = map(median, zip(*pairs, strict=True))
        print(f"one sentence, median: {in_python:.1f} ms in Python, {over_http:.1f} ms over HTTP")
    finally:
        server.process.terminate()
        server.process.wait()


if __name__ == "__main__":
    main()
