"""Compute word vectors with BERT: split words into subwords, run the layers, and pool.

BERT reads one sentence at a time, with no context beyond it, and a long sentence in windows.
"""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise

import numpy as np

from elit_bert.embeddings.batching import plan_windows
from elit_bert.embeddings.bert.checkpoint import (
    NORM_SCALE,
    NORM_SHIFT,
    POSITIONS,
    PROJECTION,
    PROJECTION_BIAS,
    TYPES,
    WORDS,
    Checkpoint,
    loading_weights,
    read_embeddings,
)
from elit_bert.embeddings.bert.families import UNPOOLED, View
from elit_bert.embeddings.bert.runner import BertRuntime, pack, plan_packing
from elit_bert.embeddings.bert.tokenizer import Subwords, SubwordTokenizer
from elit_bert.embeddings.cache import Embedder, Vectorizer
from elit_bert.errors import InputError

_BATCH_SUBWORDS = {"cpu": 1024, "gpu": 8192}
_SAMPLE_SHAPES = ((6, 3), (10, 16), (4, 64))  # sentences, subwords

Forms = Sequence[str]


class BertEmbedder(Embedder):
    """BERT's word vectors, through the cache. Without a runtime, it computes none itself."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        views: Sequence[View],
        runtime: BertRuntime | None,
        int8: bool = False,
    ) -> None:
        content: object = [checkpoint.digest, "int8"] if int8 else checkpoint.digest
        if checkpoint.tokenization:
            content = [content, checkpoint.tokenizer_digest]
        if checkpoint.tuned:
            content = [content, checkpoint.tuned.digest]
        super().__init__("bert", checkpoint.name, content, views, checkpoint.size)
        self._checkpoint, self._bert_views = checkpoint, list(dict.fromkeys(views))
        self._runtime, self._int8 = runtime, int8

    def _load_vectorizer(self) -> Vectorizer:
        assert self._runtime is not None
        return BertVectorizer(self._checkpoint, self._bert_views, self._runtime, self._int8)


class BertVectorizer:
    """Computes BERT's word vectors, without the cache. One pass serves all of `views`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        views: Sequence[View],
        runtime: BertRuntime,
        int8: bool = False,
    ) -> None:
        self._views, self._size, self._run_safely = (
            views,
            checkpoint.size,
            runtime.run_on_mxnet_thread,
        )
        self._budget = _BATCH_SUBWORDS[runtime.device_type]
        self._capacity = checkpoint.capacity
        self._layer_sets = sorted({view.layers for view in views})
        self.tokenizer = SubwordTokenizer(checkpoint)
        samples = None
        if int8:
            if runtime.device_type != "cpu":
                raise InputError("an int8 transformer runs only on a CPU; pass --device cpu")
            batches = _calibration_batches(checkpoint.config["vocab_size"], self._capacity)
            samples = [list(map(self.tokenizer.framed, rows)) for rows in batches]
        self.runner = runtime.bert(checkpoint, self._layer_sets, samples)

    def encode(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None = None,
        budget: int | None = None,
    ) -> dict[View, list[np.ndarray]]:
        """Return [words, size] for each view and sentence; see `Vectorizer`."""
        return self._run_safely(lambda: self._encode(sentences, report, budget))

    def _encode(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None,
        budget: int | None,
    ) -> dict[View, list[np.ndarray]]:
        # The sentences' words, and their subwords, lie end to end.
        subwords = self.tokenizer.split([form for forms in sentences for form in forms])
        first_words = np.cumsum([0, *map(len, sentences)])  # [sentences + 1]
        first_subwords = np.cumsum(np.append(0, subwords.counts))[first_words].tolist()
        windows = [
            (index, first, window)
            for index, (first, end) in enumerate(pairwise(first_subwords))
            for window in plan_windows(end - first, self._capacity)
        ]
        rows = [
            self.tokenizer.framed(subwords.ids[first + window.start : first + window.stop])
            for _, first, window in windows
        ]
        states = np.empty((len(self._layer_sets), len(subwords.ids), self._size), np.float32)
        unpooled: list[dict[int, np.ndarray]] = [{} for _ in sentences]  # by the window's start
        wants_unpooled = any(view.pooling == UNPOOLED for view in self._views)
        for row, outputs in self.runner.outputs(rows, budget or self._budget):
            index, first, window = windows[row]
            if wants_unpooled:
                unpooled[index][window.start] = outputs[:, : len(rows[row])]
            shift = 1 - window.start  # 1 for [CLS]
            kept = outputs[:, window.keep_start + shift : window.keep_stop + shift]
            states[:, first + window.keep_start : first + window.keep_stop] = kept
            if report and window.start == 0:
                report(len(sentences[index]))

        def vectors(view: View) -> list[np.ndarray]:
            layer_set = self._layer_sets.index(view.layers)
            if view.pooling == UNPOOLED:
                return [np.concatenate([w[i][layer_set] for i in sorted(w)]) for w in unpooled]
            pooled = _pool(states[layer_set], subwords, view.pooling)
            return [pooled[start:stop] for start, stop in pairwise(first_words.tolist())]

        return {view: vectors(view) for view in self._views}


