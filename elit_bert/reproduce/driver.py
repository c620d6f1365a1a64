"""Run a profile's experiments from start to report, or do one part of that."""

import logging
from collections.abc import Callable, Sequence

from elit_bert.cluster import Cluster
from elit_bert.data.finder import CorpusFinder
from elit_bert.embeddings.checkpoint import is_on_disk
from elit_bert.embeddings.pretrained import local_copy
from elit_bert.errors import InputError, UnavailableError
from elit_bert.reproduce.catalog import select_experiments
from elit_bert.reproduce.corpus_store import CorpusStore
from elit_bert.reproduce.datasets import Dataset
from elit_bert.reproduce.document import to_text
from elit_bert.reproduce.exhibits import store_exhibit
from elit_bert.reproduce.remote import run_on_workers
from elit_bert.reproduce.report import claim_blocks, write_report
from elit_bert.reproduce.runner import Runner, pretrained_names
from elit_bert.reproduce.schedule import ordered_jobs
from elit_bert.reproduce.sections import NO_EVIDENCE
from elit_bert.reproduce.study import Study
from elit_bert.reproduce.timing import estimate
from elit_bert.shards import Shard

log = logging.getLogger(__name__)


class Driver:
    def __init__(
        self,
        study: Study,
        only: Sequence[str] | None,
        device: str,
        show: Callable[[str], object],
        shard: Shard | None = None,
    ) -> None:
        self._study, self._profile, self._device, self._show = study, study.profile, device, show
        self._experiments = select_experiments(study.profile, only)
        self._jobs = ordered_jobs(study, self._experiments)
        self._shard = shard

    def run(self, cluster: Cluster | None = None) -> None:
        """Run what is not finished, showing each experiment and renewing the report as it ends."""
        if cluster is None or cluster.is_local:
            self._check_device()
        runner = self._load(may_download=True)
        corpora = runner.corpora
        for reason, has_sample in {r: corpora.whole(d) for d, r in corpora.missing.items()}.items():
            action = "Using the sample instead. " + NO_EVIDENCE
            log.warning("%s. %s", reason, action if has_sample else "Its runs are skipped.")
        own = self._shard.dealt(self._jobs) if self._shard else self._jobs
        if cluster:
            run_on_workers(cluster, runner, own, self._device)
        if self._shard:
            for job in own:
                runner.run(job)
            log.info("when every shard has ended, run this without --shard for the report")
        else:
            self._run_and_report(runner)
        # Few hold every licensed corpus, and the sample is a trial profile's fallback.
        lacking = [d for d in corpora.missing if not (self._profile.is_exact or corpora.whole(d))]
        _raise_if_lacking(runner, "some rows were not run", lacking)

    def _run_and_report(self, runner: Runner) -> None:
        places = {job: place for place, job in enumerate(self._jobs)}
        ends = {e: 1 + max(map(places.__getitem__, e.jobs(self._study))) for e in self._experiments}
        tried = 0
        for experiment in sorted(ends, key=ends.__getitem__):
            for job in self._jobs[tried : ends[experiment]]:
                runner.run(job)
            tried, jobs = ends[experiment], experiment.jobs(self._study)
            if experiment.exhibit:
                store_exhibit(runner, experiment.key, jobs, experiment.exhibit)
            self._show(to_text(experiment.blocks(self._study)))
            written = write_report(self._study, self._experiments)
        self._show(to_text(claim_blocks(self._study)))
        log.info("wrote %s and %s", *written)

    def dry_run(self) -> None:
        runner = self._load(may_download=False)
        corpora = runner.corpora
        lines = [f"The {self._profile.name} profile runs {self._profile.summary}."]
        for experiment in self._experiments:
            lines.append(experiment.title)
            for job in experiment.jobs(self._study):
                training = runner.config(job).training
                length = (
                    f"{training.steps} steps" if training.steps else f"{training.epochs} epochs"
                )
                state = "no data" if corpora.splits(job.recipe) is None else "to run"
                lines.append(f"  {'done' if runner.is_done(job) else state:<9}{job.name}, {length}")
        waiting = [job for job in self._jobs if not runner.is_done(job)]
        configs = [runner.config(job) for job in waiting]
        files = dict.fromkeys(name for config in configs for name in pretrained_names(config))
        encoders = dict.fromkeys(c.inputs.bert for c in configs if c.inputs.bert != "none")
        absent = [n for n in files if not local_copy(n)] + [
            n for n in encoders if not is_on_disk(n)
        ]
        missing = [
            *dict.fromkeys(corpora.missing.values()),
            *(f"{n} is not downloaded" for n in absent),
        ]
        if missing:
            lines.append("Missing (a run, or --download-only, fetches all that needs no licence):")
            lines += [f"  {reason}" for reason in missing]
        planned = [(j.recipe, runner.config(j), corpora.splits(j.recipe)) for j in waiting]
        lines.append(estimate(self._profile, planned))
        self._show("\n".join(lines))

    def download(self) -> None:
        runner = self._load(may_download=True)
        for job in self._jobs:
            runner.fetch(job)
        missing = runner.corpora.missing
        for dataset in (dataset for dataset in missing if dataset.is_licensed):
            log.warning("%s", missing[dataset])
        lacking = [dataset for dataset in missing if not dataset.is_licensed]
        _raise_if_lacking(runner, "not everything was downloaded", lacking)
        log.info("everything that can be downloaded is on this machine")

    def report(self) -> None:
        if not any(self._study.folder.glob("*.json")):
            log.warning("%s holds no results", self._study.folder)
        for experiment in self._experiments:
            self._show(to_text(experiment.blocks(self._study)))
        self._show(to_text(claim_blocks(self._study)))
        log.info("wrote %s and %s", *write_report(self._study, self._experiments))

    def _load(self, may_download: bool) -> Runner:
        corpora = CorpusStore(self._study, CorpusFinder(may_download=may_download))
        for job in self._jobs:
            corpora.whole(job.recipe.dataset)
        return Runner(self._study, corpora, self._jobs, self._device)

    def _check_device(self) -> None:
        if not self._profile.is_exact or self._device != "auto":
            return
        from elit_bert.backend import choose_context

        if choose_context(self._device).device_type == "cpu":
            raise InputError(
                f"there is no usable GPU, and on a CPU each run of --profile {self._profile.name} "
                "takes days. Use --profile cpu, or insist with --device cpu"
            )


def _raise_if_lacking(runner: Runner, summary: str, datasets: Sequence[Dataset]) -> None:
    if reasons := [*runner.unavailable.values(), *(runner.corpora.missing[d] for d in datasets)]:
        raise UnavailableError(f"{summary}: {'; '.join(dict.fromkeys(reasons))}")
