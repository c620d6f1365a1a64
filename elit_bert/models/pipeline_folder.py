"""A pipeline's folder holds a folder for each of its models, and lists them in their order."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from elit_bert.config import validated
from elit_bert.errors import InputError
from elit_bert.models.description import DESCRIPTION_FILE
from elit_bert.storage.atomic import read_json, write_json

PIPELINE_FILE = "pipeline.json"
_FORMAT_VERSION = 1


class _Listing(BaseModel):
    format_version: int = _FORMAT_VERSION
    models: Annotated[list[Annotated[str, Field(pattern=r"^\w[\w.-]*$")]], Field(min_length=1)]


def is_pipeline(folder: Path) -> bool:
    return (folder / PIPELINE_FILE).is_file() and not (folder / DESCRIPTION_FILE).exists()


def model_folders(folder: Path) -> list[Path]:
    """A pipeline's models, or else the folder itself."""
    if not is_pipeline(folder):
        return [folder]
    path = folder / PIPELINE_FILE
    listing = validated(_Listing, read_json(path), path)
    if listing.format_version > _FORMAT_VERSION:
        raise InputError(f"{folder} is a pipeline of a later format; upgrade elit_bert")
    return [folder / name for name in listing.models]


def list_models(folder: Path, names: Sequence[str]) -> None:
    write_json(folder / PIPELINE_FILE, _Listing(models=list(names)).model_dump())


def joint_model_of(pipeline: Path) -> Path:
    if not is_pipeline(pipeline):
        raise InputError(f"--init needs a pipeline, but {pipeline} is none")
    return pipeline / "joint"
