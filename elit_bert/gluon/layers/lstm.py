"""A BiLSTM that ignores padding and can drop recurrent state.

On a CPU, Gluon's own LSTM silently ignores both sequence lengths and dropout. So each layer
and direction here is a separate forward LSTM, and the backward one reads reversed sentences.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from elit_bert.gluon.backend import Backend, HybridBlock, Tensor, mx, nn
from elit_bert.gluon.layers.common import join, shared_dropout, weight_of
from elit_bert.gluon.layers.initializers import Computed, orthonormal
from elit_bert.gluon.layers.masked_lstm import masked_recurrence

_COMPILED_FROM_SIZE = 256  # Smaller layers would not repay the seconds that compiling takes.


class LSTM(HybridBlock):
    """One layer in one direction, as MXNet's fused operator, which on a GPU is cuDNN's."""

    def __init__(self, input_size: int, size: int, init: str) -> None:
        super().__init__()
        self._input_size, self._size = input_size, size
        # One array in the fused operator's layout, which saves assembling it at every call:
        # input weights, state weights, two biases; gates in the order input, forget, cell, output.
        self.packed = self.params.get(
            "packed",
            shape=(4 * size * (input_size + size + 2),),
            init=Computed(partial(_initial_weights, input_size, size, init)),
        )

    def hybrid_forward(self, F: Backend, inputs: Tensor, packed: Tensor) -> Tensor:
        # inputs: [length, batch, input size] -> [length, batch, size]
        corner = F.slice(inputs, begin=(0, None, 0), end=(1, None, 1))
        zeros = F.broadcast_axis(F.zeros_like(F.stop_gradient(corner)), axis=2, size=self._size)
        return F.RNN(inputs, packed, zeros, zeros, mode="lstm", state_size=self._size, num_layers=1)

    def unpack(self, F: Backend, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """For a loop of our own: the inputs' share of the gates, and the state's weights."""
        # inputs: [length, batch, input size] -> [length, batch, 4 * size], [4 * size, size]
        gates, packed = 4 * self._size, weight_of(F, self.packed, inputs)
        input_end = gates * self._input_size
        state_end = input_end + gates * self._size
        input_weights = F.reshape(F.slice(packed, begin=0, end=input_end), (gates, -1))
        state_weights = F.reshape(F.slice(packed, begin=input_end, end=state_end), (gates, -1))
        bias = F.sum(F.reshape(F.slice_axis(packed, 0, state_end, None), (2, -1)), axis=0)
        shares = F.FullyConnected(inputs, input_weights, bias, num_hidden=gates, flatten=False)
        return shares, state_weights


def _initial_weights(input_size: int, size: int, init: str) -> np.ndarray:
    biases = np.zeros((2, 4, size))
    if init == "uniform":  # MXNet's default
        weights = mx.nd.random.uniform(-0.07, 0.07, 4 * size * (input_size + size)).asnumpy()
        return np.concatenate([weights, biases.ravel()])
    matrix = np.tile(orthonormal(size, input_size + size), (4, 1))  # the same for every gate
    biases[0, 1] = -1  # the forget gate
    parts = (matrix[:, :input_size], matrix[:, input_size:], biases)
    return np.concatenate([part.ravel() for part in parts])


class LateInput(NamedTuple):
    """Vectors that skip the first `layer` layers and join the input of the next."""

    layer: int
    size: int


class BiLSTM(HybridBlock):
    """Stacked bidirectional layers, with variational dropout between them."""

    def __init__(
        self,
        input_size: int,
        size: int,
        layers: int,
        dropout: float = 0.0,
        recurrent_dropout: float = 0.0,
        init: str = "uniform",
        residual: bool = False,
        late: LateInput | None = None,
    ) -> None:
        super().__init__()
        self.compiles = size >= _COMPILED_FROM_SIZE  # whether a CPU runs `cpu/lstm.py` instead
        self._late_layer = late.layer if late else None
        self._residual = residual  # Each layer adds its input, which must be as wide as its output.
        self._size, self._recurrent_dropout = size, recurrent_dropout
        self.forwards, self.backwards = nn.HybridSequential(), nn.HybridSequential()
        for layer in range(layers):
            width = 2 * size if layer else input_size
            width += late.size if late and late.layer == layer else 0
            for direction in (self.forwards, self.backwards):
                direction.add(LSTM(width, size, init))
        self.dropout = shared_dropout(dropout)

    def draw_state_masks(self, F: Backend, lengths: Tensor) -> list[Tensor] | None:
        """Masks for recurrent dropout, two a layer. Without them the faster fused LSTMs run."""
        if not self._recurrent_dropout:
            return None
        ones = self._whole_state(F, lengths)
        return [F.Dropout(ones, p=self._recurrent_dropout) for _ in range(2 * len(self.forwards))]

    def _whole_state(self, F: Backend, lengths: Tensor) -> Tensor:
        # -> [batch, size]
        return F.broadcast_axis(F.expand_dims(F.ones_like(lengths), 1), axis=1, size=self._size)

    def hybrid_forward(
        self,
        F: Backend,
        inputs: Tensor,
        lengths: Tensor,
        state_masks: list[Tensor] | None = None,
        late: Tensor = None,
    ) -> Tensor:
        # inputs: [length, batch, input size], lengths: [batch] -> [length, batch, 2 * size]
        if self.compiles and self.forwards[0].packed.list_ctx()[0].device_type == "cpu":
            run, no_mask = partial(_compiled_layer, F, lengths), self._whole_state(F, lengths)
        else:
            run, no_mask = partial(_gluon_layer, F, _reversed_positions(F, inputs, lengths)), None
        masks = state_masks or [no_mask] * 2 * len(self.forwards)
        states = inputs
        for layer, directions in enumerate(zip(self.forwards, self.backwards, strict=True)):
            states = self.dropout(states) if layer else states
            read = join(F, [states, self.dropout(late)]) if layer == self._late_layer else states
            both = run(read, directions, masks[2 * layer : 2 * layer + 2])
            states = both + states if self._residual else both
        return states


def _gluon_layer(
    F: Backend, positions: Tensor, inputs: Tensor, directions: Sequence[LSTM], masks: list[Tensor]
) -> Tensor:
    (forward, backward), reverse = directions, partial(_gather, F, positions)
    if masks[0] is None:
        return join(F, [forward(inputs), reverse(backward(reverse(inputs)))])
    shares, weights = zip(
        forward.unpack(F, inputs), backward.unpack(F, reverse(inputs)), strict=True
    )
    both = masked_recurrence(F, F.stack(*shares), F.stack(*weights), F.stack(*masks))
    states = F.split(both, num_outputs=2, axis=0, squeeze_axis=True)
    return join(F, [states[0], reverse(states[1])])


def _compiled_layer(
    F: Backend, lengths: Tensor, inputs: Tensor, directions: Sequence[LSTM], masks: list[Tensor]
) -> Tensor:
    from elit_bert.gluon.cpu.lstm import bilstm_layer  # slow to import

    weights = [weight_of(F, direction.packed, inputs) for direction in directions]
    return bilstm_layer(F, inputs, lengths, weights, masks)


def _reversed_positions(F: Backend, inputs: Tensor, lengths: Tensor) -> Tensor:
    """Indices that reverse each sentence and leave its padding at the end.

    Gathering by them is several times as fast as `SequenceReverse` on a CPU.
    """
    # inputs: [length, batch, size] -> [length, batch], each position * batch + sentence
    steps, rows = (F.contrib.arange_like(F.stop_gradient(inputs), axis=axis) for axis in (0, 1))
    steps = F.expand_dims(steps, 1)
    mirrored = F.broadcast_sub(F.expand_dims(lengths, 0) - 1, steps)  # negative in the padding
    positions = F.relu(mirrored) + F.broadcast_mul(mirrored < 0, steps)
    flat = F.broadcast_add(F.broadcast_mul(positions, F.max(rows) + 1), F.expand_dims(rows, 0))
    return F.stop_gradient(flat)


def _gather(F: Backend, positions: Tensor, states: Tensor) -> Tensor:
    return F.take(F.reshape(states, (-3, 0)), positions)
