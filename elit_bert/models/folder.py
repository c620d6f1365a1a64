"""The files that describe a stored model or pipeline. Importing this module loads no NumPy.

`model.json` holds everything about a model but its weights, and `run.json` says what it was
trained from and how training ended. A pipeline's folder holds a folder for each of its models,
and `pipeline.json`, which lists them in order.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, field_serializer

from elit_bert.config import Config, flatten, validated
from elit_bert.corpus.folders import PathLike
from elit_bert.corpus.limits import (
    MAX_ARC_LABELS,
    MAX_DESCRIPTION_BYTES,
    MAX_LAYER_SIZE,
    MAX_LAYERS,
    MAX_PARSER_LABELS,
    check_size,
)
from elit_bert.embeddings.bert.checkpoint import Checkpoint
from elit_bert.errors import InputError
from elit_bert.storage.archives import unpack
from elit_bert.storage.files import read_json, write_json
from elit_bert.storage.privacy import without_folders

# Format 3 stores rare words as hashes, and no absolute paths. Every table may still hold words as
# plain text, so those of formats 1 and 2 are read as they are.
FORMAT_VERSION = 3
_PIPELINE_FORMAT_VERSION = 1

DESCRIPTION_FILE, WEIGHTS_FILE = "model.json", "weights.safetensors"
GRAPHS_FILE = "onnx-graphs.safetensors"  # A folder of format 1 gets it from `export`.
RUN_FILE, LOG_FILE, CURVE_FILE = RECORD_FILES = ("run.json", "log.jsonl", "curve.svg")
PIPELINE_FILE = "pipeline.json"

# Each included pipeline's models, in order. They lie in the package's folder for the language,
# with which the pipeline's name begins.
_INCLUDED = {
    "english": ("segmenter", "joint"),
    "english-fast": ("segmenter", "joint-fast"),
    "english-large": ("segmenter", "joint-large"),
    "chinese": ("segmenter", "joint"),
    "chinese-large": ("segmenter-large", "joint-large"),
}
INCLUDED_MODELS = {
    name: [Path(__file__).parents[1] / name.partition("-")[0] / model for model in models]
    for name, models in _INCLUDED.items()
}
ENGLISH_MODELS = INCLUDED_MODELS["english"]

_PATH_SETTINGS = (
    *("inputs.bert", "inputs.vectors", "inputs.flair_forward", "inputs.flair_backward"),
    "transition.clusters",
)


def without_paths(config: Config) -> Config:
    """Return the settings as they are stored, with a file's name in place of its absolute path."""
    settings = dict(flatten(config.model_dump()))
    return config.updated({key: without_folders(settings[key]) for key in _PATH_SETTINGS})


class BertSource(BaseModel):
    """The transformer that a model was trained with, and digests to recognize it by."""

    name: str
    revision: str | None
    digest: str
    tokenizer_digest: str | None = None  # None where words are split as in format 1
    is_included: bool = False  # in the model's folder
    files: list[str] = []  # that the digests cover; formats 1 and 2 do not list them

    @field_serializer("name")
    def _stored_name(self, name: str) -> str:
        return without_folders(name)

    @classmethod
    def of(cls, checkpoint: Checkpoint) -> "BertSource":
        """Describe an open checkpoint."""
        return cls(
            name=checkpoint.name,
            revision=checkpoint.revision,
            digest=checkpoint.digest,
            tokenizer_digest=checkpoint.tokenizer_digest,
            is_included=checkpoint.is_included,
            files=checkpoint.files,
        )


class Teacher(BaseModel):
    """A model that labelled training data."""

    name: str  # of its folder
    task: str


class ModelLabelled(BaseModel):
    """The record of training data that other models labelled: silver data."""

    teachers: list[Teacher]  # in the order in which they ran
    teacher_digest: str
    text: list[str]  # the names of the files and folders
    text_digest: str
    sentences: int
    words: int
    left_out: int  # sentences that occur in the dev or test data


class Description(BaseModel):
    """The content of `model.json`: everything about a model but its weights."""

    model_config = ConfigDict(protected_namespaces=())

    format_version: int = FORMAT_VERSION
    task: str
    corpus_format: str  # of the training data
    bert: BertSource | None
    vectors_digest: str | None
    flair_digests: list[str] = []  # of the forward and the backward model
    model_labelled: ModelLabelled | None = None
    calibration: dict[str, tuple[FiniteFloat, FiniteFloat]] = {}  # see `calibration.py`
    config: Config
    labels: dict[str, list[str]]
    vocabularies: dict[str, list[str]]

    @property
    def spells_out_rare_words(self) -> bool:
        """Whether rare words are stored as plain text, and not as hashes."""
        return self.format_version < 3

    @field_serializer("config")
    def _stored_config(self, config: Config) -> Config:
        return without_paths(config)


