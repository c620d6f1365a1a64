"""A folder of stored results, one for each run."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

from elit_bert.reproduce.recipes import Recipe
from elit_bert.reproduce.results import Result, read_stored
from elit_bert.storage.locks import locked


class Job(NamedTuple):
    recipe: Recipe
    seed: int

    @property
    def name(self) -> str:
        return self.recipe.run_name(self.seed)


def mixes_releases(results: Iterable[Result]) -> bool:
    """Outdated and current runs were trained differently, so no mean or gain may span both."""
    return len({result.is_outdated for result in results}) > 1


class Store:
    """Results lie in `root/name`, and models in `root/runs`."""

    def __init__(self, root: Path, name: str) -> None:
        self.root, self.folder = root, root / name
        self.skipped: dict[str, str] = {}  # the reason, by job name
        self._loaded: dict[str, Result] = {}

    def path(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def result(self, job: Job) -> Result | None:
        if job.name not in self._loaded and (found := read_stored(self.path(job.name), Result)):
            self._loaded[job.name] = found
        return self._loaded.get(job.name)

    def results(self, recipe: Recipe, seeds: Sequence[int]) -> dict[int, Result]:
        """Those of the seeds that have finished. Outdated ones count only until one is renewed."""
        found = {seed: result for seed in seeds if (result := self.result(Job(recipe, seed)))}
        return {seed: result for seed, result in found.items() if not result.is_outdated} or found

    def finished(self, jobs: Iterable[Job]) -> dict[Job, Result]:
        """The jobs whose results count, by the rule of `results`, with the outdated ones last."""
        seeds: dict[Recipe, list[int]] = {}
        for job in jobs:
            seeds.setdefault(job.recipe, []).append(job.seed)
        found = [
            (Job(recipe, seed), result)
            for recipe, its_seeds in seeds.items()
            for seed, result in self.results(recipe, its_seeds).items()
        ]
        return dict(sorted(found, key=lambda pair: pair[1].is_outdated))

    def store(self, job: Job, result: Result) -> None:
        result.write(self.path(job.name))
        self._loaded[job.name] = result

    def forget(self, job: Job) -> None:
        """Another process has stored a newer result."""
        self._loaded.pop(job.name, None)

    def lock(self, shared: str) -> AbstractContextManager[object]:
        """A lock on work that several runs need, so that shards and workers do it only once."""
        (folder := self.root / "runs").mkdir(parents=True, exist_ok=True)
        return locked(folder / f".{shared}.lock")
