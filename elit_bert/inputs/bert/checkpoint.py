"""Find a BERT, RoBERTa or XLM-R checkpoint in a folder or on the Hugging Face hub."""

import logging
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from elit_bert.corpus.limits import MAX_LAYER_SIZE, MAX_LAYERS, MAX_TABLE_ROWS
from elit_bert.errors import InputError, UnavailableError
from elit_bert.inputs.bert.families import FAMILIES, Family
from elit_bert.inputs.bert.tuned_layers import TunedLayers
from elit_bert.inputs.declared_sizes import check_size
from elit_bert.storage.atomic import read_json
from elit_bert.storage.cache import digest, file_digest
from elit_bert.storage.cache_root import UNWRITABLE

log = logging.getLogger(__name__)

CONFIG, WEIGHTS, TOKENIZER_CONFIG = "config.json", "model.safetensors", "tokenizer_config.json"
WHOLE_TOKENIZER = "tokenizer.json"  # All that recent versions of transformers save.
_SIZES = {
    "vocab_size": MAX_TABLE_ROWS,
    "hidden_size": MAX_LAYER_SIZE,
    "num_hidden_layers": MAX_LAYERS,
    "num_attention_heads": MAX_LAYER_SIZE,
    "intermediate_size": MAX_LAYER_SIZE,
    "max_position_embeddings": MAX_TABLE_ROWS,
    "type_vocab_size": MAX_TABLE_ROWS,
}


@dataclass(frozen=True)
class Checkpoint:
    name: str  # a hub name or an absolute folder
    revision: str | None  # the hub's commit
    folder: Path
    config: dict[str, Any]
    tokenizer_config: dict[str, Any]
    vocabulary: list[Path]  # the family's own files, or else `WHOLE_TOKENIZER`
    digest: str  # of the content, so that a copy elsewhere shares the cache
    tuned: TunedLayers = field(default_factory=lambda: TunedLayers({}))  # replace the files'

    @property
    def family(self) -> Family:
        return FAMILIES[_model_type(self.config)]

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


def find_checkpoint(name: str, revision: str | None = None) -> Checkpoint:
    if (folder := Path(name).expanduser()).is_dir():
        name, revision = str(folder.resolve()), None
    elif name.startswith((".", "/", "~")):
        raise InputError(f"the BERT folder {name} does not exist; name another with --bert")
    else:
        name = _hub_name(name)
        folder = _hub_snapshot(name, revision)
        revision = folder.name
    if missing := _missing_files(folder):
        raise InputError(
            f"{name} is not a usable BERT checkpoint: it lacks {', '.join(missing)}. "
            "`save_pretrained` of transformers converts older checkpoints"
        )
    config = read_json(folder / CONFIG)
    _check_architecture(name, config)
    tokenizer_path = folder / TOKENIZER_CONFIG
    tokenizer_config = read_json(tokenizer_path) if tokenizer_path.is_file() else {}
    vocabulary = _vocabulary(folder, config)
    content = [config, tokenizer_config, *map(file_digest, [*vocabulary, folder / WEIGHTS])]
    return Checkpoint(name, revision, folder, config, tokenizer_config, vocabulary, digest(content))


def is_on_disk(name: str) -> bool:
    return Path(name).expanduser().is_dir() or _cached_snapshot(_hub_name(name), None) is not None


def _hub_name(name: str) -> str:
    """The hub's short names are redirects; the full name keeps one copy in its cache."""
    for model_type, family in FAMILIES.items():
        if "/" not in name and name.startswith(f"{model_type}-"):
            return f"{family.hub_owner}/{name}"
    return name


def _model_type(config: dict[str, Any]) -> str:
    return str(config.get("model_type", "bert"))


def _vocabulary(folder: Path, config: dict[str, Any]) -> list[Path]:
    family = FAMILIES.get(_model_type(config))
    own = [folder / file for file in family.vocabulary] if family else []
    whole = folder / WHOLE_TOKENIZER
    return [whole] if whole.is_file() and not all(map(Path.is_file, own)) else own


def _missing_files(folder: Path) -> list[str]:
    config = read_json(folder / CONFIG) if (folder / CONFIG).is_file() else {}
    needed = [folder / CONFIG, *_vocabulary(folder, config), folder / WEIGHTS]
    return [path.name for path in needed if not path.is_file()]


def _check_architecture(name: str, config: dict[str, Any]) -> None:
    if (model_type := _model_type(config)) not in FAMILIES:
        raise InputError(
            f"{name} has model_type {model_type!r}; only {', '.join(FAMILIES)} are supported"
        )
    supported = {"hidden_act": "gelu", "position_embedding_type": "absolute"}
    for key, value in supported.items():
        if config.get(key, value) != value:
            raise InputError(f"{name} has {key} {config[key]!r}; only {value!r} is supported")
    if missing := [key for key in _SIZES if key not in config]:
        raise InputError(f"{name}: {CONFIG} lacks {', '.join(missing)}")
    for key, most in _SIZES.items():
        check_size(f"{name}/{CONFIG}", key, config[key], most)


def _cached_snapshot(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import try_to_load_from_cache  # Slow, and folders do not need it.

    weights = try_to_load_from_cache(name, WEIGHTS, revision=revision)
    if not isinstance(weights, str) or _missing_files(Path(weights).parent):
        return None
    return Path(weights).parent


def _hub_snapshot(name: str, revision: str | None) -> Path:
    """Return the folder of a model's files, which is named after the hub's commit."""
    from huggingface_hub import constants, errors

    try:
        # The disk comes first, so that a cached model never waits for the network.
        return _cached_snapshot(name, revision) or _download(name, revision)
    except (errors.HFValidationError, errors.RepositoryNotFoundError):
        raise InputError(
            f"{name!r} is neither a folder nor a model on the Hugging Face hub"
        ) from None
    except (OSError, errors.HTTPError) as error:
        if getattr(error, "errno", None) in UNWRITABLE:
            raise UnavailableError(
                f"cannot store {name} in {constants.HF_HUB_CACHE}: {error}; set HF_HUB_CACHE to a "
                "folder that you can write to, or give a folder with --bert"
            ) from None
        cause = str(error).partition("\n")[0]
        raise UnavailableError(
            f"cannot download {name} from the Hugging Face hub ({cause}); "
            "check the name and the network, or give a folder with --bert"
        ) from None


def _download(name: str, revision: str | None) -> Path:
    """Ask for each file by name, since not every mirror of the hub can list a model's files."""
    log.info("downloading %s from the Hugging Face hub", name)
    if (config_file := _fetch(name, CONFIG, revision)) is None:
        raise InputError(f"{name!r} is neither a folder nor a model on the Hugging Face hub")
    config = read_json(config_file)
    _check_architecture(name, config)
    vocabulary = FAMILIES[_model_type(config)].vocabulary
    # The weights come last, so that a folder which has them is whole.
    for file in (TOKENIZER_CONFIG, WHOLE_TOKENIZER, *vocabulary, WEIGHTS):
        _fetch(name, file, revision)
    return config_file.parent


def _fetch(name: str, file: str, revision: str | None) -> Path | None:
    """None if the model has no such file."""
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(name, file, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except errors.LocalEntryNotFoundError as error:  # A mirror's plain 404 is the cause of this.
        cause = error.__cause__
        if isinstance(cause, errors.HfHubHTTPError) and cause.response.status_code == 404:
            return None
        raise
