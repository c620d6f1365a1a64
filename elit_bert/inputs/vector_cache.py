"""A store of per-sentence vectors.

A shard is an array file and an index, named after the sentences in it. The index is written
last and neither is ever changed, so processes can fill one folder at the same time.
"""

import json
import logging
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate, pairwise
from pathlib import Path
from tokenize import TokenError

import numpy as np

from elit_bert.inputs.vector_shard import StoredRows, VectorShard, write_shard
from elit_bert.storage.atomic import write_text
from elit_bert.storage.cache import digest

log = logging.getLogger(__name__)


class VectorCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[str, tuple[Path, int, int]] = {}  # key -> index file, rows
        self._checksums: dict[Path, int] = {}
        self._shards: dict[Path, VectorShard | None] = {}  # None for one that cannot be used
        self._has_warned = False
        with suppress(PermissionError):  # Prediction needs no cache, and filling it will say so.
            for index in sorted(folder.glob("*.json")):
                self._register(index)

    def keys(self) -> set[str]:
        return {key for key, (index, *_) in self._places.items() if self._shards.get(index, True)}

    def get(self, forms: Sequence[str]) -> StoredRows | None:
        if (place := self._places.get(digest(list(forms)))) is None:
            return None
        index, start, stop = place
        if index not in self._shards:
            with self._reading(index):
                self._shards[index] = VectorShard(index.with_suffix(".npy"), self._checksums[index])
        return StoredRows(shard, start, stop) if (shard := self._shards.get(index)) else None

    def put(self, sentences: Sequence[Sequence[str]], vectors: Sequence[np.ndarray]) -> None:
        keys = [digest(list(forms)) for forms in sentences]
        rows = np.ascontiguousarray(np.concatenate(vectors))
        checksum = zlib.crc32(rows.data)
        index = self._folder / f"{digest([keys, checksum])}.json"
        write_shard(index.with_suffix(".npy"), rows)
        contents = {"keys": keys, "lengths": [len(v) for v in vectors], "crc32": checksum}
        write_text(index, json.dumps(contents))
        self._shards.pop(index, None)  # It may replace a damaged one.
        self._register(index)

    def _register(self, index: Path) -> None:
        with self._reading(index):
            contents = json.loads(index.read_bytes())
            spans = pairwise(accumulate(contents["lengths"], initial=0))
            places = {
                key: (index, *span) for key, span in zip(contents["keys"], spans, strict=True)
            }
            self._checksums[index] = contents["crc32"]
            self._places.update(places)

    @contextmanager
    def _reading(self, index: Path) -> Iterator[None]:
        """Only content shows damage. A lack of rights or of file handles says nothing of it."""
        entry = index.with_suffix("")
        try:
            yield
        except (FileNotFoundError, ValueError, KeyError, TypeError, SyntaxError, TokenError):
            self._shards[index] = None  # The last two come from the header of an array file.
            log.warning("the cache entry %s is damaged and will be computed again", entry)
            with suppress(OSError):  # The cache may be read-only.
                index.unlink(missing_ok=True)
                index.with_suffix(".npy").unlink(missing_ok=True)
        except OSError as error:
            self._shards[index] = None
            if not self._has_warned:
                self._has_warned = True
                log.warning(
                    "cannot read the cache entry %s (%s); such entries are kept but not used",
                    entry,
                    error.strerror,
                )
