"""A dense layer that multiplies 8-bit integers, for prediction on a CPU.

Each input feature has a fixed range, measured once. Its scale is shared between the input
and the weights (SmoothQuant; Xiao et al., 2023), since a few of a transformer's features are huge.
"""

from functools import cache

import numpy as np

from elit_bert.backend import Backend, Context, HybridBlock, Tensor, mx, to_tensor

_LARGEST = 127
_SCALE = 127.5  # MXNet multiplies the range -1 to 1 by this.
_BIAS_STEP = 128  # A bias has 8 bits too, but is added to sums of hundreds of products.


class Int8Dense(HybridBlock):
    """`samples` are typical inputs, [count, inputs]."""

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
        # Chosen by the error of RoBERTa's vectors. After a GELU, few features are ever large.
        common, share = (0.98, 0.8) if after_gelu else (0.5, 0.65)
        reach = np.abs(samples).max(axis=0)
        # The samples miss most features' extremes, so only the largest get a range of their own.
        reach = np.maximum(reach, np.quantile(reach, common) + 1e-6)
        step = (reach / reach.max()) ** share * (reach.max() / _LARGEST)  # [inputs]
        scaled = weight * step
        unit = np.maximum(  # [outputs]
            np.abs(scaled).max(axis=1) / _largest_safe_weight(),
            np.abs(bias) / (_BIAS_STEP * _LARGEST) + 1e-30,
        )
        integers = np.round(scaled / unit[:, None])
        # What rounding the weights takes from a typical input's result goes into the bias.
        lost = (scaled - integers * unit[:, None]) @ (np.median(samples, axis=0) / step)
        steps = np.round((bias + lost) / unit / _BIAS_STEP).clip(-_LARGEST, _LARGEST)
        self._hold("gain", (1 / (step * _SCALE)).astype(np.float32)[None, None])
        self._hold("weight", integers.astype(np.int8))
        self._hold("bias", steps.astype(np.int8))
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
    ranges |= {"min_bias": low * (_BIAS_STEP / _SCALE), "max_bias": high * (_BIAS_STEP / _SCALE)}
    sums = F.contrib.quantized_fully_connected(
        data=integers, weight=weight, bias=bias, **ranges, num_hidden=outputs, flatten=False
    )[0]
    return F.cast(sums, "float32")


@cache
def _largest_safe_weight() -> int:
    """Without VNNI instructions, two products are added in 16 bits, so weights give up a bit."""
    size = 64
    levels = mx.nd.ones((size, 1, size))
    weight, bias = mx.nd.full((size, size), _LARGEST, dtype="int8"), mx.nd.zeros(size, dtype="int8")
    sums = _multiply(mx.nd, levels, weight, bias, size).asnumpy()
    return _LARGEST if np.all(sums == size * _LARGEST**2) else _LARGEST // 2
