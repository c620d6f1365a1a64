"""Which files of a checkpoint's folder hold its weights and its tokenizer."""

from pathlib import Path
from typing import Any

from elit_bert.errors import InputError
from elit_bert.inputs.bert.architecture import CONFIG
from elit_bert.inputs.bert.families import FAMILIES, TOKENIZER_CLASSES, model_type
from elit_bert.storage.atomic import read_json

TOKENIZER_CONFIG, WHOLE_TOKENIZER = "tokenizer_config.json", "tokenizer.json"
SPECIAL_PIECES, ADDED_PIECES = "special_tokens_map.json", "added_tokens.json"
_INDEX = ".index.json"  # of shards
# In the order of preference.
WEIGHT_FILES = tuple(
    f"{name}{suffix}"
    for name in ("model.safetensors", "pytorch_model.bin")
    for suffix in ("", _INDEX)
)


def read_settings(path: Path) -> dict[str, Any]:
    """Empty if there is no such file."""
    settings = read_json(path) if path.is_file() else {}
    if not isinstance(settings, dict):
        raise InputError(f"{path} is damaged: it holds no settings")
    return settings


def weight_files(folder: Path) -> list[Path]:
    """They need not exist."""
    present = [folder / name for name in WEIGHT_FILES if (folder / name).is_file()]
    if not present:
        return [folder / WEIGHT_FILES[0]]
    if not present[0].name.endswith(_INDEX):
        return present[:1]
    shards = read_settings(present[0]).get("weight_map")
    if not isinstance(shards, dict) or not shards:
        raise InputError(f"{present[0]} is damaged: it lists no shards")
    names = sorted(set(map(str, shards.values())))
    if outside := [name for name in names if Path(name).name != name]:
        raise InputError(f"{present[0]} names {outside[0]}, which is not a file beside it")
    return [folder / name for name in names]


def named_tokenizer_class(folder: Path) -> str:
    config = read_settings(folder / CONFIG)
    named = read_settings(folder / TOKENIZER_CONFIG).get("tokenizer_class")
    default = FAMILIES[model_type(config)].tokenizer_class
    return str(named or config.get("tokenizer_class") or default)


def tokenizer_files(folder: Path) -> list[Path]:
    """They need not exist."""
    if (folder / WHOLE_TOKENIZER).is_file():
        return [folder / WHOLE_TOKENIZER]
    known = TOKENIZER_CLASSES.get(named_tokenizer_class(folder).removesuffix("Fast"))
    return [folder / name for name in known.files] if known else []


def family_vocabulary(folder: Path) -> list[Path]:
    """What format 1 of model folders read: the family's usual files, or else `tokenizer.json`."""
    family = FAMILIES[model_type(read_settings(folder / CONFIG))]
    usual = [folder / name for name in TOKENIZER_CLASSES[family.tokenizer_class].files]
    for files in (usual, [folder / WHOLE_TOKENIZER]):
        if all(map(Path.is_file, files)):
            return files
    return []


def missing_files(folder: Path) -> list[str]:
    needed = [folder / CONFIG, *weight_files(folder)]
    if model_type(read_settings(folder / CONFIG)) in FAMILIES and not family_vocabulary(folder):
        needed[1:1] = tokenizer_files(folder)
    return [path.name for path in needed if not path.is_file()]
