"""Paths, small corpora and settings that several test modules use."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import elit_bert

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
SAMPLE = ROOT / "elit_bert" / "reproduce" / "sample"
TRAIN, DEV, TEST = (SAMPLE / f"en-{split}.conllu" for split in ("train", "dev", "test"))
SHARED = Path(os.environ.get("ELIT_BERT_SHARED") or ROOT.parent / "shared")
needs_shared = pytest.mark.skipif(
    not (SHARED / "scoring").is_dir(), reason="the reference corpora are not present"
)

TASKS = ("tagger", "tree", "graph")
METRIC = {"tagger": "xpos", "tree": "las", "graph": "lf"}
SMALL = {
    "encoder.size": 32,
    "encoder.layers": 1,
    "head.arc_size": 32,
    "head.label_size": 16,
    "inputs.word_size": 16,
    "inputs.tag_size": 8,
    "training.batch_words": 200,
    "training.min_batches": 1,
    "training.steps": 6,
    "training.eval_steps": 1000,
}
TINY_TRANSITION = {
    "transition.first_size": 16,
    "transition.second_size": 16,
    "transition.beam": 2,
    "transition.perceptron_epochs": 1,
    "transition.tagger_epochs": 1,
}


def with_feats(source):
    """The sample has no FEATS, so its tags give some."""
    by_tag = {"NN": "Number=Sing", "NNS": "Number=Plur", "VBD": "Mood=Ind|Tense=Past"}
    sentences = list(elit_bert.read(source))
    for token in (token for sentence in sentences for token in sentence):
        token.feats = by_tag.get(token.xpos, "_")
    return sentences


def tabbed(text):
    """Turn an indented, space-separated table into a corpus file's text."""
    lines = [line.strip() for line in text.strip().split("\n")]
    return "\n".join(x if x.startswith("#") else "\t".join(x.split()) for x in lines) + "\n\n"


def command_line(*arguments):
    return [sys.executable, "-m", "elit_bert", *map(str, arguments)]


def run_command(*arguments, stdin=b""):
    return subprocess.run(command_line(*arguments), input=stdin, capture_output=True, timeout=300)


def as_flags(settings):
    return [f"--set={key}={value}" for key, value in settings.items()]


def assert_valid_ud(sentences, path):
    elit_bert.write(sentences, path)
    command = [Path(sys.executable).with_name("udvalidate"), "--lang=en", "--level=2", path]
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stderr + run.stdout
