"""Execute runs, store their results, and skip those that are stored already."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from elit_bert import api, runtime
from elit_bert.config import Config
from elit_bert.corpus.sentence import Sentence, Token
from elit_bert.embeddings.checkpoint import find_checkpoint
from elit_bert.embeddings.coverage import covered
from elit_bert.embeddings.pretrained import find_pretrained, published_file
from elit_bert.embeddings.views import parse_view
from elit_bert.errors import UnavailableError
from elit_bert.reproduce.corpus_store import CorpusStore
from elit_bert.reproduce.datasets import Splits
from elit_bert.reproduce.profiles import OWN_FLAIR
from elit_bert.reproduce.results import Data, Result, measure
from elit_bert.reproduce.study import Job, Study
from elit_bert.storage.cache import digest
from elit_bert.training.run_folder import read_result

if TYPE_CHECKING:
    from elit_bert.tasks.model import Model

log = logging.getLogger(__name__)


def pretrained_names(config: Config) -> list[str]:
    """The published vectors and character models that a run reads."""
    inputs = config.inputs
    names = (inputs.vectors, inputs.flair_forward, inputs.flair_backward)
    return [name for name in names if name not in ("none", OWN_FLAIR)]


class Runner:
    def __init__(
        self, study: Study, corpora: CorpusStore, jobs: Sequence[Job], device: str
    ) -> None:
        self.study, self.corpora, self._jobs, self._device = study, corpora, jobs, device
        self.unavailable: dict[str, str] = {}  # the reason, by the name of a model or vectors
        self._embedded: set[tuple[str, str]] = set()

    def config(self, job: Job) -> Config:
        splits = self.corpora.splits(job.recipe)
        return self.study.profile.config(*job, lacks_train=bool(splits and splits.lacks_train))

    def fingerprint(self, job: Job) -> str | None:
        """Of all that decides the result; None without the data."""
        if (splits := self.corpora.splits(job.recipe)) is None:
            return None
        profile, config = self.study.profile, self.config(job)
        decisive: list[object] = [
            job.recipe.task,
            config.model_dump(exclude_defaults=True),
            splits.digests,
        ]
        helpers = [profile.jackknife] if self.corpora.predicts_tags(job.recipe) else []
        if self.corpora.predicts_feats(job.recipe):
            helpers.append(profile.feats_tagger)
        if config.inputs.flair_forward == OWN_FLAIR:
            helpers.append(profile.settings["charlm"])
        if helpers and (whole := self.corpora.whole(job.recipe.dataset)):
            decisive += [helpers, whole.digests]
        return digest(decisive)

    def is_done(self, job: Job) -> bool:
        stored = self.study.result(job)
        return stored is not None and stored.fingerprint == self.fingerprint(job)

    def run(self, job: Job) -> None:
        if (gold := self.corpora.splits(job.recipe)) is None:
            self.study.skipped[job.name] = self.corpora.missing[job.recipe.dataset]
        elif self.is_done(job):
            log.info("%s: finished earlier, skipped", job.name)
        elif reason := self.fetch(job):
            self.study.skipped[job.name] = reason
        else:
            log.info("== %s", job.name)
            self.study.store(job, self._execute(job, gold))

    def fetch(self, job: Job) -> str | None:
        """Download what the run needs; say why not, if something cannot be had."""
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

    def model(self, job: Job, splits: Splits) -> "Model":
        """Train the run's model, unless its folder holds it already."""
        config = self.config(job)
        flair = self._train_flair(job) if config.inputs.flair_forward == OWN_FLAIR else None
        if config.inputs.bert != "none":
            self._embed(config.inputs.bert, job)
        return api.train(
            job.recipe.task,
            splits.parts["train"],
            self._folder(job) / "model",
            dev=splits.parts["dev"],
            settings=config.model_dump(),
            flair=flair,
            device=self._device,
        )

    def model_input(self, job: Job, gold: Splits) -> Splits:
        return self.corpora.model_input(job.recipe, gold, self._device)

    def _folder(self, job: Job) -> Path:
        return self.study.root / "runs" / f"{job.name}-{(self.fingerprint(job) or '')[:10]}"

    def _execute(self, job: Job, gold: Splits) -> Result:
        task, config, splits = job.recipe.task, self.config(job), self.model_input(job, gold)
        model, tests = self.model(job, splits), {}
        for name, sentences in splits.tests.items():
            predicted = list(model.predict(_only(model.requires, s) for s in sentences))
            api.write(predicted, self._folder(job) / f"{name}.conllu")
            tests[name] = measure(task, config, gold, name, predicted)
        training = read_result(self._folder(job) / "model") or {}
        # As settled by the corpus, but with Flair's name in place of its files.
        names = {f"inputs.{k}": v for k, v in config.inputs if k.startswith("flair")}
        return Result(
            fingerprint=self.fingerprint(job) or "",
            task=task,
            data=_describe(splits, model),
            config=model.description.config.updated(names),
            hardware=runtime.describe_hardware(model.context.device_type),
            steps=training["steps"],
            seconds=round(training["seconds"], 1),
            dev_score=training["best"],
            dev_curves=[
                [round(score, 3) for score in stage["dev_scores"]]
                for stage in training.get("stages", [training])
            ],
            still_rising=training.get("still_rising"),  # An older model's folder lacks it.
            flair_files=list(filter(None, map(published_file, names.values()))),
            tests=tests,
        )

    def _train_flair(self, job: Job) -> tuple[Path, Path]:
        whole, settings = (
            self.corpora.whole(job.recipe.dataset),
            self.study.profile.settings["charlm"],
        )
        assert whole
        name = f"charlm-{digest([settings, whole.digests['train'], whole.digests['dev']])[:10]}"
        train, dev, out = whole.parts["train"], whole.parts["dev"], self.study.root / "runs" / name
        with self.study.turn_at(name):
            return api.train_charlm(train, out, dev=dev, settings=settings, device=self._device)

    def _embed(self, bert: str, job: Job) -> None:
        """Give each sentence, in one pass, every view that a waiting run on this corpus needs."""
        from elit_bert.backend import choose_context
        from elit_bert.embeddings.embedder import BertEmbedder

        if (key := (bert, job.recipe.dataset.key)) in self._embedded:
            return
        checkpoint, context = find_checkpoint(bert), choose_context(self._device)
        waiting = [
            other
            for other in self._jobs
            if (self.config(other).inputs.bert, other.recipe.dataset.key) == key
            and not self.is_done(other)
        ]
        whole = [other for other in waiting if not other.recipe.on_subset]
        # The subset goes first, because its sentences need the whole corpus's views as well.
        for readers, viewers in (([j for j in waiting if j not in whole], waiting), (whole, whole)):
            inputs = [self.config(other).inputs for other in viewers]
            views = [parse_view(each.layers, each.pooling, checkpoint.depth) for each in inputs]
            corpora = filter(None, (self.corpora.splits(other.recipe) for other in readers))
            forms = (s.forms for splits in corpora for part in splits.parts.values() for s in part)
            with self.study.turn_at(f"{checkpoint.digest}-{key[1]}"):
                BertEmbedder(checkpoint, views, context).fill_cache(forms)
        self._embedded.add(key)


def _only(columns: Sequence[str], sentence: Sentence) -> Sentence:
    """The forms and these columns, so that no other annotation can reach a model."""
    return Sentence([Token(t.form, **{c: getattr(t, c) for c in columns}) for t in sentence])


def _describe(splits: Splits, model: "Model") -> Data:
    from elit_bert.tasks.features import word_key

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
