"""Layers in ONNX's operators. What they do to weights alone is done once, when a graph opens."""

import math
from itertools import accumulate, pairwise

from elit_bert.ort.builder import Builder, Value


def dense(make: Builder, inputs: Value, weight: Value, bias: Value | None = None) -> Value:
    # inputs: [..., input size], weight: [size, input size]
    product = make("MatMul", inputs, make("Transpose", weight))
    return make("Add", product, bias) if bias else product


def gelu(make: Builder, inputs: Value) -> Value:
    gate = make("Add", make("Erf", make("Div", inputs, math.sqrt(2))), 1.0)
    return make("Mul", make("Mul", inputs, gate), 0.5)


def lstm(make: Builder, inputs: Value, packed: Value, input_size: int, size: int) -> Value:
    """One layer and direction, from a zero state, with the weights as MXNet packs them."""
    # inputs: [length, batch, input size] -> [length, batch, size]
    borders = accumulate((4 * size * width for width in (input_size, size, 1, 1)), initial=0)
    parts = []
    for start, stop in pairwise(borders):
        gates = make("Reshape", make("Slice", packed, [start], [stop]), [4, -1])
        parts.append(make("Gather", gates, [0, 3, 1, 2]))  # ONNX has the output gate second.
    matrices = [make("Reshape", part, [1, 4 * size, -1]) for part in parts[:2]]
    biases = make("Reshape", make("Concat", *parts[2:], axis=0), [1, -1])
    return make("Squeeze", make("LSTM", inputs, *matrices, biases, hidden_size=size), [1])