def read_description(folder: Path) -> Description:
    """Read and check a folder's `model.json`."""
    path = folder / DESCRIPTION_FILE
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a model: there is no such folder, and the included models are "
            + ", ".join(INCLUDED_MODELS)
        )
    if not path.is_file():
        raise InputError(f"{folder} is not a model: it has no {DESCRIPTION_FILE}")
    check_size(path, "its size in bytes", path.stat().st_size, MAX_DESCRIPTION_BYTES, least=0)
    stored = read_json(path)
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path} is damaged: it has no format version")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{folder} has model format {version}, but this release reads up to "
            f"{FORMAT_VERSION}; upgrade elit_bert"
        )
    description = validated(Description, stored, path)
    check_sizes(description, path)
    return description


def check_sizes(description: Description, source: object) -> None:
    """Refuse sizes that are so large that building the networks could fill the memory.

    `source` names the model in the message.
    """
    config = description.config
    check_size(source, "encoder.layers", config.encoder.layers, MAX_LAYERS)
    check_size(source, "encoder.bert_after_layer", config.encoder.bert_after_layer, MAX_LAYERS, 0)
    for name, value in flatten(config.model_dump()):
        if name.endswith(("size", "projection")) and isinstance(value, int):
            check_size(source, name, value, MAX_LAYER_SIZE, least=0)
    for name, labels in description.labels.items():
        if name.endswith(("from_words", "from_root")):
            check_size(source, f"the number of labels {name}", len(labels), MAX_ARC_LABELS, least=0)
    if description.task == "transition":
        total = sum(map(len, description.labels.values()))
        check_size(source, "the number of tags and labels", total, MAX_PARSER_LABELS)


def read_result(folder: Path) -> dict[str, Any] | None:
    """Return the result that a finished run recorded, or None while it is unfinished."""
    return read_record(folder).get("result")


def read_record(folder: Path) -> dict[str, dict[str, Any] | None]:
    """Read a folder's `run.json`; return an empty record if there is none."""
    path = folder / RUN_FILE
    record = read_json(path) if path.exists() else {}
    if not isinstance(record, dict) or not all(isinstance(v, dict | None) for v in record.values()):
        raise InputError(f"{path} is damaged: it is not the record of a run")
    return record


class _Listing(BaseModel):
    """The content of `pipeline.json`."""

    format_version: int = _PIPELINE_FORMAT_VERSION
    models: Annotated[list[Annotated[str, Field(pattern=r"^\w[\w.-]*$")]], Field(min_length=1)]


def _is_included(name: object) -> bool:
    """Say whether this names an included pipeline. A folder of the same name hides that."""
    return isinstance(name, str) and name in INCLUDED_MODELS and not Path(name).is_dir()


def _as_folder(name: PathLike) -> Path:
    """Return the folder of this name. For a zip file, unpack it and find the folder in it."""
    if not is_zip_name(name):
        return Path(name)
    if not Path(name).is_file():
        raise InputError(f"{name} is not a model: there is no such file")
    top = unpack(Path(name))
    for level in ([top], list(top.iterdir())):
        marks = (folder / file for folder in level for file in (DESCRIPTION_FILE, PIPELINE_FILE))
        if len(folders := {mark.parent for mark in marks if mark.is_file()}) == 1:
            return folders.pop()
    raise InputError(f"{name} does not hold one model or pipeline; `elit-bert export` packs one")


def is_zip_name(name: PathLike) -> bool:
    """Say whether `name` stands for a zip file."""
    return Path(name).suffix.lower() == ".zip" and not Path(name).is_dir()


def is_pipeline(name: PathLike) -> bool:
    """Say whether `name` is a pipeline's folder or zip, or the name of an included pipeline."""
    folder = _as_folder(name)
    has_listing = (folder / PIPELINE_FILE).is_file()
    return _is_included(name) or (has_listing and not (folder / DESCRIPTION_FILE).exists())


def model_folders(name: PathLike) -> list[Path]:
    """Return the folders of a pipeline's models, or a single model's own folder."""
    folder = _as_folder(name)
    if _is_included(name):
        return INCLUDED_MODELS[str(name)]
    if not is_pipeline(name):
        return [folder]
    path = folder / PIPELINE_FILE
    listing = validated(_Listing, read_json(path), path)
    if listing.format_version > _PIPELINE_FORMAT_VERSION:
        raise InputError(f"{folder} is a pipeline of a later format; upgrade elit_bert")
    return [folder / model for model in listing.models]


def list_models(folder: Path, names: Sequence[str]) -> None:
    """Write a pipeline's `pipeline.json`, which names its models' folders in order."""
    write_json(folder / PIPELINE_FILE, pipeline_listing(names))


def pipeline_listing(names: Sequence[str]) -> dict[str, Any]:
    """Return the content of `pipeline.json` for the models' folders of these names."""
    return _Listing(models=list(names)).model_dump()


def initial_model(init: PathLike, task: str) -> Path:
    """Return the folder of the model for this task that `--init`, a model or pipeline, holds."""
    by_task = {read_description(folder).task: folder for folder in model_folders(init)}
    if task not in by_task:
        found = " and a ".join(by_task)
        raise InputError(f"--init needs a {task} model, but {init} holds a {found} model")
    return by_task[task]
