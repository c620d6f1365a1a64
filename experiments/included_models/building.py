"""What the builders of all languages share: reading entities, including a model, and scoring it."""

import argparse
import logging
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import elit_bert
from elit_bert import Model, Sentence
from elit_bert.corpus.span_labels import OUTSIDE
from elit_bert.inference.export import save_standalone
from elit_bert.models.folder import INCLUDED_MODELS
from elit_bert.models.network_model import NetworkModel
from elit_bert.storage.files import data_folder
from elit_bert.tasks.segmenter.lexicon import raw_paragraphs

_ENTITY_TYPES = ("PER", "ORG", "LOC")
_SHOWN = ("words", "sentences", "upos", "xpos", "ufeats", "lemma", "uas", "las", "lf", "span_f")


def read_arguments(
    description: str | None, names: Sequence[str], *switches: str
) -> argparse.Namespace:
    """Turn on the log, and read a builder's flags.

    `names` are the models that it can build, and `switches` are its own flags without a value.
    """
    logging.basicConfig(format="%(message)s")
    logging.getLogger("elit_bert").setLevel(logging.INFO)
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--results", type=Path, default="results/models", help="the models' folder")
    parser.add_argument("--models", nargs="+", choices=names, default=names)
    for switch in switches:
        parser.add_argument(switch, action="store_true")
    return parser.parse_args()


def data_path(name: str) -> Path:
    """Return the path of a file or folder under `ELIT_BERT_DATA`, or exit if it is missing."""
    if not (path := (data_folder() or Path()) / name).exists():
        sys.exit(f"{path} is missing; the model card says where to get it")
    return path


def read_entities(name: str) -> list[Sentence]:
    """Read a file of Universal NER under `ELIT_BERT_DATA`, with persons, organizations and places.

    An early edition has further types, and rows of different lengths, which `read` would refuse.
    """
    sentences = []
    for block in data_path(name).read_text(encoding="utf-8").split("\n\n"):
        if rows := [line.split("\t") for line in block.split("\n") if line[:1].isdigit()]:
            labels = [row[2] if row[2].endswith(_ENTITY_TYPES) else OUTSIDE for row in rows]
            sentence = Sentence.from_forms(row[1] for row in rows).with_span_labels("ner", labels)
            sentence.source = name
            sentences.append(sentence)
    return sentences


def include(trained: Model, target: Path, with_transformer: bool = True) -> None:
    """Replace the included model in `target`, at reduced precision.

    Without `with_transformer`, the hub supplies the frozen transformer at first use.
    """
    assert isinstance(trained, NetworkModel)
    shutil.rmtree(target, ignore_errors=True)
    sources = trained.sources
    trained.sources = sources if with_transformer else sources._replace(bert=None)
    save_standalone(trained, target)
    trained.sources = sources


def print_scores(
    name: str, tests: Mapping[str, list[Sentence]], folders: Sequence[Path] = ()
) -> None:
    """Score an included pipeline on each of the named test sets, from words and from raw text.

    `merge_span_files` adds the entities to a treebank's test set, so that they are scored too.
    `folders` are the pipeline's models, by default those that the package lists under `name`.
    """
    pipeline = elit_bert.load(folders or INCLUDED_MODELS[name])
    for split, gold in tests.items():
        inputs: dict[str, Any] = {
            "words": [sentence.forms for sentence in gold],
            "raw text": raw_paragraphs(gold),
        }
        for kind, given in inputs.items():
            scores = elit_bert.evaluate(gold, pipeline.predict(given))
            shown = (f"{key.upper()} {scores[key]:.2f}" for key in _SHOWN if key in scores)
            print(f"{name}, {split}, from {kind}:", *shown, flush=True)
