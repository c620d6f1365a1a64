"""Contextual word vectors: from the cache on disk where it has them, and else from a network.

The cache is a folder of shards. A shard is an array file and an index, named after the sentences in
it. The index is written last and neither is ever changed, so several processes can fill one folder
at the same time.
"""

from __future__ import annotations

import io
import json
import logging
import os
import threading
import weakref
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from pathlib import Path
from tokenize import TokenError
from typing import Any, Protocol

import numpy as np
from numpy.lib import format as npy

from elit_bert.console import progress_bar
from elit_bert.embeddings.batching import split_into_blocks
from elit_bert.errors import ElitBertError
from elit_bert.parallel.processes import PerProcess
from elit_bert.parallel.threads import release_memory
from elit_bert.storage.files import atomic_path, cache_folder, digest, write_text

log = logging.getLogger(__name__)

_MOST_OPEN_FILES = 64  # Opening one for each sentence would be slow over a network.
_READ_BYTES = 1 << 20

_RECIPE_VERSION = 1  # Raise it when a change alters the vectors, to leave old entries unused.
_SHARD_WORDS = 16_000  # The most work that an interruption can lose.


class Vectorizer(Protocol):
    """A loaded network that computes word vectors, such as BERT or Flair."""

    def encode(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None = None,
        budget: int | None = None,
    ) -> Mapping[Any, list[np.ndarray]]:
        """Return [words, size] for each view and sentence.

        `report` is called with each number of words done, and a batch has about `budget` words.
        """


class Embedder(ABC):
    """A source of contextual word vectors, with a cache for each view.

    Args:
        kind: The folder in the cache, such as `bert`.
        name: What messages call the network.
        content: What identifies the network's files. It is part of the cache key.
        views: The kinds of vector that are wanted, such as the means of different layers.
        size: The size of a vector.
    """

    def __init__(
        self, kind: str, name: str, content: Any, views: Sequence[Hashable], size: int
    ) -> None:
        self._name, self.size, self.views = name, size, list(dict.fromkeys(views))
        self._vectorizer = PerProcess[Vectorizer]()
        self._caches = {
            view: VectorCache(cache_folder(kind, digest([_RECIPE_VERSION, content, view])))
            for view in views
        }

    @abstractmethod
    def _load_vectorizer(self) -> Vectorizer:
        """Load the network. It is never called if the cache has every sentence."""

    def compute(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None = None,
        budget: int | None = None,
    ) -> Mapping[Any, list[np.ndarray]]:
        """Run `Vectorizer.encode`, without the cache. The first call loads the network."""
        return self._vectorizer.get(self._load_vectorizer).encode(sentences, report, budget)

    def cached_sentences(self) -> set[str]:
        """Return the digests of the sentences that have every view in the cache."""
        return set.intersection(*(cache.keys() for cache in self._caches.values()))

    def fill_cache(
        self,
        sentences: Iterable[Sequence[str]],
        elsewhere: Callable[[Any], Iterable[Any]] | None = None,
    ) -> int:
        """Store every view of the sentences, and return how many had to be computed.

        `elsewhere` maps lists of sentences to their vectors, in place of this process.
        """
        distinct = dict.fromkeys(tuple(forms) for forms in sentences)
        missing = [s for s in distinct if any(c.get(s) is None for c in self._caches.values())]
        if not missing:
            return 0
        missing.sort(key=len)  # Shards of similar lengths need little padding.
        total, done = sum(map(len, missing)), 0
        log.info("embedding %d sentences (%d words) with %s", len(missing), total, self._name)
        with progress_bar("embedding", total, unit=" words") as bar:
            shards = list(split_into_blocks(missing, _SHARD_WORDS))
            here = (self.compute(shard, bar.update) for shard in shards)
            for shard, found in zip(shards, elsewhere(shards) if elsewhere else here, strict=True):
                for view, vectors in found.items():
                    cache = self._caches[view]
                    if new := [i for i, forms in enumerate(shard) if cache.get(forms) is None]:
                        cache.put([shard[i] for i in new], [vectors[i] for i in new])
                release_memory()
                done += sum(map(len, shard))
                bar.update(done - bar.n)
                if bar.disable and done < total:
                    log.info("embedded %d of %d words", done, total)
        self._vectorizer.forget()  # Training needs the memory, above all on a GPU.
        return len(missing)

    def vectors(
        self, sentences: Sequence[Sequence[str]], view: Hashable = None
    ) -> list[np.ndarray]:
        """Return [words, size] for each sentence, by default of the first view."""
        return list(map(np.asarray, self.all_vectors(sentences)[view or self.views[0]]))

    def all_vectors(
        self, sentences: Sequence[Sequence[str]], budget: int | None = None
    ) -> dict[Hashable, list[Any]]:
        """Return the vectors of every view, and store nothing in the cache.

        Cached vectors are `StoredRows`, which are read only when `np.asarray` asks for them.
        """
        found: dict[Hashable, list[Any]] = {
            view: [cache.get(forms) for forms in sentences] for view, cache in self._caches.items()
        }
        missing = [i for i in range(len(sentences)) if any(v[i] is None for v in found.values())]
        if missing:
            computed = self.compute([sentences[i] for i in missing], budget=budget)
            for view, vectors in computed.items():
                for index, each in zip(missing, vectors, strict=True):
                    found[view][index] = each
        return found


