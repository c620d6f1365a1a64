"""Compute word vectors with BERT, one sentence at a time and with no context beyond it."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from elit_bert.backend import Context, HybridBlock, to_tensor
from elit_bert.batching import even_batches, length_batches, pad_columns, tight_batches
from elit_bert.embeddings.bert_network import BertNetwork
from elit_bert.embeddings.bert_packed import PackedBert
from elit_bert.embeddings.bert_speed import quantize
from elit_bert.embeddings.checkpoint import Checkpoint
from elit_bert.embeddings.pieces import Pieces, PieceTokenizer, plan_windows
from elit_bert.embeddings.views import View
from elit_bert.errors import InputError
from elit_bert.lanes import Lanes, first_lane

_BATCH_PIECES = {"cpu": 1024, "gpu": 8192}
_MIN_PIECES_FOR_LANES = 2048  # Less work would not repay copying the weights.
_SAMPLE_SHAPES = ((6, 3), (10, 16), (4, 64))  # sentences, pieces


class BertEncoder:
    """One pass through the network serves all of `views`."""

    def __init__(
        self, checkpoint: Checkpoint, views: Sequence[View], context: Context, int8: bool = False
    ) -> None:
        context = first_lane() if context.device_type == "cpu" else context
        self._views, self._context, self._size = views, context, checkpoint.size
        self._capacity = checkpoint.positions - 2  # [CLS] and [SEP]
        self._layer_sets = sorted({view.layers for view in views})
        self.tokenizer = PieceTokenizer(checkpoint)
        self.network = BertNetwork.load(checkpoint, self._layer_sets, context)
        if int8:
            if context.device_type != "cpu":
                raise InputError("an int8 encoder runs only on a CPU; pass --device cpu")
            samples = _random_pieces(checkpoint.config["vocab_size"], self._capacity)
            cells = self.network.bert.encoder.transformer_cells
            framed = [list(map(self._framed, rows)) for rows in samples]
            quantize(cells, lambda: list(map(self._run, framed)), context)
        self._packed = PackedBert(self.network)
        self._lanes = Lanes(self._packed)
        self.network.hybridize()
        self._packed.hybridize()

    def encode(
        self,
        sentences: Sequence[Sequence[str]],
        advance: Callable[[float], object] | None = None,
        budget: int | None = None,
    ) -> dict[View, list[np.ndarray]]:
        """Return [words, size] for each view and sentence. `advance` hears of words done."""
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
        rows = [self._framed(split[index].ids[w.start : w.stop]) for index, w in windows]
        for row, outputs in self._outputs(rows, budget or _BATCH_PIECES[self._context.device_type]):
            index, window = windows[row]
            shift = 1 - window.start  # 1 for [CLS]
            kept = outputs[:, window.keep_start + shift : window.keep_stop + shift]
            states[index][:, window.keep_start : window.keep_stop] = kept
            if advance and window.start == 0:
                advance(len(sentences[index]))
        return {
            view: [
                _pool(state[self._layer_sets.index(view.layers)], pieces, view.pooling)
                for state, pieces in zip(states, split, strict=True)
            ]
            for view in self._views
        }

    def networks(self) -> list[tuple[str, HybridBlock, list[str]]]:
        return [("bert", self.network, ["pieces", "lengths"])]

    def _framed(self, pieces: np.ndarray) -> np.ndarray:
        return np.concatenate([[self.tokenizer.first], pieces, [self.tokenizer.last]])

    def _outputs(self, rows: list[np.ndarray], budget: int) -> Iterator[tuple[int, np.ndarray]]:
        """Each row's number, with its [layer sets, length or more, size]."""
        lengths, on_cpu = [len(row) for row in rows], self._context.device_type == "cpu"
        if not on_cpu or sum(lengths) < _MIN_PIECES_FOR_LANES:
            for batch in (tight_batches if on_cpu else length_batches)(lengths, budget):
                outputs = self._run([rows[row] for row in batch])
                yield from zip(batch, outputs.swapaxes(0, 1), strict=True)
            return
        batches = even_batches(lengths, budget)
        results = self._lanes.map([self._packed.inputs([rows[i] for i in b]) for b in batches])
        for batch, means in zip(batches, results, strict=True):
            ends = np.cumsum([lengths[row] for row in batch])
            yield from zip(batch, np.split(np.stack(means)[:, :, 0], ends[:-1], 1), strict=True)

    def _run(self, rows: list[np.ndarray]) -> np.ndarray:
        pieces = np.ascontiguousarray(pad_columns(rows).T, np.int32)
        lengths = np.array([len(row) for row in rows], np.float32)
        outputs = self.network(to_tensor(pieces, self._context), to_tensor(lengths, self._context))
        # -> [layer sets, batch, length, size]
        return np.stack([output.asnumpy() for output in outputs])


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
