"""Rebuild the flair-*.pt models and their vectors. Run it as a script where `flair` is."""

from pathlib import Path

import numpy as np
import torch
from flair.data import Dictionary, Sentence
from flair.embeddings import FlairEmbeddings
from flair.models import LanguageModel
from random_bert import SENTENCES
from safetensors.numpy import save_file

FOLDER = Path(__file__).parent

torch.manual_seed(0)
dictionary = Dictionary()
for character in "\n .'TheCaféopnsRiwtrU35我茶":  # Some characters of the sentences are unknown.
    dictionary.add_item(character)
halves = []
for direction, layers, projection in (("forward", 1, None), ("backward", 2, 4)):
    model = LanguageModel(dictionary, direction == "forward", 6, layers, 5, projection)
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.5)
    path = FOLDER / f"flair-{direction}-zip.pt"
    model.save(path)
    saved = torch.load(path, weights_only=False)
    torch.save(saved, FOLDER / f"flair-{direction}-old.pt", _use_new_zipfile_serialization=False)
    sentences = [Sentence(forms) for forms in SENTENCES]
    FlairEmbeddings(str(path)).embed(sentences)
    halves.append([token.embedding.numpy() for sentence in sentences for token in sentence])
save_file({"vectors": np.hstack(halves)}, FOLDER / "flair_vectors.safetensors")
