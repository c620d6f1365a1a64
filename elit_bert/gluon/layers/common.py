"""Small pieces that several blocks use."""

from collections.abc import Sequence
from typing import Any

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, mx, nn


def join(F: Backend, parts: Sequence[Tensor]) -> Tensor:
    # each [length, batch, size] -> [length, batch, sum of sizes]
    if len(parts) == 1:
        return parts[0]
    # On a CPU, MXNet concatenates two axes several times as fast as three.
    flat = F.concat(*(F.reshape(part, (-3, 0)) for part in parts), dim=1)
    return F.reshape_like(flat, parts[-1], lhs_begin=0, lhs_end=1, rhs_begin=0, rhs_end=2)


def weight_of(F: Backend, parameter: Any, beside: Tensor) -> Tensor:
    """A child block's parameter, as Gluon would pass it to that block's `hybrid_forward`."""
    return parameter.var() if F is mx.sym else parameter.data(beside.context)


def shared_dropout(rate: float) -> HybridBlock:
    """Variational dropout: all words of a sentence lose the same features."""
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
