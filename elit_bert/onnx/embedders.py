"""BERT and Flair as ONNX graphs, which are built from their weights without MXNet.

BERT reads sentences that are packed end to end. On a CPU each layer is a graph: opening one copies
its weights twice, so a layer at a time takes far less memory. On a GPU all layers are one graph,
because each open graph keeps its own working memory on the card.
"""

from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from elit_bert.embeddings.batching import length_batches
from elit_bert.embeddings.bert.checkpoint import (
    POSITIONS,
    TYPES,
    WORDS,
    Checkpoint,
    read_embeddings,
    read_layer,
)
from elit_bert.embeddings.bert.runner import (
    BIAS_STEP,
    LARGEST,
    LayerSets,
    measure_ranges,
    pack,
    quantize_dense,
    unpack,
)
from elit_bert.embeddings.flair import CharModel
from elit_bert.errors import InputError
from elit_bert.onnx.builder import FLOAT, INT64, RUNTIME_ONLY, Builder, Value, dense, gelu, lstm
from elit_bert.onnx.session import Hardware, Session
from elit_bert.storage.arrays import check_shapes, load_arrays, save_arrays
from elit_bert.storage.files import cache_folder, digest
from elit_bert.version import __version__

_ZERO = np.uint8(128)  # The quickest integer product takes unsigned inputs.
_ROLES = ("query", "key", "value")
_DENSE_LAYERS = ("project", "proj", "ffn.ffn_1", "ffn.ffn_2")


class _Layers(NamedTuple):
    session: Session
    numbers: list[int]  # of the layers whose states are its outputs, counted from 1


