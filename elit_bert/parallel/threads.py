"""This process's share of the machine: its threads and its memory."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from elit_bert.errors import InputError


def set_threads(threads: int | None) -> None:
    """Choose the number of CPU threads. MXNet reads it once, when it is imported."""
    if threads is None:
        return
    if threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}")
    if "mxnet" not in sys.modules:
        os.environ["OMP_NUM_THREADS"] = str(threads)


def describe_hardware(device_type: str) -> str:
    if device_type == "gpu":
        return "one GPU"
    model = "CPU"
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
        model = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    return f"{model.strip()}, {thread_count()} thread{'' if thread_count() == 1 else 's'}"


def thread_count() -> int:
    """The number that was chosen. OpenMP also takes a list, for nested levels."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, int(first)) if first.isdecimal() else usable_cpus()


def release_memory() -> None:
    """Hand freed memory back to the system; varying batch shapes fragment the heap."""
    if sys.platform == "linux":
        with suppress(AttributeError):  # Only glibc has it.
            _libc().malloc_trim(0)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
