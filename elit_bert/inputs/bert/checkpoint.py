"""Find an encoder's checkpoint in a folder or on the Hugging Face hub."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elit_bert.errors import InputError
from elit_bert.inputs.bert.architecture import CONFIG, read_architecture, refuse_other_networks
from elit_bert.inputs.bert.families import FAMILIES, Family, model_type
from elit_bert.inputs.bert.files import (
    TOKENIZER_CONFIG,
    family_vocabulary,
    missing_files,
    read_settings,
    weight_files,
)
from elit_bert.inputs.bert.hub import cached_snapshot, hub_name, hub_snapshot
from elit_bert.inputs.bert.tokenization import Tokenization, find_tokenization, supported_class
from elit_bert.inputs.bert.tuned_layers import TunedLayers
from elit_bert.storage.cache import digest, file_digest


@dataclass(frozen=True)
class Checkpoint:
    name: str  # a hub name or an absolute folder
    revision: str | None  # the hub's commit
    folder: Path
    config: dict[str, Any]  # in BERT's words, whatever the family
    digest: str  # of the content, so that a copy elsewhere shares the cache
    tokenization: Tokenization | None  # None splits words as format 1 of model folders did.
    tuned: TunedLayers = field(default_factory=lambda: TunedLayers({}))  # replace the files'
    is_included: bool = False  # in a model's folder, where `name` only says what it was made from

    @property
    def tokenizer_digest(self) -> str | None:
        return self.tokenization.digest if self.tokenization else None

    @property
    def family(self) -> Family:
        return FAMILIES[model_type(self.config)]

    @property
    def first_position(self) -> int:
        if not self.family.counts_positions_after_padding:
            return 0
        return int(self.config.get("pad_token_id", 1)) + 1

    @property
    def epsilon(self) -> float:
        return float(self.config.get("layer_norm_eps", 1e-12))

    @property
    def positions(self) -> int:
        return int(self.config["max_position_embeddings"]) - self.first_position

    @property
    def capacity(self) -> int:
        """The most pieces that fit between [CLS] and [SEP]."""
        return self.positions - 2

    @property
    def depth(self) -> int:
        return int(self.config["num_hidden_layers"])

    @property
    def size(self) -> int:
        return int(self.config["hidden_size"])

    @property
    def embedding_size(self) -> int:
        return int(self.config["embedding_size"])


def find_checkpoint(name: str, revision: str | None = None, format1: bool = False) -> Checkpoint:
    """`format1` is for a model that was trained with that format's way of splitting words."""

    def check(folder: Path) -> dict[str, Any]:
        config = read_architecture(name, read_settings(folder / CONFIG))
        if not format1:
            refuse_other_networks(name, config)
            supported_class(name, folder)
        return config

    if (folder := Path(name).expanduser()).is_dir():
        name, revision = str(folder.resolve()), None
    elif name.startswith((".", "/", "~")):
        raise InputError(f"the BERT folder {name} does not exist; name another with --bert")
    else:
        name = hub_name(name)
        folder = hub_snapshot(name, revision, check)
        revision = folder.name
    if missing := missing_files(folder):
        raise InputError(f"{name} is not a usable BERT checkpoint: it lacks {', '.join(missing)}")
    config = check(folder)
    # Models store this digest, so what goes into it never changes.
    settings = [read_settings(folder / file) for file in (CONFIG, TOKENIZER_CONFIG)]
    files = [*family_vocabulary(folder), *weight_files(folder)]
    content = digest([*settings, *map(file_digest, files)])
    tokenization = None if format1 else find_tokenization(name, folder)
    return Checkpoint(name, revision, folder, config, content, tokenization)


def is_on_disk(name: str) -> bool:
    return Path(name).expanduser().is_dir() or cached_snapshot(hub_name(name), None) is not None
