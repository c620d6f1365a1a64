"""The runs of a comparison: their settings, their data and their scores."""

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from elit_bert.config import Config
from elit_bert.reproduce.comparison.plan import Plan
from elit_bert.reproduce.datasets import Splits
from elit_bert.reproduce.results import Scored
from elit_bert.reproduce.running.measure import measure_columns
from elit_bert.reproduce.running.runner import Runner
from elit_bert.reproduce.store import Job, Store
from elit_bert.storage.cache import digest

if TYPE_CHECKING:
    from elit_bert.models.model import Model

RESULTS_FOLDER = "results"


class ComparisonRunner(Runner):
    def __init__(self, plan: Plan, out: Path, device: str) -> None:
        super().__init__(Store(out, RESULTS_FOLDER), plan.jobs, device)
        self.plan = plan

    def config(self, job: Job) -> Config:
        return self.plan.model_of(job).config.updated({"training.seed": job.seed})

    def splits(self, job: Job) -> Splits:
        return self.plan.splits

    def fingerprint(self, job: Job) -> str:
        return digest([self._training_digest(job), self.plan.splits.digests])

    def folder(self, job: Job) -> Path:
        """The test files are no part of its name, so that another one needs no training."""
        return self.store.root / "runs" / f"{job.name}-{self._training_digest(job)[:10]}"

    def fetch(self, job: Job) -> None:
        """Planning has fetched everything."""

    def for_workers(self) -> Callable[[str], Runner]:
        return partial(ComparisonRunner, self.plan, self.store.root.resolve())

    def discard(self, job: Job, with_model: bool) -> None:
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
