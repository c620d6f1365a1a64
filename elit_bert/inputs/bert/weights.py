"""A checkpoint's weights, under the names that GluonNLP's BERT gives them."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from safetensors import SafetensorError, safe_open

from elit_bert.errors import InputError
from elit_bert.inputs.bert.checkpoint import WEIGHTS, Checkpoint

WORDS, TYPES = "word_embed.0.weight", "token_type_embed.0.weight"
POSITIONS = "encoder.position_weight"
NORM_SCALE, NORM_SHIFT = "encoder.layer_norm.gamma", "encoder.layer_norm.beta"
_EMBEDDING_NAMES = {
    WORDS: "embeddings.word_embeddings.weight",
    TYPES: "embeddings.token_type_embeddings.weight",
    POSITIONS: "embeddings.position_embeddings.weight",
    NORM_SCALE: "embeddings.LayerNorm.weight",
    NORM_SHIFT: "embeddings.LayerNorm.bias",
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


@contextmanager
def loading_weights(checkpoint: Checkpoint) -> Iterator[None]:
    """Name the file if its weights are damaged, missing or misshapen."""
    try:
        yield
    except (SafetensorError, TypeError, ValueError) as error:
        raise InputError(f"cannot load {checkpoint.folder / WEIGHTS}: {error}") from None


def read_embeddings(checkpoint: Checkpoint) -> dict[str, np.ndarray]:
    weights = _read(checkpoint, _EMBEDDING_NAMES)
    weights[POSITIONS] = weights[POSITIONS][checkpoint.first_position :]
    return weights


def read_layer(checkpoint: Checkpoint, layer: int) -> dict[str, np.ndarray]:
    """`layer` counts from 0, and the names are those within it."""
    if tuned := checkpoint.tuned.layer(layer):
        return tuned
    names = {}
    for ours, theirs in _LAYER_NAMES.items():
        kinds = ("gamma", "beta") if ours.endswith("layer_norm") else ("weight", "bias")
        for our_kind, their_kind in zip(kinds, ("weight", "bias"), strict=True):
            names[f"{ours}.{our_kind}"] = f"encoder.layer.{layer}.{theirs}.{their_kind}"
    return _read(checkpoint, names)


def _read(checkpoint: Checkpoint, names: dict[str, str]) -> dict[str, np.ndarray]:
    with safe_open(checkpoint.folder / WEIGHTS, framework="np") as stored:
        spelled = {_plain_name(key, checkpoint): key for key in list(stored.keys())}
        if missing := [name for name in names.values() if name not in spelled]:
            raise ValueError(f"{missing[0]} is missing")
        return {
            ours: stored.get_tensor(spelled[theirs]).astype(np.float32, copy=False)
            for ours, theirs in names.items()
        }


def _plain_name(key: str, checkpoint: Checkpoint) -> str:
    """Checkpoints differ in their prefix and in how they spell LayerNorm's parameters."""
    bare = key.removeprefix(checkpoint.family.weight_prefix)
    return bare.replace(".gamma", ".weight").replace(".beta", ".bias")
