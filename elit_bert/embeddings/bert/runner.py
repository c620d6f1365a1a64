"""What both runtimes share to run BERT: their interface, packing, and int8 quantization.

Packing lays sentences end to end, so that BERT spends nothing on padding. Only attention looks
beyond one subword, and it pads and unpads for itself.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from elit_bert.embeddings.bert.checkpoint import Checkpoint

LayerSets = Sequence[tuple[int, ...]]  # The outputs of each set's layers are averaged.
Result = TypeVar("Result")

_MASKED = -1e9  # added to the attention score of padding

LARGEST = 127  # of a signed 8-bit integer
BIAS_STEP = 128  # A bias has 8 bits too, but is added to sums of hundreds of products.


class BertRunner(Protocol):
    """A transformer that is loaded on one runtime."""

    def outputs(self, rows: list[np.ndarray], budget: int) -> Iterator[tuple[int, np.ndarray]]:
        """Yield each row's index with its states, [layer sets, length or more, size].

        A row holds subword identifiers. A batch has about `budget` subwords.
        """


class BertRuntime(Protocol):
    """What `BertEmbedder` needs of a runtime."""

    @property
    def device_type(self) -> str:
        """Return `cpu` or `gpu`."""

    def run_on_mxnet_thread(self, work: Callable[[], Result]) -> Result:
        """Call `work`, which reads a runner's outputs, safely from any thread."""

    def bert(
        self, checkpoint: Checkpoint, layer_sets: LayerSets, samples: list[list[np.ndarray]] | None
    ) -> BertRunner:
        """Load a transformer that returns the mean of each set of layers.

        With `samples`, it is quantized to int8; they are batches of rows to measure its ranges on.
        """


class Packing(NamedTuple):
    """The arrays or tensors that pad packed sentences for attention, and pack them again."""

    padded: Any  # [length, batch], each the place of a subword
    unpadded: Any  # [subwords, 1], each position * batch + sentence
    mask: Any  # [batch, 1, length], which is added to the scores


def pack(
    rows: Sequence[np.ndarray], words: np.ndarray, types: np.ndarray, position_table: np.ndarray
) -> tuple[np.ndarray, Packing]:
    """Return the rows' embeddings from BERT's three tables, [subwords, size], and their packing."""
    lengths = [len(row) for row in rows]
    positions = np.concatenate([np.arange(length) for length in lengths])
    return words[np.concatenate(rows)] + types[0] + position_table[positions], plan_packing(lengths)


def plan_packing(lengths: Sequence[int]) -> Packing:
    """Build the packing for sentences with these numbers of subwords."""
    is_subword = np.arange(max(lengths)) < np.array(lengths)[:, None]  # [batch, length]
    sentences, positions = np.nonzero(is_subword)
    padded = np.zeros(is_subword.shape[::-1], np.int32)
    padded[positions, sentences] = np.arange(len(positions))
    unpadded = (positions * len(lengths) + sentences).astype(np.int32)
    mask = np.where(is_subword, 0, _MASKED).astype(np.float32)
    return Packing(padded, unpadded[:, None], mask[:, None])


def unpack(rows: Sequence[np.ndarray], states: np.ndarray) -> list[np.ndarray]:
    """Split packed states into one array for each row."""
    # states: [layer sets, subwords, size] -> for each row, [layer sets, length, size]
    return np.split(states, np.cumsum([len(row) for row in rows])[:-1], axis=1)


class Quantized(NamedTuple):
    """A dense layer in 8-bit integers.

    It gives `(round(inputs / step) @ weight.T + BIAS_STEP * bias) * unit`.
    """

    step: np.ndarray  # [inputs]
    weight: np.ndarray  # [outputs, inputs], int8
    bias: np.ndarray  # [outputs], int8
    unit: np.ndarray  # [outputs]


def measure_ranges(samples: np.ndarray) -> np.ndarray:
    """Return the largest absolute value and the median of each feature of a layer's inputs."""
    # samples: [count, inputs] -> [2, inputs]
    return np.stack([np.abs(samples).max(axis=0), np.median(samples, axis=0)])


def quantize_dense(
    weight: np.ndarray, bias: np.ndarray, ranges: np.ndarray, after_gelu: bool, largest_weight: int
) -> Quantized:
    """Quantize a dense layer for prediction on a CPU, given `measure_ranges` of typical inputs.

    Each input feature gets a fixed range. Its scale is shared between the input and the weights
    (SmoothQuant; Xiao et al., 2023), since a few of a transformer's features are huge.
    """
    # Chosen by the error of RoBERTa's vectors. After a GELU, few features are ever large.
    common, share = (0.98, 0.8) if after_gelu else (0.5, 0.65)
    reach, medians = ranges
    # The samples miss most features' extremes, so only the largest get a range of their own.
    reach = np.maximum(reach, np.quantile(reach, common) + 1e-6)
    step = (reach / reach.max()) ** share * (reach.max() / LARGEST)
    scaled = weight * step
    unit = np.maximum(
        np.abs(scaled).max(axis=1) / largest_weight, np.abs(bias) / (BIAS_STEP * LARGEST) + 1e-30
    )
    integers = np.round(scaled / unit[:, None])
    # What rounding the weights takes from a typical input's result goes into the bias.
    lost = (scaled - integers * unit[:, None]) @ (medians / step)
    steps = np.round((bias + lost) / unit / BIAS_STEP).clip(-LARGEST, LARGEST)
    return Quantized(step, integers.astype(np.int8), steps.astype(np.int8), unit)
