"""fastText's binary models, whose character n-grams give a vector to any word."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from elit_bert.errors import InputError
from elit_bert.inputs.static.vector_table import Index, TableWriter
from elit_bert.progress import progress_bar

MAGIC = struct.pack("<i", 793712314)
_VERSIONS = (11, 12)
_SUPERVISED = 3
_END_OF_SENTENCE = "</s>"  # the one word that has no n-grams
_BLOCK_VALUES = 1 << 22


def convert_fasttext(stream: Any, source: str, table: TableWriter) -> Index:
    """Copy the input matrix: a row for each word, then one for each n-gram bucket."""

    def take(count: int) -> bytes:
        if len(content := stream.read(count)) < count:
            raise InputError(f"{source} is cut short")
        return content

    def unpack(layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", take(struct.calcsize(f"<{layout}")))

    _, version, size, *_, model, buckets, shortest, longest, _, _ = unpack("14id")
    if version not in _VERSIONS:
        raise InputError(f"{source} has fastText format {version}; only 11 and 12 are supported")
    entries, word_count, _, _, pruned = unpack("3i2q")
    words = []
    for _ in range(entries):  # words, then a classifier's labels
        spelling = b"".join(iter(lambda: take(1), b"\0"))
        words.append(spelling.decode(errors="replace"))
        unpack("qb")  # its frequency and kind
    if pruned >= 0 or unpack("?")[0]:
        raise InputError(f"{source} is a quantized fastText model; use the full .bin")
    rows, columns = unpack("2q")
    if min(size, word_count) < 1 or buckets < 0 or (rows, columns) != (word_count + buckets, size):
        raise InputError(f"{source} is damaged: its matrix does not fit its vocabulary")
    block = max(1, _BLOCK_VALUES // size)
    with progress_bar("vectors", rows, unit=" rows") as bar:
        for start in range(0, rows, block):
            count = min(block, rows - start)
            values = np.frombuffer(take(4 * count * size), "<f4").reshape(count, size)
            if not np.isfinite(values).all():
                raise InputError(f"{source} is damaged: not all of its numbers are finite")
            table.add(values)
            bar.update(count)
    has_ngrams = buckets and not (version == 11 and model == _SUPERVISED)
    lengths = range(max(1, shortest), min(longest, 100) + 1) if has_ngrams else ()
    return Index(words[:word_count], ngram_lengths=list(lengths))


def ngram_buckets(word: str, lengths: Sequence[int], buckets: int) -> list[int]:
    if word == _END_OF_SENTENCE:
        return []
    marked = f"<{word}>"
    return [
        _hash(marked[start : start + length]) % buckets
        for length in lengths
        for start in range(len(marked) - length + 1)
        if length > 1 or 0 < start < len(marked) - 1  # A bare marker is no n-gram.
    ]


def _hash(ngram: str) -> int:
    """FNV-1a, but with signed bytes, as fastText has it."""
    value = 2166136261
    for byte in ngram.encode():
        value = ((value ^ (byte - 256 if byte > 127 else byte)) * 16777619) & 0xFFFFFFFF
    return value
