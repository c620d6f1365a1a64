"""One array file of the vector cache, read a sentence at a time.

It is not mapped into memory. Each map would hold a file open, and its pages would count against
a Dask worker's memory limit.
"""

import io
import os
import threading
import weakref
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from elit_bert.errors import ElitBertError
from elit_bert.storage.atomic import atomic_path

_MOST_OPEN_FILES = 64  # Opening one for each sentence would be slow over a network.
_BLOCK_BYTES = 1 << 20


def write_shard(path: Path, rows: np.ndarray) -> None:
    with atomic_path(path) as partial, partial.open("wb") as output:
        # Not np.save, which reports a full disk without naming it as the cause.
        npy.write_array_header_1_0(output, npy.header_data_from_array_1_0(rows))
        output.write(rows.data)


class VectorShard:
    """Raises ValueError if the file is damaged, and OSError if it cannot be read."""

    def __init__(self, path: Path, checksum: int) -> None:
        self._path = path
        with path.open("rb") as file:
            npy.read_magic(file)
            (rows, self._size), _, self._type = npy.read_array_header_1_0(file)
            self._first_byte, self._row_bytes, found = (
                file.tell(),
                self._size * self._type.itemsize,
                0,
            )
            while block := file.read(_BLOCK_BYTES):
                found = zlib.crc32(block, found)
            if found != checksum or file.tell() != self._first_byte + rows * self._row_bytes:
                raise ValueError("wrong checksum or length")

    def read(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((stop - start, self._size), self._type)
        try:
            opened = _open(self, os.getpid())
            with opened.lock:
                opened.file.seek(self._first_byte + start * self._row_bytes)
                if opened.file.readinto(rows.data) != rows.nbytes:
                    raise OSError("it has become shorter")
        except OSError as error:
            raise ElitBertError(
                f"cannot read {self._path} any more: {error.strerror or error}; "
                "run the same command to go on"
            ) from None
        return rows

    def open(self) -> io.BufferedReader:
        return self._path.open("rb")


@dataclass(frozen=True, slots=True)
class StoredRows:
    """A sentence's [words, size], which stay on disk until NumPy asks for them."""

    shard: VectorShard
    start: int
    stop: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.shard.read(self.start, self.stop), dtype)


class _OpenFile:
    """It closes when its last reader lets go of it."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.file, self.lock = file, threading.Lock()
        weakref.finalize(self, file.close)


@lru_cache(maxsize=_MOST_OPEN_FILES)
def _open(shard: VectorShard, process: int) -> _OpenFile:
    """Each process has its own, since a fork shares the position in a file."""
    return _OpenFile(shard.open())
