"""BERT vectors from the cache where it has them, and from the network otherwise."""

import logging
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from elit_bert import runtime
from elit_bert.backend import Context
from elit_bert.batching import chunks
from elit_bert.embeddings.checkpoint import Checkpoint
from elit_bert.embeddings.vector_cache import VectorCache
from elit_bert.embeddings.views import View
from elit_bert.progress import progress_bar
from elit_bert.storage.cache import cache_folder, digest

if TYPE_CHECKING:
    from elit_bert.embeddings.bert import BertEncoder

log = logging.getLogger(__name__)

_RECIPE_VERSION = 1  # Raise it when a change alters the vectors, to leave old entries unused.
_SHARD_WORDS = 16_000  # The most work that an interruption can lose.


class BertEmbedder:
    def __init__(self, checkpoint: Checkpoint, views: Sequence[View], context: Context) -> None:
        self.checkpoint, self._context = checkpoint, context
        self._caches = {
            view: VectorCache(
                cache_folder("bert", digest([_RECIPE_VERSION, checkpoint.digest, view]))
            )
            for view in views
        }
        self.views = list(self._caches)

    @cached_property
    def _encoder(self) -> "BertEncoder":
        # With a full cache, neither GluonNLP nor the weights are ever loaded.
        from elit_bert.embeddings.bert import BertEncoder

        return BertEncoder(self.checkpoint, self.views, self._context)

    def fill_cache(self, sentences: Iterable[Sequence[str]]) -> int:
        """Store every view of the sentences; return how many had to be computed."""
        distinct = dict.fromkeys(tuple(forms) for forms in sentences)
        missing = [s for s in distinct if any(c.get(s) is None for c in self._caches.values())]
        if not missing:
            return 0
        missing.sort(key=len)  # Shards of similar lengths need little padding.
        total, done = sum(map(len, missing)), 0
        log.info(
            "embedding %d sentences (%d words) with %s", len(missing), total, self.checkpoint.name
        )
        with progress_bar("BERT", total, unit=" words") as bar:
            for shard in chunks(missing, _SHARD_WORDS):
                for view, vectors in self._encoder.encode(shard, bar.update).items():
                    cache = self._caches[view]
                    if new := [i for i, forms in enumerate(shard) if cache.get(forms) is None]:
                        cache.put([shard[i] for i in new], [vectors[i] for i in new])
                runtime.release_memory()
                done += sum(map(len, shard))
                if bar.disable and done < total:
                    log.info("embedded %d of %d words", done, total)
        del self._encoder  # Training needs the memory, above all on a GPU.
        return len(missing)

    def vectors(self, sentences: Sequence[Sequence[str]], view: View) -> list[np.ndarray]:
        """Return [words, size] for each sentence, without growing the cache."""
        cached = [self._caches[view].get(forms) for forms in sentences]
        missing = [forms for forms, found in zip(sentences, cached, strict=True) if found is None]
        computed = iter(self._encoder.encode(missing)[view] if missing else ())
        return [next(computed) if found is None else found for found in cached]
