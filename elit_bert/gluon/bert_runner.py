"""Run GluonNLP's BERT on rows of pieces: in padded batches, or on a CPU packed, in two lanes."""

from collections.abc import Iterator, Sequence

import numpy as np

from elit_bert.gluon.backend import Backend, Context, HybridBlock, Tensor, as_array, to_tensor
from elit_bert.gluon.bert import BertNetwork
from elit_bert.gluon.cpu.lanes import Lanes, first_lane
from elit_bert.gluon.layers.bert_attention import quantize
from elit_bert.inputs.batching import even_batches, length_batches, pad_columns, tight_batches
from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.packing import Packing, pack, unpack
from elit_bert.inputs.bert.runtime import LayerSets

_MIN_PIECES_FOR_LANES = 2048  # Less work would not repay copying the weights.


class GluonBert:
    def __init__(
        self,
        checkpoint: Checkpoint,
        layer_sets: LayerSets,
        context: Context,
        samples: list[list[np.ndarray]] | None = None,
    ) -> None:
        self._context = context = first_lane() if context.device_type == "cpu" else context
        self.network = BertNetwork.load(checkpoint, layer_sets, context)
        if samples:
            cells = self.network.bert.encoder.transformer_cells
            quantize(cells, lambda: list(map(self._run, samples)), context)
        self._packed = PackedBert(self.network)
        self._lanes = Lanes(self._packed)
        self.network.hybridize()
        self._packed.hybridize()

    def outputs(self, rows: list[np.ndarray], budget: int) -> Iterator[tuple[int, np.ndarray]]:
        lengths, on_cpu = [len(row) for row in rows], self._context.device_type == "cpu"
        if not on_cpu or sum(lengths) < _MIN_PIECES_FOR_LANES:
            for batch in (tight_batches if on_cpu else length_batches)(lengths, budget):
                outputs = self._run([rows[row] for row in batch])
                yield from zip(batch, outputs.swapaxes(0, 1), strict=True)
            return
        batches = even_batches(lengths, budget)
        results = self._lanes.map([self._packed.inputs([rows[i] for i in b]) for b in batches])
        for batch, means in zip(batches, results, strict=True):
            states = unpack([rows[row] for row in batch], np.stack(means)[:, :, 0])
            yield from zip(batch, states, strict=True)

    def _run(self, rows: list[np.ndarray]) -> np.ndarray:
        pieces = np.ascontiguousarray(pad_columns(rows).T, np.int32)
        lengths = np.array([len(row) for row in rows], np.float32)
        outputs = self.network(to_tensor(pieces, self._context), to_tensor(lengths, self._context))
        # -> [layer sets, batch, length, size]
        return np.stack([output.asnumpy() for output in outputs])


class PackedBert(HybridBlock):
    """The layers of `network` over packed sentences. No lane copies the large tables."""

    def __init__(self, network: BertNetwork) -> None:
        super().__init__()
        bert, self._means = network.bert, network.means
        self.norm, self.cells = bert.encoder.layer_norm, bert.encoder.transformer_cells
        words, types = bert.word_embed[0].weight, bert.token_type_embed[0].weight
        self._tables = (words, types, bert.encoder.position_weight)

    def inputs(self, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What the block takes for these sentences' pieces."""
        embedded, packing = pack(rows, *(as_array(table.list_data()[0]) for table in self._tables))
        return [embedded[:, None], *packing]

    def hybrid_forward(self, F: Backend, embedded: Tensor, *packing: Tensor) -> list[Tensor]:
        # embedded: [pieces, 1, size] -> each [pieces, 1, size]
        outputs = [self.norm(embedded)]
        for cell in self.cells:
            outputs.append(cell(outputs[-1], Packing(*packing))[0])
        return self._means(F, outputs[1:])
