"""Results that are made up to have a known answer."""

import zlib

import numpy as np

from elit_bert.config import Config
from elit_bert.reproduce.results import METRICS, ON_SOFTMAX, Data, Result, Scored

LENGTHS = np.tile([10, 40], 1000)


def counts(accuracy, seed):
    return np.stack([np.random.default_rng(seed).binomial(LENGTHS, accuracy), LENGTHS], axis=1)


def result(job, found, still_rising=False, config=None, **data):
    """`found` are the counts of every metric on every test set."""
    metrics = [*METRICS[job.recipe.task], "uas", "uas_conllx"]
    metrics += [metric + ON_SOFTMAX for metric in metrics if job.recipe.task == "transition"]
    tests = {
        test: Scored(
            sentences=len(LENGTHS),
            file_sentences=len(LENGTHS),
            digest=f"{job.recipe.dataset.key}-{test}",
            scores=dict.fromkeys(metrics, 100 * found[:, 0].sum() / LENGTHS.sum()),
            trivial=dict.fromkeys(metrics, 50),
            lengths=" ".join(map(str, LENGTHS.tolist())),
            counts=dict.fromkeys(metrics, " ".join(map(str, found.ravel().tolist()))),
            labels={},
        )
        for test, _ in job.recipe.dataset.files
        if test not in ("train", "dev")
    }
    usual = {"is_sample": False, "train": 1, "file_train": 1, "dev": 1, "note": ""}
    settings = {"inputs.bert": "none", "transition.morph": False, "training.seed": job.seed}
    return Result(
        fingerprint="",
        task=job.recipe.task,
        data=Data(title=job.recipe.dataset.title, tags="", coverage=None, **usual | data),
        config=Config().updated(settings | (config or {})),
        hardware="made up",
        steps=1,
        seconds=1,
        dev_score=1,
        still_rising=still_rising,
        tests=tests,
    )


def fill(study, tables, accuracy, **options):
    """`accuracy` maps a job to its share of right words, or to None if it has not run."""
    for job in (job for table in tables for job in table.jobs()):
        if (share := accuracy(job)) is not None:
            study.store(job, result(job, counts(share, zlib.crc32(job.name.encode())), **options))
