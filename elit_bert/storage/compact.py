"""Weights at about a byte each: integers, with a scale for each block of neighbouring values."""

from collections.abc import Mapping

import numpy as np

SCALES = ":scales"  # follows the name of the integers that they belong to
_BLOCK, _LARGEST = 64, 127
_LEAST_SIZE = 10_000  # Biases and norms save nothing, and their errors would not average out.


def compacted(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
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
    """Arrays without scales pass unchanged. Raises ValueError if scales do not fit."""
    arrays = {name: array for name, array in stored.items() if not name.endswith(SCALES)}
    for name, integers in arrays.items():
        if (scales := stored.get(name + SCALES)) is not None:
            values = np.repeat(scales.astype(np.float32), _BLOCK)[: integers.size]
            arrays[name] = values.reshape(integers.shape)
            arrays[name] *= integers
    return arrays
