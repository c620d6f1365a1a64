"""Which examples an epoch has, when a teacher has labelled far more than the gold data holds."""

import math
from collections.abc import Sequence

import numpy as np

from elit_bert.config import TrainingConfig


class Rotation:
    """Each epoch has all the gold examples, and the next few of the last `model_labelled`."""

    def __init__(self, lengths: Sequence[int], model_labelled: int, config: TrainingConfig) -> None:
        self._gold = gold = len(lengths) - model_labelled
        self._others = gold + np.random.default_rng([config.seed, 3]).permutation(model_labelled)
        share = config.teacher_ratio * sum(lengths[:gold]) / max(1, sum(lengths[gold:]))
        self._count = min(model_labelled, math.ceil(share * model_labelled))

    def epoch(self, number: int) -> list[int]:
        places = number * self._count + np.arange(self._count)
        return [*range(self._gold), *self._others.take(places, mode="wrap").tolist()]
