"""A run's stored result. It holds all that the report needs, and none of the corpus's text."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from pydantic import BaseModel

from elit_bert.config import Config, validated
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.reproduce.datasets import Splits
from elit_bert.reproduce.trivial import predict_trivially
from elit_bert.scoring.counts import Count, Counts
from elit_bert.scoring.scorers import count_sentence, percentages
from elit_bert.storage.atomic import read_json, write_json

RESULT_VERSION = 1
TAGS = "tags"  # a transition parser's tagging accuracy, whichever column it fills
AS_BIAFFINE = "_conllx"  # ends its scores by the scorer of He and Choi's trees
AS_OFFICIAL = "_official"  # ends a SemEval-2016 parser's scores by the shared task's own rule
# Those whose counts are kept for each sentence.
METRICS = {
    "tagger": ("xpos", "xpos_oov"),
    "tree": ("uas", "las"),
    "graph": ("uf", "lf"),
    "transition": ("las", TAGS, "las" + AS_BIAFFINE),
}
_JUDGED_COLUMN = {"tagger": "xpos", "tree": "head", "graph": "edges", "transition": "head"}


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
    feats: str = "gold FEATS"  # where input FEATS come from; the first release did not predict them


class Result(Stored):
    task: str
    data: Data
    config: Config
    hardware: str
    steps: int
    seconds: float  # training and dev scoring, without embedding
    dev_score: float
    # The first release stored none of these three.
    dev_curves: list[list[float]] = []  # each stage's dev scores, in order
    still_rising: bool | None = None  # None if that is unknown
    flair_files: list[str] = []  # the published files that Flair's names stood for
    tests: dict[str, Scored]


Kind = TypeVar("Kind", bound=Stored)


def read_stored(path: Path, kind: type[Kind]) -> Kind | None:
    if not path.exists():
        return None
    stored = read_json(path)
    if isinstance(stored, dict) and stored.get("format_version") != RESULT_VERSION:
        raise InputError(f"{path} is not a result of format {RESULT_VERSION}; upgrade elit_bert")
    return validated(kind, stored, path, "; delete it")


def measure(
    task: str, config: Config, splits: Splits, test: str, predicted: Sequence[Sentence]
) -> Scored:
    train, gold = splits.parts["train"], splits.parts[test]
    known = {token.form for sentence in train for token in sentence}
    counts, trivial = (
        [_count(task, config, *pair, known) for pair in zip(gold, system, strict=True)]
        for system in (predicted, predict_trivially(task, train, gold))
    )
    kept = [metric for metric in METRICS[task] if metric in counts[0]]
    return Scored(
        sentences=len(gold),
        file_sentences=splits.file_sizes[test],
        digest=splits.digests[test],
        scores=_scores(counts),
        trivial=_scores(trivial),
        lengths=_joined([len(sentence) for sentence in gold]),
        counts={m: _joined([n for found in counts for n in found[m]]) for m in kept},
        labels=_count_labels(gold, predicted) if task == "graph" else {},
    )


def _count(task: str, config: Config, gold: Sentence, system: Sentence, known: set[str]) -> Counts:
    scorer, tags = config.training.scorer, config.transition.tags
    by_column = count_sentence(gold, system, scorer, known)
    counts = by_column[_JUDGED_COLUMN[task]]
    if task == "transition":
        counts[TAGS] = by_column[tags][tags]
        if scorer == "ptb":
            again = count_sentence(gold, system, "conllx")["head"]
            counts |= {metric + AS_BIAFFINE: count for metric, count in again.items()}
    if scorer == "semeval16-edges":
        official = count_sentence(gold, system, "semeval16")["edges"]
        counts |= {metric + AS_OFFICIAL: official[metric] for metric in METRICS[task]}
    return counts


def _scores(counts: Sequence[Counts]) -> dict[str, float]:
    by_metric = {
        metric: zip(*(each[metric] for each in counts), strict=True) for metric in counts[0]
    }
    return percentages({metric: Count(*map(sum, both)) for metric, both in by_metric.items()})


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
