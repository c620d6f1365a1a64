"""Named arrays on disk as safetensors, which run no code when loaded, and 8-bit weights."""

import json
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from elit_bert.errors import InputError
from elit_bert.storage.files import atomic_path

_LENGTH_BYTES = 8  # The file opens with the length of its JSON header.

SCALES = ":scales"  # follows the name of the integers that they belong to
_BLOCK, _LARGEST = 64, 127
_LEAST_SIZE = 10_000  # Biases and norms save nothing, and their errors would not average out.


def save_arrays(path: Path, arrays: Mapping[str, np.ndarray], notes: Any = None) -> None:
    """Write arrays and a JSON value to one file, so that the two can never disagree."""
    # safetensors writes an array's memory as it lies, whatever its strides.
    contiguous = {name: np.require(array, requirements="C") for name, array in arrays.items()}
    text = json.dumps(notes)
    metadata = {"notes": text, "crc32": _checksum(contiguous, text)}
    content = memoryview(save(contiguous))
    header_end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
    # safetensors would write the metadata in a random order, and equal models must be equal files.
    entries = {"__metadata__": metadata} | json.loads(bytes(content[_LENGTH_BYTES:header_end]))
    header = json.dumps(entries).encode()
    header += b" " * (-len(header) % _LENGTH_BYTES)  # aligns the arrays
    with atomic_path(path) as partial, partial.open("wb") as file:
        file.write(len(header).to_bytes(_LENGTH_BYTES, "little") + header)
        file.write(content[header_end:])


def load_arrays(path: Path) -> tuple[dict[str, np.ndarray], Any]:
    """Return a file's arrays and its notes. Refuse a file whose checksum is wrong."""
    with _open(path) as stored:
        names, metadata = stored.keys(), stored.metadata() or {}
        arrays = {name: stored.get_tensor(name) for name in names}
        if "crc32" in metadata and metadata["crc32"] != _checksum(
            arrays, metadata.get("notes", "")
        ):
            raise ValueError("its checksum is wrong")
        return arrays, _notes(stored)


def check_shapes(arrays: Mapping[str, np.ndarray], shapes: Mapping[str, tuple[int, ...]]) -> None:
    """Raise ValueError if an array is missing or has another shape. A size of 0 fits any."""
    for name, expected in shapes.items():
        if name not in arrays:
            raise ValueError(f"{name} is missing")
        shape = arrays[name].shape
        sizes = zip(expected, shape, strict=False)
        if len(expected) != len(shape) or any(size not in (0, found) for size, found in sizes):
            raise ValueError(f"{name} has shape {shape}, not {expected}")


def _checksum(arrays: Mapping[str, np.ndarray], notes: str) -> str:
    checksum = zlib.crc32(notes.encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].reshape(-1).data, checksum)
    return str(checksum)


def load_notes(path: Path) -> Any:
    """Return a file's notes, without reading its arrays."""
    with _open(path) as stored:
        return _notes(stored)


def stored_checksum(path: Path) -> str | None:
    """Return the checksum that a file states. Model folders of format 1 have none."""
    with _open(path) as stored:
        return dict(stored.metadata() or {}).get("crc32")


def _notes(stored: Any) -> Any:
    return json.loads((stored.metadata() or {}).get("notes", "null"))


@contextmanager
def _open(path: Path) -> Iterator[Any]:
    try:
        with safe_open(path, framework="np") as stored:
            yield stored
    except (SafetensorError, OSError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged or missing: {error}") from None


def compacted(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Store large arrays at about a byte a value: integers, with a scale for each 64."""
    stored = {}
    for name, array in arrays.items():
        stored[name] = array
        if array.size >= _LEAST_SIZE:
            blocks = np.pad(array.ravel(), (0, -array.size % _BLOCK)).reshape(-1, _BLOCK)
            # Half precision rounds up here, so that no value passes the largest integer.
            scales = np.nextafter(
                (np.abs(blocks).max(axis=1) / _LARGEST).astype(np.float16), np.float16(np.inf)
            )
            integers = np.round(blocks / scales[:, None].astype(np.float32)).astype(np.int8)
            stored[name] = integers.ravel()[: array.size].reshape(array.shape)
            stored[name + SCALES] = scales
    return stored


def expanded(stored: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Undo `compacted`. Raise ValueError if the scales do not fit."""
    arrays = {name: array for name, array in stored.items() if not name.endswith(SCALES)}
    for name, integers in arrays.items():
        if (scales := stored.get(name + SCALES)) is not None:
            blocks = np.zeros((scales.size, _BLOCK), np.float32)
            arrays[name] = blocks.ravel()[: integers.size].reshape(integers.shape)  # a view
            arrays[name][...] = integers
            blocks *= scales.astype(np.float32).reshape(-1, 1)
    return arrays
