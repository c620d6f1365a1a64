"""Deep biaffine scorers of arcs and labels (Dozat and Manning, 2017)."""

from functools import partial

from elit_bert.backend import Backend, HybridBlock, Tensor, nn
from elit_bert.layers.common import MLP
from elit_bert.layers.initializers import Computed, orthonormal


def _twin_mlps(input_size: int, size: int, dropout: float) -> list[MLP]:
    initializer = Computed(partial(orthonormal, size, input_size))
    return [MLP(input_size, size, dropout, initializer) for _ in range(2)]


class ArcScorer(HybridBlock):
    """Score every word as the head of every word."""

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.dependent, self.head = _twin_mlps(input_size, size, dropout)
        # The bias scores a word as a head, whatever the dependent.
        self.bilinear = nn.Dense(size, flatten=False, in_units=size, weight_initializer="zeros")

    def hybrid_forward(self, F: Backend, states: Tensor) -> Tensor:
        # states: [length, batch, input size] -> [batch, dependent, head]
        queries = F.transpose(self.bilinear(self.dependent(states)), (1, 0, 2))
        return F.batch_dot(queries, F.transpose(self.head(states), (1, 0, 2)), transpose_b=True)


class LabelScorer(HybridBlock):
    """Score each label for the given (dependent, head) pairs only."""

    def __init__(self, input_size: int, size: int, labels: int, dropout: float) -> None:
        super().__init__()
        self.dependent, self.head = _twin_mlps(input_size, size, dropout)
        self.bilinear = nn.Dense(
            labels, use_bias=False, in_units=size**2, weight_initializer="zeros"
        )
        self.linear = nn.Dense(labels, in_units=2 * size, weight_initializer="zeros")

    def hybrid_forward(
        self, F: Backend, states: Tensor, dependents: Tensor, heads: Tensor
    ) -> Tensor:
        # states: [length, batch, input size]
        # dependents, heads: [pairs], each position * batch + sentence -> [pairs, labels]
        dependent = F.take(F.reshape(self.dependent(states), (-3, 0)), dependents)  # [pairs, size]
        head = F.take(F.reshape(self.head(states), (-3, 0)), heads)
        products = F.batch_dot(F.expand_dims(dependent, 2), F.expand_dims(head, 1))
        return self.bilinear(products) + self.linear(F.concat(dependent, head, dim=1))
