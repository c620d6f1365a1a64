"""RoBERTa and XLM-R with the random BERT's weights, in the hub's layout."""

import json
import shutil
import string
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file
from tokenizers.pre_tokenizers import ByteLevel

SENTENCEPIECE = Path(__file__).with_name("sentencepiece.bpe.model")
MERGES = ["Ġ T", "h e", "ĠT he", "i n", "a in", "e n", "o p", "op en", "Ġ open", "e r", "Ġ 3"]
TEXT = [string.ascii_letters, "The rain opens", "Rainwater is in the Café.", "我 喝茶 3.5 n't"] * 5
ENTRIES = 300


def convert_to_family(folder, family):
    """Turn the folder of `write_random_bert` into one of another family."""
    (folder / "vocab.txt").unlink()
    if family == "roberta":
        merged = [merge.replace(" ", "") for merge in MERGES]
        entries = [
            "<s>",
            "<pad>",
            "</s>",
            "<unk>",
            *sorted(ByteLevel.alphabet()),
            *merged,
            "<mask>",
        ]
        vocabulary = json.dumps({entry: index for index, entry in enumerate(entries)})
        (folder / "vocab.json").write_text(vocabulary)
        (folder / "merges.txt").write_text("\n".join(["#version: 0.2", *MERGES, ""]), "utf-8")
    else:
        shutil.copy(SENTENCEPIECE, folder)
    weights = load_file(folder / "model.safetensors")
    table = weights["embeddings.word_embeddings.weight"]
    table = np.random.RandomState(1).randn(ENTRIES, table.shape[1]).astype(np.float32)
    weights["embeddings.word_embeddings.weight"] = 0.3 * table
    save_file({f"roberta.{k}": v for k, v in weights.items()}, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    config |= {"model_type": family, "vocab_size": ENTRIES, "pad_token_id": 1}
    (folder / "config.json").write_text(json.dumps(config))
    return folder
