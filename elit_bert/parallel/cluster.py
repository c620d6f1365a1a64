"""Spread calls over Dask workers, and get their results in order."""

import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from logging.handlers import BufferingHandler
from pkgutil import resolve_name
from typing import Any

from elit_bert.errors import ElitBertError, InputError
from elit_bert.parallel.threads import set_threads, usable_cpus

log = logging.getLogger(__name__)

_CALLS_A_WORKER = 2  # in flight, so that none waits and the input still streams
_CONNECT_SECONDS = 20
_ONE_AT_A_TIME = threading.Lock()  # A worker may have several threads, but MXNet bears one.


class Cluster:
    def __init__(self, client: Any, threads: int | None, is_local: bool) -> None:
        self._client, self._threads, self.is_local = client, threads, is_local

    def map(
        self, function: str, work: Iterable[Any], *arguments: Any, at_once: bool = False
    ) -> Iterator[Any]:
        """Yield `function(*arguments, item)` for each item. Dask repeats a dead worker's calls.

        `function` is `module:name`, so that a worker sets its threads before it imports MXNet.
        `at_once` suits few calls of very different lengths.
        """
        waiting: deque[Any] = deque()
        for item in work:
            call = (function, self._threads, (*arguments, item))
            waiting.append(self._client.submit(_call, _Opaque(call), pure=False))
            limit = _CALLS_A_WORKER * max(1, len(self._client.nthreads()))
            if not at_once and len(waiting) >= limit:
                yield _collect(waiting.popleft())
        while waiting:
            yield _collect(waiting.popleft())


class _Opaque:
    """Dask would search plain arguments for tasks of its own, and rebuild their containers."""

    def __init__(self, content: Any) -> None:
        self.content = content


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
        from distributed import Client, LocalCluster
    except ImportError:
        raise ElitBertError(
            "--scheduler and --workers need Dask: pip install distributed"
        ) from None
    with ExitStack() as stack:
        address = scheduler
        if workers is not None:
            threads = threads or max(1, usable_cpus() // workers)
            local = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
            address = stack.enter_context(
                LocalCluster(
                    n_workers=workers, threads_per_worker=1, silence_logs=logging.ERROR, **local
                )
            )
        try:
            client = stack.enter_context(Client(address, timeout=_CONNECT_SECONDS))
        except (OSError, ValueError) as error:
            raise ElitBertError(f"cannot reach the scheduler at {scheduler}: {error}") from None
        if not client.nthreads():
            log.info("waiting for the scheduler's first worker")
        yield Cluster(client, threads, is_local=scheduler is None)


def _call(call: _Opaque) -> tuple[Any, list[str]]:
    """The result, with the warnings that the user should see."""
    function, threads, arguments = call.content
    with _ONE_AT_A_TIME:
        set_threads(threads)
        logger, warnings = logging.getLogger("elit_bert"), BufferingHandler(10**9)
        warnings.setLevel(logging.WARNING)
        logger.addHandler(warnings)
        try:
            result = resolve_name(function)(*arguments)
        finally:
            logger.removeHandler(warnings)
        return result, [record.getMessage() for record in warnings.buffer]


def _collect(future: Any) -> Any:
    from distributed import KilledWorker

    try:
        result, warnings = future.result()
    except KilledWorker:
        raise ElitBertError(
            "several workers died on the same piece of work; give them more memory"
        ) from None
    for warning in warnings:
        log.warning("%s", warning)
    return result
