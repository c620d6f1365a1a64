"""One BiLSTM layer as a custom operator, for a CPU.

MXNet divides each step's small product between its threads, which gains little. Here each
thread takes one direction of some sentences from start to end, and padding costs nothing.
"""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
import scipy.linalg  # noqa: F401 (It loads the BLAS whose threads are limited below.)
from threadpoolctl import ThreadpoolController

from elit_bert.gluon.backend import Backend, Tensor, as_array, mx
from elit_bert.gluon.cpu.recurrence import backward_pass, column_blocks, forward_pass, multiply
from elit_bert.parallel.threads import thread_count

_OPERATOR = "elit_bert_bilstm"
_MIN_SENTENCES_PER_THREAD = 8  # With fewer, reading the weights takes most of a step.
_BLAS_LOCK = threading.Lock()  # The limit on BLAS's threads is the whole process's.


def bilstm_layer(
    F: Backend, inputs: Tensor, lengths: Tensor, weights: list[Tensor], masks: list[Tensor]
) -> Tensor:
    # inputs: [length, batch, input size], lengths: [batch]; for each direction, `LSTM`'s packed
    # weights and a mask for its state, [batch, size] -> [length, batch, 2 * size]
    return F.Custom(inputs, lengths, *weights, *masks, op_type=_OPERATOR)


class _Run:
    """One direction of some sentences, which `rows` lists longest first."""

    def __init__(
        self, direction: int, rows: np.ndarray, lengths: np.ndarray, masks: np.ndarray
    ) -> None:
        self.direction, self._masks = direction, masks[rows]
        own = lengths[rows]
        steps, places = np.nonzero(np.arange(own[0])[:, None] < own)
        self._starts = np.searchsorted(steps, np.arange(own[0] + 1))
        self.words = (own[places] - 1 - steps if direction else steps, rows[places])

    def forward(
        self, inputs: np.ndarray, packed: np.ndarray, blocks: np.ndarray, outputs: np.ndarray
    ) -> None:
        size, width = self._masks.shape[1], inputs.shape[2]
        parts = np.split(packed, [4 * size * width, 4 * size * (width + size)])
        self._input_weights, self._state_weights = (
            part.reshape(4 * size, -1) for part in parts[:2]
        )
        self._inputs = inputs[self.words]  # [words, input size]
        self._gates = multiply(self._inputs, self._input_weights.T)
        self._results = np.empty((3, len(self._inputs), size), np.float32)
        bias = parts[2].reshape(2, -1).sum(axis=0)
        forward_pass(
            self._gates, self._state_weights, blocks, bias, self._masks, self._starts, self._results
        )
        outputs[(*self.words, self.direction)] = self._results[0]

    def backward(self, of_outputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The gradients of its words' inputs, and of the packed weights."""
        gates, (_, cells, read_states) = self._gates, self._results
        given = of_outputs[(*self.words, self.direction)]
        backward_pass(gates, self._state_weights, self._masks, self._starts, cells, given)
        of_weights = [multiply(gates.T, read).ravel() for read in (self._inputs, read_states)]
        of_biases = 2 * [gates.sum(axis=0)]
        return multiply(gates, self._input_weights), np.concatenate(of_weights + of_biases)


class _Layer(mx.operator.CustomOp):
    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        inputs, lengths, *others = (as_array(tensor) for tensor in in_data)
        weights, masks, lengths = others[:2], others[2:], lengths.astype(int)
        order = np.argsort(-lengths, kind="stable")
        groups = max(1, min(thread_count() // 2, len(order) // _MIN_SENTENCES_PER_THREAD))
        self._runs = [
            _Run(direction, order[group::groups], lengths, masks[direction])
            for direction in range(2)
            for group in range(groups)
        ]
        outputs = np.zeros((*inputs.shape[:2], 2, masks[0].shape[1]), np.float32)
        size = masks[0].shape[1]
        state_weights = [packed[4 * size * inputs.shape[2] :][: 4 * size**2] for packed in weights]
        arrange = column_blocks if is_train else _remembered_blocks
        blocks = [arrange(each.reshape(4 * size, size)) for each in state_weights]
        _together(
            [
                partial(run.forward, inputs, weights[run.direction], blocks[run.direction], outputs)
                for run in self._runs
            ]
        )
        self.assign(out_data[0], req[0], outputs.reshape(out_data[0].shape))

    def backward(
        self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any
    ) -> None:
        runs = self._runs
        del self._runs  # They work in place, so they serve once.
        of_outputs = as_array(out_grad[0]).reshape(*out_grad[0].shape[:2], 2, -1)
        gradients = [np.zeros(tensor.shape, np.float32) for tensor in in_grad]
        found = _together([partial(run.backward, of_outputs) for run in runs])
        for run, (of_inputs, of_weights) in zip(runs, found, strict=True):
            gradients[0][run.words] += of_inputs
            gradients[2 + run.direction] += of_weights
        for target, request, gradient in zip(in_grad, req, gradients, strict=True):
            self.assign(target, request, gradient)


def _remembered_blocks(weights: np.ndarray) -> np.ndarray:
    """Comparing the weights with the last call's is far quicker than rearranging them again."""
    last = _last_arranged(weights.ctypes.data)
    if not last or not np.array_equal(last[0], weights):
        last[:] = weights.copy(), column_blocks(weights)
    return last[1]


@lru_cache(maxsize=16)
def _last_arranged(address: int) -> list[np.ndarray]:
    return []


@mx.operator.register(_OPERATOR)
class _Signature(mx.operator.CustomOpProp):
    def list_arguments(self) -> list[str]:
        return ["inputs", "lengths", "weights0", "weights1", "mask0", "mask1"]

    def infer_shape(self, shapes: list[list[int]]) -> tuple[Any, ...]:
        return shapes, [[*shapes[0][:2], 2 * shapes[-1][1]]], []

    def declare_backward_dependency(self, out_grad: Any, in_data: Any, out_data: Any) -> Any:
        return out_grad

    def create_operator(self, *_: Any) -> _Layer:
        return _Layer()


def _together(jobs: Sequence[Callable[[], Any]]) -> list[Any]:
    """Plain threads, since an executor refuses work that MXNet still has queued at exit."""

    def run(job: Callable[[], Any], future: Future[Any]) -> None:
        try:
            future.set_result(job())
        except Exception as error:
            future.set_exception(error)

    with _BLAS_LOCK, _blas().limit(limits=1):
        if thread_count() == 1:
            return [job() for job in jobs]
        futures = [Future[Any]() for _ in jobs]
        for job, future in zip(jobs[1:], futures[1:], strict=True):
            threading.Thread(target=run, args=(job, future)).start()
        run(jobs[0], futures[0])
        return [future.result() for future in futures]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(threading_layer="pthreads")  # MXNet's uses OpenMP.
