"""What a forked process must not take over from its parent. A fork copies no threads."""

import os
import threading
from collections.abc import Callable
from functools import cache
from typing import Generic, TypeVar

from elit_bert.errors import ElitBertError

Value = TypeVar("Value")


class PerProcess(Generic[Value]):
    """A value that threads share, and that each process makes for itself."""

    def __init__(self) -> None:
        self._values: dict[int, Value] = {}
        self._locks: dict[int, threading.Lock] = {}  # One that a fork finds held stays so.

    def get(self, make: Callable[[], Value]) -> Value:
        """The first caller in a process makes the value, and the others wait for it."""
        process = os.getpid()
        with self._locks.setdefault(process, threading.Lock()):
            if process not in self._values:
                self._values[process] = make()
            return self._values[process]

    def forget(self) -> None:
        self._values.pop(os.getpid(), None)


def on_fork(**handlers: Callable[[], object]) -> None:
    """`os.register_at_fork`, on the systems that can fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(**handlers)


def claim_cuda() -> None:
    """Call it before each use of a GPU. CUDA fails or hangs in a fork of a process that used it."""
    if _first_on_cuda() != os.getpid():
        raise ElitBertError(
            "this process was forked from one that uses a GPU, so it cannot use one; start the "
            'workers with multiprocessing.get_context("spawn"), or load the model only inside them'
        )


@cache
def _first_on_cuda() -> int:
    return os.getpid()
