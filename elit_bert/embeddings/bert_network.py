"""GluonNLP's BERT, filled with Hugging Face weights and cut after the last layer needed.

RoBERTa and XLM-R have the same layers; only the numbering of their positions differs.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open

from elit_bert.backend import Backend, Context, HybridBlock, Tensor, set_weights
from elit_bert.embeddings.bert_speed import join_projections
from elit_bert.embeddings.checkpoint import WEIGHTS, Checkpoint
from elit_bert.errors import InputError

with warnings.catch_warnings():
    warnings.simplefilter("ignore")  # GluonNLP is frozen; its deprecation notices are not ours.
    from gluonnlp.model import BERTEncoder, BERTModel

_POSITIONS = "encoder.position_weight"
_EMBEDDING_NAMES = {
    "word_embed.0.weight": "embeddings.word_embeddings.weight",
    "token_type_embed.0.weight": "embeddings.token_type_embeddings.weight",
    _POSITIONS: "embeddings.position_embeddings.weight",
    "encoder.layer_norm.gamma": "embeddings.LayerNorm.weight",
    "encoder.layer_norm.beta": "embeddings.LayerNorm.bias",
}
_LAYER_NAMES = {
    "attention_cell.proj_query": "attention.self.query",
    "attention_cell.proj_key": "attention.self.key",
    "attention_cell.proj_value": "attention.self.value",
    "proj": "attention.output.dense",
    "layer_norm": "attention.output.LayerNorm",
    "ffn.ffn_1": "intermediate.dense",
    "ffn.ffn_2": "output.dense",
    "ffn.layer_norm": "output.LayerNorm",
}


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
        try:
            set_weights(network.bert, _read_weights(checkpoint, max(map(max, layer_sets))), context)
        except (SafetensorError, TypeError, ValueError) as error:
            raise InputError(f"cannot load {checkpoint.folder / WEIGHTS}: {error}") from None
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


def _read_weights(checkpoint: Checkpoint, depth: int) -> dict[str, np.ndarray]:
    names = dict(_EMBEDDING_NAMES)
    for layer in range(depth):
        for ours, theirs in _LAYER_NAMES.items():
            kinds = ("gamma", "beta") if ours.endswith("layer_norm") else ("weight", "bias")
            for our_kind, their_kind in zip(kinds, ("weight", "bias"), strict=True):
                our_name = f"encoder.transformer_cells.{layer}.{ours}.{our_kind}"
                names[our_name] = f"encoder.layer.{layer}.{theirs}.{their_kind}"
    with safe_open(checkpoint.folder / WEIGHTS, framework="np") as stored:
        spelled = {_plain_name(key): key for key in list(stored.keys())}
        weights = {
            ours: stored.get_tensor(spelled[theirs])
            for ours, theirs in names.items()
            if theirs in spelled
        }
    if _POSITIONS in weights:
        weights[_POSITIONS] = weights[_POSITIONS][checkpoint.first_position :]
    return weights


def _plain_name(key: str) -> str:
    """Checkpoints differ in their prefix and in how they spell LayerNorm's parameters."""
    bare = key.removeprefix("bert.").removeprefix("roberta.")
    return bare.replace(".gamma", ".weight").replace(".beta", ".bias")
