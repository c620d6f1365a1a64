"""A dense layer that multiplies 8-bit integers, for prediction on a CPU."""

from functools import cache

import numpy as np

from elit_bert.gluon.backend import Backend, Context, HybridBlock, Tensor, mx, to_tensor
from elit_bert.inputs.bert.quantization import BIAS_STEP, LARGEST, quantize_dense

_SCALE = 127.5  # MXNet multiplies the range -1 to 1 by this.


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
        step, integers, bias, unit = quantize_dense(
            weight, bias, samples, after_gelu, _largest_safe_weight()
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
    """Without VNNI instructions, two products are added in 16 bits, so weights give up a bit."""
    size = 64
    levels = mx.nd.ones((size, 1, size))
    weight, bias = mx.nd.full((size, size), LARGEST, dtype="int8"), mx.nd.zeros(size, dtype="int8")
    sums = _multiply(mx.nd, levels, weight, bias, size).asnumpy()
    return LARGEST if np.all(sums == size * LARGEST**2) else LARGEST // 2
