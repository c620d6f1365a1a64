"""`model.json`: everything about a model but its weights."""

from pathlib import Path

from pydantic import BaseModel

from elit_bert.config import Config, validated
from elit_bert.errors import InputError
from elit_bert.storage.atomic import read_json

FORMAT_VERSION = 2
DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
GRAPHS_FILE = "onnx-graphs.safetensors"  # A folder of format 1 gets it from `export`.


class BertSource(BaseModel):
    name: str
    revision: str | None
    digest: str


class Description(BaseModel):
    format_version: int = FORMAT_VERSION
    task: str
    corpus_format: str  # of the training data
    bert: BertSource | None
    vectors_digest: str | None
    flair_digests: list[str] = []  # of the forward and the backward model
    config: Config
    labels: dict[str, list[str]]
    vocabularies: dict[str, list[str]]


def read_description(folder: Path) -> Description:
    path = folder / DESCRIPTION_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a model: it has no {DESCRIPTION_FILE}")
    stored = read_json(path)
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is damaged: it has no format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has model format {version}, but this release reads up to "
            f"{FORMAT_VERSION}; upgrade elit_bert"
        )
    return validated(Description, stored, path)
