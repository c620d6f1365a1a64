"""This process's share of the machine: its CPU threads and its memory.

Docker, Kubernetes, SLURM and systemd limit both through Linux's control groups.
"""

import ctypes
import gc
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path, PurePosixPath
from typing import TypeVar

from elit_bert.errors import InputError

_MEMBERSHIPS, _MOUNT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")

OBJECTS_BETWEEN_COLLECTIONS = 100_000  # Predicting a block makes as many, and no cycles.
_BRIEF_SECONDS = 0.05
_BLOCKS_BETWEEN_RELEASES = 10
_LARGEST_REUSED_BYTES = 30 << 20  # glibc ignores a block of 32 MiB or more.

Block = TypeVar("Block")


def cpu_quota() -> int | None:
    """Return the CPUs that the control groups allow, rounded up, or None without a limit."""
    quotas = []
    for files in _control_group_files(
        "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"], ["cpu.max"]
    ):
        with suppress(OSError, ValueError):  # They are absent, or say "max".
            quota, period = map(int, " ".join(file.read_text("ascii") for file in files).split())
            if quota > 0:
                quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def memory_limit() -> int | None:
    """Return the bytes of memory that Linux's control groups allow, or None without a limit."""
    limits = []
    for (file,) in _control_group_files("memory", ["memory.limit_in_bytes"], ["memory.max"]):
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            limits.append(int(file.read_text("ascii")))
    return min(limits, default=None)


def _control_group_files(
    controller: str, in_version_1: list[str], in_version_2: list[str]
) -> Iterator[list[Path]]:
    """Yield a controller's files for this process's group, and for each group above it.

    The tightest limit applies. A container may see its group's full name, yet have that group
    mounted as the root.
    """
    with suppress(OSError, ValueError):
        for line in _MEMBERSHIPS.read_text("utf-8").splitlines():
            _, controllers, name = line.split(":", 2)
            if controllers and controller not in controllers.split(","):
                continue
            mount = _MOUNT / controller if controllers else _MOUNT
            files = in_version_1 if controllers else in_version_2
            group = PurePosixPath(name.lstrip("/"))
            for folder in (group, *group.parents):
                yield [mount / folder / file for file in files]


def set_threads(threads: int | None) -> None:
    """Choose the number of CPU threads. MXNet reads it once, when it is imported."""
    if threads is None:
        if "OMP_NUM_THREADS" in os.environ or usable_cpus() == _visible_cpus():
            return
        threads = usable_cpus()  # NumPy's BLAS sees the affinity, but not a quota.
    if threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}")
    if "mxnet" not in sys.modules and os.environ.get("OMP_NUM_THREADS") != str(threads):
        os.environ["OMP_NUM_THREADS"] = str(threads)
        if "numpy" in sys.modules:  # Its BLAS has read the variable already.
            from threadpoolctl import threadpool_limits

            threadpool_limits(threads, "blas")


def describe_hardware(device_type: str) -> str:
    """Name the processor and the number of threads, for a result's record."""
    if device_type == "gpu":
        return "one GPU"
    model = "CPU"
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
        model = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    return f"{model.strip()}, {thread_count()} thread{'' if thread_count() == 1 else 's'}"


def thread_count() -> int:
    """Return the number of threads that was chosen, or else that of the usable CPUs."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()  # It may be a list.
    return max(1, int(first)) if first.isdecimal() else usable_cpus()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Collect garbage less often within the block, which saves a small model a tenth of its time.

    Blocks may nest, or overlap in several threads: only the first one changes anything.
    """
    usual = gc.get_threshold()
    is_first = 0 < usual[0] < OBJECTS_BETWEEN_COLLECTIONS
    if is_first:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        if is_first:
            gc.set_threshold(*usual)


def release_memory() -> None:
    """Hand freed memory back to the system; varying batch shapes fragment the heap."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has it.
            _libc().malloc_trim(0)


@cache
def reuse_freed_memory() -> None:
    """Let glibc keep large freed arrays for the next batch, which saves many page faults.

    It gives each large array fresh pages, until it has seen a larger one freed (mallopt(3)).
    """
    bytes(_LARGEST_REUSED_BYTES)  # Its pages are never touched.


def releasing(blocks: Iterable[Block]) -> Iterator[Block]:
    """Yield blocks of work, and release memory after every few of them and after the last.

    Releasing it after each one would cost a page fault for every page that the next one uses. So
    would releasing it after a call as brief as that for one sentence, which has used little.
    """
    start = time.monotonic()
    for number, block in enumerate(blocks, start=1):
        yield block
        if number % _BLOCKS_BETWEEN_RELEASES == 0:
            release_memory()
    if time.monotonic() - start > _BRIEF_SECONDS:
        release_memory()


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def usable_cpus() -> int:
    """Count the CPUs that this process may use, by its affinity and its CPU quota."""
    visible = _visible_cpus()
    return min(visible, cpu_quota() or visible)


def _visible_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
