"""Open a graph with its weights on a device. Only this module imports ONNX Runtime."""

import ctypes
import io
import os
import weakref
from collections.abc import Mapping
from contextlib import redirect_stdout, suppress
from functools import cache
from multiprocessing import parent_process
from typing import Any, NamedTuple

import numpy as np

from elit_bert.errors import ElitBertError
from elit_bert.onnx.graphs import Graph
from elit_bert.parallel.processes import claim_cuda, on_fork
from elit_bert.parallel.threads import reuse_freed_memory, thread_count

# Otherwise the import starts a thread that reports to Microsoft, and a fork then hangs at its exit.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_ERRORS_ONLY = 3
_OPEN = weakref.WeakSet[Any]()


def _abandon_sessions() -> None:
    """Keep a fork from closing sessions. Closing waits for threads that a fork lacks."""
    for session in _OPEN:
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(session))  # A list would be emptied at exit.


on_fork(after_in_child=_abandon_sessions)


class Hardware(NamedTuple):
    """The device and the number of CPU threads on which a session runs."""

    gpu: int | None  # its number, or None for the CPU
    threads: int

    def in_this_process(self) -> "Hardware":
        """Return the hardware of a worker process, which has only its share of the threads."""
        is_worker = parent_process() is not None
        return self._replace(threads=min(self.threads, thread_count())) if is_worker else self


def has_cuda_provider() -> bool:
    """Say whether the installed ONNX Runtime was built for CUDA."""
    return _CUDA in onnxruntime.get_available_providers()


@cache
def _load_cuda_libraries() -> str:
    """Load CUDA and cuDNN from NVIDIA's wheels. Return the first complaint, if there is one."""
    onnxruntime.set_default_logger_severity(_ERRORS_ONLY)  # It warns for each session otherwise.
    # It prints its complaints, and standard output may be a corpus. Old releases lack it.
    with redirect_stdout(io.StringIO()) as printed, suppress(AttributeError):
        onnxruntime.preload_dlls()
    return printed.getvalue().partition("\n")[0]


class Session:
    """An open graph. Any number of threads may run it at once."""

    def __init__(self, graph: Graph, weights: Mapping[str, np.ndarray], hardware: Hardware) -> None:
        reuse_freed_memory()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = hardware.threads, _ERRORS_ONLY
        # Spinning threads would take the cores from the decoders, and from the other networks.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        # Both would keep memory for each network and each shape of batch.
        options.enable_cpu_mem_arena = options.enable_mem_pattern = False
        arrays = [np.ascontiguousarray(weights[name]) for name in graph.weights]
        values = list(map(onnxruntime.OrtValue.ortvalue_from_numpy, arrays))
        if values:
            options.add_external_initializers(graph.weights, values)  # Opening copies them.
        providers: list[Any] = [_CPU]
        if hardware.gpu is not None:
            claim_cuda()
            _load_cuda_libraries()
            # TF32 would round the factors of every product to 10 bits.
            providers.insert(0, (_CUDA, {"device_id": hardware.gpu, "use_tf32": 0}))
        try:
            self._session = onnxruntime.InferenceSession(
                graph.content, options, providers, enable_fallback=False
            )
        except Exception as error:  # It raises nothing more specific.
            raise ElitBertError(f"ONNX Runtime cannot open a network: {error}") from None
        _OPEN.add(self._session)
        if hardware.gpu is not None and _CUDA not in self._session.get_providers():
            version = getattr(onnxruntime, "cuda_version", "")
            cuda, complaint = f"CUDA {version}".strip(), _load_cuda_libraries()
            cause = f" ({complaint})" if complaint else ""
            raise ElitBertError(
                f"ONNX Runtime's CUDA provider did not start on gpu:{hardware.gpu}{cause}; it "
                f"needs {cuda}, cuDNN, and an NVIDIA driver for that CUDA. Install them, or pass "
                "--device cpu"
            )

    def run(self, **arrays: np.ndarray) -> list[np.ndarray]:
        """Return the graph's outputs for its named inputs."""
        try:
            return list(self._session.run(None, arrays))
        except Exception as error:  # It raises nothing more specific.
            raise ElitBertError(f"ONNX Runtime failed: {error}") from None


@cache
def cuda_fault(gpu: int) -> str | None:
    """Run a tiny network on that GPU, and say what went wrong, if anything.

    It has an LSTM because only that needs cuDNN, which ONNX Runtime loads at its first use.
    """
    from elit_bert.onnx.builder import Builder, dense, lstm  # ONNX is slow to import.

    make, size, random = Builder(), 8, np.random.default_rng(0)
    shapes = {"lstm": (4 * size * (2 * size + 2),), "dense": (size, size)}
    packed, matrix = (make.weight(name, shape) for name, shape in shapes.items())
    states = lstm(make, make.input("vectors", np.float32, 3), packed, size, size)
    make.output(dense(make, states, matrix), 3)
    weights = {name: random.standard_normal(shape, np.float32) for name, shape in shapes.items()}
    vectors = random.standard_normal((3, 2, size), np.float32)  # [length, batch, size]
    try:
        on_gpu, on_cpu = (
            Session(make.graph(), weights, Hardware(device, 1)).run(vectors=vectors)[0]
            for device in (gpu, None)
        )
    except ElitBertError as error:
        return str(error).strip().partition("\n")[0]
    return None if np.allclose(on_gpu, on_cpu, atol=0.02) else "its values differ from the CPU's"
