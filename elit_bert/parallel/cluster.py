"""Spread calls over workers, and get their results in order."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sized
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Protocol

from elit_bert.errors import ElitBertError, InputError, missing_package
from elit_bert.parallel.calls import Answer
from elit_bert.parallel.threads import usable_cpus

log = logging.getLogger(__name__)

_CALLS_A_WORKER = 2  # under way, so that none waits and the input still streams
_CONNECT_SECONDS = 20


class Pool(Protocol):
    """Dask's workers, or forks of this process."""

    @property
    def workers(self) -> Sized: ...

    def submit(
        self, function: str, arguments: tuple[Any, ...], threads: int | None, /
    ) -> Future[Answer]: ...

    def result(self, answer: Future[Answer]) -> Answer: ...


class Cluster:
    def __init__(
        self, pool: Pool, threads: int | None, is_local: bool, calls_a_worker: int = _CALLS_A_WORKER
    ) -> None:
        self._pool, self._threads, self.is_local = pool, threads, is_local
        self._calls_a_worker = calls_a_worker

    @property
    def size(self) -> int:
        """Its workers, or one while it waits for the first."""
        return max(1, len(self._pool.workers))

    def map(
        self, function: str, work: Iterable[Any], *arguments: Any, at_once: bool = False
    ) -> Iterator[Any]:
        """Yield `function(*arguments, item)` for each item.

        `function` is `module:name`. `at_once` suits few calls of very different lengths.
        """
        waiting: deque[Future[Any]] = deque()
        for item in work:
            waiting.append(self._pool.submit(function, (*arguments, item), self._threads))
            if not at_once and len(waiting) >= self._calls_a_worker * self.size:
                yield self._collect(waiting.popleft())
        while waiting:
            yield self._collect(waiting.popleft())

    def _collect(self, answer: Future[Any]) -> Any:
        result, warnings = self._pool.result(answer)
        for warning in warnings:
            log.warning("%s", warning)
        return result


@contextmanager
def open_cluster(
    scheduler: str | None, workers: int | None, threads: int | None
) -> Iterator[Cluster | None]:
    """Join a scheduler, or start workers on this machine. With neither, there is no cluster."""
    if scheduler is None and workers is None:
        yield None
        return
    if scheduler is not None and workers is not None:
        raise InputError("give --scheduler or --workers, not both")
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be at least 1, not {workers}")
    try:
        from distributed import Client
    except ImportError:
        raise missing_package("distributed", "--scheduler and --workers") from None
    from elit_bert.parallel.dispatcher import Dispatcher

    with ExitStack() as stack:
        address = scheduler
        if workers is not None:
            threads = threads or max(1, usable_cpus() // workers)
            address = stack.enter_context(_start_workers(workers))
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ElitBertError(f"cannot reach the scheduler at {scheduler}: {error}") from None
        stack.enter_context(closing(client))
        dispatcher = stack.enter_context(closing(Dispatcher(client)))
        yield Cluster(dispatcher, threads, is_local=scheduler is None)


def _start_workers(count: int) -> Any:
    import dask
    from distributed import LocalCluster

    # A nanny writes these into our own environment, which would leave this process one thread.
    variables = dask.config.get("distributed.nanny.pre-spawn-environ")
    unset = dict.fromkeys(name for name in variables if name.endswith("_NUM_THREADS"))
    with dask.config.set({"distributed.nanny.pre-spawn-environ": variables | unset}):
        return LocalCluster(
            n_workers=count,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            memory_limit=0,
            silence_logs=logging.ERROR,
        )
