"""GluonNLP's BERT, filled with Hugging Face weights and cut after the last layer needed.

RoBERTa and XLM-R have the same layers; only the numbering of their positions differs.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

from elit_bert.gluon.backend import Backend, Context, HybridBlock, Tensor, set_weights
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
        encoder = BERTEncoder(
            num_layers=max(map(max, layer_sets)),
            units=config["hidden_size"],
            hidden_size=config["intermediate_size"],
            max_length=positions,
            num_heads=config["num_attention_heads"],
            layer_norm_eps=config.get("layer_norm_eps", 1e-12),
            output_all_encodings=True,
        )
        self.bert = BERTModel(
            encoder,
            vocab_size=config["vocab_size"],
            token_type_vocab_size=config["type_vocab_size"],
            units=config["hidden_size"],
            embed_size=config["hidden_size"],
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


def load_layer(checkpoint: Checkpoint, layer: int, dropout: float, context: Context) -> HybridBlock:
    """One layer on its own, ready to learn. `layer` counts from 0."""
    cell = BERTEncoderCell(
        units=checkpoint.size,
        hidden_size=checkpoint.config["intermediate_size"],
        num_heads=checkpoint.config["num_attention_heads"],
        dropout=dropout,
        layer_norm_eps=checkpoint.epsilon,
    )
    with loading_weights(checkpoint):
        set_weights(cell, read_layer(checkpoint, layer), context)
    join_projections([cell], checkpoint.config["num_attention_heads"], context)
    return cell
