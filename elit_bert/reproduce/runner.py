"""Execute runs, in this process or on Dask workers, and skip those whose results are stored.

Workers share the results folder, the corpora and the caches with the calling process.
"""

import gc
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel

from elit_bert import api
from elit_bert.config import Config
from elit_bert.corpus.raw_text import plain
from elit_bert.corpus.rendering import render_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.corpus.words import Token
from elit_bert.corpus.writing import write_texts
from elit_bert.embeddings.bert.checkpoint import find_checkpoint
from elit_bert.embeddings.bert.families import parse_view
from elit_bert.embeddings.coverage import covered
from elit_bert.embeddings.pretrained import find_pretrained, published_file
from elit_bert.errors import UnavailableError
from elit_bert.inference.runtimes import open_mxnet, worker_device
from elit_bert.models.folder import read_result
from elit_bert.parallel.threads import describe_hardware
from elit_bert.parallel.workers import Cluster
from elit_bert.reproduce.datasets import (
    Splits,
)
from elit_bert.reproduce.profiles import OWN_FLAIR
from elit_bert.reproduce.results import (
    Data,
    Job,
    Result,
    ResultStore,
    Scored,
    Stored,
    read_stored,
)
from elit_bert.storage.files import cache_folder, data_folder, digest

if TYPE_CHECKING:
    from elit_bert.models.model import Model


log = logging.getLogger(__name__)

# The settings that may name a file or folder.
FILE_SETTINGS = (
    *("inputs.bert", "inputs.vectors", "inputs.flair_forward", "inputs.flair_backward"),
    "transition.clusters",
)


def pretrained_names(config: Config) -> list[str]:
    """List the published vectors and character models that a run reads."""
    inputs = config.inputs
    names = (inputs.vectors, inputs.flair_forward, inputs.flair_backward)
    return [name for name in names if name not in ("none", OWN_FLAIR)]


