"""Plan and run `compare`: He and Choi's three models, and the user's variants, on one corpus.

The files and every row's settings are checked before the first run starts.
"""

import re
import shutil
from collections.abc import Callable, Mapping, Sequence, Set
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from elit_bert.config import Config, Settings, flatten
from elit_bert.corpus.folders import Source
from elit_bert.corpus.limits import Limits
from elit_bert.corpus.reading import Reader
from elit_bert.corpus.sentence import Sentence
from elit_bert.errors import InputError
from elit_bert.models.folder import WEIGHTS_FILE
from elit_bert.models.sources import Sources
from elit_bert.reproduce.datasets import (
    BASELINE,
    BERT_ONLY,
    IN_DOMAIN,
    PLUS_BERT,
    VARIANTS,
    Dataset,
    Recipe,
    Splits,
    Variant,
)
from elit_bert.reproduce.results import Job, ResultStore, Scored, measure_columns
from elit_bert.reproduce.runner import FILE_SETTINGS, Runner
from elit_bert.storage.files import digest, file_digest
from elit_bert.tasks.base import Task
from elit_bert.training import preparation
from elit_bert.training.tiny_treebanks import with_tiny_defaults

if TYPE_CHECKING:
    from elit_bert.models.model import Model


_WITHOUT_BERT: Settings = {
    "inputs.bert": "none",
    "inputs.int8": False,
    "inputs.mix_layers": False,
    "fine_tuning.layers": 0,
    "encoder.bert_after_layer": 0,
}
_WITHOUT_WORDS: Settings = {
    "inputs.words": False,
    "inputs.vectors": "none",
    "inputs.flair_forward": "none",
    "inputs.flair_backward": "none",
    "encoder.bert_after_layer": 0,
}
_TITLES = {  # by a name without its spaces, in lower case
    "baseline": BASELINE.title,
    **dict.fromkeys(("baseline\\bert", "\\bert", "bert_only"), BERT_ONLY.title),
    **dict.fromkeys(("baseline+bert", "+bert", "plus_bert"), PLUS_BERT.title),
}
_SAME_IN_EVERY_ROW = {"training.seed": "use --seeds", "training.scorer": "use --set"}

_OWN_CORPUS = Dataset("corpus", "the user's corpus", "", files=(), words=(0, 0))
RESULTS_FOLDER = "results"


class ComparedModel(NamedTuple):
    """One row of the comparison's tables."""

    title: str
    recipe: Recipe
    config: Config
    metric: str  # the score that its training aims at
    fingerprint: str  # of its settings, and of the content of the files that they name


class Plan(NamedTuple):
    """All that decides a comparison's runs."""

    splits: Splits
    models: Sequence[ComparedModel]
    seeds: tuple[int, ...]
    init: Path | None
    max_words: int | None
    folds: int | None = None  # to cross-validate; the test set is then the training data

    @property
    def jobs(self) -> list[Job]:
        """The runs, seed by seed, so that a comparison that is stopped early has every row."""
        return [Job(model.recipe, seed) for seed in self.seeds for model in self.models]

    def model_of(self, job: Job) -> ComparedModel:
        """Return the row that a job belongs to."""
        return next(model for model in self.models if model.recipe == job.recipe)


