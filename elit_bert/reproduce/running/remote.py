"""Runs on Dask workers, which share the results folder, the corpora and the caches."""

import gc
import logging
import os
from collections.abc import Callable, Sequence

from elit_bert.parallel.cluster import Cluster
from elit_bert.reproduce.running.runner import Runner
from elit_bert.reproduce.store import Job
from elit_bert.runtimes import worker_device
from elit_bert.storage.cache import cache_folder, data_folder

log = logging.getLogger(__name__)


def run_on_workers(cluster: Cluster, runner: Runner, jobs: Sequence[Job], device: str) -> None:
    """All downloading is done here, since workers may have no network."""
    waiting = [
        job
        for job in jobs
        if runner.splits(job) and not runner.is_done(job) and not runner.fetch(job)
    ]
    folders = {"ELIT_BERT_CACHE": cache_folder(), "ELIT_BERT_DATA": data_folder()}
    variables = {name: str(path.resolve()) if path else "" for name, path in folders.items()}
    done = cluster.map(
        f"{__name__}:run_job", waiting, runner.for_workers(), variables, device, at_once=True
    )
    for job, _ in zip(waiting, done, strict=True):
        log.info("== %s has ended", job.name)
        runner.store.forget(job)


def run_job(
    make_runner: Callable[[str], Runner], variables: dict[str, str], device: str, job: Job
) -> None:
    os.environ.update(variables)
    make_runner(worker_device(device)).run(job)
    gc.collect()  # The run's networks would otherwise count against the worker's memory limit.
