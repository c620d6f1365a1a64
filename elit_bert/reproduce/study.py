"""A study is one profile at work: its seeds and stored results, its corpora, and its runner."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elit_bert import api
from elit_bert.config import Config, Settings, flatten
from elit_bert.corpus.contents import has_features
from elit_bert.corpus.limits import MAX_WORD_LENGTH, MAX_WORDS, Limits
from elit_bert.corpus.reading import read_corpus
from elit_bert.corpus.sentence import Sentence
from elit_bert.data.finder import CorpusFinder
from elit_bert.data.jackknife import FEATS, FOLDS, Jackknife, Target, upos_by
from elit_bert.errors import InputError, UnavailableError
from elit_bert.reproduce.datasets import (
    IN_DOMAIN,
    SYSTEM_OUTPUT,
    Dataset,
    Recipe,
    Splits,
    load_sample,
    load_splits,
)
from elit_bert.reproduce.profiles import MULTILINGUAL, OWN_FLAIR, Profile
from elit_bert.reproduce.results import (
    ON_SOFTMAX,
    Job,
    ResultStore,
    Scored,
    measure,
    measure_aligned,
)
from elit_bert.reproduce.runner import FILE_SETTINGS, Runner
from elit_bert.storage.files import digest, file_digest
from elit_bert.tasks.catalog import find_task

if TYPE_CHECKING:
    from elit_bert.models.model import Model


log = logging.getLogger(__name__)

_PREDICTED_FEATS = f"predicted FEATS ({FEATS.folds}-way jackknifed)"

# A row without BERT, or without words, stays so under the user's settings.
_OF_BERT = (
    *("inputs.bert", "inputs.layers", "inputs.mix_layers", "inputs.int8", "inputs.pooling"),
    *("encoder.bert_after_layer", "fine_tuning."),
)
_OF_WORDS = (
    *("inputs.vectors", "inputs.scale_vectors", "inputs.flair_", "inputs.word_"),
    *("inputs.min_count", "inputs.unknown_rate", "inputs.spelling_size", "inputs.character_size"),
    "encoder.bert_after_layer",
)
_FIXED_SETTINGS = {
    "training.seed": "use --seeds",
    "training.scorer": "all rows of a table must have the same scorer",
    "inputs.words": "the row Baseline \\ BERT is the model without words",
    "inputs.language": "name the transformer with inputs.bert",
}


class Study(ResultStore):
    """A profile with the user's seeds and settings, and the results that it has stored so far."""

    def __init__(
        self,
        profile: Profile,
        root: Path,
        chosen_seeds: Sequence[int] = (),
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(root, profile.name)
        chosen = tuple(dict.fromkeys(chosen_seeds))
        self.profile = profile
        self.seeds = chosen or profile.seeds
        self.deviation_seeds = chosen or profile.deviation_seeds
        self.single_seeds = chosen or profile.seeds[:1]
        self.has_subset = profile.subset is not None
        self.settings = _checked_settings(
            settings or {}
        )  # the user's, for further rows in the tables
        self.changed_recipe = cache(self._change)
        self._is_available = cache(self._has_files_or_results)

    def choose(self, own: Dataset, stand_in: Dataset) -> Dataset:
        """Return the paper's corpus if the profile wants it and it is here, else the stand-in."""
        return own if self.profile.is_exact and self._is_available(own) else stand_in

    def _change(self, recipe: Recipe) -> Recipe | None:
        """Return the recipe with the user's settings, or None if they do not affect it."""
        if not self.settings:
            return None
        usual = dict(flatten(self.profile.config(recipe, 1).model_dump()))
        unread = () if recipe.variant.bert else _OF_BERT
        unread_too = () if recipe.variant.words else _OF_WORDS
        changes = tuple(
            (key, value)
            for key, value in self.settings.items()
            if key.startswith(find_task(recipe.task).reads)
            and not key.startswith((*unread, *unread_too))
            and value != usual[key]
        )
        return recipe._replace(user_settings=changes) if changes else None

    def _has_files_or_results(self, dataset: Dataset) -> bool:
        finder = CorpusFinder(may_download=False)
        has_results = any(self.folder.glob(f"*-{dataset.key}-*.json"))
        return has_results or any(finder.find(file) for _, file in dataset.files)


def _checked_settings(settings: Mapping[str, Any]) -> Settings:
    """Check and normalize the user's settings, so that equal settings name the same runs."""
    typed = dict(flatten(Config().updated(settings).model_dump()))
    checked = {key: typed[key] for key in sorted(dict(flatten(settings)))}
    for key, value in checked.items():
        if key in _FIXED_SETTINGS:
            raise InputError(f"reproduce cannot set {key}; {_FIXED_SETTINGS[key]}")
        if key == "inputs.bert" and value in ("none", "auto"):
            raise InputError(f"inputs.bert must name a transformer here, and cannot be {value}")
        if key in FILE_SETTINGS and value not in ("none", "auto"):
            path = Path(value).expanduser()
            checked[key] = str(path.resolve()) if path.exists() else value  # for workers
    return checked


class CorpusStore:
    """Loads each corpus once, and predicts the input columns that must not be gold."""

    def __init__(self, study: Study, finder: CorpusFinder) -> None:
        self._study, self._profile, self._finder = study, study.profile, finder
        self.missing: dict[Dataset, str] = {}  # the reason; a trial profile then uses the sample
        self._jackknife_folder = study.root / "runs" / "jackknife"
        self._read = cache(lambda path, format: list(read_corpus(path, format)))
        self.whole = cache(self._load)
        self._subset = cache(self._cut)
        self._tagged = cache(self._tag)
        self._with_feats = cache(self._predict_feats)

    def splits(self, recipe: Recipe) -> Splits | None:
        """Return the recipe's gold data, or None if it cannot be had."""
        return (self._subset if recipe.on_subset else self.whole)(recipe.dataset)

    def predicts_tags(self, recipe: Recipe) -> bool:
        """Say whether the recipe's parser reads jackknifed tags and lemmas."""
        is_english_parser = recipe.task in ("tree", "graph") and recipe.dataset.language == "en"
        return is_english_parser and self._profile.jackknife is not None

    def predicts_feats(self, recipe: Recipe) -> bool:
        """Say whether FEATS must be jackknifed: unlike CoNLL 2009, stand-ins have only gold."""
        if recipe.task != "transition" or recipe.dataset.is_papers_own:
            return False
        settings = dict((*recipe.changes, *recipe.user_settings))
        if settings.get("transition.morph") is not True:  # Otherwise the parser predicts its own.
            return False
        whole = self.whole(recipe.dataset)
        return whole is not None and has_features(whole.parts["train"])

    def anchor_tags(self, recipe: Recipe) -> Target | None:
        """Return what to jackknife for an anchor's biaffine parser, unless tags are published."""
        dataset = recipe.dataset
        if not dataset.is_anchor or recipe.task != "tree" or SYSTEM_OUTPUT in dict(dataset.files):
            return None
        return upos_by(self._profile.transformers[MULTILINGUAL])

    def model_input(self, recipe: Recipe, gold: Splits, device: str) -> Splits:
        """Return `gold` with the tags, lemmas and FEATS that the model may read."""
        if recipe.dataset.is_anchor:
            return self._anchor_input(recipe, gold, device)
        if self.predicts_feats(recipe):
            return self._with_feats(recipe.dataset, device)
        if not self.predicts_tags(recipe):
            return gold
        tagged = self._tagged(recipe.dataset, device)
        return tagged.cut_to(self._profile.subset) if recipe.on_subset else tagged

    def _anchor_input(self, recipe: Recipe, gold: Splits, device: str) -> Splits:
        """Return an anchor's data, with no gold annotation at all in its test sentences."""
        if SYSTEM_OUTPUT in gold.parts:
            parts = gold.parts | {IN_DOMAIN: gold.parts[SYSTEM_OUTPUT]}
            return replace(gold, parts=parts, tags="Stanford's predicted tags (gold in training)")
        words = [Sentence.from_forms(sentence.forms) for sentence in gold.parts[IN_DOMAIN]]
        given = replace(gold, parts=gold.parts | {IN_DOMAIN: words})
        if self.predicts_feats(recipe):
            parts = self._jackknifed(given, FEATS, self._profile.feats_tagger, device)
            return replace(given, parts=parts, feats=_PREDICTED_FEATS)
        if target := self.anchor_tags(recipe):
            settings = self._profile.anchor_settings["jackknife"]
            tags = f"predicted UPOS ({target.folds}-way jackknifed)"
            return replace(
                given, parts=self._jackknifed(given, target, settings, device), tags=tags
            )
        return given

    def _jackknifed(
        self, splits: Splits, target: Target, settings: Settings, device: str
    ) -> dict[str, list[Sentence]]:
        log.info("== predicting %s for %s", target.columns[0].upper(), splits.title)
        jackknife = Jackknife(self._jackknife_folder, settings, device)
        with self._study.lock(f"{target.columns[0]}-{splits.digests['train'][:10]}"):
            return jackknife.annotate(splits.parts, target)

    def _load(self, dataset: Dataset) -> Splits | None:
        profile = self._profile
        sizes, needs_train = profile.sizes_of(dataset), profile.is_exact and dataset.is_papers_own
        try:
            return load_splits(dataset, self._finder, sizes, needs_train, self._read)
        except UnavailableError as error:
            self.missing[dataset] = str(error)
            return load_sample(dataset) if profile.is_trial else None

    def _cut(self, dataset: Dataset) -> Splits | None:
        whole = self.whole(dataset)
        return whole and whole.cut_to(self._profile.subset)

    def _tag(self, dataset: Dataset, device: str) -> Splits:
        whole, settings = self.whole(dataset), self._profile.jackknife
        assert whole and settings is not None
        log.info("== predicting tags and lemmas for %s", dataset.title)
        jackknife = Jackknife(self._jackknife_folder, settings, device)
        tags = f"predicted tags and lemmas ({FOLDS}-way jackknifed on the whole training file)"
        with self._study.lock("jackknife"):
            return replace(whole, parts=jackknife.annotate(whole.parts), tags=tags)

    def _predict_feats(self, dataset: Dataset, device: str) -> Splits:
        whole = self.whole(dataset)
        assert whole
        parts = self._jackknifed(whole, FEATS, self._profile.feats_tagger, device)
        return replace(whole, parts=parts, feats=_PREDICTED_FEATS)


class ProfileRunner(Runner):
    """The runner of `reproduce`, which takes settings and data from the study's profile."""

    def __init__(self, study: Study, jobs: Sequence[Job], device: str, may_download: bool) -> None:
        super().__init__(study, jobs, device)
        self.study = study
        self.corpora = CorpusStore(study, CorpusFinder(may_download=may_download))
        self._content = cache(_content_digests)

    def config(self, job: Job) -> Config:
        return self.study.profile.config(*job)

    def splits(self, job: Job) -> Splits | None:
        return self.corpora.splits(job.recipe)

    def fingerprint(self, job: Job) -> str | None:
        if (splits := self.splits(job)) is None:
            return None
        profile, config = self.study.profile, self.config(job)
        deciding: list[object] = [
            job.recipe.task,
            config.model_dump(exclude_defaults=True),
            splits.digests,
        ]
        deciding += [self._content(v) for k, v in job.recipe.user_settings if k in FILE_SETTINGS]
        helpers: list[object] = []
        if self.corpora.predicts_tags(job.recipe):
            helpers.append(profile.jackknife)
        if target := self.corpora.anchor_tags(job.recipe):
            helpers += [target, profile.anchor_settings["jackknife"]]
        if self.corpora.predicts_feats(job.recipe):
            helpers.append(profile.feats_tagger)
        if config.inputs.flair_forward == OWN_FLAIR:
            helpers.append(profile.settings["charlm"])
        if helpers and (whole := self.corpora.whole(job.recipe.dataset)):
            deciding += [helpers, whole.digests]
        return digest(deciding)

    def for_workers(self) -> Callable[[str], Runner]:
        return partial(_on_worker, self.study.profile, self.study.root.resolve(), self._jobs)

    def run(self, job: Job) -> None:
        if self.splits(job) is None:
            self.study.skipped[job.name] = self.corpora.missing[job.recipe.dataset]
        super().run(job)

    def model_input(self, job: Job, gold: Splits) -> Splits:
        _refuse_unusable(job.recipe.task, self.corpora.whole(job.recipe.dataset) or gold)
        return self.corpora.model_input(job.recipe, gold, self.device)

    def _training_options(self, job: Job) -> dict[str, Any]:
        if self.config(job).inputs.flair_forward == OWN_FLAIR:
            return {"flair": self._train_flair(job)}
        return {}

    def _score(self, job: Job, model: "Model", given: Splits, test: str) -> Scored:
        from elit_bert.transition.model import TransitionModel  # Numba is slow to import.
        from elit_bert.transition.neural import NeuralScorer

        if not (isinstance(model, TransitionModel) and isinstance(model.scorer, NeuralScorer)):
            return self._measure(job, model, given, test)
        # The control for the perceptron goes first, so that the whole model's output is kept.
        with model.on_softmax():
            control = self._measure(job, model, given, test)
        whole = self._measure(job, model, given, test) if model.scorer.has_perceptron else control
        return whole.with_metrics(control, ON_SOFTMAX)

    def _measure(self, job: Job, model: "Model", given: Splits, test: str) -> Scored:
        gold, predicted = self.splits(job), self._predict(job, model, given, test)
        assert gold
        if SYSTEM_OUTPUT in gold.parts:
            return measure_aligned(gold, test, predicted)
        return measure(job.recipe.task, model.description.config, gold, test, predicted)

    def _train_flair(self, job: Job) -> tuple[Path, Path]:
        """Train the profile's own character models on the job's corpus, once for all runs."""
        whole = self.corpora.whole(job.recipe.dataset)
        assert whole
        settings = self.study.profile.settings["charlm"]
        name = f"charlm-{digest([settings, whole.digests['train'], whole.digests['dev']])[:10]}"
        train, dev, out = whole.parts["train"], whole.parts["dev"], self.study.root / "runs" / name
        with self.study.lock(name):
            return api.train_charlm(train, out, dev=dev, settings=settings, device=self.device)


def _content_digests(name: str) -> list[str]:
    """Digest the file or folder that a setting names, since its content may change."""
    path = Path(name)
    files = sorted(path.glob("*")) if path.is_dir() else [path]
    return [file_digest(file) for file in files if path.is_absolute() and file.is_file()]


def _refuse_unusable(task: str, splits: Splits) -> None:
    """Raise for a sentence that cannot be used. Training's own error advises flags of `train`."""
    limits, rules = Limits(), find_task(task)
    too_long = f"a model reads at most {MAX_WORDS:,} words of {MAX_WORD_LENGTH:,} characters each"
    for name, sentences in splits.parts.items():
        for sentence in sentences:
            fault = too_long if limits.fault(sentence) else None
            if fault := fault or (rules.fault(sentence) if name == "train" else None):
                raise InputError(
                    f"{sentence.describe()} cannot be used: {fault}. Correct or remove it there"
                )


def _on_worker(profile: Profile, root: Path, jobs: Sequence[Job], device: str) -> Runner:
    return ProfileRunner(Study(profile, root), jobs, device, may_download=False)
