"""A three-layer BERT with seeded random weights and 32 positions, in the hub's layout."""

import json
import string

import numpy as np
from safetensors.numpy import save_file

SIZE, LAYERS, POSITIONS = 16, 3, 32
PIECES = [
    *("[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *("the", "rain", "##water", "open", "##ing", "is", "we", "我", "喝", "茶"),
    *string.punctuation,
    *string.ascii_lowercase,
    *string.digits,
    *(f"##{character}" for character in string.ascii_lowercase + string.digits),
]
SENTENCES = [
    ["The", "Café", "opens", "."],
    ["Rainwater", "isn't", "U.S.", "3.5"],
    ["我", "喝茶", "。"],
    ["Yes"],
]


def write_random_bert(folder, seed=0, old_names=False):
    random = np.random.RandomState(seed)
    shapes = {
        "embeddings.word_embeddings": (len(PIECES), SIZE),
        "embeddings.position_embeddings": (POSITIONS, SIZE),
        "embeddings.token_type_embeddings": (2, SIZE),
        "embeddings.LayerNorm": (SIZE,),
    }
    for layer in range(LAYERS):
        parts = {f"attention.self.{name}": (SIZE, SIZE) for name in ("query", "key", "value")}
        parts |= {"attention.output.dense": (SIZE, SIZE), "attention.output.LayerNorm": (SIZE,)}
        parts |= {"intermediate.dense": (2 * SIZE, SIZE), "output.dense": (SIZE, 2 * SIZE)}
        parts |= {"output.LayerNorm": (SIZE,)}
        shapes |= {f"encoder.layer.{layer}.{name}": shape for name, shape in parts.items()}
    weights = {}
    for name, shape in shapes.items():
        is_norm = name.endswith("LayerNorm")
        scale, shift = ("gamma", "beta") if is_norm and old_names else ("weight", "bias")
        name = f"bert.{name}" if old_names else name
        weights[f"{name}.{scale}"] = is_norm + 0.3 * random.randn(*shape)
        if not name.endswith("_embeddings"):
            weights[f"{name}.{shift}"] = 0.1 * random.randn(shape[0])
    folder.mkdir(parents=True, exist_ok=True)
    save_file({k: v.astype(np.float32) for k, v in weights.items()}, folder / "model.safetensors")
    (folder / "vocab.txt").write_text("\n".join(PIECES) + "\n", encoding="utf-8")
    config = {
        "model_type": "bert",
        "vocab_size": len(PIECES),
        "hidden_size": SIZE,
        "num_hidden_layers": LAYERS,
        "num_attention_heads": 2,
        "intermediate_size": 2 * SIZE,
        "max_position_embeddings": POSITIONS,
        "type_vocab_size": 2,
        "layer_norm_eps": 1e-3,  # Unusual, to show that it is read.
    }
    (folder / "config.json").write_text(json.dumps(config))
    return folder
