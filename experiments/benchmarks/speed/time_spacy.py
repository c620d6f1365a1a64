"""spaCy's side. Arguments: a function below, then its own."""

import json
import pickle
import re
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train as train_pipeline
from spacy.tokens import Doc, DocBin
from spacy.training.converters import conllu_to_docs
from thinc.api import NumpyOps, set_current_ops


def text(model: str, file: str, library: str) -> dict[str, Any]:
    """Time spaCy on raw paragraphs, without its entity recognizer and without writing output.

    `library` multiplies its matrices: `blis`, as installed, or `numpy`. BLIS is several times
    slower on a processor that it does not know, such as a Zen 5.
    """
    set_current_ops(NumpyOps(use_blis=library == "blis"))
    pipeline = spacy.load(model, exclude=["ner"])
    pipeline("Warm up.")
    started = time.process_time()
    paragraphs = Path(file).read_text(encoding="utf-8").split("\n\n")
    for _ in pipeline.pipe(paragraphs, batch_size=16):  # Its default, 256, is no faster.
        pass
    return {"cpu_seconds": time.process_time() - started}


def train(model: str, corpus: str, dev: str, steps: str) -> dict[str, Any]:
    """Train spaCy with its recommended CPU settings, on gold words, until dev stops improving."""
    with tempfile.TemporaryDirectory() as scratch:
        overrides: dict[str, Any] = {"training.max_steps": int(steps)}
        for part, file in (("train", corpus), ("dev", dev)):
            content = Path(file).read_text(encoding="utf-8")
            documents = conllu_to_docs(content, n_sents=10, no_print=True)
            DocBin(docs=documents).to_disk(path := Path(scratch, f"{part}.spacy"))
            overrides[f"paths.{part}"] = str(path)
        config = init_config(lang="en", pipeline=["tagger", "morphologizer", "parser"])
        config.to_disk(Path(scratch, "config.cfg"))
        overrides |= {f"corpora.{part}.gold_preproc": True for part in ("train", "dev")}
        started = time.perf_counter()
        train_pipeline(Path(scratch, "config.cfg"), scratch, overrides=overrides)
        seconds = time.perf_counter() - started
        Path(model).write_bytes(pickle.dumps(spacy.load(Path(scratch, "model-best"))))
    return {"seconds": seconds}


def parse(model: str, file: str) -> dict[str, Any]:
    pipeline = pickle.loads(Path(model).read_bytes())  # `train` wrote it.
    blocks = Path(file).read_text(encoding="utf-8").strip().split("\n\n")
    sentences = [re.findall(r"^\d+\t([^\t]+)", block, re.MULTILINE) for block in blocks]
    started = time.perf_counter()
    documents = (
        Doc(pipeline.vocab, words, sent_starts=[place == 0 for place in range(len(words))])
        for words in sentences
    )
    parsed = list(pipeline.pipe(documents))
    seconds = time.perf_counter() - started
    trees = [
        [(0, "root") if word.dep_ == "ROOT" else (word.head.i + 1, word.dep_) for word in document]
        for document in parsed
    ]
    return {"seconds": seconds, "trees": trees}


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
