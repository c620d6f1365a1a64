"""What every reader of a vector file produces: rows on disk, and an index into them."""

from dataclasses import dataclass
from typing import IO

import numpy as np


@dataclass
class Index:
    words: list[str]
    rows: list[int] | None = None  # of each word, unless word n has row n
    ngram_lengths: list[int] | None = None  # fastText's; its buckets follow the words' rows


class TableWriter:
    """Writes a NumPy file row by row, so that a table need never fit in memory."""

    def __init__(self, output: IO[bytes]) -> None:
        self._output, self._rows, self._size = output, 0, 0
        self._write_header()

    def add(self, rows: np.ndarray) -> None:
        # rows: [count, size]
        self._rows, self._size = self._rows + len(rows), rows.shape[1]
        self._output.write(rows.astype("<f4", copy=False).tobytes())

    def finish(self) -> None:
        self._output.seek(0)
        self._write_header()

    def _write_header(self) -> None:
        # NumPy pads the header to 128 bytes, so the final one fits the place of the first.
        header = {"descr": "<f4", "fortran_order": False, "shape": (self._rows, self._size)}
        np.lib.format.write_array_header_1_0(self._output, header)
