"""The same BERT over sentences laid end to end, so that a CPU spends nothing on padding.

Only attention looks beyond one piece, and it pads and unpads for itself.
"""

from collections.abc import Sequence

import numpy as np

from elit_bert.backend import Backend, HybridBlock, Tensor, as_array
from elit_bert.embeddings.bert_network import BertNetwork
from elit_bert.embeddings.bert_speed import Packing

_UNSEEN = -1e9  # added to the attention score of padding


class PackedBert(HybridBlock):
    """It shares the layers of `network`. The large tables stay outside, so no lane copies them."""

    def __init__(self, network: BertNetwork) -> None:
        super().__init__()
        bert, self._means = network.bert, network.means
        self.norm, self.cells = bert.encoder.layer_norm, bert.encoder.transformer_cells
        words, types = bert.word_embed[0].weight, bert.token_type_embed[0].weight
        self._tables = (words, types, bert.encoder.position_weight)

    def inputs(self, rows: Sequence[np.ndarray]) -> list[np.ndarray]:
        """What the block takes for these sentences' pieces."""
        lengths = np.array([len(row) for row in rows])
        is_piece = np.arange(lengths.max()) < lengths[:, None]  # [batch, length]
        sentences, positions = np.nonzero(is_piece)
        words, types, places = (as_array(table.list_data()[0]) for table in self._tables)
        embedded = words[np.concatenate(rows)] + types[0] + places[positions]
        padded = np.zeros(is_piece.shape[::-1], np.int32)
        padded[positions, sentences] = np.arange(len(positions))
        unpadded = (positions * len(rows) + sentences).astype(np.int32)
        mask = np.where(is_piece, 0, _UNSEEN).astype(np.float32)
        return [embedded[:, None], *Packing(padded, unpadded[:, None], mask[:, None])]

    def hybrid_forward(self, F: Backend, embedded: Tensor, *packing: Tensor) -> list[Tensor]:
        # embedded: [pieces, 1, size] -> each [pieces, 1, size]
        outputs = [self.norm(embedded)]
        for cell in self.cells:
            outputs.append(cell(outputs[-1], Packing(*packing))[0])
        return self._means(F, outputs[1:])
