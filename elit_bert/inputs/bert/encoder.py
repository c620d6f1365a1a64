"""Compute word vectors with BERT, one sentence at a time and with no context beyond it."""

from collections.abc import Callable, Sequence

import numpy as np

from elit_bert.errors import InputError
from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.pieces import Pieces, PieceTokenizer
from elit_bert.inputs.bert.runtime import BertRuntime
from elit_bert.inputs.bert.views import UNPOOLED, View
from elit_bert.inputs.windows import plan_windows

_BATCH_PIECES = {"cpu": 1024, "gpu": 8192}
_SAMPLE_SHAPES = ((6, 3), (10, 16), (4, 64))  # sentences, pieces


class BertEncoder:
    """One pass through the network serves all of `views`."""

    def __init__(
        self,
        checkpoint: Checkpoint,
        views: Sequence[View],
        runtime: BertRuntime,
        int8: bool = False,
    ) -> None:
        self._views, self._size, self._in_turn = views, checkpoint.size, runtime.in_turn
        self._budget = _BATCH_PIECES[runtime.device_type]
        self._capacity = checkpoint.capacity
        self._layer_sets = sorted({view.layers for view in views})
        self.tokenizer = PieceTokenizer(checkpoint)
        samples = None
        if int8:
            if runtime.device_type != "cpu":
                raise InputError("an int8 encoder runs only on a CPU; pass --device cpu")
            batches = _random_pieces(checkpoint.config["vocab_size"], self._capacity)
            samples = [list(map(self.tokenizer.framed, rows)) for rows in batches]
        self.runner = runtime.bert(checkpoint, self._layer_sets, samples)

    def encode(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None = None,
        budget: int | None = None,
    ) -> dict[View, list[np.ndarray]]:
        """Return [words, size] for each view and sentence. `report` hears of words done."""
        return self._in_turn(lambda: self._encode(sentences, report, budget))

    def _encode(
        self,
        sentences: Sequence[Sequence[str]],
        report: Callable[[float], object] | None,
        budget: int | None,
    ) -> dict[View, list[np.ndarray]]:
        split = [self.tokenizer.split(forms) for forms in sentences]
        windows = [
            (index, window)
            for index, pieces in enumerate(split)
            for window in plan_windows(len(pieces.ids), self._capacity)
        ]
        # For each sentence: [layer sets, pieces, size]
        states = [
            np.empty((len(self._layer_sets), len(pieces.ids), self._size), np.float32)
            for pieces in split
        ]
        rows = [self.tokenizer.framed(split[index].ids[w.start : w.stop]) for index, w in windows]
        unpooled: list[dict[int, np.ndarray]] = [{} for _ in split]  # by the window's start
        wants_unpooled = any(view.pooling == UNPOOLED for view in self._views)
        for row, outputs in self.runner.outputs(rows, budget or self._budget):
            index, window = windows[row]
            if wants_unpooled:
                unpooled[index][window.start] = outputs[:, : len(rows[row])]
            shift = 1 - window.start  # 1 for [CLS]
            kept = outputs[:, window.keep_start + shift : window.keep_stop + shift]
            states[index][:, window.keep_start : window.keep_stop] = kept
            if report and window.start == 0:
                report(len(sentences[index]))

        def vectors(view: View, index: int) -> np.ndarray:
            layer_set = self._layer_sets.index(view.layers)
            if view.pooling != UNPOOLED:
                return _pool(states[index][layer_set], split[index], view.pooling)
            return np.concatenate([each[layer_set] for _, each in sorted(unpooled[index].items())])

        return {view: [vectors(view, i) for i in range(len(split))] for view in self._views}


def _random_pieces(vocabulary: int, capacity: int) -> list[list[np.ndarray]]:
    """Batches that show an encoder's ranges in no language's favour, and never change.

    Vocabularies list their frequent pieces early, so those are drawn more often.
    """
    random = np.random.RandomState(0)
    return [
        list((vocabulary * random.random_sample((rows, min(length, capacity))) ** 3).astype(int))
        for rows, length in _SAMPLE_SHAPES
    ]


def _pool(states: np.ndarray, pieces: Pieces, pooling: str) -> np.ndarray:
    # states: [pieces, size] -> [words, size]
    ends = np.cumsum(pieces.counts)
    if pooling == "last":
        return states[ends - 1]
    sums = np.add.reduceat(states, ends - pieces.counts)
    return sums / pieces.counts[:, None].astype(np.float32)
