"""GluonNLP's BERT with Hugging Face weights, cut off after the last layer that is needed.

Every transformer family has these layers; they differ only in their embeddings. Two faster blocks
replace parts of GluonNLP's: an attention with joined projections, and an 8-bit dense layer.
"""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np

from elit_bert.embeddings.bert.checkpoint import (
    Checkpoint,
    loading_weights,
    read_embeddings,
    read_layer,
)
from elit_bert.embeddings.bert.runner import (
    BIAS_STEP,
    LARGEST,
    Packing,
    measure_ranges,
    quantize_dense,
)
from elit_bert.gluon.backend import (
    Backend,
    Context,
    HybridBlock,
    Tensor,
    get_weights,
    mx,
    nn,
    set_weights,
    to_tensor,
)

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # GluonNLP is frozen; its deprecation notices are not ours.
    from gluonnlp.model.bert import BERTEncoder, BERTEncoderCell, BERTModel

_ROLES = ("query", "key", "value")

_SCALE = 127.5  # MXNet multiplies the range -1 to 1 by this.


class BertNetwork(HybridBlock):
    """The frozen transformer. Its outputs are the means of the layers in each of `layer_sets`."""

    def __init__(
        self, config: Mapping[str, Any], positions: int, layer_sets: Sequence[tuple[int, ...]]
    ) -> None:
        super().__init__()
        self._layer_sets, self._heads = layer_sets, config["num_attention_heads"]
        size, narrow = config["hidden_size"], config["embedding_size"]
        epsilon = config.get("layer_norm_eps", 1e-12)
        encoder = BERTEncoder(
            num_layers=0,  # They are added below, since they may be wider than the embeddings.
            units=narrow,
            max_length=positions,
            num_heads=1,
            layer_norm_eps=epsilon,
            output_all_encodings=True,
        )
        if narrow != size:
            encoder.layer_norm = _ProjectingNorm(narrow, size, epsilon)
        encoder.transformer_cells.add(*(_layer(config) for _ in range(max(map(max, layer_sets)))))
        self.bert = BERTModel(
            encoder,
            vocab_size=config["vocab_size"],
            token_type_vocab_size=config["type_vocab_size"],
            units=size,
            embed_size=narrow,
            use_pooler=False,
            use_decoder=False,
            use_classifier=False,
        )
        self.collect_params().setattr("grad_req", "null")

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, layer_sets: Sequence[tuple[int, ...]], context: Context
    ) -> "BertNetwork":
        """Build the network with a checkpoint's weights."""
        network = cls(checkpoint.config, checkpoint.positions, layer_sets)
        with loading_weights(checkpoint):
            weights = read_embeddings(checkpoint)
            for layer in range(max(map(max, layer_sets))):
                for name, value in read_layer(checkpoint, layer).items():
                    weights[f"encoder.transformer_cells.{layer}.{name}"] = value
            set_weights(network.bert, weights, context)
        del weights  # Joining needs the room.
        network.join_projections(context)
        return network

    def join_projections(self, context: Context) -> None:
        """Replace each layer's attention by the faster one, once the weights are set."""
        _join_projections(self.bert.encoder.transformer_cells, self._heads, context)

    def hybrid_forward(self, F: Backend, subwords: Tensor, lengths: Tensor) -> list[Tensor]:
        # subwords: [batch, length], lengths: [batch] -> each [batch, length, size]
        return self.means(F, self.bert(subwords, F.zeros_like(subwords), lengths))

    def means(self, F: Backend, outputs: Sequence[Tensor]) -> list[Tensor]:
        """Return the mean of each set of layers, given the outputs of all layers."""
        return [
            F.add_n(*(outputs[layer - 1] for layer in layers)) / len(layers)
            for layers in self._layer_sets
        ]


