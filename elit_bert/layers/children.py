"""Tell each word about its children, once the arcs are known."""

from functools import partial

from elit_bert.backend import Backend, HybridBlock, Tensor
from elit_bert.layers.common import MLP, join
from elit_bert.layers.initializers import Computed, orthonormal


class ChildSummary(HybridBlock):
    """Append to each word's state the sum of its children's features.

    A label often names a child: the `in` of `obl:in` is the dependent's preposition.
    """

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        initializer = Computed(partial(orthonormal, size, input_size))
        self.features = MLP(input_size, size, dropout, initializer)

    def hybrid_forward(self, F: Backend, states: Tensor, edges: Tensor) -> Tensor:
        # states: [length, batch, input size], edges: [batch, dependent, head], each 0 or 1
        # -> [length, batch, input size + size]
        features = F.transpose(self.features(states), (1, 0, 2))
        sums = F.batch_dot(F.stop_gradient(edges), features, transpose_a=True)
        return join(F, [states, F.transpose(sums, (1, 0, 2))])
