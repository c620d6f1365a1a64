"""Gluon bears one caller at a time, and MXNet keeps memory for good for each thread that calls it.

So all threads but the main one hand their work to one resident thread.
"""

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from elit_bert.gluon.backend import Context, mx
from elit_bert.parallel.processes import PerProcess, claim_cuda, on_fork

Result = TypeVar("Result")

_TURN = threading.RLock()
_OWN = threading.local()
_RESIDENT = PerProcess[ThreadPoolExecutor]()
_FIRST_PROCESS = os.getpid()

# MXNet stops its engine for a fork, which must therefore wait until no network is running.
on_fork(before=_TURN.acquire, after_in_parent=_TURN.release, after_in_child=_TURN.release)


def in_turn(context: Context, work: Callable[[], Result]) -> Result:
    def take_turn() -> Result:
        with _TURN, default:
            return work()

    default = mx.Context(mx.current_context())  # Each thread has its own.
    if context.device_type == "gpu":
        claim_cuda()
    if _calls_for_itself():
        return take_turn()
    try:
        future = _RESIDENT.get(_start_resident).submit(take_turn)
    except RuntimeError:  # The main thread has ended, and the executor with it.
        return take_turn()
    return future.result()


def _calls_for_itself() -> bool:
    """A fork's main thread does not, since OpenMP there would wait for its parent's threads."""
    is_main = threading.current_thread() is threading.main_thread()
    return (is_main and os.getpid() == _FIRST_PROCESS) or hasattr(_OWN, "is_resident")


def _start_resident() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(1, "mxnet", lambda: setattr(_OWN, "is_resident", True))
