"""A dense layer's weights as 8-bit integers, for prediction on a CPU.

Each input feature has a fixed range, measured once. Its scale is shared between the input
and the weights (SmoothQuant; Xiao et al., 2023), since a few of a transformer's features are huge.
"""

from typing import NamedTuple

import numpy as np

LARGEST = 127
BIAS_STEP = 128  # A bias has 8 bits too, but is added to sums of hundreds of products.


class Quantized(NamedTuple):
    """The layer gives `(round(inputs / step) @ weight.T + BIAS_STEP * bias) * unit`."""

    step: np.ndarray  # [inputs]
    weight: np.ndarray  # [outputs, inputs], int8
    bias: np.ndarray  # [outputs], int8
    unit: np.ndarray  # [outputs]


def quantize_dense(
    weight: np.ndarray, bias: np.ndarray, samples: np.ndarray, after_gelu: bool, largest_weight: int
) -> Quantized:
    """`samples` are typical inputs, [count, inputs]."""
    # Chosen by the error of RoBERTa's vectors. After a GELU, few features are ever large.
    common, share = (0.98, 0.8) if after_gelu else (0.5, 0.65)
    reach = np.abs(samples).max(axis=0)
    # The samples miss most features' extremes, so only the largest get a range of their own.
    reach = np.maximum(reach, np.quantile(reach, common) + 1e-6)
    step = (reach / reach.max()) ** share * (reach.max() / LARGEST)
    scaled = weight * step
    unit = np.maximum(
        np.abs(scaled).max(axis=1) / largest_weight, np.abs(bias) / (BIAS_STEP * LARGEST) + 1e-30
    )
    integers = np.round(scaled / unit[:, None])
    # What rounding the weights takes from a typical input's result goes into the bias.
    lost = (scaled - integers * unit[:, None]) @ (np.median(samples, axis=0) / step)
    steps = np.round((bias + lost) / unit / BIAS_STEP).clip(-LARGEST, LARGEST)
    return Quantized(step, integers.astype(np.int8), steps.astype(np.int8), unit)
