"""A small copy of a model that needs nothing outside its folder, as the package ships them."""

import shutil
from dataclasses import replace
from pathlib import Path

from elit_bert.config import InputConfig
from elit_bert.inputs.bert.checkpoint import Checkpoint, find_checkpoint
from elit_bert.inputs.bert.views import parse_view
from elit_bert.inputs.bert.weights import read_untuned
from elit_bert.models.description import DESCRIPTION_FILE, GRAPHS_FILE, WEIGHTS_FILE, BertSource
from elit_bert.models.network_model import NetworkModel
from elit_bert.models.sources import ENCODER_FILES, ENCODER_FOLDER
from elit_bert.storage.arrays import load_notes, save_arrays
from elit_bert.storage.atomic import write_text
from elit_bert.storage.compact import compacted


def save_standalone(model: NetworkModel, target: Path) -> None:
    """`target` is a new folder. An encoder must have a `tokenizer.json`."""
    target.mkdir(parents=True)
    description = model.description.model_copy()
    if bert := model.sources.bert:
        included = _save_encoder(bert, description.config.inputs, target / ENCODER_FOLDER)
        description.bert = BertSource.of(included)
    model.sources._replace(bert=None).copy_to(target)
    notes = load_notes(model.folder / WEIGHTS_FILE)
    save_arrays(target / WEIGHTS_FILE, compacted(model.weights()), notes)
    shutil.copyfile(model.folder / GRAPHS_FILE, target / GRAPHS_FILE)
    write_text(target / DESCRIPTION_FILE, description.model_dump_json() + "\n")  # not indented


def _save_encoder(bert: Checkpoint, inputs: InputConfig, folder: Path) -> Checkpoint:
    """Without the layers that the model never runs, or has in a fine-tuned form."""
    *copied, weights = ENCODER_FILES
    depth = max(parse_view(inputs.layers, inputs.pooling, bert.depth).layers)
    save_arrays(folder / weights, compacted(read_untuned(bert, depth)))
    for name in copied:
        shutil.copyfile(bert.folder / name, folder / name)
    saved = find_checkpoint(str(folder))
    return replace(saved, name=bert.name, revision=bert.revision, is_included=True)
