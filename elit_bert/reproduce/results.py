"""Score a run's predictions, and store the result.

A result keeps the counts of each test sentence, so that the report can compute intervals without
the model. It holds none of the corpus's text.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np
from pydantic import BaseModel, field_serializer, field_validator

from elit_bert.config import Config, validated
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Edge, Token
from elit_bert.errors import InputError
from elit_bert.models.folder import without_paths
from elit_bert.reproduce.datasets import GOLD_FEATS, NO_TRAINING_FILE, Dataset, Recipe, Splits
from elit_bert.scoring.scorers import (
    SCORERS,
    Count,
    Counts,
    count_corpus,
    count_sentence,
    count_spans,
    count_types,
    percentages,
    place_spans,
)
from elit_bert.scoring.universal import count_aligned
from elit_bert.storage.files import read_json, write_json
from elit_bert.storage.locks import locked

RESULT_VERSION = 1
TAGS = "tags"  # a transition parser's tagging accuracy, whichever column it fills
AS_BIAFFINE = "_conllx"  # ends its scores by the scorer of He and Choi's trees
AS_OFFICIAL = "_official"  # ends a SemEval-2016 parser's scores by the shared task's own rule
ON_SOFTMAX = "_softmax"  # ends a neural transition parser's scores without its perceptron

# The metrics whose counts are kept for each sentence: by task, and for `compare` by column.
METRICS = {
    "tagger": ("xpos", "xpos_oov", "upos", "upos_oov"),
    "tree": ("uas", "las"),
    "graph": ("uf", "lf"),
    "transition": ("las", TAGS, "las" + AS_BIAFFINE),
}
COLUMN_METRICS = {
    "upos": ("upos", "upos_oov"),
    "xpos": ("xpos", "xpos_oov"),
    "feats": ("ufeats",),
    "lemma": ("lemma",),
    "head": ("uas", "las"),
    "edges": ("uf", "lf"),
    "ner": ("span_p", "span_r", "span_f"),  # and of chunks
}
_JUDGED_COLUMN = {"tree": "head", "graph": "edges", "transition": "head"}

Value = TypeVar("Value", bound=Hashable)


class Stored(BaseModel):
    """A JSON file in the results folder."""

    format_version: int = RESULT_VERSION
    fingerprint: str  # of all that decided the content

    def write(self, path: Path) -> None:
        write_json(path, self.model_dump(mode="json"))


class Scored(BaseModel):
    """The scores on one test set. Lists of numbers are joined by spaces, to keep the file short."""

    sentences: int
    file_sentences: int
    digest: str
    scores: dict[str, float]
    trivial: dict[str, float]
    lengths: str
    counts: dict[str, str]  # by metric: each sentence's hits, then its total
    labels: dict[str, str]  # by label: matched, gold and predicted; `reproduce` keeps a graph's

    def sentence_counts(self, metric: str) -> np.ndarray:
        """Return each sentence's correct and total count for a metric: [sentences, 2]."""
        return _numbers(self.counts[metric]).reshape(-1, 2)  # [sentences, 2]

    def sentence_lengths(self) -> np.ndarray:
        """Return each sentence's number of words: [sentences]."""
        return _numbers(self.lengths)

    def label_counts(self) -> dict[str, np.ndarray]:
        """Return each label's matched, gold and predicted count: [3]."""
        return {label: _numbers(text) for label, text in self.labels.items()}

    def with_metrics(self, other: "Scored", suffix: str) -> "Scored":
        """Add the scores of another prediction of this test set, with `suffix` after each name."""
        scores = self.scores | {metric + suffix: each for metric, each in other.scores.items()}
        counts = self.counts | {metric + suffix: each for metric, each in other.counts.items()}
        return self.model_copy(update={"scores": scores, "counts": counts})


