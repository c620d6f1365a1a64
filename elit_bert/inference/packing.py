"""Pack a model or a pipeline into one zip file, which `--model` opens as it is.

The zip holds the model's folder and, if asked, its transformer's folder beside that. So any program
can unpack it too. Only a model's own files go in, never others that lie in its folder.
"""

import json
import logging
import zipfile
from collections.abc import Iterator
from pathlib import Path

from elit_bert.corpus.folders import PathLike
from elit_bert.errors import InputError
from elit_bert.models.folder import (
    DESCRIPTION_FILE,
    PIPELINE_FILE,
    WEIGHTS_FILE,
    is_pipeline,
    model_folders,
    pipeline_listing,
    read_description,
)
from elit_bert.models.model import MODEL_FILES
from elit_bert.models.sources import Sources
from elit_bert.storage.files import atomic_path, read_json
from elit_bert.storage.privacy import without_folders

log = logging.getLogger(__name__)

_MODEL_FOLDER, _TRANSFORMER_FOLDER = "model", "transformer"  # in the zip
_PACKAGE = Path(__file__).resolve().parents[1]

Members = Iterator[tuple[str, Path | str]]  # each one's name, and its file or its text


def pack(model: PathLike, out: Path, with_transformer: bool, bert: str | None, force: bool) -> None:
    """Write a model or a pipeline as one zip file. The weights keep their precision.

    Args:
        model: The folder or the name of a model or pipeline.
        out: The zip file.
        with_transformer: Whether to pack the transformer too.
        bert: Where the transformer is now, if it has moved.
        force: Whether to replace an existing file.
    """
    if out.exists() and not (force or out.is_dir()):
        raise InputError(f"{out} exists; choose another --out, or pass --force to replace it")
    folders, members = model_folders(model), dict[str, Path | str]()
    for folder in folders:
        place = f"{_MODEL_FOLDER}/{folder.name}" if is_pipeline(model) else _MODEL_FOLDER
        members |= _model_members(folder, place, with_transformer, bert)
    if is_pipeline(model):
        listing = pipeline_listing([folder.name for folder in folders])
        members[f"{_MODEL_FOLDER}/{PIPELINE_FILE}"] = json.dumps(listing)
    with (
        atomic_path(out) as partial,
        zipfile.ZipFile(
            partial, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        for name, content in members.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content)


def _model_members(folder: Path, place: str, with_transformer: bool, bert: str | None) -> Members:
    """Yield the files of one model, which lie in the zip's folder `place`."""
    description = read_description(folder)
    if not (folder / WEIGHTS_FILE).is_file():
        raise InputError(f"the model in {folder} lacks {WEIGHTS_FILE}")
    for name in MODEL_FILES:
        if (folder / name).is_file():
            yield f"{place}/{name}", folder / name
    if folder.resolve().is_relative_to(_PACKAGE):  # An included model's licences go with it.
        notices = (path for path in folder.parent.iterdir() if path.suffix in (".md", ".txt"))
        yield from ((f"{_MODEL_FOLDER}/{path.name}", path) for path in notices)
    if (source := description.bert) is None or source.is_included:
        return
    if not with_transformer:
        log.info("whoever opens it needs %s too; --with-transformer packs that", source.name)
        return
    checkpoint = Sources.of_model(description, folder, bert).bert
    assert checkpoint
    beside = f"{_TRANSFORMER_FOLDER}-{checkpoint.digest[:8]}"
    yield from ((f"{beside}/{name}", checkpoint.folder / name) for name in checkpoint.files)
    # A transformer that is named in this way is looked for beside the model, and not on the hub.
    stored = read_json(folder / DESCRIPTION_FILE)
    stored["bert"] |= {"name": without_folders(f"/{beside}"), "revision": None}
    yield f"{place}/{DESCRIPTION_FILE}", json.dumps(stored, ensure_ascii=False)
