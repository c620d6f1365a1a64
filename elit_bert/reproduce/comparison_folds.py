"""`compare --folds`: cross-validate each run, for a corpus that is too small to have a test file.

A run trains one model for each fold. Their predictions are joined and scored as one test set, so
the report and its statistics are those of any comparison.
"""

import logging
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import TYPE_CHECKING, Any

from elit_bert.corpus.sentence import Sentence
from elit_bert.data.jackknife import Fold, split_into_folds
from elit_bert.reproduce.comparison import ComparisonRunner, Plan
from elit_bert.reproduce.datasets import IN_DOMAIN, Splits
from elit_bert.reproduce.results import Job, Result, measure_columns
from elit_bert.storage.files import digest

if TYPE_CHECKING:
    from elit_bert.models.model import Model

log = logging.getLogger(__name__)


class CrossValidationRunner(ComparisonRunner):
    """The runner of a `Plan` that has `folds`. Each fold has a folder within its run's."""

    def __init__(self, plan: Plan, out: Path, device: str) -> None:
        super().__init__(plan, out, device)
        assert plan.folds is not None
        self._folds = split_into_folds(plan.splits.parts["train"], plan.folds)

    def _training_digest(self, job: Job) -> str:
        return digest([super()._training_digest(job), self.plan.folds])

    def _execute(self, job: Job, given: Splits) -> Result:
        if source := self._vector_source(job):
            self._embed(source)
        results, predicted = [], []
        for number, fold in enumerate(self._folds, start=1):
            log.info("fold %d of %d", number, len(self._folds))
            runner = _FoldRunner(self, fold.without_copies(), self.folder(job) / f"fold{number}")
            results.append(runner._execute(job, runner.plan.splits))
            predicted += runner.predicted
        row = self.plan.model_of(job)
        scorer = row.config.training.scorer
        pooled = measure_columns(runner.columns, row.metric, scorer, given, IN_DOMAIN, predicted)
        cpu_seconds = [result.cpu_seconds for result in results if result.cpu_seconds]
        of_all_folds = {
            "fingerprint": self.fingerprint(job),
            "tests": {IN_DOMAIN: pooled},
            "steps": sum(result.steps for result in results),
            "seconds": round(sum(result.seconds for result in results), 1),
            "cpu_seconds": round(sum(cpu_seconds), 1) or None,
            "dev_score": mean(result.dev_score for result in results),
            "dev_curves": [curve for result in results for curve in result.dev_curves],
            "still_rising": mean(result.still_rising for result in results) > 0.5,
        }
        return results[0].model_copy(update=of_all_folds)


class _FoldRunner(ComparisonRunner):
    """Trains the model of one fold into `folder`, and keeps what it predicts."""

    def __init__(self, whole: ComparisonRunner, fold: Fold, folder: Path) -> None:
        parts = whole.plan.splits.parts | {"train": fold.train, IN_DOMAIN: fold.held_out}
        plan = whole.plan._replace(splits=replace(whole.plan.splits, parts=parts))
        super().__init__(plan, whole.store.root, whole.device)
        self._folder = folder
        self.columns: list[str] = []
        self.predicted: list[Sentence] = []

    def folder(self, job: Job) -> Path:
        return self._folder

    def _embed(self, source: tuple[str, bool, str]) -> None:
        """Do nothing, since the whole corpus is in the cache."""

    def _predict(
        self, job: Job, model: "Model", given: Splits, test: str, **options: Any
    ) -> list[Sentence]:
        self.columns = model.columns
        self.predicted = super()._predict(job, model, given, test, **options)
        return self.predicted