class Data(BaseModel):
    """What a run was trained on."""

    title: str
    is_sample: bool
    train: int
    file_train: int
    dev: int
    note: str
    tags: str  # where a parser's input tags come from
    coverage: float | None  # the percentage of training words with a static vector
    feats: str = GOLD_FEATS  # where input FEATS come from; the first release did not predict them


class Result(Stored):
    """The stored result of one run: its data, settings, training and test scores."""

    task: str
    data: Data
    config: Config
    hardware: str
    steps: int
    seconds: float  # training and dev scoring, without embedding
    dev_score: float
    # The first release stored none of these five.
    cpu_seconds: float | None = None  # of all threads together; None for a run on a GPU
    dev_curves: list[list[float]] = []  # each stage's dev scores, in order
    still_rising: bool = True
    flair_files: list[str] = []  # the published files that Flair's names stood for
    given_columns: list[str] = []  # that the model read in the tests, besides the forms
    tests: dict[str, Scored]

    @field_validator("still_rising", mode="before")
    @classmethod
    def _assume_rising(cls, stored: bool | None) -> bool:
        """Count a run without a dev curve as unfinished: it is shown, but gives no verdict."""
        return True if stored is None else stored

    @field_serializer("config")
    def _stored_config(self, config: Config) -> Config:
        return without_paths(config)

    @property
    def cost_seconds(self) -> float:
        """The processor time if it is known, since other work on a machine changes it little."""
        return self.cpu_seconds or self.seconds


def is_papers_data(result: Result, dataset: Dataset) -> bool:
    """Say whether the run learned from the paper's own corpus, and from the whole of it."""
    data = result.data
    is_whole = data.train == data.file_train and NO_TRAINING_FILE not in data.note
    return dataset.is_papers_own and is_whole and not data.is_sample


Kind = TypeVar("Kind", bound=Stored)


def read_stored(path: Path, kind: type[Kind]) -> Kind | None:
    """Read a stored file as `kind`, or return None if it does not exist."""
    if not path.exists():
        return None
    stored = read_json(path)
    if isinstance(stored, dict) and stored.get("format_version") != RESULT_VERSION:
        raise InputError(f"{path} is not a result of format {RESULT_VERSION}; upgrade elit_bert")
    return validated(kind, stored, path, "; delete it")


def _numbers(text: str) -> np.ndarray:
    return np.array(text.split(), np.int64)


def _joined(numbers: Sequence[int]) -> str:
    return " ".join(map(str, numbers))


class Job(NamedTuple):
    """One run: a recipe and a seed."""

    recipe: Recipe
    seed: int

    @property
    def name(self) -> str:
        return self.recipe.run_name(self.seed)


class ResultStore:
    """A folder of results, with a file for each job.

    Results lie in `root/name`, and models in `root/runs`.
    """

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.folder = root, root / name
        self.skipped: dict[str, str] = {}  # the reason, by job name
        self._loaded: dict[str, Result] = {}

    def path(self, name: str) -> Path:
        """Return the file that has the result, or the figure's data, of this name."""
        return self.folder / f"{name}.json"

    def result(self, job: Job) -> Result | None:
        """Return the job's stored result, or None if it has none."""
        if job.name not in self._loaded and (found := read_stored(self.path(job.name), Result)):
            self._loaded[job.name] = found
        return self._loaded.get(job.name)

    def results(self, recipe: Recipe, seeds: Sequence[int]) -> dict[int, Result]:
        """Return the results of the seeds that have finished."""
        return {seed: result for seed in seeds if (result := self.result(Job(recipe, seed)))}

    def finished(self, jobs: Iterable[Job]) -> dict[Job, Result]:
        """Return the results of those jobs that have one."""
        return {job: result for job in jobs if (result := self.result(job))}

    def store(self, job: Job, result: Result) -> None:
        """Write the job's result, replacing any earlier one."""
        result.write(self.path(job.name))
        self.forget(job)  # Reports must show it as it is stored, without absolute paths.

    def forget(self, job: Job) -> None:
        """Drop the copy in memory, because the file may have changed."""
        self._loaded.pop(job.name, None)

    def lock(self, shared: str) -> AbstractContextManager[object]:
        """Lock work that several runs need, so that shards and workers do it only once."""
        (folder := self.root / "runs").mkdir(parents=True, exist_ok=True)
        return locked(folder / f".{shared}.lock")


