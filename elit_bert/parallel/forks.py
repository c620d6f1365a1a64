"""Workers that are forks of this process. They start at once, and need no Dask."""

import gc
import logging
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from elit_bert.errors import ElitBertError
from elit_bert.parallel.calls import Answer, call_by_name
from elit_bert.parallel.cluster import Cluster
from elit_bert.parallel.threads import OBJECTS_BETWEEN_COLLECTIONS, set_threads

_MOST_FORKS = 8  # One process reads and writes for them all, and keeps up with about this many.
_CALLS_A_FORK = 4  # Answers are taken in order, and the small last chunks overtake a large one.


def may_fork() -> bool:
    """A fork copies no other thread, and MXNet's cannot be started again with another number."""
    return (
        sys.platform == "linux"
        and threading.active_count() == 1
        and "mxnet" not in sys.modules
        and multiprocessing.parent_process() is None  # The caller's own pool has the cores.
    )


class _Forks:
    def __init__(self, pool: ProcessPoolExecutor, count: int) -> None:
        self._pool, self.workers = pool, range(count)

    def submit(self, function: str, arguments: tuple[Any, ...], _: int | None) -> Future[Answer]:
        return self._pool.submit(call_by_name, function, arguments)

    def result(self, answer: Future[Answer]) -> Answer:
        return answer.result()


@contextmanager
def open_forks(threads: int) -> Iterator[Cluster]:
    """The forks share out that many threads."""
    count = min(threads, _MOST_FORKS)
    context = multiprocessing.get_context("fork")
    pool = ProcessPoolExecutor(count, context, _start, (threads // count,))
    try:
        pool.submit(int).result()  # It forks now, before the caller locks its output.
        yield Cluster(_Forks(pool, count), None, is_local=True, calls_a_worker=_CALLS_A_FORK)
    except BrokenExecutor:
        raise ElitBertError(
            "a worker process has died, perhaps for lack of memory; --threads 1 needs the least"
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports it, and ends its forks.
    set_threads(threads)
    gc.freeze()  # Collecting would copy the parent's pages.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    logger = logging.getLogger("elit_bert")  # Its warnings go back with each answer.
    logger.handlers, logger.propagate = [], False
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """A pool's workers would outlive a parent that is killed."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
