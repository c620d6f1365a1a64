"""An included model on raw text, or a core's peak rates. Arguments: a function, then its own."""

import json
import math
import os
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import elit_bert
from elit_bert.onnx import session
from elit_bert.onnx.builder import RUNTIME_ONLY, Builder
from elit_bert.onnx.graphs import Graph

_TABLES = "encoder.inputs."  # Their rows are looked up, and not multiplied.


class _MeteredSession(session.Session):
    """A session that adds up its CPU seconds, and the operations in its products with weights."""

    seconds = 0.0
    operations = Counter[str]()  # by the type of the weights

    def __init__(
        self, graph: Graph, weights: Mapping[str, np.ndarray], hardware: session.Hardware
    ) -> None:
        super().__init__(graph, weights, hardware)
        self._weights = [
            (weights[name].dtype.name, weights[name].size)
            for name in graph.weights
            if not name.startswith(_TABLES)
        ]

    def run(self, **arrays: np.ndarray) -> list[np.ndarray]:
        started = time.process_time()
        outputs = super().run(**arrays)
        _MeteredSession.seconds += time.process_time() - started
        if "lengths" in arrays:  # An encoder's padding does not count.
            rows = int(arrays["lengths"].sum())
        else:
            rows = math.prod(next(iter(arrays.values())).shape[:-1])
        for kind, size in self._weights:
            self.operations[kind] += 2 * size * rows
        return outputs


def text(name: str, file: str, sentence: str) -> dict[str, Any]:
    """Time a model from raw text to `Sentence`s, after one sentence has loaded its networks."""
    vars(session)["Session"] = _MeteredSession  # before the runtime imports it
    pipeline = elit_bert.load([name], runtime="onnx", device="cpu")
    pipeline(sentence)
    _MeteredSession.seconds, _MeteredSession.operations = 0, Counter()
    started = time.process_time()
    for _ in pipeline.predict(Path(file).read_text(encoding="utf-8")):
        pass
    return {
        "cpu_seconds": time.process_time() - started,
        "network_seconds": _MeteredSession.seconds,
        "operations": _MeteredSession.operations,
    }


def peak() -> dict[str, float]:
    """Return the operations a second in ONNX Runtime's fastest large product, for each type."""
    rows, inputs, outputs = 1024, 768, 768
    rates = {}
    for kind, input_kind in (("float32", "float32"), ("int8", "uint8")):
        make = Builder()
        factors = make.input("rows", input_kind, 2), make.weight("weight", (inputs, outputs), kind)
        if kind == "int8":
            make.output(make("MatMulIntegerToFloat", *factors, 1.0, 1.0, domain=RUNTIME_ONLY), 2)
        else:
            make.output(make("MatMul", *factors), 2)
        weights = {"weight": np.ones((inputs, outputs), kind)}
        product = session.Session(make.graph(), weights, session.Hardware(None, 1))
        given, times = np.ones((rows, inputs), input_kind), []
        for _ in range(30):
            started = time.process_time()
            product.run(rows=given)
            times.append(time.process_time() - started)
        rates[kind] = 2 * rows * inputs * outputs / min(times)
    return rates


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ELIT_BERT_CACHE"] = cache  # Nothing is cached.
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