def measure(
    task: str, config: Config, splits: Splits, test: str, predicted: Sequence[Sentence]
) -> Scored:
    """Score predictions as the papers' tables do, and score the trivial baseline too."""
    train, gold = splits.parts["train"], splits.parts[test]
    known = {token.form for sentence in train for token in sentence}
    counts, trivial = (
        [_count(task, config, *pair, known) for pair in zip(gold, system, strict=True)]
        for system in (predicted, predict_trivially(task, train, gold))
    )
    kept = [metric for metric in METRICS[task] if metric in counts[0]]
    labels = _count_labels(gold, predicted, "lf", "ud") if task == "graph" else {}
    return _scored(splits, test, counts, kept, labels, _scores(trivial))


def measure_aligned(splits: Splits, test: str, predicted: Sequence[Sentence]) -> Scored:
    """Score a parse of another system's sentences and words, by the CoNLL 2017 rules.

    Its sentences differ from the gold ones, so the whole file is counted as one sentence.
    """
    gold = splits.parts[test]
    counts, trivial = (
        {m: count for m, count in count_aligned(gold, system, None).items() if m in METRICS["tree"]}
        for system in (predicted, _parse_trivially(splits, predicted))
    )
    scored = _scored(splits, test, [counts], list(counts), {}, _scores([trivial]))
    return scored.model_copy(update={"lengths": str(sum(map(len, gold)))})


def _parse_trivially(splits: Splits, sentences: Sequence[Sentence]) -> list[Sentence]:
    """Return copies with trivial trees. They keep the multiword tokens, which alignment needs."""
    copies = [sentence.copy() for sentence in sentences]
    trivial = predict_trivially("tree", splits.parts["train"], sentences)
    for copy, parsed in zip(copies, trivial, strict=True):
        for token, guess in zip(copy, parsed, strict=True):
            token.head, token.deprel = guess.head, guess.deprel
    return copies


def measure_columns(
    columns: Sequence[str],
    main_metric: str,
    scorer: str,
    splits: Splits,
    test: str,
    predicted: Sequence[Sentence],
) -> Scored:
    """Score each column that a model fills and the test set has, for `compare`."""
    gold = splits.parts[test]
    if main_metric == "span_f":
        return _measure_spans(columns[0], splits, test, predicted)
    known = {token.form for sentence in splits.parts["train"] for token in sentence}
    scorable = count_corpus(gold, gold, scorer, known)
    kept = {m: c for c in columns for m in COLUMN_METRICS.get(c, ()) if m in scorable}
    counts = []
    for pair in zip(gold, predicted, strict=True):
        by_column = count_sentence(*pair, scorer, known)
        counts.append({metric: by_column[column][metric] for metric, column in kept.items()})
    labels = _count_labels(gold, predicted, main_metric, scorer)
    return _scored(splits, test, counts, list(kept), labels, trivial={})


def _measure_spans(column: str, splits: Splits, test: str, predicted: Sequence[Sentence]) -> Scored:
    gold = splits.parts[test]
    counts = [count_spans(*pair, column) for pair in zip(gold, predicted, strict=True)]
    in_gold, in_system, hits = count_types(*(place_spans(s, column) for s in (gold, predicted)))
    labels = {
        kind: _joined([hits[kind], in_gold[kind], in_system[kind]]) for kind in sorted(in_gold)
    }
    return _scored(splits, test, counts, list(counts[0]), labels, trivial={})


