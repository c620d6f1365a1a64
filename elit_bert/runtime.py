"""All that must happen before MXNet is imported: threads, memory limits, CUDA libraries."""

import ctypes
import logging
import os
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata, util
from pathlib import Path

from elit_bert.errors import ElitBertError, InputError

log = logging.getLogger(__name__)

# NVIDIA's wheels put these outside the loader's path. Each comes after those that it links.
CUDA_LIBRARIES = (
    "cuda_runtime/lib/libcudart.so.11.0",
    "cuda_nvrtc/lib/libnvrtc.so.11.2",
    "cublas/lib/libcublasLt.so.11",
    "cublas/lib/libcublas.so.11",
    "cufft/lib/libcufft.so.10",
    "curand/lib/libcurand.so.10",
    "cusolver/lib/libcusolver.so.11",
    "cudnn/lib/libcudnn.so.8",
    "nccl/lib/libnccl.so.2",
    "nvtx/lib/libnvToolsExt.so.1",
)


def set_threads(threads: int | None) -> None:
    """Choose the number of CPU threads. MXNet reads it once, when it is imported."""
    if threads is None:
        return
    if threads < 1:
        raise InputError(f"--threads must be at least 1, not {threads}")
    if "mxnet" not in sys.modules:
        os.environ["OMP_NUM_THREADS"] = str(threads)
    elif os.environ.get("OMP_NUM_THREADS") != str(threads):
        log.warning("MXNet is already running, so threads=%d has no effect", threads)


def prepare() -> None:
    """Set defaults for MXNet. The user's own environment variables win."""
    defaults = {
        # MXNet alone would take half of the cores.
        "OMP_NUM_THREADS": str(usable_cpus()),
        # Spinning threads make training ten times slower when another process holds a core.
        "OMP_WAIT_POLICY": "passive",
        # Every new batch shape would otherwise stay in oneDNN's caches.
        "MXNET_MKLDNN_CACHE_NUM": "16",
        # Rounded block sizes let batches of varying shape reuse GPU memory.
        "MXNET_GPU_MEM_POOL_TYPE": "Round",
        # Fusing operators on a GPU has given wrong values (apache/mxnet, issue 17914).
        "MXNET_USE_FUSION": "0",
        # The pinned cuDNN is a later 8.x than MXNet was built with, which it would warn about.
        "MXNET_CUDNN_LIB_CHECKING": "0",
    }
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    if is_installed("mxnet-cu112"):
        if is_installed("mxnet"):
            raise ElitBertError(
                "mxnet and mxnet-cu112 are both installed and overwrite each other; "
                "uninstall both, then install one"
            )
        _load_cuda_libraries()


def describe_hardware(device_type: str) -> str:
    if device_type == "gpu":
        return "one GPU"
    model = "CPU"
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
        model = next(line for line in lines if line.startswith("model name")).partition(":")[2]
    return f"{model.strip()}, {threads()} thread{'' if threads() == 1 else 's'}"


def threads() -> int:
    """The number that MXNet was given. OpenMP also takes a list, for nested levels."""
    first = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    return max(1, int(first)) if first.isdecimal() else usable_cpus()


def release_memory() -> None:
    """Hand freed memory back to the system; varying batch shapes fragment the heap."""
    with suppress(AttributeError):  # Only glibc has it.
        _libc().malloc_trim(0)


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None)


def usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def is_installed(distribution: str) -> bool:
    return any(metadata.distributions(name=distribution))


def _load_cuda_libraries() -> None:
    """Load the wheels' libraries, if installed; otherwise the system's CUDA 11 is used."""
    spec = util.find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        for library in CUDA_LIBRARIES:
            if (path := Path(folder, library)).exists():
                ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)