class OnnxBert:
    """ONNX Runtime's `BertRunner`. With `samples`, batches of subword ids, a CPU uses int8.

    Raises ValueError if a weight is missing or misshapen.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        layer_sets: LayerSets,
        hardware: Hardware,
        samples: list[list[np.ndarray]] | None = None,
    ) -> None:
        self._layer_sets, self._embeddings = layer_sets, read_embeddings(checkpoint)
        # Threads that share an operator wait for each other, so two batches run side by side.
        self._lanes = 2 if hardware.gpu is None and hardware.threads % 2 == 0 else 1
        hardware = hardware._replace(threads=hardware.threads // self._lanes)
        check_shapes(self._embeddings, _embedding_shapes(checkpoint))
        self._norm = _Graph(checkpoint).embedding_norm(self._embeddings).open(hardware)
        if hardware.gpu is None:
            depth = max(map(max, layer_sets))
            ranges = self._input_ranges(checkpoint, depth, hardware, samples) if samples else {}
            self._sessions = _open_each_layer(checkpoint, depth, hardware, ranges)
        else:
            self._sessions = [_open_all_layers(checkpoint, layer_sets, hardware)]

    def outputs(self, rows: list[np.ndarray], budget: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each row's index with its vectors. `budget` is the most subwords in a batch."""
        batches = length_batches([len(row) for row in rows], max(1, budget // self._lanes))
        chosen = [[rows[index] for index in batch] for batch in batches]
        with ThreadPoolExecutor(self._lanes) as lanes:
            run = lanes.map if len(batches) > 1 else map
            for batch, states in zip(batches, run(self._read, chosen), strict=True):
                yield from zip(batch, states, strict=True)

    def _read(self, rows: list[np.ndarray]) -> list[np.ndarray]:
        arrays = self._embed(rows)
        means = np.zeros((len(self._layer_sets), *arrays["states"].shape), np.float32)
        for session, numbers in self._sessions:
            outputs = dict(zip(numbers, session.run(**arrays), strict=True))
            arrays["states"] = outputs[numbers[-1]]
            for mean, layers in zip(means, self._layer_sets, strict=True):
                for number in numbers:
                    if number in layers:
                        mean += outputs[number]
        means /= np.array(list(map(len, self._layer_sets)), np.float32)[:, None, None]
        return unpack(rows, means)

    def _embed(self, rows: list[np.ndarray]) -> dict[str, np.ndarray]:
        """Return the first layer's inputs for these rows of subword ids."""
        embedded, packing = pack(rows, *(self._embeddings[n] for n in (WORDS, TYPES, POSITIONS)))
        return {"states": self._norm.run(states=embedded)[0], **packing._asdict()}

    def _input_ranges(
        self,
        checkpoint: Checkpoint,
        depth: int,
        hardware: Hardware,
        samples: list[list[np.ndarray]],
    ) -> dict[str, np.ndarray]:
        """Return the ranges of the dense layers' inputs on `samples`, by names such as `0.proj`.

        They are remembered in the cache, since measuring them takes longer than parsing a page.
        """
        subwords = [row.tolist() for rows in samples for row in rows]
        key = digest([__version__, checkpoint.digest, checkpoint.tuned.digest, depth, subwords])
        memo = cache_folder("int8", f"{key}.safetensors")
        with suppress(OSError, InputError):
            return load_arrays(memo)[0]
        ranges, trials = {}, list(map(self._embed, samples))
        for layer in range(depth):
            weights = _join_projections(read_layer(checkpoint, layer))
            probe = _Graph(checkpoint).add_layer(weights, shows_inputs=True).open(hardware)
            outputs = [probe.run(**trial) for trial in trials]
            for trial, (states, *_) in zip(trials, outputs, strict=True):
                trial["states"] = states
            _, *seen = map(np.concatenate, zip(*outputs, strict=True))
            for name, inputs in zip(_DENSE_LAYERS, seen, strict=True):
                ranges[f"{layer}.{name}"] = measure_ranges(inputs)
        with suppress(OSError):  # A read-only cache only costs time.
            save_arrays(memo, ranges)
        return ranges


def _open_each_layer(
    checkpoint: Checkpoint, depth: int, hardware: Hardware, ranges: Mapping[str, np.ndarray]
) -> list[_Layers]:
    """Open a graph for each layer. With the `ranges` of their inputs, they use int8."""
    opened = []
    for layer in range(depth):
        weights = _join_projections(read_layer(checkpoint, layer))
        its_ranges = {name: ranges[f"{layer}.{name}"] for name in _DENSE_LAYERS} if ranges else None
        session = _Graph(checkpoint).add_layer(weights, its_ranges).open(hardware)
        opened.append(_Layers(session, [layer + 1]))
    return opened


def _open_all_layers(checkpoint: Checkpoint, layer_sets: LayerSets, hardware: Hardware) -> _Layers:
    """Open one graph, whose outputs are the states of the layers in `layer_sets`."""
    graph, wanted = _Graph(checkpoint), sorted({n for layers in layer_sets for n in layers})
    for layer in range(wanted[-1]):
        weights = _join_projections(read_layer(checkpoint, layer))
        graph.add_layer(weights, is_output=layer + 1 in wanted)
    return _Layers(graph.open(hardware), wanted)


def _embedding_shapes(checkpoint: Checkpoint) -> dict[str, tuple[int, ...]]:
    config = checkpoint.config
    rows = {
        WORDS: config["vocab_size"],
        TYPES: config["type_vocab_size"],
        POSITIONS: checkpoint.positions,
    }
    return {name: (count, checkpoint.embedding_size) for name, count in rows.items()}


def _join_projections(weights: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    for kind in ("weight", "bias"):
        parts = [weights.pop(f"attention_cell.proj_{role}.{kind}") for role in _ROLES]
        weights[f"project.{kind}"] = np.concatenate(parts)
    return weights


class _Graph:
    """Builds a graph from the input `states`, [subwords, size], a layer at a time."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self._checkpoint = checkpoint
        self._weights: Mapping[str, np.ndarray] = {}  # of the layer being added, as are the ranges
        self._ranges: Mapping[str, np.ndarray] | None = None
        self.make, self._used = Builder(), dict[str, np.ndarray]()
        self.states = self.make.input("states", np.float32, 2)

    def open(self, hardware: Hardware) -> Session:
        return Session(self.make.graph(), self._used, hardware)

    def embedding_norm(self, weights: Mapping[str, np.ndarray]) -> "_Graph":
        self._weights = weights
        narrow, size = self._checkpoint.embedding_size, self._checkpoint.size
        states = self._normalize(self.states, "encoder.layer_norm", narrow)
        if narrow != size:
            states = self._dense(states, "encoder.layer_norm.project", narrow, size)
        self.make.output(states, 2)
        return self

    def add_layer(
        self,
        weights: Mapping[str, np.ndarray],
        ranges: Mapping[str, np.ndarray] | None = None,
        *,
        is_output: bool = True,
        shows_inputs: bool = False,
    ) -> "_Graph":
        """Add a transformer layer.

        With the `ranges` of each dense layer's inputs, those multiply 8-bit integers. With
        `shows_inputs`, each dense layer's inputs are further outputs.
        """
        self._weights, self._ranges = weights, ranges
        make, size, states = self.make, self._checkpoint.size, self.states
        inner_size = self._checkpoint.config["intermediate_size"]
        read = self._attend(self._dense(states, "project", size, 3 * size))
        middle = make("Add", self._dense(read, "proj", size, size), states)
        middle = self._normalize(middle, "layer_norm", size)
        hidden = gelu(make, self._dense(middle, "ffn.ffn_1", size, inner_size))
        result = make("Add", self._dense(hidden, "ffn.ffn_2", inner_size, size), middle)
        self.states = self._normalize(result, "ffn.layer_norm", size)
        if is_output:
            make.output(self.states, 2)
        if shows_inputs:
            for inputs in (states, read, middle, hidden):
                make.output(inputs, 2)
        return self

    @cached_property
    def _packing(self) -> tuple[Value, Value, Value]:
        """Add the inputs that say where each sentence lies, which all layers share."""
        make = self.make
        padded, unpadded = make.input("padded", np.int32, 2), make.input("unpadded", np.int32, 2)
        return padded, unpadded, make.input("mask", np.float32, 3)

    def _normalize(self, inputs: Value, name: str, size: int) -> Value:
        scale, shift = (self._checked(f"{name}.{kind}", size) for kind in ("gamma", "beta"))
        weights = self._hold(scale), self._hold(shift)
        return self.make("LayerNormalization", inputs, *weights, epsilon=self._checkpoint.epsilon)

    def _attend(self, projected: Value) -> Value:
        # projected: [subwords, 3 * size] -> [subwords, size]
        make, size = self.make, self._checkpoint.size
        heads = self._checkpoint.config["num_attention_heads"]
        padded, unpadded, mask = self._packing
        mask = make("Unsqueeze", mask, [1])  # [batch, 1, 1, length]
        # The rows of [subwords * 3 * heads, head size] that each role reads: [batch, heads, length]
        firsts = make("Mul", make("Cast", make("Transpose", padded), to=INT64), 3 * heads)
        rows = make("Reshape", projected, [-1, size // heads])
        query, key, value = (
            make("Gather", rows, make("Add", make("Unsqueeze", firsts, [1]), offsets))
            for offsets in np.arange(3 * heads).reshape(3, heads, 1)
        )
        scores = make("MatMul", query, make("Transpose", key, perm=[0, 1, 3, 2]))
        scores = make("Add", make("Mul", scores, (size / heads) ** -0.5), mask)
        read = make("MatMul", make("Softmax", scores), value)  # [batch, heads, length, head size]
        read = make("Reshape", make("Transpose", read, perm=[2, 0, 1, 3]), [-1, size])
        return make("Gather", read, make("Reshape", unpadded, [-1]))

    def _dense(self, inputs: Value, name: str, input_size: int, size: int) -> Value:
        make = self.make
        weight = self._checked(f"{name}.weight", size, input_size)
        bias = self._checked(f"{name}.bias", size)
        if self._ranges is None:
            return make("Gemm", inputs, self._hold(weight), self._hold(bias), transB=1)
        step, integers, bias, unit = quantize_dense(
            weight, bias, self._ranges[name], name == "ffn.ffn_2", _largest_safe_weight()
        )
        levels = make("Mul", inputs, self._hold((1 / step).astype(np.float32)))
        levels = make("QuantizeLinear", levels, 1.0, _ZERO)
        # The product, its scale for each output and the bias, in one pass over the result.
        return make(
            "MatMulIntegerToFloat",
            *(levels, self._hold(integers.T)),
            *(1.0, self._hold(unit.astype(np.float32))),
            *(_ZERO, np.int8(0)),
            self._hold((unit * BIAS_STEP * bias).astype(np.float32)),
            domain=RUNTIME_ONLY,
        )

    def _checked(self, name: str, *shape: int) -> np.ndarray:
        check_shapes(self._weights, {name: shape})
        return self._weights[name]

    def _hold(self, array: np.ndarray) -> Value:
        name = f"weight{len(self._used)}"
        self._used[name] = array
        return self.make.weight(name, array.shape, array.dtype)


@cache
def _largest_safe_weight() -> int:
    """Return the largest weight that cannot overflow. Without VNNI, sums of two have 16 bits."""
    make, size = Builder(), 64
    levels, weight = make.input("levels", np.uint8, 2), make.weight("weight", (size, size), np.int8)
    make.output(make("Cast", make("MatMulInteger", levels, weight, _ZERO), to=FLOAT), 2)
    weights = {"weight": np.full((size, size), LARGEST, np.int8)}
    session = Session(make.graph(), weights, Hardware(None, 1))
    (sums,) = session.run(levels=np.full((size, size), _ZERO + LARGEST, np.uint8))
    return LARGEST if np.all(sums == size * LARGEST**2) else LARGEST // 2


def open_char_reader(model: CharModel, hardware: Hardware) -> Session:
    """Open the twin of `gluon/flair.py`'s reader. Raises ValueError if a weight is wrong."""
    make, sizes, weights = Builder(), model.sizes, model.weights()

    def weight(name: str, *shape: int) -> Value:
        check_shapes(weights, {name: shape})
        return make.weight(name, shape)

    table, width = weight("embedding.weight", sizes.characters, sizes.embedding), sizes.embedding
    states = make("Gather", table, make.input("characters", np.int32, 2))  # [length, batch, size]
    for layer in range(sizes.layers):
        packed = weight(f"lstms.{layer}.packed", 4 * sizes.hidden * (width + sizes.hidden + 2))
        states, width = lstm(make, states, packed, width, sizes.hidden), sizes.hidden
    if sizes.projection:
        matrix = weight("projection.weight", sizes.projection, width)
        states = dense(make, states, matrix, weight("projection.bias", sizes.projection))
    make.output(states, 3)
    singles = {name: np.asarray(array, np.float32) for name, array in weights.items()}
    return Session(make.graph(), singles, hardware)
