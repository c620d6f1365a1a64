"""The small blocks and helpers from which the networks are built.

Helpers for tensors and weights come first, then the papers' layers, then those beyond the papers.
All initial weights follow `mx.random.seed`.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, mx, nn
from elit_bert.tasks.base import IMPOSSIBLE, Head


class Part(NamedTuple):
    """A part of a network that prediction runs on its own, and that becomes one ONNX graph."""

    call: Callable[..., Any]  # of tensors or symbols, in the order of `inputs`
    inputs: dict[str, np.ndarray]  # examples, which show each one's type, rank and feature sizes


def blank_states(size: int) -> np.ndarray:
    """Return example states for a `Part`'s inputs."""
    return np.zeros((3, 2, size), np.float32)  # [length, batch, size]


def join(F: Backend, parts: Sequence[Tensor]) -> Tensor:
    """Concatenate the features of each word."""
    # each [length, batch, size] -> [length, batch, sum of sizes]
    if len(parts) == 1:
        return parts[0]
    # On a CPU, MXNet concatenates two axes several times as fast as three.
    flat = F.concat(*(F.reshape(part, (-3, 0)) for part in parts), dim=1)
    return F.reshape_like(flat, parts[-1], lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=2)


def weight_of(F: Backend, parameter: Any, beside: Tensor) -> Tensor:
    """Return a child block's parameter as a symbol, or as an array on the device of `beside`."""
    return parameter.var() if F is mx.sym else parameter.data(beside.context)


class ComputedInitializer(mx.init.Initializer):
    """Computes initial weights on first use. Parameters that share an instance start out equal."""

    def __init__(self, make: Callable[[], np.ndarray]) -> None:
        super().__init__()
        self._make = make
        self._value: np.ndarray | None = None

    def _init_weight(self, name: str, array: Tensor) -> None:
        if self._value is None:
            self._value = self._make().astype(np.float32)
        array[:] = self._value


def orthonormal(rows: int, columns: int) -> np.ndarray:
    """Return a random matrix whose rows or columns, whichever are fewer, are orthonormal."""
    normal = mx.nd.random.normal(shape=(max(rows, columns), min(rows, columns))).asnumpy()
    basis = np.linalg.qr(normal)[0]
    return basis if rows >= columns else basis.T


def name_axes(parameter: Any, *axes: Sequence[str]) -> None:
    """Name each index of the parameter's first axes, so that `carry_over` can match them."""
    parameter.axis_names = axes


def name_rows(block: HybridBlock, names: Sequence[str]) -> None:
    """Name the rows of all the block's parameters, as `name_axes` does."""
    for parameter in block.collect_params().values():
        name_axes(parameter, names)


def carry_over(source: Any, target: Any) -> None:
    """Copy a parameter's values to a model with other labels or words, matching them by name.

    Raises ValueError if an unnamed axis differs.
    """
    old, new = source.data().asnumpy(), target.data().asnumpy()
    old_axes, new_axes = (getattr(each, "axis_names", ()) for each in (source, target))
    if old.shape[len(old_axes) :] != new.shape[len(new_axes) :]:
        raise ValueError(f"its shape would be {new.shape}, not {old.shape}")
    old_places, new_places = [], []
    for old_names, new_names in zip(old_axes, new_axes, strict=True):
        place = {name: index for index, name in enumerate(old_names)}
        new_places.append([index for index, name in enumerate(new_names) if name in place])
        old_places.append([place[name] for name in new_names if name in place])
    new[np.ix_(*new_places)] = old[np.ix_(*old_places)]
    target.set_data(new)


def shared_dropout(rate: float) -> HybridBlock:
    """Build variational dropout, in which all words of a sentence lose the same features."""
    return nn.Dropout(rate, axes=(0,))


class MLP(HybridBlock):
    """One leaky ReLU layer, then dropout."""

    def __init__(
        self, input_size: int, size: int, dropout: float, initializer: mx.init.Initializer
    ) -> None:
        super().__init__()
        self.dense = nn.Dense(
            size, flatten=False, in_units=input_size, weight_initializer=initializer
        )
        self.dropout = shared_dropout(dropout)

    def hybrid_forward(self, F: Backend, states: Tensor) -> Tensor:
        # states: [length, batch, input size] -> [length, batch, size]
        # A GPU's fusion pass crashes unless `act_type` is spelled out.
        return self.dropout(F.LeakyReLU(self.dense(states), act_type="leaky", slope=0.1))


