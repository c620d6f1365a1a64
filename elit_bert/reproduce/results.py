"""A run's stored result. It holds all that the report needs, and none of the corpus's text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel, ValidationError

from elit_bert import api
from elit_bert.config import Config
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.reproduce.datasets import Splits
from elit_bert.reproduce.trivial import predict_trivially
from elit_bert.scoring.scorers import count_sentence
from elit_bert.storage.atomic import read_json, write_json

RESULT_VERSION = 1
METRICS = {"tagger": ("xpos", "xpos_oov"), "tree": ("uas", "las"), "graph": ("uf", "lf")}
_JUDGED_COLUMN = {"tagger": "xpos", "tree": "head", "graph": "edges"}


class Stored(BaseModel):
    format_version: int = RESULT_VERSION
    fingerprint: str  # of all that decided the content

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))


class Scored(BaseModel):
    """One test set. Per-sentence numbers are joined by spaces, to keep the file short."""

    sentences: int
    file_sentences: int
    digest: str
    scores: dict[str, float]
    trivial: dict[str, float]
    lengths: str
    counts: dict[str, str]  # by metric: each sentence's hits, then its total
    labels: dict[str, str]  # for graphs, by label: matched, gold and predicted edges

    def sentence_counts(self, metric: str) -> np.ndarray:
        return _numbers(self.counts[metric]).reshape(-1, 2)  # [sentences, 2]

    def sentence_lengths(self) -> np.ndarray:
        return _numbers(self.lengths)

    def label_counts(self) -> dict[str, np.ndarray]:
        return {label: _numbers(text) for label, text in self.labels.items()}


class Data(BaseModel):
    title: str
    is_sample: bool
    train: int
    file_train: int
    dev: int
    note: str
    tags: str  # where a parser's input tags come from
    coverage: float | None  # the percentage of training words with a static vector


class Result(Stored):
    task: str
    data: Data
    config: Config
    hardware: str
    steps: int
    seconds: float  # training and dev scoring, without embedding
    dev_score: float
    tests: dict[str, Scored]


Kind = TypeVar("Kind", bound=Stored)


def read_stored(path: Path, kind: type[Kind]) -> Kind | None:
    if not path.exists():
        return None
    stored = read_json(path)
    if isinstance(stored, dict) and stored.get("format_version") != RESULT_VERSION:
        raise InputError(f"{path} is not a result of format {RESULT_VERSION}; upgrade elit_bert")
    try:
        return kind.model_validate(stored)
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))
        raise InputError(f"{path} is damaged ({where}: {first['msg']}); delete it") from None


def measure(
    task: str, scorer: str, splits: Splits, test: str, predicted: Sequence[Sentence]
) -> Scored:
    train, gold = splits.parts["train"], splits.parts[test]
    known = {token.form for sentence in train for token in sentence}
    counts = [
        count_sentence(expected, found, scorer, known)[_JUDGED_COLUMN[task]]
        for expected, found in zip(gold, predicted, strict=True)
    ]

    def scores(system: Sequence[Sentence]) -> dict[str, float]:
        every = api.evaluate(gold, system, scorer=scorer, train=train)
        return {metric: score for metric, score in every.items() if metric in counts[0]}

    return Scored(
        sentences=len(gold),
        file_sentences=splits.file_sizes[test],
        digest=splits.digests[test],
        scores=scores(predicted),
        trivial=scores(predict_trivially(task, train, gold)),
        lengths=_joined([len(sentence) for sentence in gold]),
        counts={m: _joined([n for found in counts for n in found[m]]) for m in METRICS[task]},
        labels=_count_labels(gold, predicted) if task == "graph" else {},
    )


def _count_labels(gold: Sequence[Sentence], predicted: Sequence[Sentence]) -> dict[str, str]:
    expected, found = (
        {
            (number, word, edge)
            for number, sentence in enumerate(side)
            for word, token in enumerate(sentence)
            for edge in token.word_edges
        }
        for side in (gold, predicted)
    )
    tallies = [Counter(e.label for *_, e in edges) for edges in (expected & found, expected, found)]
    return {label: _joined([tally[label] for tally in tallies]) for label in sorted(tallies[1])}


def _joined(numbers: Sequence[int]) -> str:
    return " ".join(map(str, numbers))


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(), np.int64)