class Runner(ABC):
    """Trains a job's model, scores it, and stores the result.

    The subclasses for `reproduce` and `compare` say what a job reads and how it is scored.
    """

    def __init__(self, store: ResultStore, jobs: Sequence[Job], device: str) -> None:
        self.store, self._jobs, self.device = store, jobs, device
        self.unavailable: dict[str, str] = {}  # the reason, by the name of a model or vectors
        self._embedded: set[tuple[str, bool, str]] = set()

    @abstractmethod
    def config(self, job: Job) -> Config:
        """Return the job's settings."""

    @abstractmethod
    def splits(self, job: Job) -> Splits | None:
        """Return the job's gold data, or None if it cannot be had."""

    @abstractmethod
    def fingerprint(self, job: Job) -> str | None:
        """Return a digest of all that decides the result, or None without the data."""

    @abstractmethod
    def for_workers(self) -> Callable[[str], "Runner"]:
        """Return a function that builds an equal runner on a worker, given its device."""

    @abstractmethod
    def _training_options(self, job: Job) -> dict[str, Any]:
        """Return further arguments for `api.train`."""

    @abstractmethod
    def _score(self, job: Job, model: "Model", given: Splits, test: str) -> Scored:
        """Predict one test set, and score the prediction."""

    def model_input(self, job: Job, gold: Splits) -> Splits:
        """Return the data with the columns that the model may read."""
        return gold

    def is_done(self, job: Job) -> bool:
        """Say whether a result is stored for the job's present settings and data."""
        stored = self.store.result(job)
        return stored is not None and stored.fingerprint == self.fingerprint(job)

    def run(self, job: Job) -> None:
        """Execute the job and store its result, unless it is done or something is missing."""
        if (gold := self.splits(job)) is None:
            return
        if self.is_done(job):
            log.info("%s: finished earlier, skipped", job.name)
        elif reason := self.fetch(job):
            self.store.skipped[job.name] = reason
        else:
            log.info("== %s", job.name)
            self.store.store(job, self._execute(job, self.model_input(job, gold)))

    def fetch(self, job: Job) -> str | None:
        """Download what the job needs. Return the reason if something cannot be had."""
        config = self.config(job)
        finders: dict[str, Callable[[str], object]]
        finders = dict.fromkeys(pretrained_names(config), find_pretrained)
        if config.inputs.bert != "none":
            finders[config.inputs.bert] = find_checkpoint
        for name, find in finders.items():
            if name in self.unavailable:
                return self.unavailable[name]
            try:
                find(name)
            except UnavailableError as error:
                log.warning("%s", error)
                return self.unavailable.setdefault(name, str(error))
        return None

    def model(self, job: Job, given: Splits) -> "Model":
        """Train the run's model, unless its folder holds it already."""
        options = self._training_options(job)
        if source := self._vector_source(job):
            self._embed(source)
        return api.train(
            job.recipe.task,
            given.parts["train"],
            self.folder(job) / "model",
            dev=given.parts["dev"] or None,
            settings=self.config(job).model_dump(),
            device=self.device,
            **options,
        )

    def folder(self, job: Job) -> Path:
        """Return the folder of the run's model and predictions."""
        return self.store.root / "runs" / f"{job.name}-{(self.fingerprint(job) or '')[:10]}"

    def _predict(
        self, job: Job, model: "Model", given: Splits, test: str, **options: Any
    ) -> list[Sentence]:
        """Predict a test set from only the columns that the model needs, and save the output."""
        inputs = (_with_only(model.requires, sentence) for sentence in given.parts[test])
        predicted = list(model.predict(inputs, **options))
        # It has only the model's columns, so UD's validator is no measure of it.
        texts = render_corpus(predicted, "conllu", validates=False)
        write_texts(texts, self.folder(job) / f"{test}.conllu")
        return predicted

    def _execute(self, job: Job, given: Splits) -> Result:
        model = self.model(job, given)
        tests = {name: self._score(job, model, given, name) for name in given.tests}
        training = read_result(self.folder(job) / "model") or {}
        # As settled by the corpus, but with Flair's name in place of its files.
        names = {f"inputs.{k}": v for k, v in self.config(job).inputs if k.startswith("flair")}
        cpu_seconds = training.get("cpu_seconds") if model.runtime.device_type == "cpu" else None
        return Result(
            fingerprint=self.fingerprint(job) or "",
            task=job.recipe.task,
            data=_describe_data(given, model),
            config=model.description.config.updated(names),
            hardware=describe_hardware(model.runtime.device_type),
            steps=training["steps"],
            seconds=round(training["seconds"], 1),
            cpu_seconds=cpu_seconds and round(cpu_seconds, 1),
            dev_score=training["best"],
            dev_curves=[
                [round(score, 3) for score in stage["dev_scores"]]
                for stage in training.get("stages", [training])
            ],
            still_rising=training.get("still_rising", True),  # An older model's folder lacks it.
            flair_files=list(filter(None, map(published_file, names.values()))),
            given_columns=model.requires,
            tests=tests,
        )

    def _vector_source(self, job: Job) -> tuple[str, bool, str] | None:
        """Return what runs must share to be embedded together: transformer, int8 and corpus."""
        inputs = self.config(job).inputs
        if inputs.bert == "none" or inputs.mix_layers:  # A mix has a view for each layer.
            return None
        return inputs.bert, inputs.int8, job.recipe.dataset.key

    def _embed(self, source: tuple[str, bool, str]) -> None:
        """Cache the layers and poolings that the waiting runs need, in one pass of BERT."""
        from elit_bert.embeddings.bert.embedder import BertEmbedder

        if source in self._embedded:
            return
        bert, int8, corpus = source
        checkpoint = find_checkpoint(bert)
        runtime = open_mxnet(self.device.partition(",")[0])
        waiting = [
            job
            for job in self._jobs
            if self._vector_source(job) == source and not self.is_done(job)
        ]
        whole = [job for job in waiting if not job.recipe.on_subset]
        # The subset goes first, because its sentences need the whole corpus's views as well.
        for readers, viewers in (([j for j in waiting if j not in whole], waiting), (whole, whole)):
            inputs = [self.config(job).inputs for job in viewers]
            views = [parse_view(each.layers, each.pooling, checkpoint.depth) for each in inputs]
            corpora = filter(None, map(self.splits, readers))
            forms = (s.forms for splits in corpora for part in splits.parts.values() for s in part)
            if any(each.plain_forms for each in inputs):
                forms = (list(map(plain, words)) for words in forms)
            with self.store.lock(f"{checkpoint.digest}-{corpus}"):
                BertEmbedder(checkpoint, views, runtime, int8).fill_cache(forms)
        self._embedded.add(source)


