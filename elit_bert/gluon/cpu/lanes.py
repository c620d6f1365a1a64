"""Run a frozen network on two batches at once, each with half of the CPU threads.

Threads that share one operator wait for each other hundreds of times a batch. Two lanes never
meet, at the price of a second copy of the weights.
"""

import ctypes
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import numpy as np

from elit_bert.gluon.backend import Context, HybridBlock, mx, to_tensor
from elit_bert.parallel.processes import on_fork
from elit_bert.parallel.threads import thread_count

# Each CPU context has a worker thread. All waiting goes through that of cpu(0), so it stays free.
_LANES = (mx.cpu(1), mx.cpu(2))
_OWN = threading.local()  # a caller's lane
_QUEUEING = threading.Lock()  # Gluon is not thread-safe, but only queues work, which is quick.


def first_lane() -> Context:
    return _LANES[0]


class Lanes:
    """The network's weights are on `first_lane()`, and are copied when `map` needs that."""

    def __init__(self, network: HybridBlock) -> None:
        self._network, self._is_copied = network, False

    def map(self, batches: Sequence[Sequence[np.ndarray]]) -> Iterator[list[np.ndarray]]:
        """The network's outputs for each batch of inputs, in order."""
        if thread_count() == 1:
            yield from (self._run(batch, first_lane()) for batch in batches)
            return
        if not self._is_copied:
            self._network.collect_params().reset_ctx(list(_LANES))
            self._is_copied = True
        with _threads_divided():
            yield from _callers().map(lambda batch: self._run(batch, _OWN.lane), batches)

    def _run(self, batch: Sequence[np.ndarray], context: Context) -> list[np.ndarray]:
        with _QUEUEING:
            outputs = self._network(*(to_tensor(array, context) for array in batch))
        return [output.asnumpy() for output in outputs]


@cache
def _callers() -> ThreadPoolExecutor:
    """One for each lane, kept for good.

    MXNet has scratch memory for each calling thread. Work that shares any runs in turn, and it
    is not freed when its thread ends.
    """
    free = list(_LANES)
    return ThreadPoolExecutor(len(free), initializer=lambda: setattr(_OWN, "lane", free.pop()))


on_fork(after_in_child=_callers.cache_clear)


@contextmanager
def _threads_divided() -> Iterator[None]:
    total = thread_count()
    for lane, share in zip(_LANES, (total - total // 2, total // 2), strict=True):
        _set_worker_threads(lane, share)
    try:
        yield
    finally:
        for lane in _LANES:
            _set_worker_threads(lane, total)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def _set_own_threads(_: int, count: int) -> None:
    mx.base._LIB.MXSetNumOMPThreads(count)


def _set_worker_threads(context: Context, count: int) -> None:
    """OpenMP's count belongs to the thread that sets it, so the context's worker has to."""
    done = mx.nd.zeros(1, context)
    device = (ctypes.c_int * 2)(context.device_typeid, context.device_id)
    written = mx.base.c_handle_array([done])
    status = mx.base._LIB.MXEnginePushSyncND(
        _set_own_threads, ctypes.c_void_p(count), None, device, None, 0, written, 1, None, 0, None
    )
    mx.base.check_call(status)
    done.wait_to_read()
