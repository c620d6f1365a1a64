"""GluonNLP's BERT, filled with Hugging Face weights and cut after the last layer needed.

Every family has these layers. They differ in their embeddings alone.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from elit_bert.gluon.backend import Backend, Context, HybridBlock, Tensor, nn, set_weights
from elit_bert.gluon.layers.bert_attention import join_projections
from elit_bert.inputs.bert.checkpoint import Checkpoint
from elit_bert.inputs.bert.weights import loading_weights, read_embeddings, read_layer

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # GluonNLP is frozen; its deprecation notices are not ours.
    from gluonnlp.model.bert import BERTEncoder, BERTEncoderCell, BERTModel


class BertNetwork(HybridBlock):
    """Return one mean of layers for each of `layer_sets`."""

    def __init__(
        self, config: Mapping[str, Any], positions: int, layer_sets: Sequence[tuple[int, ...]]
    ) -> None:
        super().__init__()
        self._layer_sets, self._heads = layer_sets, config["num_attention_heads"]
        size, narrow = config["hidden_size"], config["embedding_size"]
        epsilon = config.get("layer_norm_eps", 1e-12)
        encoder = BERTEncoder(
            num_layers=0,  # They are added below, since they may be wider than the embeddings.
            units=narrow,
            max_length=positions,
            num_heads=1,
            layer_norm_eps=epsilon,
            output_all_encodings=True,
        )
        if narrow != size:
            encoder.layer_norm = _ProjectingNorm(narrow, size, epsilon)
        encoder.transformer_cells.add(*(_layer(config) for _ in range(max(map(max, layer_sets)))))
        self.bert = BERTModel(
            encoder,
            vocab_size=config["vocab_size"],
            token_type_vocab_size=config["type_vocab_size"],
            units=size,
            embed_size=narrow,
            use_pooler=False,
            use_decoder=False,
            use_classifier=False,
        )
        self.collect_params().setattr("grad_req", "null")

    @classmethod
    def load(
        cls, checkpoint: Checkpoint, layer_sets: Sequence[tuple[int, ...]], context: Context
    ) -> "BertNetwork":
        network = cls(checkpoint.config, checkpoint.positions, layer_sets)
        with loading_weights(checkpoint):
            weights = read_embeddings(checkpoint)
            for layer in range(max(map(max, layer_sets))):
                for name, value in read_layer(checkpoint, layer).items():
                    weights[f"encoder.transformer_cells.{layer}.{name}"] = value
            set_weights(network.bert, weights, context)
        del weights  # Joining needs the room.
        network.join_projections(context)
        return network

    def join_projections(self, context: Context) -> None:
        join_projections(self.bert.encoder.transformer_cells, self._heads, context)

    def hybrid_forward(self, F: Backend, pieces: Tensor, lengths: Tensor) -> list[Tensor]:
        # pieces: [batch, length], lengths: [batch] -> each [batch, length, size]
        return self.means(F, self.bert(pieces, F.zeros_like(pieces), lengths))

    def means(self, F: Backend, outputs: Sequence[Tensor]) -> list[Tensor]:
        """Of the outputs of every layer."""
        return [
            F.add_n(*(outputs[layer - 1] for layer in layers)) / len(layers)
            for layers in self._layer_sets
        ]


class _ProjectingNorm(nn.LayerNorm):
    """ELECTRA widens its embeddings after it has normalized them."""

    def __init__(self, narrow: int, size: int, epsilon: float) -> None:
        super().__init__(in_channels=narrow, epsilon=epsilon)
        self.project = nn.Dense(size, in_units=narrow, flatten=False)

    def hybrid_forward(self, F: Backend, data: Tensor, gamma: Tensor, beta: Tensor) -> Tensor:
        return self.project(super().hybrid_forward(F, data, gamma, beta))


def _layer(config: Mapping[str, Any], dropout: float = 0.0) -> HybridBlock:
    return BERTEncoderCell(
        units=config["hidden_size"],
        hidden_size=config["intermediate_size"],
        num_heads=config["num_attention_heads"],
        dropout=dropout,
        layer_norm_eps=config.get("layer_norm_eps", 1e-12),
    )


def load_layer(checkpoint: Checkpoint, layer: int, dropout: float, context: Context) -> HybridBlock:
    """One layer on its own, ready to learn. `layer` counts from 0."""
    cell = _layer(checkpoint.config, dropout)
    with loading_weights(checkpoint):
        set_weights(cell, read_layer(checkpoint, layer), context)
    join_projections([cell], checkpoint.config["num_attention_heads"], context)
    return cell
