"""Contextual vectors from the cache where it has them, and from the network otherwise."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from elit_bert.inputs.batching import chunks
from elit_bert.inputs.vector_cache import VectorCache
from elit_bert.parallel.processes import PerProcess
from elit_bert.parallel.threads import release_memory
from elit_bert.progress import progress_bar
from elit_bert.storage.cache import cache_folder, digest

log = logging.getLogger(__name__)

_RECIPE_VERSION = 1  # Raise it when a change alters the vectors, to leave old entries unused.
_SHARD_WORDS = 16_000  # The most work that an interruption can lose.


class SentenceEncoder(Protocol):
    def encode(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None = None,
        budget: int | None = None,
    ) -> Mapping[Any, list[np.ndarray]]:
        """Return [words, size] for each view and sentence.

        `report` hears of words done, and a batch has about `budget` words.
        """


class Embedder(ABC):
    """`content` identifies the network's files, and `views` the kinds of vector wanted of it."""

    def __init__(
        self, kind: str, name: str, content: Any, views: Sequence[Hashable], size: int
    ) -> None:
        self._name, self.size, self.views = name, size, list(dict.fromkeys(views))
        self._encoder = PerProcess[SentenceEncoder]()
        self._caches = {
            view: VectorCache(cache_folder(kind, digest([_RECIPE_VERSION, content, view])))
            for view in views
        }

    @abstractmethod
    def _load_encoder(self) -> SentenceEncoder: ...

    @property
    def encoder(self) -> SentenceEncoder:
        return self._encoder.get(self._load_encoder)  # With a full cache, it is never loaded.

    def cached_sentences(self) -> set[str]:
        """The digests of the sentences that have every view in the cache."""
        return set.intersection(*(cache.keys() for cache in self._caches.values()))

    def fill_cache(
        self,
        sentences: Iterable[Sequence[str]],
        elsewhere: Callable[[Any], Iterable[Any]] | None = None,
    ) -> int:
        """Store every view of the sentences; return how many had to be computed.

        `elsewhere` encodes each of some shards, in place of this process.
        """
        distinct = dict.fromkeys(tuple(forms) for forms in sentences)
        missing = [s for s in distinct if any(c.get(s) is None for c in self._caches.values())]
        if not missing:
            return 0
        missing.sort(key=len)  # Shards of similar lengths need little padding.
        total, done = sum(map(len, missing)), 0
        log.info("embedding %d sentences (%d words) with %s", len(missing), total, self._name)
        with progress_bar("embedding", total, unit=" words") as bar:
            shards = list(chunks(missing, _SHARD_WORDS))
            here = (self.encoder.encode(shard, bar.update) for shard in shards)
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
        self._encoder.forget()  # Training needs the memory, above all on a GPU.
        return len(missing)

    def vectors(
        self, sentences: Sequence[Sequence[str]], view: Hashable = None
    ) -> list[np.ndarray]:
        """Return [words, size] for each sentence, by default of the first view."""
        return list(map(np.asarray, self.all_vectors(sentences)[view or self.views[0]]))

    def all_vectors(
        self, sentences: Sequence[Sequence[str]], budget: int | None = None
    ) -> dict[Hashable, list[Any]]:
        """The same for every view, but cached ones wait for `np.asarray`. It caches nothing."""
        found: dict[Hashable, list[Any]] = {
            view: [cache.get(forms) for forms in sentences] for view, cache in self._caches.items()
        }
        missing = [i for i in range(len(sentences)) if any(v[i] is None for v in found.values())]
        if missing:
            computed = self.encoder.encode([sentences[i] for i in missing], budget=budget)
            for view, vectors in computed.items():
                for index, each in zip(missing, vectors, strict=True):
                    found[view][index] = each
        return found
