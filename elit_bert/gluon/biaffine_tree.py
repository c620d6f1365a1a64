"""He and Choi's tree parser (section 3.4): the deep biaffine parser of Dozat and Manning (2017).

A word's input joins its lemma's vector, its BERT vector and its tag's embedding. BiLSTMs read the
sentence. Four MLPs then give each word a vector as a dependent and as a head, for arcs and for
labels, and two biaffine products score the pairs.
The BiLSTMs are in `network.py`, and `tasks/tree.py` finds the best spanning tree.
"""

from collections.abc import Sequence
from functools import partial

import numpy as np

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, nn
from elit_bert.gluon.layers import (
    MLP,
    ChildSummary,
    ComputedInitializer,
    DistanceScorer,
    Part,
    SubtypeLabelScorer,
    blank_states,
    name_rows,
    orthonormal,
    weight_of,
)
from elit_bert.tasks.tree import BiaffineHead


class ArcScorer(HybridBlock):
    """Score every word as the head of every word."""

    def __init__(self, input_size: int, size: int, dropout: float, distances: bool = False) -> None:
        super().__init__()
        self.dependent, self.head = _twin_mlps(input_size, size, dropout)
        self.distances = DistanceScorer(size) if distances else None
        # The bias scores a word as a head, whatever the dependent.
        self.bilinear = nn.Dense(size, flatten=False, in_units=size, weight_initializer="zeros")

    def hybrid_forward(self, F: Backend, states: Tensor) -> Tensor:
        # states: [length, batch, input size] -> [batch, dependent, head]
        # score(d, h) = (U dependent(d) + u) . head(h), where `bilinear` holds U and u
        dependents, heads = self.dependent(states), self.head(states)
        queries = F.transpose(self.bilinear(dependents), (1, 0, 2))
        scores = F.batch_dot(queries, F.transpose(heads, (1, 0, 2)), transpose_b=True)
        return scores if self.distances is None else scores + self.distances(dependents, heads)


class LabelScorer(HybridBlock):
    """Score each label for the given (dependent, head) pairs only.

    Without `outer`, each label's matrix is diagonal, which is far cheaper.
    """

    def __init__(
        self, input_size: int, size: int, labels: Sequence[str], dropout: float, outer: bool = True
    ) -> None:
        super().__init__()
        self._size, self._labels = size, len(labels)
        self._outer, products = outer, size**2 if outer else size
        self.dependent, self.head = _twin_mlps(input_size, size, dropout)
        self.bilinear = nn.Dense(
            len(labels), use_bias=False, in_units=products, weight_initializer="zeros"
        )
        self.linear = nn.Dense(len(labels), in_units=2 * size, weight_initializer="zeros")
        name_rows(self.bilinear, labels)
        name_rows(self.linear, labels)

    def hybrid_forward(
        self, F: Backend, states: Tensor, dependents: Tensor, heads: Tensor
    ) -> Tensor:
        # states: [length, batch, input size]
        # dependents, heads: [pairs], each position * batch + sentence -> [pairs, labels]
        dependent = F.take(F.reshape(self.dependent(states), (-3, 0)), dependents)  # [pairs, size]
        head = F.take(F.reshape(self.head(states), (-3, 0)), heads)
        # score(label) = dependent . U[label] head + W[label] [dependent; head] + b[label]
        # Both orders of the bilinear product give the same scores. The one with the smaller
        # array in between takes less memory, and far less time.
        if not self._outer:
            scores = self.bilinear(dependent * head)
        elif self._labels > self._size:
            # [pairs, size, size]
            products = F.batch_dot(F.expand_dims(dependent, 2), F.expand_dims(head, 1))
            scores = self.bilinear(F.reshape(products, (0, -1)))
        else:
            matrices = F.reshape(weight_of(F, self.bilinear.weight, states), (-1, self._size))
            rows = self._labels * self._size
            applied = F.FullyConnected(head, matrices, num_hidden=rows, no_bias=True)
            applied = F.reshape(applied, (0, -1, self._size))  # [pairs, labels, size]
            scores = F.reshape(F.batch_dot(applied, F.expand_dims(dependent, 2)), (0, -1))
        return scores + self.linear(F.concat(dependent, head, dim=1))


def _twin_mlps(input_size: int, size: int, dropout: float) -> list[MLP]:
    """Build the MLPs for a word as a dependent and as a head. They start with equal weights."""
    initializer = ComputedInitializer(partial(orthonormal, size, input_size))
    return [MLP(input_size, size, dropout, initializer) for _ in range(2)]


class BiaffineLoss(HybridBlock):
    """The scorers of arcs and labels, and the labels' loss. The graph parser has them too."""

    def __init__(self, input_size: int, head: BiaffineHead) -> None:
        super().__init__()
        config, self._name, self._input_size = head.config, head.name, input_size
        self.arcs = ArcScorer(input_size, config.arc_size, config.dropout, config.distances)
        self.children = None
        if config.child_size:
            self.children = ChildSummary(input_size, config.child_size, config.dropout)
        self._label_input_size = width = input_size + config.child_size

        def label_scorer(labels: Sequence[str]) -> HybridBlock:
            outer = config.label_product == "outer"
            return LabelScorer(width, config.label_size, labels, config.dropout, outer)

        if config.split_subtypes:
            self.labeller = SubtypeLabelScorer(width, head.labels, label_scorer)
        else:
            self.labeller = label_scorer(head.labels)

    def label_loss(self, F: Backend, states: Tensor, targets: list[Tensor]) -> Tensor:
        """Return the cross-entropy of the gold arcs' labels."""
        dependents, heads, labels, weights = targets[:4]  # each [pairs]
        if self.children is not None:
            states = self.children(states, targets[4])
        log_probabilities = F.log_softmax(self.labeller(states, dependents, heads))
        return -F.sum(F.pick(log_probabilities, labels) * weights)

    def parts(self) -> dict[str, Part]:
        """Return the scorers, which prediction runs one after the other."""
        states, pairs = blank_states(self._input_size), np.zeros(1, np.int32)
        parts = {f"{self._name}-arcs": Part(self.arcs, {"states": states})}
        if self.children is not None:
            length, batch, _ = states.shape
            inputs = {"states": states, "edges": np.zeros((batch, length, length), np.float32)}
            parts[f"{self._name}-children"] = Part(self.children, inputs)
        inputs = {
            "states": blank_states(self._label_input_size),
            "dependents": pairs,
            "heads": pairs,
        }
        return parts | {f"{self._name}-labels": Part(self.labeller, inputs)}


class TreeLoss(BiaffineLoss):
    """The cross-entropy of each word's head among all words, plus the labels' loss."""

    def hybrid_forward(
        self, F: Backend, states: Tensor, lengths: Tensor, targets: list[Tensor]
    ) -> Tensor:
        # states: [length, batch, size]; padding, heads, weights: [batch, length] -> [1]
        padding, heads, weights, *label_targets = targets
        scores = self.arcs(states)  # [batch, dependent, head]
        scores = F.broadcast_add(scores, F.expand_dims(padding, 1))
        arc_loss = -F.sum(F.pick(F.log_softmax(scores), heads) * weights)
        return arc_loss + self.label_loss(F, states, label_targets)