def read_splits(
    task: Task,
    train: Source,
    dev: Source | None,
    test: Source | None,
    reader: Reader,
    limits_for: Callable[[Sequence[Sentence]], Limits],
    skip_invalid: bool,
) -> Splits:
    """Read and check the files. Without `dev`, that part is empty.

    `limits_for` gives the limits of a model that learns from these training sentences. Without
    `test`, the training sentences are also the test set, for cross-validation.
    """
    sources = {"train": train} if dev is None else {"train": train, "dev": dev}
    sources |= {} if test is None else _test_sets(test)
    parts: dict[str, list[Sentence]] = {"train": [], "dev": []}
    sizes = {}
    for name, source in sources.items():
        sentences = [sentence for sentence in reader.read(source) if sentence.tokens]
        if name == "train":
            limits = limits_for(sentences)
        parts[name], sizes[name] = limits.select(sentences, skip_invalid), len(sentences)
        if not parts[name]:
            is_file = isinstance(source, str | Path)
            raise InputError(f"{source if is_file else f'the {name} data'} has no sentences")
    parts["train"] = preparation.valid_sentences(task, parts["train"], skip_invalid)
    for name in list(sources)[1 if dev is None else 2 :]:
        if overlap := preparation.describe_overlap(parts["train"], parts[name]):
            raise InputError(
                f"{overlap}, so its scores would show only what the models have memorized; "
                "remove those sentences from one of the files, or choose another --test"
            )
    if test is None:
        parts[IN_DOMAIN], sizes[IN_DOMAIN] = parts["train"], sizes["train"]
        if parts["dev"] and (overlap := preparation.describe_overlap(parts["train"], parts["dev"])):
            raise InputError(f"{overlap}, which --folds tests on; leave out --dev")
    title = preparation.name_sources(parts["train"], with_folders=False)
    return Splits(title, parts, sizes, tags="the files' tags")


def _test_sets(test: Source) -> dict[str, Source]:
    """Name the test sets: one for each file, or a single one for sentences in memory."""
    items = [test] if isinstance(test, str | Path) else list(test)
    files = [Path(item) for item in items if isinstance(item, str | Path)]
    if not files or len(files) < len(items):
        return {IN_DOMAIN: items}
    first, *others = (str(path) for path in dict.fromkeys(files))
    return {IN_DOMAIN: first} | {f"{IN_DOMAIN}{n}": path for n, path in enumerate(others, start=2)}


def default_rows(task: str, varies_bert: bool) -> dict[str, Settings]:
    """Return each default row's changes to the shared settings, which are those of + BERT."""
    if not varies_bert:
        return {BASELINE.title: {}}
    rows = {BASELINE.title: _WITHOUT_BERT, BERT_ONLY.title: _WITHOUT_WORDS, PLUS_BERT.title: {}}
    if task == "transition":  # Its features are always those of words.
        del rows[BERT_ONLY.title]
    return rows


def with_variants(
    defaults: Mapping[str, Settings], variants: Mapping[str, Mapping[str, Any]]
) -> dict[str, Settings]:
    """Add the user's variants to the rows. A variant that names a default row changes that row."""
    rows, changed = dict(defaults), set()
    for name, settings in variants.items():
        if not name.strip():
            raise InputError("a variant needs a name")
        usual = _TITLES.get("".join(name.lower().split()), name)
        title = usual if usual in defaults else name
        if title in changed:
            raise InputError(f"two variants name the row {title!r}")
        changed.add(title)
        own = dict(flatten(settings))
        for key, remedy in _SAME_IN_EVERY_ROW.items():
            if key in own:
                raise InputError(f"variant {name!r}: every row must have the same {key}; {remedy}")
        rows[title] = rows.get(title, {}) | own
    return rows


def plan_models(
    task: Task,
    shared: Config,
    variants: Mapping[str, Mapping[str, Any]],
    splits: Splits,
    init: Path | None,
    chosen: Set[str] = frozenset(),
) -> list[ComparedModel]:
    """Settle and check the settings of every row. `chosen` names those that the user has set."""
    train = splits.parts["train"]
    settled = preparation.settle_config(task, shared, train)
    shared = shared.updated({"inputs.bert": settled.inputs.bert})  # chosen, and announced, once
    # A model that goes on from another keeps that one's inputs.
    defaults = default_rows(task.name, varies_bert=init is None and shared.inputs.bert != "none")
    models = []
    for title, changes in with_variants(defaults, variants).items():
        try:
            config = shared.updated(changes)
            if init is None:
                config = with_tiny_defaults(task.name, config, train, {*chosen, *changes})
            models.append(_plan_model(task, title, config, splits, init))
        except InputError as error:
            raise InputError(f"row {title!r}: {error}") from None
    return models


