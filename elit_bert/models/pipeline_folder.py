"""A pipeline's folder holds a folder for each of its models, and lists them in their order."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from elit_bert.config import validated
from elit_bert.corpus.sources import PathLike
from elit_bert.errors import InputError
from elit_bert.models.description import DESCRIPTION_FILE, read_description
from elit_bert.models.included import INCLUDED_MODELS, is_included
from elit_bert.storage.atomic import read_json, write_json

PIPELINE_FILE = "pipeline.json"
_FORMAT_VERSION = 1


class _Listing(BaseModel):
    format_version: int = _FORMAT_VERSION
    models: Annotated[list[Annotated[str, Field(pattern=r"^\w[\w.-]*$")]], Field(min_length=1)]


def is_pipeline(name: PathLike) -> bool:
    """`name` is a folder, or that of an included pipeline."""
    has_listing = Path(name, PIPELINE_FILE).is_file()
    return is_included(name) or (has_listing and not Path(name, DESCRIPTION_FILE).exists())


def model_folders(name: PathLike) -> list[Path]:
    """A pipeline's models, or else the folder itself."""
    folder = Path(name)
    if is_included(name):
        return INCLUDED_MODELS[str(name)]
    if not is_pipeline(name):
        return [folder]
    path = folder / PIPELINE_FILE
    listing = validated(_Listing, read_json(path), path)
    if listing.format_version > _FORMAT_VERSION:
        raise InputError(f"{folder} is a pipeline of a later format; upgrade elit_bert")
    return [folder / model for model in listing.models]


def list_models(folder: Path, names: Sequence[str]) -> None:
    write_json(folder / PIPELINE_FILE, _Listing(models=list(names)).model_dump())


def initial_model(init: PathLike, task: str) -> Path:
    """The folder of the model that `--init` stands for. Of a pipeline, it is that of this task."""
    by_task = {read_description(folder).task: folder for folder in model_folders(init)}
    if task not in by_task:
        found = " and a ".join(by_task)
        raise InputError(f"--init needs a {task} model, but {init} holds a {found} model")
    return by_task[task]
