"""Faster stand-ins for parts of GluonNLP's BERT layers."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from elit_bert.gluon.backend import (
    Backend,
    Context,
    HybridBlock,
    Tensor,
    get_weights,
    nn,
    set_weights,
)
from elit_bert.gluon.cpu.int8 import Int8Dense
from elit_bert.inputs.bert.packing import Packing

_ROLES = ("query", "key", "value")


class JoinedAttention(HybridBlock):
    """GluonNLP's self-attention, but it joins its three projections once, not at every call."""

    def __init__(self, original: HybridBlock, heads: int, context: Context) -> None:
        super().__init__()
        self._heads = heads
        weights, size = get_weights(original), original.units
        self.project = nn.Dense(3 * size, flatten=False, in_units=size)
        joined = {}
        for kind in ("weight", "bias"):
            parts = [weights[f"proj_{role}.{kind}"] for role in _ROLES]
            by_head = np.stack([part.reshape(heads, -1) for part in parts], axis=1)
            joined[kind] = by_head.reshape(3 * size, *parts[0].shape[1:])
        set_weights(self.project, joined, context)

    def hybrid_forward(
        self, F: Backend, inputs: Tensor, lengths: Tensor | Packing
    ) -> tuple[Tensor, Tensor]:
        # inputs: [length, batch, size], lengths: [batch, length], a sentence's in each of its cells
        # -> [length, batch, size], and the weights [batch * heads, query, key]
        projected = self.project(inputs)
        if isinstance(lengths, list | tuple):  # Gluon hands a `Packing` on as a plain list.
            return self._attend_packed(F, projected, Packing(*lengths))
        scores = F.contrib.interleaved_matmul_selfatt_qk(projected, heads=self._heads)
        lengths = F.repeat(lengths, repeats=self._heads, axis=0)
        weights = F.softmax(scores, length=lengths, use_length=True)
        read = F.contrib.interleaved_matmul_selfatt_valatt(projected, weights, heads=self._heads)
        return read, weights

    def _attend_packed(
        self, F: Backend, projected: Tensor, packing: Packing
    ) -> tuple[Tensor, Tensor]:
        # projected: [pieces, 1, 3 * size] -> [pieces, 1, size], and the weights
        projected = F.take(F.reshape(projected, (-3, 0)), packing.padded)
        scores = F.contrib.interleaved_matmul_selfatt_qk(projected, heads=self._heads)
        # Unlike the softmax that takes lengths, the plain one is vectorized.
        weights = F.softmax(F.broadcast_add(scores, F.repeat(packing.mask, self._heads, axis=0)))
        read = F.contrib.interleaved_matmul_selfatt_valatt(projected, weights, heads=self._heads)
        return F.take(F.reshape(read, (-3, 0)), packing.unpadded), weights


def join_projections(cells: Iterable[HybridBlock], heads: int, context: Context) -> None:
    for cell in cells:
        _replace(cell, "attention_cell", JoinedAttention(cell.attention_cell, heads, context))


def weights_apart(cell: HybridBlock, heads: int) -> dict[str, np.ndarray]:
    """A layer's weights as they were named and shaped before its projections were joined."""
    weights = get_weights(cell)
    for kind in ("weight", "bias"):
        joined = weights.pop(f"attention_cell.project.{kind}")
        by_role = joined.reshape(heads, len(_ROLES), -1).swapaxes(0, 1)
        for role, part in zip(_ROLES, by_role, strict=True):
            weights[f"attention_cell.proj_{role}.{kind}"] = part.reshape(-1, *joined.shape[1:])
    return weights


def quantize(cells: HybridBlock, run_samples: Callable[[], object], context: Context) -> None:
    """Make every dense layer an 8-bit one, with the ranges that `run_samples` gives its inputs."""
    seen: dict[HybridBlock, list[np.ndarray]] = {}

    def record(dense: HybridBlock, arguments: Any) -> None:
        inputs = arguments[0].asnumpy()
        seen.setdefault(dense, []).append(inputs.reshape(-1, inputs.shape[-1]))

    for parent, name in _dense_layers(cells):
        getattr(parent, name).register_forward_pre_hook(record)
    run_samples()
    for parent, name in _dense_layers(cells):
        dense = getattr(parent, name)
        weights, samples = get_weights(dense), np.concatenate(seen.pop(dense))
        quantized = Int8Dense(weights["weight"], weights["bias"], samples, name == "ffn_2", context)
        _replace(parent, name, quantized)


def _dense_layers(cells: HybridBlock) -> Iterator[tuple[HybridBlock, str]]:
    for cell in cells:
        yield from ((cell.attention_cell, "project"), (cell, "proj"))
        yield from ((cell.ffn, "ffn_1"), (cell.ffn, "ffn_2"))


def _replace(parent: HybridBlock, name: str, block: HybridBlock) -> None:
    delattr(parent, name)  # Gluon lets no attribute change its type.
    setattr(parent, name, block)
