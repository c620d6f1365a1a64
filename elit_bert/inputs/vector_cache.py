"""A memory-mapped store of per-sentence vectors.

A shard is an array file and an index, named after the sentences in it. The index is written
last and neither is ever changed, so processes can fill one folder at the same time.
"""

import json
import logging
import zlib
from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from elit_bert.storage.atomic import atomic_path, write_text
from elit_bert.storage.cache import digest

log = logging.getLogger(__name__)


class VectorCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[str, tuple[Path, int, int]] = {}  # key -> index file, rows
        self._checksums: dict[Path, int] = {}
        self._shards: dict[Path, np.ndarray] = {}
        for index in sorted(folder.glob("*.json")):
            self._register(index)

    def keys(self) -> set[str]:
        return set(self._places)

    def get(self, forms: Sequence[str]) -> np.ndarray | None:
        """Return the sentence's [words, size] as a view of the file, or None."""
        if (place := self._places.get(digest(list(forms)))) is None:
            return None
        index, start, stop = place
        shard = self._open(index)
        return None if shard is None else shard[start:stop]

    def put(self, sentences: Sequence[Sequence[str]], vectors: Sequence[np.ndarray]) -> None:
        keys = [digest(list(forms)) for forms in sentences]
        rows = np.ascontiguousarray(np.concatenate(vectors))
        checksum = zlib.crc32(rows.data)
        index = self._folder / f"{digest([keys, checksum])}.json"
        with atomic_path(index.with_suffix(".npy")) as partial, partial.open("wb") as output:
            # Not np.save, which reports a full disk without naming it as the cause.
            npy.write_array_header_1_0(output, npy.header_data_from_array_1_0(rows))
            output.write(rows.data)
        contents = {"keys": keys, "lengths": [len(v) for v in vectors], "crc32": checksum}
        write_text(index, json.dumps(contents))
        self._register(index)

    def _register(self, index: Path) -> None:
        try:
            contents = json.loads(index.read_bytes())
            spans = pairwise(accumulate(contents["lengths"], initial=0))
            places = {
                key: (index, *span) for key, span in zip(contents["keys"], spans, strict=True)
            }
            self._checksums[index] = contents["crc32"]
        except (OSError, ValueError, KeyError, TypeError):
            self._discard(index)
        else:
            self._places.update(places)

    def _open(self, index: Path) -> np.ndarray | None:
        if index not in self._shards:
            try:
                shard = np.asarray(np.load(index.with_suffix(".npy"), mmap_mode="r"))
                if zlib.crc32(shard.data) != self._checksums[index]:
                    raise ValueError("wrong checksum")
            except (OSError, ValueError, EOFError):
                self._discard(index)
                return None
            self._shards[index] = shard
        return self._shards[index]

    def _discard(self, index: Path) -> None:
        log.warning(
            "the cache entry %s is damaged and will be computed again", index.with_suffix("")
        )
        self._places = {key: place for key, place in self._places.items() if place[0] != index}
        index.unlink(missing_ok=True)
        index.with_suffix(".npy").unlink(missing_ok=True)