def _with_only(columns: Sequence[str], sentence: Sentence) -> Sentence:
    """Copy the forms and these columns, so that no other annotation can reach a model."""
    tokens = [Token(t.form, **{c: getattr(t, c) for c in columns}) for t in sentence]
    # Scoring needs the multiword tokens to align files whose words differ.
    return Sentence(tokens, extra_rows=[r for r in sentence.extra_rows if not r.is_empty_node])


def _describe_data(splits: Splits, model: "Model") -> Data:
    from elit_bert.embeddings.features import word_key

    train, coverage = splits.parts["train"], None
    if static := model.sources.static:
        inputs = model.description.config.inputs
        coverage = covered(static, (word_key(t, inputs) for s in train for t in s))
    return Data(
        title=splits.title,
        is_sample=splits.is_sample,
        train=len(train),
        file_train=splits.file_sizes["train"],
        dev=len(splits.parts["dev"]),
        note=splits.note,
        tags=splits.tags,
        coverage=coverage,
        feats=splits.feats,
    )


class Panel(BaseModel):
    """What one model contributes to Figure 3, 4 or 6."""

    words: list[str] = []
    tags: list[str] = []
    edges: list[tuple[int, int, str]] = []  # head, dependent, label
    weights: list[list[float]] = []  # [word, word attended to]
    sentences: int = 1  # that the weights are the mean of


class FigureData(Stored):
    """The panels of a figure. They take the models to make, so they are stored like results."""

    panels: dict[str, Panel]  # by job name

    def is_made_from(self, results: Iterable[Result]) -> bool:
        """Say whether the panels come from exactly these runs."""
        return self.fingerprint == digest([result.fingerprint for result in results])


PanelMaker = Callable[["Model", Splits], Panel]


def read_figure_data(store: ResultStore, key: str) -> FigureData | None:
    """Read a figure's stored panels, or return None if there are none."""
    return read_stored(store.path(key), FigureData)


def store_figure_data(
    cluster: Cluster | None, runner: Runner, key: str, jobs: Sequence[Job], make: PanelMaker
) -> None:
    """Store a panel for each finished job, unless the stored panels come from the same runs."""
    done = [job for job in jobs if runner.is_done(job)]
    stored = read_figure_data(runner.store, key)
    if not done or (stored and stored.is_made_from(runner.store.finished(done).values())):
        return
    store = partial(_store_panels, done, make)
    if cluster:  # MXNet may not load in the calling process.
        list(_map_on_workers(cluster, runner, store, [key]))
    else:
        store(runner, key)


def _store_panels(jobs: Sequence[Job], make: PanelMaker, runner: Runner, key: str) -> None:
    panels = {}
    for job in jobs:
        if gold := runner.splits(job):
            splits = runner.model_input(job, gold)
            panels[job.name] = make(runner.model(job, splits), splits)
    fingerprint = digest([runner.fingerprint(job) for job in jobs])
    FigureData(fingerprint=fingerprint, panels=panels).write(runner.store.path(key))


def run_on_workers(cluster: Cluster, runner: Runner, jobs: Sequence[Job]) -> None:
    """Run the unfinished jobs on workers. Downloads happen here, as workers may have no network."""
    waiting = [
        job
        for job in jobs
        if runner.splits(job) and not runner.is_done(job) and not runner.fetch(job)
    ]
    done = _map_on_workers(cluster, runner, type(runner).run, waiting)
    for job, _ in zip(waiting, done, strict=True):
        log.info("== %s has ended", job.name)
        runner.store.forget(job)


def _map_on_workers(
    cluster: Cluster, runner: Runner, work: Callable[[Any, Any], None], items: Sequence[Any]
) -> Iterator[None]:
    """Call `work(runner, item)` for each item, on a worker that has its own copy of the runner."""
    arguments = (runner.for_workers(), _folders(), runner.device, work)
    return cluster.map(f"{__name__}:_work", items, *arguments, at_once=True)


def _work(
    make_runner: Callable[[str], Runner],
    variables: dict[str, str],
    device: str,
    work: Callable[[Runner, Any], None],
    item: Any,
) -> None:
    os.environ.update(variables)
    work(make_runner(worker_device(device)), item)
    gc.collect()  # The run's networks would otherwise count against the worker's memory limit.


def _folders() -> dict[str, str]:
    """Return the environment variables that give a worker this process's cache and corpora."""
    folders = {"ELIT_BERT_CACHE": cache_folder(), "ELIT_BERT_DATA": data_folder()}
    return {name: str(path.resolve()) if path else "" for name, path in folders.items()}