class VectorCache:
    """A folder that stores one array of word vectors for each sentence."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[str, tuple[Path, int, int]] = {}  # key -> index file, rows
        self._checksums: dict[Path, int] = {}
        self._shards: dict[Path, _Shard | None] = {}  # None for one that cannot be used
        self._has_warned = False
        with suppress(PermissionError):  # Prediction needs no cache, and filling it will say so.
            for index in sorted(folder.glob("*.json")):
                self._register(index)

    def keys(self) -> set[str]:
        """Return the digests of the stored sentences."""
        return {key for key, (index, *_) in self._places.items() if self._shards.get(index, True)}

    def get(self, forms: Sequence[str]) -> StoredRows | None:
        """Return a sentence's vectors, or None if the cache has no sound copy of them."""
        if not self._places or (place := self._places.get(digest(list(forms)))) is None:
            return None
        index, start, stop = place
        if index not in self._shards:
            with self._reading(index):
                self._shards[index] = _Shard(index.with_suffix(".npy"), self._checksums[index])
        return StoredRows(shard, start, stop) if (shard := self._shards.get(index)) else None

    def put(self, sentences: Sequence[Sequence[str]], vectors: Sequence[np.ndarray]) -> None:
        """Store the sentences' vectors, each [words, size], as a new shard."""
        keys = [digest(list(forms)) for forms in sentences]
        rows = np.ascontiguousarray(np.concatenate(vectors))
        checksum = zlib.crc32(rows.data)
        index = self._folder / f"{digest([keys, checksum])}.json"
        _write_shard(index.with_suffix(".npy"), rows)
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
        """Delete a shard whose content is damaged, and skip one that merely cannot be read."""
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


@dataclass(frozen=True, slots=True)
class StoredRows:
    """A sentence's vectors, [words, size], which stay on disk until NumPy asks for them."""

    shard: _Shard
    start: int
    stop: int

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self.shard.read(self.start, self.stop), dtype)


class _Shard:
    """One array file of the cache, read a sentence at a time.

    It is not memory-mapped: each map would hold a file open, and its pages would count against a
    Dask worker's memory limit. Opening raises ValueError if the file is damaged, and OSError if it
    cannot be read.
    """

    def __init__(self, path: Path, checksum: int) -> None:
        self._path = path
        with path.open("rb") as file:
            npy.read_magic(file)
            (rows, self._size), _, self._type = npy.read_array_header_1_0(file)
            self._first_byte, self._row_bytes = file.tell(), self._size * self._type.itemsize
            found = 0
            while block := file.read(_READ_BYTES):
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


def _write_shard(path: Path, rows: np.ndarray) -> None:
    with atomic_path(path) as partial, partial.open("wb") as output:
        # Not np.save, which reports a full disk without naming it as the cause.
        npy.write_array_header_1_0(output, npy.header_data_from_array_1_0(rows))
        output.write(rows.data)


class _OpenFile:
    """A file with a lock, which is closed when its last reader drops it."""

    def __init__(self, file: io.BufferedReader) -> None:
        self.file, self.lock = file, threading.Lock()
        weakref.finalize(self, file.close)


@lru_cache(maxsize=_MOST_OPEN_FILES)
def _open(shard: _Shard, process: int) -> _OpenFile:
    """Open a shard once in each process, since forks would share the position in the file."""
    return _OpenFile(shard.open())
