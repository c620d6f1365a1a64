"""What the tree and the graph head share: arcs, and their labels."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from elit_bert.config import HeadConfig
from elit_bert.corpus.sentence import BLANK, Sentence
from elit_bert.heads.base import Head, mean_weights, softmax


class Arc(NamedTuple):
    row: int  # the sentence's place in the batch
    dependent: int
    head: int  # Position 0 is the root.


class ArcLabels(NamedTuple):
    """The labels seen on arcs from the root and from words. Each stays where it was seen."""

    from_root: list[str]
    from_words: list[str]

    @classmethod
    def collect(cls, arcs: Iterable[tuple[int, str]]) -> "ArcLabels":
        seen = {(head == 0, label) for head, label in arcs if label != BLANK}
        kinds = [
            sorted(label for rooted, label in seen if rooted == kind) for kind in (True, False)
        ]
        return cls(kinds[0] or ["root"], kinds[1] or ["dep"])


class LabelledArc(NamedTuple):
    arc: Arc
    label: str
    probability: float  # of the label


class BiaffineHead(Head):
    """Decoding has two steps, since labels are scored only for the arcs that were chosen."""

    def __init__(self, labels: ArcLabels, config: HeadConfig) -> None:
        self.config = config
        self.labels = sorted({*labels.from_root, *labels.from_words})
        self._ids = {label: index for index, label in enumerate(self.labels)}
        self._allowed = np.array([np.isin(self.labels, kind) for kind in labels])  # [2, labels]
        self._label_kinds = labels

    def label_targets(
        self, gold: Sequence[tuple[Arc, str]], batch: int, length: int
    ) -> list[np.ndarray]:
        known = [(arc, self._ids[label]) for arc, label in gold if label in self._ids]
        weights = mean_weights(np.ones(len(known)) if known else np.zeros(1))
        arcs, ids = zip(*known or [(Arc(0, 0, 0), 0)], strict=True)  # MXNet has no empty arrays.
        targets = [*flat_positions(arcs, batch), np.array(ids, np.int32), weights]
        if self.config.child_size:
            targets.append(edge_matrix([arc for arc, _ in gold], batch, length))
        return targets

    @abstractmethod
    def choose_arcs(self, scores: np.ndarray, sentences: Sequence[Sentence]) -> list[Arc]:
        """The best arcs that fit the given ones."""
        # scores: [batch, dependent, head]

    def choose_labels(self, scores: np.ndarray, arcs: Sequence[Arc]) -> list[LabelledArc]:
        # scores: [arcs, labels]
        allowed = self._allowed[[int(arc.head > 0) for arc in arcs]]
        chances = softmax(np.where(allowed, scores, -np.inf))
        labels = [self.labels[index] for index in chances.argmax(axis=1).tolist()]
        return list(map(LabelledArc, arcs, labels, chances.max(axis=1).tolist()))

    @abstractmethod
    def write(
        self, arcs: Sequence[LabelledArc], scores: np.ndarray, sentences: Sequence[Sentence]
    ) -> None:
        """Fill the empty cells. `scores` are those of `choose_arcs`."""


def flat_positions(arcs: Sequence[Arc], batch: int) -> list[np.ndarray]:
    """Of the dependents and of the heads, each position * batch + sentence."""
    rows, dependents, heads = _as_array(arcs).T
    return [dependents * batch + rows, heads * batch + rows]


def edge_matrix(arcs: Sequence[Arc], batch: int, length: int) -> np.ndarray:
    edges = np.zeros((batch, length, length), np.float32)  # [batch, dependent, head]
    edges[tuple(_as_array(arcs).T)] = 1
    return edges


def _as_array(arcs: Sequence[Arc]) -> np.ndarray:
    # -> [arcs, 3]. `np.array` is slow on named tuples.
    return np.fromiter(chain.from_iterable(arcs), np.int32).reshape(-1, 3)