class SoftmaxLoss(HybridBlock):
    """A linear output layer and its cross-entropy, for one label a word."""

    def __init__(self, input_size: int, head: Head) -> None:
        super().__init__()
        self._name, self._input_size = head.name, input_size
        self.scorer = nn.Dense(len(head.labels), flatten=False, in_units=input_size)
        name_rows(self.scorer, head.labels)

    def hybrid_forward(
        self, F: Backend, states: Tensor, lengths: Tensor, targets: list[Tensor]
    ) -> Tensor:
        # states: [length, batch, size]; gold, weights: [length, batch] -> [1]
        gold, weights = targets
        return -F.sum(F.pick(F.log_softmax(self.scorer(states)), gold) * weights)

    def parts(self) -> dict[str, Part]:
        return {self._name: Part(self.scorer, {"states": blank_states(self._input_size)})}


class SelfAttention(HybridBlock):
    """Dot-product self-attention over the BiLSTM's states (He and Choi, section 5.1).

    It has one attention head and unprojected values. Its output replaces the states.
    """

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.weights = _AttentionWeights(input_size, size)
        self.dropout = nn.Dropout(dropout)

    def hybrid_forward(self, F: Backend, states: Tensor, lengths: Tensor) -> Tensor:
        # states: [length, batch, size], lengths: [batch] -> [length, batch, size]
        weights = self.dropout(self.weights(states, lengths))
        return F.swapaxes(F.batch_dot(weights, F.swapaxes(states, 0, 1)), 0, 1)


class _AttentionWeights(HybridBlock):
    """How much each word attends to each word of its own sentence."""

    def __init__(self, input_size: int, size: int) -> None:
        super().__init__()
        self._scale = 1 / math.sqrt(size)
        self.query = nn.Dense(size, flatten=False, in_units=input_size)
        self.key = nn.Dense(size, flatten=False, in_units=input_size)

    def hybrid_forward(self, F: Backend, states: Tensor, lengths: Tensor) -> Tensor:
        # states: [length, batch, input size], lengths: [batch] -> [batch, query, key]
        states = F.swapaxes(states, 0, 1)
        scores = F.batch_dot(self.query(states), self.key(states), transpose_b=True) * self._scale
        keys = F.reshape(F.contrib.arange_like(F.stop_gradient(states), axis=1), (1, 1, -1))
        is_padding = F.broadcast_greater_equal(keys, F.reshape(lengths, (-1, 1, 1)))
        return F.softmax(F.broadcast_add(scores, is_padding * IMPOSSIBLE))


class LayerMix(HybridBlock):
    """A learned, weighted mean of BERT's layers (Peters et al., 2018)."""

    _SPEED = 10  # Adam moves a weight by about its rate a step, too little for so few weights.

    def __init__(self, layers: int) -> None:
        super().__init__()
        self.scores = self.params.get("scores", shape=(1, layers), init="zeros")

    def hybrid_forward(self, F: Backend, layers: Tensor, scores: Tensor) -> Tensor:
        # layers: [layers, length, batch, size] -> [length, batch, size]
        return F.squeeze(F.dot(F.softmax(self._SPEED * scores), layers), axis=0)


class Standardizer(HybridBlock):
    """Give each feature mean 0 and deviation 1, as measured once on the training data.

    A few of a transformer's features are huge and nearly constant. Left so, they turn dropout
    into noise that drowns the rest.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        fixed = {"shape": (1, 1, size), "differentiable": False}
        self.mean = self.params.get("mean", init="zeros", **fixed)
        self.scale = self.params.get("scale", init="ones", **fixed)

    def hybrid_forward(self, F: Backend, vectors: Tensor, mean: Tensor, scale: Tensor) -> Tensor:
        # vectors: [length, batch, size] -> the same
        return F.broadcast_mul(F.broadcast_sub(vectors, mean), scale)


class GivenEmbedding(HybridBlock):
    """The sum of the embeddings of a word's given tags and features. It is zero without any."""

    def __init__(self, entries: Sequence[str], size: int) -> None:
        super().__init__()
        self.size = size
        self.table = self.params.get("table", shape=(len(entries), size), init=mx.init.Normal(0.3))
        name_axes(self.table, entries)

    def hybrid_forward(self, F: Backend, marks: Tensor, table: Tensor) -> Tensor:
        # marks: [length, batch, entries], each 0 or 1 -> [length, batch, size]
        weights = F.transpose(table, (1, 0))
        return F.FullyConnected(marks, weights, num_hidden=self.size, no_bias=True, flatten=False)


