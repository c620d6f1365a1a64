"""A run that is still to come, with the amount of text that it will read."""

from collections.abc import Iterable
from typing import NamedTuple

from elit_bert.config import Config
from elit_bert.reproduce.datasets import Splits
from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.recipes import Recipe
from elit_bert.reproduce.running.profile_runner import ProfileRunner
from elit_bert.reproduce.store import Job

_USUAL_LENGTH = 20  # words in a sentence


class Planned(NamedTuple):
    recipe: Recipe
    config: Config
    splits: Splits | None  # None while the corpus is not at hand
    train_words: int
    words: int  # in all splits


def plan_runs(runner: ProfileRunner, jobs: Iterable[Job]) -> list[Planned]:
    """Those of the jobs that are not finished."""
    planned = []
    for job in (job for job in jobs if not runner.is_done(job)):
        if splits := runner.splits(job):
            counts = {name: sum(map(len, part)) for name, part in splits.parts.items()}
            train_words, words = counts["train"], sum(counts.values())
        if splits is None or splits.is_sample:
            train_words, words = _expected_words(runner.study.profile, job.recipe)
        planned.append(Planned(job.recipe, runner.config(job), splits, train_words, words))
    return planned


def _expected_words(profile: Profile, recipe: Recipe) -> tuple[int, int]:
    """In training and in all, by the corpus's published size."""
    train, rest = recipe.dataset.words
    sizes = profile.sizes_of(recipe.dataset)
    if recipe.on_subset and profile.subset:
        sizes = profile.subset
    if sizes.train:
        train = min(train, _USUAL_LENGTH * sizes.train)
    if sizes.train_words:
        train = min(train, sizes.train_words)
    return train, train + (train // 2 if sizes.test else rest)
