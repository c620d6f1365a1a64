"""Rebuild bert_vectors.safetensors. Run it as a script where PyTorch and transformers are."""

import tempfile
from pathlib import Path

import numpy as np
import sentencepiece
import torch
from random_bert import SENTENCES, write_random_bert
from random_roberta import SENTENCEPIECE, TEXT, convert_to_family
from safetensors.numpy import save_file
from transformers import AutoModel, AutoTokenizer


def word_vectors(name):
    """Return [layers, words of all sentences, size] for each pooling."""
    model = AutoModel.from_pretrained(name).eval()
    options = {"add_prefix_space": True} if model.config.model_type == "roberta" else {}
    tokenizer = AutoTokenizer.from_pretrained(name, **options)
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


if __name__ == "__main__":
    with SENTENCEPIECE.open("wb") as output:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter(TEXT),
            model_writer=output,
            vocab_size=80,
            hard_vocab_limit=False,
            normalization_rule_name="identity",
        )
    with tempfile.TemporaryDirectory() as folder:
        sources = {
            "random": write_random_bert(Path(folder, "bert")),
            "hub": "google/bert_uncased_L-2_H-128_A-2",
        }
        for family in ("roberta", "xlm-roberta"):
            sources[family] = convert_to_family(write_random_bert(Path(folder, family)), family)
        arrays = {
            f"{key}.{pooling}": np.ascontiguousarray(vectors)
            for key, name in sources.items()
            for pooling, vectors in word_vectors(name).items()
        }
    save_file(arrays, Path(__file__).with_name("bert_vectors.safetensors"))
