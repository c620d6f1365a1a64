"""A Dask worker's side of a call: it takes one at a time, and computes it on all its cores."""

import os
import sys
import threading

from distributed import get_worker
from distributed.protocol.pickle import loads

from elit_bert.parallel.calls import Answer, call_by_name
from elit_bert.parallel.threads import release_memory, set_threads, usable_cpus

_AT_WORK = threading.Lock()


def execute(function: str, arguments: bytes, threads: int | None) -> Answer | None:
    """None if another call is running.

    `function` is `module:name`. It and the arguments stay packed until the threads are set, since
    unpacking them may import a runtime.
    """
    if not _AT_WORK.acquire(blocking=False):
        return None
    try:
        _use_cores(threads or min(get_worker().state.nthreads, usable_cpus()))
        return call_by_name(function, loads(arguments))
    finally:
        release_memory()  # Dask pauses a worker by its resident memory.
        _AT_WORK.release()


def _use_cores(count: int) -> None:
    """A nanny sets each library to one thread, since it expects a task on each of Dask's."""
    if "mxnet" not in sys.modules:  # After that, the number is fixed.
        for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
            os.environ.pop(name, None)
    set_threads(count)
