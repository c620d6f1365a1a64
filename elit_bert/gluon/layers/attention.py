"""Dot-product self-attention over a BiLSTM's states (He and Choi, section 5.1)."""

import math

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, nn

_IMPOSSIBLE = -1e9


class AttentionWeights(HybridBlock):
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
        return F.softmax(F.broadcast_add(scores, is_padding * _IMPOSSIBLE))


class SelfAttention(HybridBlock):
    """One head with unprojected values. Its output replaces the states."""

    def __init__(self, input_size: int, size: int, dropout: float) -> None:
        super().__init__()
        self.weights = AttentionWeights(input_size, size)
        self.dropout = nn.Dropout(dropout)

    def hybrid_forward(self, F: Backend, states: Tensor, lengths: Tensor) -> Tensor:
        # states: [length, batch, size], lengths: [batch] -> [length, batch, size]
        weights = self.dropout(self.weights(states, lengths))
        return F.swapaxes(F.batch_dot(weights, F.swapaxes(states, 0, 1)), 0, 1)
