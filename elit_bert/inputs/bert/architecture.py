"""A checkpoint's `config.json` in BERT's words, once it is known to be a network that we build."""

from typing import Any

from elit_bert.corpus.limits import MAX_LAYER_SIZE, MAX_LAYERS, MAX_TABLE_ROWS
from elit_bert.errors import InputError
from elit_bert.inputs.bert.families import FAMILIES, model_type
from elit_bert.inputs.declared_sizes import check_size

CONFIG = "config.json"
_SIZES = {
    "vocab_size": MAX_TABLE_ROWS,
    "hidden_size": MAX_LAYER_SIZE,
    "num_hidden_layers": MAX_LAYERS,
    "num_attention_heads": MAX_LAYER_SIZE,
    "intermediate_size": MAX_LAYER_SIZE,
    "max_position_embeddings": MAX_TABLE_ROWS,
    "type_vocab_size": MAX_TABLE_ROWS,
}


def read_architecture(name: str, stored: dict[str, Any]) -> dict[str, Any]:
    """The result always has an `embedding_size`."""
    if (kind := model_type(stored)) not in FAMILIES:
        raise InputError(
            f"{name} has model_type {kind!r}; only {', '.join(FAMILIES)} are supported"
        )
    family = FAMILIES[kind]
    renamed = family.settings_in_berts_words.items()
    config = stored | {berts: stored[own] for own, berts in renamed if own in stored}
    if not family.has_token_types:
        config["type_vocab_size"] = 1
    supported = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise InputError(f"{name} has {key} {config[key]!r}; only {value!r} is supported")
    if missing := [key for key in _SIZES if key not in config]:
        raise InputError(f"{name}: {CONFIG} lacks {', '.join(missing)}")
    if not (family.has_narrow_embeddings and "embedding_size" in config):
        config["embedding_size"] = config["hidden_size"]
    for key, most in (_SIZES | {"embedding_size": MAX_LAYER_SIZE}).items():
        check_size(f"{name}/{CONFIG}", key, config[key], most)
    return config


def refuse_other_networks(name: str, config: dict[str, Any]) -> None:
    """These would load, and give other vectors than they do in transformers."""
    causes = {
        "auto_map": "its network is code of its own, and no code from a checkpoint is run",
        "is_decoder": "its words cannot see those after them",
        "quantization_config": "its weights are stored in a quantized form",
    }
    for key, cause in causes.items():
        if config.get(key):
            raise InputError(f"{name} is not supported: {cause} ({key} in {CONFIG})")
