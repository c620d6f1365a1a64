"""Rebuild bert_vectors.safetensors. Run it as a script where PyTorch and transformers are."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from random_bert import SENTENCES, write_random_bert
from safetensors.numpy import save_file
from transformers import BertModel, BertTokenizer


def word_vectors(name):
    """Return [layers, words of all sentences, size] for each pooling."""
    tokenizer, model = BertTokenizer.from_pretrained(name), BertModel.from_pretrained(name).eval()
    words = []
    for forms in SENTENCES:
        encoded = tokenizer(forms, is_split_into_words=True, return_tensors="pt")
        with torch.no_grad():
            layers = model(**encoded, output_hidden_states=True).hidden_states[1:]
        states = torch.cat(layers).numpy()  # [layers, pieces, size]
        words += [states[:, [w == word for w in encoded.word_ids()]] for word in range(len(forms))]
    return {
        "average": np.stack([pieces.mean(axis=1) for pieces in words], axis=1),
        "last": np.stack([pieces[:, -1] for pieces in words], axis=1),
    }


with tempfile.TemporaryDirectory() as folder:
    sources = {
        "random": write_random_bert(Path(folder)),
        "hub": "google/bert_uncased_L-2_H-128_A-2",
    }
    arrays = {
        f"{key}.{pooling}": np.ascontiguousarray(vectors)
        for key, name in sources.items()
        for pooling, vectors in word_vectors(name).items()
    }
save_file(arrays, Path(__file__).with_name("bert_vectors.safetensors"))