class DistanceScorer(HybridBlock):
    """Score an arc by its direction and length, as its dependent and its head each prefer them.

    A BiLSTM learns to count words only from more sentences than a tiny treebank has.
    """

    # An offset is described by ramps, each of which rises from 0 to 1 over so many words.
    _RAMPS = (1, 2, 4, 8, 16, 48)

    def __init__(self, input_size: int) -> None:
        super().__init__()
        slopes = np.array([[[side / words for side in (1, -1) for words in self._RAMPS]]])
        initializer = ComputedInitializer(lambda: slopes)
        self.slopes = self.params.get(
            "slopes", shape=slopes.shape, init=initializer, differentiable=False
        )
        self.of_dependent, self.of_head = (
            nn.Dense(slopes.size, flatten=False, in_units=input_size, weight_initializer="zeros")
            for _ in range(2)
        )

    def hybrid_forward(
        self, F: Backend, dependents: Tensor, heads: Tensor, slopes: Tensor
    ) -> Tensor:
        # dependents, heads: [length, batch, input size] -> [batch, dependent, head]
        places = F.contrib.arange_like(F.stop_gradient(heads), axis=0)
        offsets = F.broadcast_sub(F.expand_dims(places, 0), F.expand_dims(places, 1))
        rises = F.broadcast_mul(F.expand_dims(offsets, 2), slopes)
        ramps = F.stop_gradient(F.relu(rises) - F.relu(rises - 1))  # [word, other word, ramps]
        # each [word, batch, other word]
        of_dependent = F.batch_dot(self.of_dependent(dependents), ramps, transpose_b=True)
        of_head = F.batch_dot(self.of_head(heads), ramps, transpose_b=True)
        return F.transpose(of_dependent, (1, 0, 2)) + F.transpose(of_head, (1, 2, 0))


class ChildSummary(HybridBlock):
    """Append to each word's state the sum of its children's features.

    A label often names a child: the `in` of `obl:in` is the dependent's preposition.
    """

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        initializer = ComputedInitializer(partial(orthonormal, size, input_size))
        self.features = MLP(input_size, size, dropout, initializer)

    def hybrid_forward(self, F: Backend, states: Tensor, edges: Tensor) -> Tensor:
        # states: [length, batch, input size], edges: [batch, dependent, head], each 0 or 1
        # -> [length, batch, input size + size]
        features = F.transpose(self.features(states), (1, 0, 2))
        sums = F.batch_dot(F.stop_gradient(edges), features, transpose_a=True)
        return join(F, [states, F.transpose(sums, (1, 0, 2))])


class SubtypeLabelScorer(HybridBlock):
    """Score a label such as `obl:in` as its relation, `obl`, plus its subtype, `in`.

    Enhanced UD has hundreds of labels made of a few dozen relations and many prepositions.
    Rare labels learn from those that share a part, and only relations need the biaffine.
    """

    def __init__(
        self,
        input_size: int,
        labels: Sequence[str],
        relation_scorer: Callable[[list[str]], HybridBlock],
    ) -> None:
        super().__init__()
        their_relations, _, their_subtypes = zip(*(x.partition(":") for x in labels), strict=True)
        relations, subtypes = sorted(set(their_relations)), sorted(set(their_subtypes))
        self.relation = relation_scorer(relations)
        self.subtype = nn.Dense(len(subtypes), in_units=2 * input_size, weight_initializer="zeros")
        # [labels, parts], true where the label has the part
        parts = np.hstack(
            [
                np.array(theirs)[:, None] == np.array(kinds)
                for theirs, kinds in ((their_relations, relations), (their_subtypes, subtypes))
            ]
        )
        self.compose = nn.Dense(
            len(labels),
            in_units=parts.shape[1],
            weight_initializer=ComputedInitializer(lambda: parts),
        )
        self.compose.weight.grad_req = "null"
        name_rows(self.subtype, subtypes)
        name_axes(self.compose.bias, labels)
        name_axes(self.compose.weight, labels, relations + [f":{name}" for name in subtypes])

    def hybrid_forward(
        self, F: Backend, states: Tensor, dependents: Tensor, heads: Tensor
    ) -> Tensor:
        # states: [length, batch, input size]; dependents, heads: [pairs] -> [pairs, labels]
        pairs = F.take(
            F.reshape(states, (-3, 0)), F.stack(dependents, heads, axis=1)
        )  # [pairs, 2, size]
        return self.compose(
            F.concat(self.relation(states, dependents, heads), self.subtype(pairs), dim=1)
        )