def _scored(
    splits: Splits,
    test: str,
    counts: Sequence[Counts],
    kept: Sequence[str],
    labels: dict[str, str],
    trivial: dict[str, float],
) -> Scored:
    gold = splits.parts[test]
    return Scored(
        sentences=len(gold),
        file_sentences=splits.file_sizes[test],
        digest=splits.digests[test],
        scores=_scores(counts),
        trivial=trivial,
        lengths=_joined([len(sentence) for sentence in gold]),
        counts={m: _joined([n for found in counts for n in found[m]]) for m in kept},
        labels=labels,
    )


def _count(task: str, config: Config, gold: Sentence, system: Sentence, known: set[str]) -> Counts:
    """Count one sentence for the task's metrics, and for any second scorer that a table shows."""
    scorer, tags = config.training.scorer, config.transition.tags
    by_column = count_sentence(gold, system, scorer, known)
    tag_column = "upos" if config.head.columns == "upos" else "xpos"
    counts = by_column[_JUDGED_COLUMN.get(task, tag_column)]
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


def _count_labels(
    gold: Sequence[Sentence], predicted: Sequence[Sentence], metric: str, scorer: str
) -> dict[str, str]:
    """Count the matched, gold and predicted tags, arcs or edges of each gold label."""
    rules = SCORERS[scorer]
    matched, in_gold, in_system = tallies = Counter[str](), Counter[str](), Counter[str]()
    for pair in zip(gold, predicted, strict=True):
        for tokens in zip(*pair, strict=True):
            if metric in ("las", "lf") and rules.skip and rules.skip(tokens[0]):
                continue
            expected, found = (_decisions(token, metric, rules.subtypes) for token in tokens)
            matched.update(label for _, label in expected & found)
            in_gold.update(label for _, label in expected)
            in_system.update(label for _, label in found)
    return {label: _joined([tally[label] for tally in tallies]) for label in sorted(in_gold)}


def _decisions(token: Token, metric: str, has_subtypes: bool) -> set[tuple[int | None, str]]:
    """Return the pairs of head and label that the metric judges. A tag has no head."""
    if metric == "lf":
        return {(edge.head, edge.label) for edge in token.word_edges}
    if metric == "las":
        return {(token.head, token.deprel if has_subtypes else token.deprel.partition(":")[0])}
    return {(None, getattr(token, metric))}


def predict_trivially(
    task: str, train: Sequence[Sentence], test: Sequence[Sentence]
) -> list[Sentence]:
    """Annotate the test sentences without a network, as a baseline that any model must beat.

    Each word gets its most frequent tag. It is attached to its left or right neighbour, with its
    most frequent side and label.
    """
    predicted = [Sentence.from_forms(sentence.forms) for sentence in test]
    for column in ("upos", "xpos") if task in ("tagger", "transition") else ():
        tag_of = _most_frequent((t.form, getattr(t, column)) for s in train for t in s)
        for token in (token for sentence in predicted for token in sentence):
            setattr(token, column, tag_of(token.form))
    if task == "tagger":
        return predicted
    arc_of = _most_frequent(
        (token.form, (1 if edge.head > word else -1, edge.label))
        for sentence in train
        for word, token in enumerate(sentence, start=1)
        for edge in (token.word_edges if task == "graph" else [Edge(token.head or 0, token.deprel)])
    )
    for sentence in predicted:
        for word, token in enumerate(sentence, start=1):
            side, token.deprel = arc_of(token.form)
            token.head = (word + side) % (len(sentence) + 1)  # Past either end lies the root.
            token.edges = (Edge(token.head, token.deprel),)
    return predicted


def _most_frequent(pairs: Iterable[tuple[str, Value]]) -> Callable[[str], Value]:
    """Build a lookup of each form's most frequent value; an unseen form gets the overall one."""
    by_form: dict[str, Counter[Value]] = defaultdict(Counter)
    overall: Counter[Value] = Counter()
    for form, value in pairs:
        by_form[form][value] += 1
        overall[value] += 1
    return lambda form: by_form.get(form, overall).most_common(1)[0][0]