def _plan_model(
    task: Task, title: str, config: Config, splits: Splits, init: Path | None
) -> ComparedModel:
    train = splits.parts["train"]
    config = preparation.settle_config(task, config, train)
    metrics = task.metrics(task.collect_labels(config, train))
    for test in splits.tests.values():
        scorable = task.count(config, test, test)
        if missing := [metric.upper() for metric in metrics if metric not in scorable]:
            raise InputError(
                f"cannot score {' and '.join(missing)} on {preparation.name_sources(test)}: it "
                f"lacks that annotation, or the scorer {config.training.scorer} has no such score"
            )
    variant = Variant(_key(title), title, config.inputs.words, config.inputs.bert != "none")
    recipe, fingerprint = Recipe(task.name, _OWN_CORPUS, variant), _fingerprint(config, init)
    if init is None:
        config = config.updated(_absolute_paths(config))
    return ComparedModel(title, recipe, config, metrics[-1], fingerprint)


def _key(title: str) -> str:
    """Turn a row's title into a part of a file name, whatever characters it holds."""
    if usual := next((variant for variant in VARIANTS if variant.title == title), None):
        return usual.key
    letters = "_".join(re.findall(r"[a-z0-9]+", title.lower()))[:30]
    return f"{letters}_{digest(title)[:6]}".lstrip("_")


def _fingerprint(config: Config, init: Path | None) -> str:
    """Digest a row's settings, with the content of the files that they name.

    Opening those files also downloads them, so a wrong name stops the comparison at once.
    """
    settings = dict(flatten(config.model_dump(exclude_defaults=True)))
    settings.pop("training.seed", None)
    if init is not None:
        return digest([settings, file_digest(init / WEIGHTS_FILE)])
    static, flair, bert = Sources.named_in(config.inputs)
    contents = [source and source.digest for source in (static, bert, *flair)]
    clusters = Path(config.transition.clusters).expanduser()
    contents.append(file_digest(clusters) if clusters.is_file() else config.transition.clusters)
    return digest([{k: v for k, v in settings.items() if k not in FILE_SETTINGS}, contents])


def _absolute_paths(config: Config) -> Settings:
    """Make the settings' paths absolute, since a worker may run in another folder."""
    settings = dict(flatten(config.model_dump()))
    names = {key: settings[key] for key in FILE_SETTINGS if settings[key] not in ("none", "auto")}
    return {key: str(Path(name).absolute()) for key, name in names.items() if Path(name).exists()}


class ComparisonRunner(Runner):
    """The runner of `compare`, which takes settings and data from a `Plan`."""

    def __init__(self, plan: Plan, out: Path, device: str) -> None:
        super().__init__(ResultStore(out, RESULTS_FOLDER), plan.jobs, device)
        self.plan = plan

    def config(self, job: Job) -> Config:
        return self.plan.model_of(job).config.updated({"training.seed": job.seed})

    def splits(self, job: Job) -> Splits:
        return self.plan.splits

    def fingerprint(self, job: Job) -> str:
        return digest([self._training_digest(job), self.plan.splits.digests])

    def folder(self, job: Job) -> Path:
        """Return the run's folder. It ignores the test files, so new ones need no training."""
        return self.store.root / "runs" / f"{job.name}-{self._training_digest(job)[:10]}"

    def fetch(self, job: Job) -> None:
        """Do nothing, since planning has downloaded everything."""

    def for_workers(self) -> Callable[[str], Runner]:
        return partial(type(self), self.plan, self.store.root.resolve())

    def discard(self, job: Job, with_model: bool) -> None:
        """Delete the job's result, and if asked its model too."""
        self.store.path(job.name).unlink(missing_ok=True)
        self.store.forget(job)
        if with_model and self.folder(job).exists():
            shutil.rmtree(self.folder(job))

    def _training_digest(self, job: Job) -> str:
        data = [self.plan.splits.digests[part] for part in ("train", "dev")]
        return digest([job.recipe.task, self.plan.model_of(job).fingerprint, job.seed, data])

    def _training_options(self, job: Job) -> dict[str, Any]:
        return {"init": self.plan.init, "max_words": self.plan.max_words}

    def _score(self, job: Job, model: "Model", given: Splits, test: str) -> Scored:
        predicted = self._predict(job, model, given, test, max_words=self.plan.max_words)
        row = self.plan.model_of(job)
        scorer = row.config.training.scorer
        return measure_columns(model.columns, row.metric, scorer, given, test, predicted)
