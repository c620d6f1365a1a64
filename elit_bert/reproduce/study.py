"""A profile, its seeds, and the results that it has stored so far."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from elit_bert.data.finder import CorpusFinder
from elit_bert.reproduce.datasets import Dataset
from elit_bert.reproduce.profiles import Profile
from elit_bert.reproduce.store import Store


class Study(Store):
    def __init__(self, profile: Profile, root: Path, chosen_seeds: Sequence[int] = ()) -> None:
        super().__init__(root, profile.name)
        chosen = tuple(dict.fromkeys(chosen_seeds))
        self.profile = profile
        self.seeds = chosen or profile.seeds
        self.deviation_seeds = chosen or profile.deviation_seeds
        self.single_seeds = chosen or profile.seeds[:1]
        self.has_subset = profile.subset is not None
        self._is_at_hand = cache(self._look_for)

    def choose(self, own: Dataset, stand_in: Dataset) -> Dataset:
        """A paper's own corpus, if the profile wants it and there is any sign of it."""
        return own if self.profile.is_exact and self._is_at_hand(own) else stand_in

    def _look_for(self, dataset: Dataset) -> bool:
        finder = CorpusFinder(may_download=False)
        has_results = any(self.folder.glob(f"*-{dataset.key}-*.json"))
        return has_results or any(finder.find(file) for _, file in dataset.files)
