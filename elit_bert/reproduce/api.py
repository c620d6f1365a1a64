"""The commands `reproduce` and `compare`, each as one function."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from elit_bert import runtime
from elit_bert.corpus.sources import PathLike
from elit_bert.errors import InputError
from elit_bert.shards import Shard


def reproduce(
    profile: str = "quick",
    *,
    only: Sequence[str] | None = None,
    seeds: Sequence[int] = (),
    results: PathLike = "results",
    action: Literal["run", "dry-run", "download", "report"] = "run",
    shard: str | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
    device: str = "auto",
    threads: int | None = None,
    show: Callable[[str], object] = print,
) -> None:
    """Run a profile's experiments and write their report, or do the part that `action` names.

    `show` is given each table, or the plan, as text.
    """
    runtime.set_threads(threads)
    from elit_bert.cluster import open_cluster
    from elit_bert.reproduce.profiles import PROFILES
    from elit_bert.reproduce.running.driver import Driver
    from elit_bert.reproduce.study import Study

    if profile not in PROFILES:
        raise InputError(f"unknown profile {profile!r}; choose from {', '.join(PROFILES)}")
    study = Study(PROFILES[profile], Path(results), seeds)
    driver = Driver(study, only, device, show, None if shard is None else Shard.parse(shard))
    if action == "run":
        with open_cluster(scheduler, workers, threads) as cluster:
            driver.run(cluster, workers)
    elif action == "dry-run":
        driver.dry_run(workers)
    elif action == "download":
        driver.download()
    elif action == "report":
        driver.report()
    else:
        raise InputError(f"action is run, dry-run, download or report, not {action!r}")