def _calibration_batches(vocabulary: int, capacity: int) -> list[list[np.ndarray]]:
    """Return fixed batches of random subwords, on which int8 ranges are measured.

    They favour no language. Vocabularies list frequent subwords early, so those are drawn more.
    """
    random = np.random.RandomState(0)
    return [
        list((vocabulary * random.random_sample((rows, min(length, capacity))) ** 3).astype(int))
        for rows, length in _SAMPLE_SHAPES
    ]


def _pool(states: np.ndarray, subwords: Subwords, pooling: str) -> np.ndarray:
    """Turn the states of subwords, [subwords, size], into those of words, [words, size]."""
    chosen, counts = subwords.select(pooling)
    starts = np.cumsum(counts) - counts  # [words]: where each one begins in `chosen`
    words = states[chosen[starts]]
    # Add every word's second subword, then every third one. `np.add.reduceat` is far slower.
    split = longer = np.flatnonzero(counts > 1)
    for rank in range(1, counts.max(initial=0)):
        longer = longer[counts[longer] > rank]
        words[longer] += states[chosen[starts[longer] + rank]]
    words[split] /= counts[split, None].astype(np.float32)
    return np.asarray(words)


class TuningInputs:
    """The inputs of fine-tuning: the cached states below the layers that learn.

    `count` layers learn, counted down from the highest that `view` reads. A word's vector is a mean
    of layers. The frozen ones give their share of it from the cache, and those that learn add
    theirs in each step.
    """

    def __init__(
        self, checkpoint: Checkpoint, view: View, count: int, runtime: BertRuntime, int8: bool
    ) -> None:
        self.checkpoint, self.view = checkpoint, view
        self._tokenizer = SubwordTokenizer(checkpoint)
        below = max(0, max(view.layers) - count)
        self.tuned_layers = range(below + 1, max(view.layers) + 1)
        self._frozen = view._replace(layers=tuple(n for n in view.layers if n <= below))
        self._below = View((below,), UNPOOLED)
        views = [view]  # One pass serves the steps that come before fine-tuning starts, too.
        if self._frozen.layers:
            views.append(self._frozen)
        if below:
            views.append(self._below)
        else:
            with loading_weights(checkpoint):
                self._tables = read_embeddings(checkpoint)
        self._embedder = BertEmbedder(checkpoint, views, runtime, int8)

    def fill_cache(self, sentences: Iterable[Forms]) -> None:
        """Compute and store what the frozen layers give for these sentences."""
        self._embedder.fill_cache(sentences)

    def frozen_shares(self, sentences: Sequence[Forms]) -> list[np.ndarray]:
        """Return the frozen layers' share of the word vectors: [words, size] for each sentence."""
        if not self._frozen.layers:
            return [np.zeros((len(forms), self.checkpoint.size), np.float32) for forms in sentences]
        share = np.float32(len(self._frozen.layers) / len(self.view.layers))
        return [share * each for each in self._embedder.vectors(sentences, self._frozen)]

    def batch(self, sentences: Sequence[Forms], first: int) -> list[np.ndarray]:
        """Return the arguments of `TunedBert`. A sentence's words begin at position `first`."""
        split = [self._tokenizer.split(forms) for forms in sentences]
        rows: list[np.ndarray] = []
        places = []  # for each sentence, where its subwords lie among the packed ones
        for subwords in split:
            kept = []
            for window in plan_windows(len(subwords.ids), self.checkpoint.capacity):
                shift = sum(map(len, rows)) + 1 - window.start  # 1 for [CLS]
                kept.append(np.arange(window.keep_start, window.keep_stop) + shift)
                rows.append(self._tokenizer.framed(subwords.ids[window.start : window.stop]))
            places.append(np.concatenate(kept))
        states = self._states(sentences, rows)
        shape = (first + max(map(len, sentences)), len(sentences), len(states))
        pooling = np.zeros(shape, np.float32)  # [length, batch, subwords]
        for column, (subwords, its_places) in enumerate(zip(split, places, strict=True)):
            chosen, counts = subwords.select(self.view.pooling)
            words = np.repeat(np.arange(len(counts)), counts)
            pooling[first + words, column, its_places[chosen]] = 1 / counts[words]
        return [states[:, None], pooling, *plan_packing([len(row) for row in rows])]

    def _states(self, sentences: Sequence[Forms], rows: Sequence[np.ndarray]) -> np.ndarray:
        """Return the input of the lowest layer that learns."""
        # -> [subwords, size]
        if self.tuned_layers[0] > 1:
            return np.concatenate(self._embedder.vectors(sentences, self._below))
        states, _ = pack(rows, *(self._tables[name] for name in (WORDS, TYPES, POSITIONS)))
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(states.var(axis=1, keepdims=True) + self.checkpoint.epsilon)
        states = states * self._tables[NORM_SCALE] + self._tables[NORM_SHIFT]
        if PROJECTION in self._tables:
            states = states @ self._tables[PROJECTION].T + self._tables[PROJECTION_BIAS]
        return np.asarray(states)
