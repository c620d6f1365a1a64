"""Find a BERT checkpoint in a folder or on the Hugging Face hub."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from elit_bert.errors import InputError, UnavailableError
from elit_bert.storage.atomic import read_json
from elit_bert.storage.cache import digest, file_digest

log = logging.getLogger(__name__)

CONFIG, VOCABULARY, WEIGHTS = REQUIRED_FILES = ("config.json", "vocab.txt", "model.safetensors")
TOKENIZER_CONFIG = "tokenizer_config.json"
_SIZES = (
    "vocab_size",
    "hidden_size",
    "num_hidden_layers",
    "num_attention_heads",
    "intermediate_size",
    "max_position_embeddings",
    "type_vocab_size",
)


@dataclass(frozen=True)
class Checkpoint:
    name: str  # a hub name or an absolute folder
    revision: str | None  # the hub's commit
    folder: Path
    config: dict[str, Any]
    tokenizer_config: dict[str, Any]
    digest: str  # of the content, so that a copy elsewhere shares the cache

    @property
    def depth(self) -> int:
        return int(self.config["num_hidden_layers"])

    @property
    def size(self) -> int:
        return int(self.config["hidden_size"])


def find_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    if (folder := Path(name).expanduser()).is_dir():
        name, revision = str(folder.resolve()), None
    elif name.startswith((".", "/", "~")):
        raise InputError(f"the BERT folder {name} does not exist; name another with --bert")
    else:
        # The hub's short names are redirects; the full name keeps one copy in its cache.
        name = f"google-bert/{name}" if name.startswith("bert-") and "/" not in name else name
        folder = _hub_snapshot(name, revision)
        revision = folder.name
    if missing := [file for file in REQUIRED_FILES if not (folder / file).is_file()]:
        raise InputError(
            f"{name} is not a usable BERT checkpoint: it lacks {', '.join(missing)}. "
            "`save_pretrained` of transformers converts older checkpoints"
        )
    config = read_json(folder / CONFIG)
    _check_architecture(name, config)
    tokenizer_path = folder / TOKENIZER_CONFIG
    tokenizer_config = read_json(tokenizer_path) if tokenizer_path.is_file() else {}
    content = [config, tokenizer_config, *(file_digest(folder / f) for f in (VOCABULARY, WEIGHTS))]
    return Checkpoint(name, revision, folder, config, tokenizer_config, digest(content))


def _check_architecture(name: str, config: dict[str, Any]) -> None:
    supported = {"model_type": "bert", "hidden_act": "gelu", "position_embedding_type": "absolute"}
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise InputError(f"{name} has {key} {config[key]!r}; only {value!r} is supported")
    if missing := [key for key in _SIZES if key not in config]:
        raise InputError(f"{name}: {CONFIG} lacks {', '.join(missing)}")


def _hub_snapshot(name: str, revision: str | None) -> Path:
    """Return the folder of a model's files, which is named after the hub's commit."""
    from huggingface_hub import errors, snapshot_download  # Slow, and folders do not need it.

    wanted = [*REQUIRED_FILES, TOKENIZER_CONFIG]
    fetch = partial(snapshot_download, name, revision=revision, allow_patterns=wanted)
    try:
        # The disk comes first, so that a cached model never waits for the network.
        with suppress(errors.LocalEntryNotFoundError):
            folder = Path(fetch(local_files_only=True))
            if all((folder / file).is_file() for file in REQUIRED_FILES):
                return folder
        log.info("downloading %s from the Hugging Face hub", name)
        return Path(fetch())
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise InputError(
            f"{name!r} is neither a folder nor a model on the Hugging Face hub"
        ) from None
    except (OSError, errors.HTTPError) as error:
        cause = str(error).partition("\n")[0]
        raise UnavailableError(
            f"cannot download {name} from the Hugging Face hub ({cause}); "
            "check the name and the network, or give a folder with --bert"
        ) from None
