"""Initial weights that MXNet does not offer. All follow `mx.random.seed`."""

from collections.abc import Callable

import numpy as np

from elit_bert.gluon.backend import Tensor, mx


class Computed(mx.init.Initializer):
    """Make the value on first use. Parameters that share an instance start out identical."""

    def __init__(self, make: Callable[[], np.ndarray]) -> None:
        super().__init__()
        self._make = make
        self._value: np.ndarray | None = None

    def _init_weight(self, name: str, array: Tensor) -> None:
        if self._value is None:
            self._value = self._make().astype(np.float32)
        array[:] = self._value


def orthonormal(rows: int, columns: int) -> np.ndarray:
    normal = mx.nd.random.normal(shape=(max(rows, columns), min(rows, columns))).asnumpy()
    basis = np.linalg.qr(normal)[0]
    return basis if rows >= columns else basis.T