class _ProjectingNorm(nn.LayerNorm):
    """ELECTRA widens its embeddings after it has normalized them."""

    def __init__(self, narrow: int, size: int, epsilon: float) -> None:
        super().__init__(in_channels=narrow, epsilon=epsilon)
        self.project = nn.Dense(size, in_units=narrow, flatten=False)

    def hybrid_forward(self, F: Backend, data: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return self.project(super().hybrid_forward(F, data, gamma, beta))


def _layer(config: Mapping[str, Any], dropout: float = 0.0) -> HybridBlock:
    return BERTEncoderCell(
        units=config["hidden_size"],
        hidden_size=config["intermediate_size"],
        num_heads=config["num_attention_heads"],
        dropout=dropout,
        layer_norm_eps=config.get("layer_norm_eps", 1e-12),
    )


def load_layer(checkpoint: Checkpoint, layer: int, dropout: float, context: Context) -> HybridBlock:
    """Load one layer for fine-tuning. `layer` counts from 0."""
    cell = _layer(checkpoint.config, dropout)
    with loading_weights(checkpoint):
        set_weights(cell, read_layer(checkpoint, layer), context)
    _join_projections([cell], checkpoint.config["num_attention_heads"], context)
    return cell


class _JoinedAttention(HybridBlock):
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
        # projected: [subwords, 1, 3 * size] -> [subwords, 1, size], and the weights
        projected = F.take(F.reshape(projected, (-3, 0)), packing.padded)
        scores = F.contrib.interleaved_matmul_selfatt_qk(projected, heads=self._heads)
        # Unlike the softmax that takes lengths, the plain one is vectorized.
        weights = F.softmax(F.broadcast_add(scores, F.repeat(packing.mask, self._heads, axis=0)))
        read = F.contrib.interleaved_matmul_selfatt_valatt(projected, weights, heads=self._heads)
        return F.take(F.reshape(read, (-3, 0)), packing.unpadded), weights


def _join_projections(cells: Iterable[HybridBlock], heads: int, context: Context) -> None:
    for cell in cells:
        _replace(cell, "attention_cell", _JoinedAttention(cell.attention_cell, heads, context))


def weights_apart(cell: HybridBlock, heads: int) -> dict[str, np.ndarray]:
    """Return a layer's weights with query, key and value apart, as a checkpoint has them."""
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


class Int8Dense(HybridBlock):
    """A dense layer that multiplies 8-bit integers, for prediction on a CPU.

    `samples` are typical inputs, [count, inputs], from which it takes each feature's range.
    """

    def __init__(
        self,
        weight: np.ndarray,
        bias: np.ndarray,
        samples: np.ndarray,
        after_gelu: bool,
        context: Context,
    ) -> None:
        super().__init__()
        self._outputs, self._context = len(weight), context
        step, integers, bias, unit = quantize_dense(
            weight, bias, measure_ranges(samples), after_gelu, _largest_safe_weight()
        )
        self._hold("gain", (1 / (step * _SCALE)).astype(np.float32)[None, None])
        self._hold("weight", integers)
        self._hold("bias", bias)
        self._hold("unit", unit.astype(np.float32)[None, None])

    def _hold(self, name: str, value: np.ndarray) -> None:
        parameter = self.params.get(name, shape=value.shape, dtype=value.dtype, grad_req="null")
        parameter._load_init(to_tensor(value, self._context), self._context)
        setattr(self, name, parameter)

    def hybrid_forward(
        self, F: Backend, inputs: Tensor, gain: Tensor, weight: Tensor, bias: Tensor, unit: Tensor
    ) -> Tensor:
        # inputs: [length, batch, inputs] -> [length, batch, outputs]
        sums = _multiply(F, F.broadcast_mul(inputs, gain), weight, bias, self._outputs)
        return F.broadcast_mul(sums, unit)


def _multiply(F: Backend, levels: Tensor, weight: Tensor, bias: Tensor, outputs: int) -> Tensor:
    """Turn `levels`, from -1 to 1, into 8-bit integers, multiply exactly, and add the bias."""
    integers, low, high = F.contrib.quantize_v2(
        levels, min_calib_range=-1, max_calib_range=1, out_type="int8"
    )
    ranges = {"min_data": low, "max_data": high, "min_weight": low, "max_weight": high}
    ranges |= {"min_bias": low * (BIAS_STEP / _SCALE), "max_bias": high * (BIAS_STEP / _SCALE)}
    sums = F.contrib.quantized_fully_connected(
        data=integers, weight=weight, bias=bias, **ranges, num_hidden=outputs, flatten=False
    )[0]
    return F.cast(sums, "float32")


@cache
def _largest_safe_weight() -> int:
    """Return the largest weight that cannot overflow. Without VNNI, sums of two have 16 bits."""
    size = 64
    levels = mx.nd.ones((size, 1, size))
    weight, bias = mx.nd.full((size, size), LARGEST, dtype="int8"), mx.nd.zeros(size, dtype="int8")
    sums = _multiply(mx.nd, levels, weight, bias, size).asnumpy()
    return LARGEST if np.all(sums == size * LARGEST**2) else LARGEST // 2


def _dense_layers(cells: HybridBlock) -> Iterator[tuple[HybridBlock, str]]:
    for cell in cells:
        yield from ((cell.attention_cell, "project"), (cell, "proj"))
        yield from ((cell.ffn, "ffn_1"), (cell.ffn, "ffn_2"))


def _replace(parent: HybridBlock, name: str, block: HybridBlock) -> None:
    delattr(parent, name)  # Gluon lets no attribute change its type.
    setattr(parent, name, block)
