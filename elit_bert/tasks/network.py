"""An encoder with its heads."""

from collections.abc import Sequence

from elit_bert.backend import Backend, HybridBlock, Tensor, nn
from elit_bert.heads.base import Head
from elit_bert.heads.biaffine import BiaffineHead
from elit_bert.layers.encoder import Encoder


class Network(HybridBlock):
    """Calling it gives the training loss, as one graph.

    Prediction calls the encoder and the heads' scorers themselves. Each is hybridized as a
    graph of its own over the same weights, and there the encoder runs fused LSTMs.
    """

    def __init__(self, encoder: Encoder, heads: Sequence[Head]) -> None:
        super().__init__()
        self.encoder = encoder
        self.heads = nn.HybridSequential()
        self.heads.add(*heads)

    def hybrid_forward(
        self, F: Backend, inputs: list[Tensor], lengths: Tensor, targets: list[list[Tensor]]
    ) -> Tensor:
        masks = self.encoder.bilstm.draw_state_masks(F, lengths)
        states = self.states_by_head(self.encoder(inputs, lengths, masks))
        parts = zip(self.heads, states, targets, strict=True)
        return F.add_n(*(head(its_states, lengths, gold) for head, its_states, gold in parts))

    def states_by_head(self, encoded: Tensor | list[Tensor]) -> list[Tensor]:
        """What each head reads of the encoder's output, [length, batch, size]."""
        shared, tagging = (encoded, encoded) if self.encoder.tagging is None else encoded
        return [shared if isinstance(head, BiaffineHead) else tagging for head in self.heads]
