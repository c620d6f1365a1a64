"""What fine-tuning reads from the cache: the states below the layers that learn.

A word's vector is a mean of layers. Those that stay frozen give their share of it from the cache,
and those that learn add theirs in each step.
"""

from collections.abc import Iterable, Sequence

import numpy as np

from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.embedder import BertEmbedder
from elit_bert.inputs.bert.packing import pack, plan_packing
from elit_bert.inputs.bert.pieces import Pieces, PieceTokenizer
from elit_bert.inputs.bert.runtime import BertRuntime
from elit_bert.inputs.bert.views import UNPOOLED, View
from elit_bert.inputs.bert.weights import (
    NORM_SCALE,
    NORM_SHIFT,
    POSITIONS,
    PROJECTION,
    PROJECTION_BIAS,
    TYPES,
    WORDS,
    loading_weights,
    read_embeddings,
)
from elit_bert.inputs.windows import plan_windows

Forms = Sequence[str]


class TuningInputs:
    """The highest `count` layers learn, counted down from the last that `view` reads."""

    def __init__(
        self, checkpoint: Checkpoint, view: View, count: int, runtime: BertRuntime, int8: bool
    ) -> None:
        self.checkpoint, self.view = checkpoint, view
        self._tokenizer = PieceTokenizer(checkpoint)
        below = max(0, max(view.layers) - count)
        self.tuned_layers = range(below + 1, max(view.layers) + 1)
        self._frozen = view._replace(layers=tuple(n for n in view.layers if n <= below))
        self._below = View((below,), UNPOOLED)
        views = [view]  # One pass serves the steps that come before the encoder learns, too.
        if self._frozen.layers:
            views.append(self._frozen)
        if below:
            views.append(self._below)
        else:
            with loading_weights(checkpoint):
                self._tables = read_embeddings(checkpoint)
        self._embedder = BertEmbedder(checkpoint, views, runtime, int8)

    def fill_cache(self, sentences: Iterable[Forms]) -> None:
        self._embedder.fill_cache(sentences)

    def frozen_shares(self, sentences: Sequence[Forms]) -> list[np.ndarray]:
        """For each sentence, [words, size]."""
        if not self._frozen.layers:
            return [np.zeros((len(forms), self.checkpoint.size), np.float32) for forms in sentences]
        share = np.float32(len(self._frozen.layers) / len(self.view.layers))
        return [share * each for each in self._embedder.vectors(sentences, self._frozen)]

    def batch(self, sentences: Sequence[Forms], first: int) -> list[np.ndarray]:
        """What `TunedBert` takes. Each sentence's words begin at the position `first`."""
        split = [self._tokenizer.split(forms) for forms in sentences]
        rows: list[np.ndarray] = []
        places = []  # for each sentence, where its pieces lie among the packed ones
        for pieces in split:
            kept = []
            for window in plan_windows(len(pieces.ids), self.checkpoint.capacity):
                shift = sum(map(len, rows)) + 1 - window.start  # 1 for [CLS]
                kept.append(np.arange(window.keep_start, window.keep_stop) + shift)
                rows.append(self._tokenizer.framed(pieces.ids[window.start : window.stop]))
            places.append(np.concatenate(kept))
        states = self._states(sentences, rows)
        shape = (first + max(map(len, sentences)), len(sentences), len(states))
        pooling = np.zeros(shape, np.float32)  # [length, batch, pieces]
        for column, (pieces, its_places) in enumerate(zip(split, places, strict=True)):
            words = np.repeat(np.arange(len(pieces.counts)), pieces.counts)
            pooling[first + words, column, its_places] = self._pooling_weights(pieces)
        return [states[:, None], pooling, *plan_packing([len(row) for row in rows])]

    def _states(self, sentences: Sequence[Forms], rows: Sequence[np.ndarray]) -> np.ndarray:
        # -> [pieces, size]
        if self.tuned_layers[0] > 1:
            return np.concatenate(self._embedder.vectors(sentences, self._below))
        states, _ = pack(rows, *(self._tables[name] for name in (WORDS, TYPES, POSITIONS)))
        states -= states.mean(axis=1, keepdims=True)
        states /= np.sqrt(states.var(axis=1, keepdims=True) + self.checkpoint.epsilon)
        states = states * self._tables[NORM_SCALE] + self._tables[NORM_SHIFT]
        if PROJECTION in self._tables:
            states = states @ self._tables[PROJECTION].T + self._tables[PROJECTION_BIAS]
        return np.asarray(states)

    def _pooling_weights(self, pieces: Pieces) -> np.ndarray:
        """Of each piece in its word."""
        if self.view.pooling == "average":
            return np.repeat(1 / pieces.counts, pieces.counts)
        weights = np.zeros(len(pieces.ids))
        weights[np.cumsum(pieces.counts) - 1] = 1
        return weights
