"""Our side. Arguments: a function below, then its own."""

import json
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import elit_bert
from elit_bert.embeddings.bert.checkpoint import Checkpoint, find_checkpoint
from elit_bert.embeddings.bert.embedder import BertVectorizer
from elit_bert.embeddings.bert.families import parse_view
from elit_bert.embeddings.bert.tokenizer import SubwordTokenizer
from elit_bert.gluon.backend import mx
from elit_bert.gluon.runtime import GluonRuntime
from elit_bert.models.folder import read_result
from elit_bert.models.network_model import NetworkModel

Report = dict[str, Any]
_WARM_UP = [["Warm", "up"]]  # BERT and compiled code load on first use.
_PASSES_IN_TRAINING = 3  # forward, and the gradients of inputs and of weights


def parse(
    runtime: str, folder: str, corpus: str, beam: str = "0", precision: str = "float32"
) -> Report:
    model = elit_bert.load(folder, runtime=runtime, device="cpu", int8=precision == "int8")
    sentences = list(elit_bert.read(corpus))
    list(model.predict(sentences[:1], beam=int(beam) or None))
    started = time.perf_counter()
    parsed = list(model.predict(sentences, beam=int(beam) or None))
    report: Report = {"seconds": time.perf_counter() - started}
    report["trees"] = [[(token.head, token.deprel) for token in sentence] for sentence in parsed]
    if isinstance(model, NetworkModel):
        report["operations"] = _network_operations(model, sentences)
        if bert := model.sources.bert:
            inputs = model.description.config.inputs
            depth = max(parse_view(inputs.layers, inputs.pooling, bert.depth).layers)
            report["operations"] += _bert_operations(bert, depth, sentences)
    return report


def train_paper(folder: str, corpus: str) -> Report:
    """Time one epoch of the `paper` parser, including the first step, which builds the graph."""
    sentences = list(elit_bert.read(corpus))
    settings = {"training.steps": 0, "training.epochs": 1, "inputs.word_key": "lowercase"}
    options: Report = {"preset": "paper", "bert": "none", "device": "cpu", "force": True}
    model = elit_bert.train(
        "tree", sentences, folder, dev=sentences[:1], settings=settings, **options
    )
    result = read_result(Path(folder))
    assert result and isinstance(model, NetworkModel)
    return {
        "seconds": result["seconds"] - result["eval_seconds"],
        "operations": _PASSES_IN_TRAINING * _network_operations(model, sentences),
    }


def embed(name: str, corpus: str) -> Report:
    sentences, bert = list(elit_bert.read(corpus)), find_checkpoint(name)
    encoder = BertVectorizer(
        bert, [parse_view("last", "average", bert.depth)], GluonRuntime(mx.cpu())
    )
    encoder.encode(_WARM_UP)
    started = time.perf_counter()
    encoder.encode([sentence.forms for sentence in sentences])
    seconds = time.perf_counter() - started
    return {"seconds": seconds, "operations": _bert_operations(bert, bert.depth, sentences)}


def multiply() -> Report:
    """Time many float32 matrix products of BERT's size, and report the fastest."""
    rows, inputs, outputs = 2048, 768, 3072
    data, weight = mx.nd.ones((rows, inputs)), mx.nd.ones((outputs, inputs))
    times = []
    for _ in range(30):
        started = time.perf_counter()
        mx.nd.FullyConnected(data, weight, num_hidden=outputs, no_bias=True).wait_to_read()
        times.append(time.perf_counter() - started)
    return {"seconds": min(times), "operations": 2 * rows * inputs * outputs}


def _network_operations(model: NetworkModel, sentences: list[elit_bert.Sentence]) -> int:
    """Count operations without padding: a weight outside the tables is used once a word."""
    weights = model.networks.weights().items()  # without BERT's, which are counted apart
    used = sum(value.size for name, value in weights if not name.startswith("encoder.inputs."))
    return 2 * used * sum(len(sentence) + 1 for sentence in sentences)


def _bert_operations(bert: Checkpoint, depth: int, sentences: list[elit_bert.Sentence]) -> int:
    tokenizer = SubwordTokenizer(bert)
    subwords = sum(len(tokenizer.split(sentence.forms).ids) + 2 for sentence in sentences)
    return int(
        2 * subwords * depth * bert.size * (4 * bert.size + 2 * bert.config["intermediate_size"])
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as cache:
        os.environ["ELIT_BERT_CACHE"] = cache  # Nothing is cached.
        print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
